"""What Unspool's index, a Breakpad file and a GSYM file say of an address, in comparable terms."""

import bisect
import json
import random
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from measuring import UNSPOOL, Command


class Call(NamedTuple):
    function: str
    file: str
    line: int


class Answer(NamedTuple):
    entry: int  # of the physical function
    calls: list[Call]  # innermost first


def reply_to(command: Command, lines: list[str]) -> str:
    text = "".join(f"{line}\n" for line in lines)
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def bare_name(name: str) -> str:
    """Without scopes, template arguments, parameters or suffixes, which tools spell variously."""
    name = re.sub(r"operator\b *(\(\)|[-<>=*]+)?", "operator", name)
    count = 1
    while count:
        name, count = re.subn(r"<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}", "", name)
    words = re.findall(r"\w+", re.sub(r"\b(const|volatile)\b|\..*", "", name))
    return "operator" if "operator" in words else words[-1] if words else ""


def is_same_function(a: str, b: str) -> bool:
    if b.endswith("...") or a.startswith("_Z"):
        a, b = b, a
    if a.endswith("...") or b.startswith("_Z"):  # cut short, or left mangled
        return bare_name(re.split(r"[<(]", a)[0]) in b
    shorter, longer = sorted((bare_name(a), bare_name(b)), key=len)
    return longer == shorter or (longer.startswith("_") and longer.endswith(f"_{shorter}"))


def is_same_answer(a: Answer, b: Answer) -> bool:
    """A physical function may go by any of its aliases, so its entry will do for its name."""

    def places(answer: Answer) -> list[tuple[str, int]]:
        return [(PurePath(call.file).name, call.line) for call in answer.calls]

    if not a.calls or places(a) != places(b):
        return False
    *inlined, physical = (
        is_same_function(x.function, y.function) for x, y in zip(a.calls, b.calls, strict=True)
    )
    return all(inlined) and (physical or a.entry == b.entry)


def ask_unspool(binary: Path, cache: Path, addresses: list[int]) -> Iterator[Answer]:
    command: Command = [UNSPOOL, "lookup", "--json", "--cache", cache, binary, "-"]
    for line in reply_to(command, [hex(address) for address in addresses]).splitlines():
        found = json.loads(line)
        yield Answer(
            int(found["address"], 16) - int(found["function_offset"] or "0", 16),
            [
                Call(place["function"] or "?", place["file"] or "", place["line"] or 0)
                for place in [*found["inlines"], found]
            ],
        )


def ask_gsym(tool: str, gsym: Path, addresses: list[int]) -> Iterator[Answer]:
    asked = [f"{address:#x} {gsym}" for address in addresses]
    reply = reply_to(["c++filt"], [reply_to([tool, "--addresses-from-stdin"], asked)])
    frame = re.compile(
        r"^(?:0x\w+:)? +(.*?)(?: \+ (\d+))?(?: @ (.*):(\d+))?(?: \[inlined\])?$", re.M
    )
    for address, text in zip(addresses, reply.strip().split("\n\n"), strict=True):
        frames = frame.findall(text)
        yield Answer(
            address - int(frames[-1][1] or 0),
            [Call(name, file, int(line or 0)) for name, _, file, line in frames],
        )


class Function(NamedTuple):
    start: int
    size: int
    name: str
    records: list[str]


class SymFile:
    """A Breakpad file, of a module that was linked at `base`."""

    def __init__(self, path: Path, base: int) -> None:
        self.base = base
        self.names: dict[tuple[str, str], str] = {}
        self.functions: list[Function] = []
        for line in path.read_text(errors="replace").splitlines():
            kind, rest = line.split(" ", 1)
            if kind in ("FILE", "INLINE_ORIGIN"):
                number, name = rest.split(" ", 1)
                self.names[kind, number] = name
            elif kind == "FUNC":
                start, size, _, name = rest.removeprefix("m ").split(" ", 3)
                self.functions.append(Function(int(start, 16), int(size, 16), name, []))
            elif kind not in ("MODULE", "INFO", "PUBLIC", "STACK"):
                self.functions[-1].records.append(line)
        self.functions.sort()

    def sample(self, count: int) -> list[int]:
        """Every byte of a function is as likely as any other."""
        dice = random.Random(1)
        chosen = dice.choices(self.functions, [f.size for f in self.functions], k=count)
        return [self.base + f.start + dice.randrange(f.size) for f in chosen]

    def ask(self, address: int) -> Answer:
        offset = address - self.base
        function = self.functions[bisect.bisect(self.functions, offset, key=lambda f: f.start) - 1]

        def covers(start: str, size: str) -> bool:
            return 0 <= offset - int(start, 16) < int(size, 16)

        inlined, innermost = [], ("", "0")
        for fields in map(str.split, function.records):
            if fields[0] != "INLINE":
                innermost = (fields[3], fields[2]) if covers(*fields[:2]) else innermost
            elif any(map(covers, fields[5::2], fields[6::2])):
                inlined.append((int(fields[1]), fields[4], (fields[3], fields[2])))
        inlined.sort(reverse=True)
        names = [self.names["INLINE_ORIGIN", origin] for _, origin, _ in inlined]
        places = [innermost, *(place for _, _, place in inlined)]
        return Answer(
            self.base + function.start,
            [
                Call(name, self.names.get(("FILE", file), ""), int(line))
                for name, (file, line) in zip([*names, function.name], places, strict=True)
            ],
        )
