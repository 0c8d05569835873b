"""Indexing three real binaries, beside dump_syms and llvm-gsymutil: time, memory and size.

The tools take turns, and each writes its output to a file. Unspool reads a binary and its debug
file. The peers get just the one with the DWARF, which is less work: neither reads the code, nor
the unwind tables of a stripped binary.
"""

import os
import re
import shutil
import statistics
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from index_answers import Answer, SymFile, ask_gsym, ask_unspool, is_same_answer
from inputs import LIBRARIES, debug_file_of
from measuring import PEERS, UNSPOOL, Command, Run, figure, output_of, print_table, spread, timed

GSYMUTIL = "llvm-gsymutil-14"
THREADS = len(os.sched_getaffinity(0))  # as Unspool chooses
ADDRESSES = 2000
INPUTS = [  # with the number of rounds
    (LIBRARIES / "libc.so.6", 21),
    (Path("/usr/bin/python3.11d"), 21),
    (LIBRARIES / "librbd.so.1", 7),
]


@dataclass
class Tool:
    name: str
    command: Command
    folder: Path  # for its output, and emptied before each run
    runs: list[Run] = field(default_factory=list)

    def run(self) -> Run:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        return timed(self.command)

    @property
    def output(self) -> Path:
        (path,) = self.folder.glob("*.index")
        return path

    @property
    def seconds(self) -> float:
        return statistics.median(run.seconds for run in self.runs)

    @property
    def peak_mib(self) -> float:
        return statistics.median(run.peak_mib for run in self.runs)


def tools_for(binary: Path, scratch: Path) -> tuple[Tool, Tool, Tool]:
    dwarf = debug_file_of(binary) if debug_file_of(binary).exists() else binary
    ours, sym, gsym = scratch / "unspool", scratch / "sym", scratch / "gsym"
    dump: Command = [PEERS / "dump_syms", "--inlines", f"-j{THREADS}", dwarf]
    convert: Command = [GSYMUTIL, "--quiet", f"--num-threads={THREADS}", f"--convert={dwarf}"]
    return (
        Tool("Unspool", [UNSPOOL, "lookup", "--cache", ours, binary, "0"], ours),
        Tool("dump_syms", [*dump, "--output", sym / "sym.index"], sym),
        Tool("llvm-gsymutil", [*convert, "--out-file", gsym / "gsym.index"], gsym),
    )


def eh_frame_size(binary: Path) -> int:
    sections = output_of(["eu-readelf", "--section-headers", binary])
    (size,) = re.findall(r"\.eh_frame +\w+ +\w+ \w+ (\w+)", sections)
    return int(size, 16)


def link_address(binary: Path) -> int:
    segments = output_of(["eu-readelf", "--program-headers", binary])
    return min(int(address, 16) for address in re.findall(r"LOAD +\w+ (\w+)", segments))


def verdict(ours: Answer, sym: Answer, gsym: Answer) -> str:
    agreeing = is_same_answer(ours, sym) + is_same_answer(ours, gsym)
    if agreeing > 0:
        return "both" if agreeing == 2 else "one"
    return "outvoted" if is_same_answer(sym, gsym) else "all differ"


def check_agreement(binary: Path, ours: Tool, dump_syms: Tool, gsymutil: Tool) -> list[str]:
    """The peers have faults of their own, so Unspool is wrong where they agree against it."""
    sym = SymFile(dump_syms.output, link_address(binary))
    addresses = sym.sample(ADDRESSES)
    answers = zip(
        ask_unspool(binary, ours.folder, addresses),
        map(sym.ask, addresses),
        ask_gsym(GSYMUTIL, gsymutil.output, addresses),
        strict=True,
    )
    verdicts: Counter[str] = Counter()
    for address, three in zip(addresses, answers, strict=True):
        verdicts[verdict(*three)] += 1
        if verdicts["outvoted"]:
            sys.exit(f"{binary}, {address:#x}: Unspool, then the peers, say\n{three}")
    if verdicts["all differ"] > ADDRESSES / 100:
        sys.exit(f"{binary}: no two tools agree on {verdicts['all differ']} addresses")
    return [binary.name, *(f"{verdicts[kind]:,}" for kind in ("both", "one", "all differ"))]


def figures(binary: Path, tool: Tool) -> list[str]:
    return [
        binary.name,
        tool.name,
        spread(run.seconds * 1000 for run in tool.runs),
        figure(tool.peak_mib),
        f"{tool.output.stat().st_size:,}",
    ]


def ratios(binary: Path, ours: Tool, dump_syms: Tool, gsymutil: Tool) -> list[str]:
    faster = min(dump_syms, gsymutil, key=lambda tool: tool.seconds)
    allowance = gsymutil.output.stat().st_size + eh_frame_size(binary)
    return [
        binary.name,
        faster.name,
        figure(faster.seconds / ours.seconds),
        figure(ours.peak_mib / faster.peak_mib),
        f"{allowance:,}",
        figure(ours.output.stat().st_size / allowance),
    ]


def main() -> None:
    measured, compared, checked = [], [], []
    for binary, rounds in INPUTS:
        with tempfile.TemporaryDirectory() as scratch:
            tools = tools_for(binary, Path(scratch))
            for tool in tools:  # this also warms the page cache
                tool.run()
            checked.append(check_agreement(binary, *tools))
            for _ in range(rounds):
                for tool in tools:
                    tool.runs.append(tool.run())
            measured += [figures(binary, tool) for tool in tools]
            compared.append(ratios(binary, *tools))
    print_table(
        f"Indexing on {THREADS} cores: medians, with quartiles",
        ["Input", "Tool", "ms", "Peak MiB", "Bytes written"],
        measured,
    )
    print_table(
        "Unspool beside the faster peer, and beside llvm-gsymutil's output plus .eh_frame",
        ["Input", "Faster peer", "Times as fast", "Share of memory", "Bytes", "Share of those"],
        compared,
    )
    print_table(
        f"Who gives Unspool's functions, files and lines, at {ADDRESSES:,} addresses",
        ["Input", "Both peers", "One peer", "No two tools agree"],
        checked,
    )


if __name__ == "__main__":
    main()
