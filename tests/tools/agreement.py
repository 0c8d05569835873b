"""Compares `unspool lookup` with llvm-symbolizer at random addresses of a binary's code."""

import argparse
import json
import os
import random
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
UNSPOOL = ROOT / os.environ.get("UNSPOOL_BUILD", "build") / "unspool"
# LLVM 14 repeats a DWARF 5 compilation folder that is relative, as in "stdlib/stdlib/abort.c".
SYMBOLIZER = os.environ.get("LLVM_SYMBOLIZER", "llvm-symbolizer-19")
CODE_SECTION = re.compile(r"PROGBITS +(\w+) \w+ (\w+) \w+ +\w*X")


class Call(NamedTuple):
    """One link of an inline chain. What is not known is "" or 0."""

    file: str
    line: int
    names: tuple[str, ...]  # each way that the tool spells the function


class Difference(NamedTuple):
    address: int
    ours: list[Call]
    theirs: list[Call]


@dataclass
class Agreement:
    asked: int = 0
    with_lines: int = 0  # according to llvm-symbolizer, as is the next
    with_inlines: int = 0
    differences: dict[str, list[Difference]] = field(default_factory=lambda: defaultdict(list))

    @property
    def agreed(self) -> int:
        return self.asked - sum(map(len, self.differences.values()))


def lines_of(*command: str | Path, given: list[str] | None = None) -> list[str]:
    text = "".join(f"{line}\n" for line in given or [])
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.splitlines()


def random_addresses(binary: Path, count: int, seed: int) -> list[int]:
    """Any byte of an executable section is as likely as any other. None is picked twice."""
    listing = "\n".join(lines_of("readelf", "--sections", "--wide", binary))
    sections = [(int(start, 16), int(size, 16)) for start, size in CODE_SECTION.findall(listing)]
    total = sum(size for _, size in sections)
    picks = random.Random(seed).sample(range(total), min(count, total))
    addresses, passed = [], 0
    for start, size in sections:
        addresses += [start + pick - passed for pick in picks if 0 <= pick - passed < size]
        passed += size
    return sorted(addresses)


def call(file: str | None, line: int | None, *names: str | None) -> Call:
    return Call(os.path.normpath(file) if file else "", line or 0, tuple(filter(None, names)))


def ask_unspool(binary: Path, addresses: list[str]) -> list[list[Call]]:
    answers = map(json.loads, lines_of(UNSPOOL, "lookup", "--json", binary, "-", given=addresses))
    return [
        [call(p["file"], p["line"], p["function"]) for p in [*answer["inlines"], answer]]
        for answer in answers
    ]


def ask_llvm(binary: Path, addresses: list[str]) -> list[list[Call]]:
    command = (SYMBOLIZER, "--output-style=JSON", "--no-demangle", f"--obj={binary}")
    short, linkage = (
        [json.loads(line)["Symbol"] for line in lines_of(*command, style, given=addresses)]
        for style in ("--functions=short", "--functions=linkage")
    )
    mangled = sorted({place["FunctionName"] for chain in linkage for place in chain})
    readable = dict(zip(mangled, lines_of("c++filt", "--no-verbose", given=mangled), strict=True))
    return [
        [
            call(a["FileName"], a["Line"], a["FunctionName"], readable[b["FunctionName"]])
            for a, b in zip(*chains, strict=True)
        ]
        for chains in zip(short, linkage, strict=True)
    ]


def same_function(ours: Call, theirs: Call) -> bool:
    if not ours.names or not theirs.names:
        return ours.names == theirs.names
    name, short, whole = ours.names[0], theirs.names[0], theirs.names[-1]
    if whole.startswith("_Z"):  # c++filt gave up
        return short.split("<")[0] in name
    # Unspool leaves out a return type, cuts a name at 4 KiB, and qualifies one that is not mangled.
    if name == short or name.endswith(f"::{short}"):
        return True
    return name[:-3] in whole if name.endswith("...") else whole == name or f" {name}" in whole


def kind_of_difference(ours: list[Call], theirs: list[Call]) -> str | None:
    if len(ours) != len(theirs):
        return "the depth of the inline chain"
    pairs = list(zip(ours, theirs, strict=True))
    if any(a.line != b.line for a, b in pairs):
        return "a line"
    # With no line, llvm-symbolizer gives the file that the symbol table lists a function under.
    if any(a.file != b.file and a.line for a, b in pairs):
        return "a file"
    # The physical function is left out: it goes by its symbol, which is a choice among aliases.
    if not all(same_function(a, b) for a, b in pairs[:-1]):
        return "the name of an inlined function"
    return None


def compare(binary: Path, count: int, seed: int = 1) -> Agreement:
    addresses = random_addresses(binary, count, seed)
    words = [hex(address) for address in addresses]
    result = Agreement(asked=len(addresses))
    for address, ours, theirs in zip(
        addresses, ask_unspool(binary, words), ask_llvm(binary, words), strict=True
    ):
        result.with_lines += any(link.line for link in theirs)
        result.with_inlines += len(theirs) > 1
        if kind := kind_of_difference(ours, theirs):
            result.differences[kind].append(Difference(address, ours, theirs))
    return result


def print_difference(difference: Difference) -> None:
    print(f"    {difference.address:#x}")
    for tool, chain in (("unspool", difference.ours), ("llvm", difference.theirs)):
        for link in chain:
            print(f"      {tool:7}  {link.file}:{link.line}  {' = '.join(link.names)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", nargs="+", type=Path, metavar="BINARY")
    parser.add_argument("--count", type=int, default=100_000, help="addresses in each")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show", type=int, default=0, metavar="N", help="examples of each kind")
    arguments = parser.parse_args()
    for binary in arguments.binaries:
        result = compare(binary, arguments.count, arguments.seed)
        print(
            f"{binary}: {result.agreed:,} of {result.asked:,} agree; "
            f"{result.with_lines:,} have a line and {result.with_inlines:,} an inlined call"
        )
        for kind, differences in sorted(result.differences.items()):
            print(f"  {len(differences):,} differ in {kind}")
            step = -(-len(differences) // max(arguments.show, 1))
            for difference in differences[::step][: arguments.show]:
                print_difference(difference)


if __name__ == "__main__":
    main()
