"""Emits tables, and holds them against the rules that they were made from."""

import bisect
import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path

from conda_kit import installed
from harness import run, unspool

NEW_BINUTILS = "2.46.1"


@dataclass(frozen=True)
class Cpu:
    """Registers as `unspool tables` names them."""

    sp: str
    fp: str
    ra: str
    by_dwarf_number: tuple[str, ...]


AMD64_FIRST = ("rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp")
S390X_FLOATS = (0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15)
SFRAME_CPUS = {
    "amd64": Cpu("rsp", "rbp", "rip", (*AMD64_FIRST, *(f"r{n}" for n in range(8, 16)))),
    "arm64": Cpu("sp", "fp", "lr", (*(f"x{n}" for n in range(29)), "fp", "lr", "sp")),
    "s390x": Cpu(
        "r15", "r11", "r14", (*(f"r{n}" for n in range(16)), *(f"f{n}" for n in S390X_FLOATS))
    ),
}


class Ranges:
    """Things with a `start` and an `end`, in order of address."""

    def __init__(self, items):
        self.items = sorted(items, key=lambda item: item["start"])
        self.starts = [item["start"] for item in self.items]

    def at(self, address):
        item = self.items[bisect.bisect_right(self.starts, address) - 1] if self.items else None
        return item if item and item["start"] <= address < item["end"] else None

    def edges(self):
        """The addresses on both sides of every boundary."""
        bounds = {item[key] for item in self.items for key in ("start", "end")}
        return bounds | {bound - 1 for bound in bounds}


def listing(binary, *options):
    done = unspool("tables", "--json", *options, binary)
    assert done.stderr == ""
    items = map(json.loads, done.stdout.splitlines())
    return Ranges(item | {key: int(item[key], 16) for key in ("start", "end")} for item in items)


@dataclass
class Emitted:
    path: Path
    report: str

    @property
    def omissions(self):
        found, reason = [], None
        for line in self.report.splitlines():
            if heading := re.fullmatch(r"unspool:   (\w.*):", line):
                reason = heading[1]
            elif entry := re.fullmatch(r"unspool:    ((?: 0x\w+-0x\w+)+)  (.*)", line):
                for span in entry[1].split():
                    start, end = (int(bound, 16) for bound in span.split("-"))
                    found.append(dict(start=start, end=end, function=entry[2], reason=reason))
        return Ranges(found)


def emit(binary, output, table, *options):
    done = unspool("tables", binary, "--emit", table, "--output", output, *options)
    assert done.stdout == ""
    return Emitted(output, done.stderr)


def emit_sframe(binary, output, version):
    return emit(binary, output, "sframe", "--sframe-version", version)


@functools.cache
def simplest(recipe, byte_of_stub):
    """One spelling for recipes that mean the same at that byte of a PLT's stub."""
    if plt := re.fullmatch(r"\((\w+)\+(\d+) \w+\+0 15 and (\d+) ge 3 shl plus\)", recipe):
        return f"{plt[1]}+{int(plt[2]) + 8 * (byte_of_stub >= int(plt[3]))}"
    recipe = re.sub(r"^\((\w+[-+]\d+) deref\)$", r"[\1]", recipe)
    return re.sub(r"^\((\w+[-+]\d+)\)$", r"\1", recipe).replace("unknown", "undefined")


def sframe_view(cpu):
    """What SFrame should keep of a row."""

    def view(row, address):
        if row["outermost"]:
            return "outermost"
        ra, fp = (
            simplest(row["registers"].get(name, f"{name}+0"), address % 16)
            for name in (row["return_register"], cpu.fp)
        )
        return simplest(row["cfa"], address % 16), fp, ra, row["signed_return"], row["signal_frame"]

    return view


def whole_view(row, address):
    """What .debug_frame should keep. It says aloud that s390x's sp lies 160 below the CFA."""
    saved = {name: simplest(recipe, address % 16) for name, recipe in row["registers"].items()}
    if saved.get("r15") == "cfa-160":
        del saved["r15"]
    same = ("cfa", "return_register", "outermost", "signal_frame", "signed_return")
    return saved, [row[key] for key in same]


def assert_round_trip(original, emitted, view):
    """Equal where expressible, and absent exactly where reported. Returns the rows read back."""
    read_back, omissions = listing(emitted.path), emitted.omissions
    for address in original.edges() | read_back.edges() | omissions.edges():
        before, after = original.at(address), read_back.at(address)
        if omissions.at(address):
            assert before and not after, hex(address)
        else:
            expected = before and view(before, address)
            assert (after and view(after, address)) == expected, hex(address)
    return read_back


def quiet_readelf(path, *options, readelf="readelf"):
    """Dumps everything, and fails on any complaint."""
    done = run(readelf, "--all", "--wide", "--debug-dump=no-follow-links", *options, path)
    assert done.stderr == "" and not re.search(r"warning|corrupt|error|\bbad ", done.stdout, re.I)
    return done.stdout


def from_readelf(cell, cpu, unchanged=None):
    if cell in ("u", "U", "f"):
        return unchanged
    if cell[0] == "c":
        return f"[cfa{cell[1:]}]"
    loads, base, offset = re.fullmatch(r"(\(?)(sp|fp|r\d+)([-+]\d+)?\)?", cell).groups()
    name = {"sp": cpu.sp, "fp": cpu.fp}.get(base) or cpu.by_dwarf_number[int(base[1:])]
    return f"[{name}{offset}]" if loads else name + (offset or "+0")


def assert_readelf_agrees(original, path, cpu, readelf="readelf"):
    """Returns how many rows of SFrame readelf showed."""
    view, count = sframe_view(cpu), 0
    usual_ra = "[cfa-8]" if cpu.ra == "rip" else f"{cpu.ra}+0"
    for entry in quiet_readelf(path, "--sframe", readelf=readelf).split("func idx")[1:]:
        start, size = re.search(r"pc = (\w+), size = (\d+)", entry).groups()
        start, end = int(start, 16), int(start, 16) + int(size)
        is_signal_frame = bool(re.search(r'attr = "\w*S', entry))
        for offset, text in re.findall(r"^ +([0-9a-f]{16}) +(.*\S)", entry, re.M):
            said = "outermost"
            if text != "RA undefined":
                cfa, fp, ra = text.removesuffix("[s]").split()
                said = (
                    from_readelf(cfa, cpu),
                    from_readelf(fp, cpu, f"{cpu.fp}+0"),
                    from_readelf(ra, cpu, usual_ra),
                    text.endswith("[s]"),
                    is_signal_frame,
                )
            offset = int(offset, 16)
            for address in range(start + offset, end, 16) if "[m]" in entry else [offset]:
                assert said == view(original.at(address), address), hex(address)
            count += 1
    return count


def new_binutils():
    """The folder of an `as`, `ld` and `readelf` that know SFrame 2 and 3, as Debian 12's do not."""
    prefix = installed("binutils", NEW_BINUTILS, package="binutils_impl_linux-64")
    return prefix / "x86_64-conda-linux-gnu" / "bin"
