"""Builds the workload, runs the oracle on it, and holds its findings against the wrong tables."""

import functools
import json
import re
import tomllib
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from harness import BUILD, ROOT, compile_program, run, unspool
from targets import TARGETS

ESSENTIAL_PARTS = ["frames", "qsort", "printf", "malloc", "signals", "longjmp", "exceptions"]
ESSENTIAL_PARTS += ["threads"]
FURTHER_PARTS = ["pthread_exit", "numbers", "libm", "patterns", "dates", "texts", "streams"]
ALL_PARTS = ESSENTIAL_PARTS + FURTHER_PARTS
LIBRARIES = ["libc.so.6", "libm.so.6", "libstdc++.so.6", "libgcc_s.so.1", "ld-linux-*.so.?"]
WRONG_TABLES = tomllib.loads((ROOT / "tests/oracle/wrong_tables.toml").read_text())


@dataclass(frozen=True)
class Run:
    name: str
    target_name: str
    flags: tuple[str, ...] = ()
    sframe_only: bool = False
    has_tables: bool = True

    @property
    def target(self):
        return TARGETS[self.target_name]

    @property
    def essential_parts(self):
        # Nothing but a table shows where an exception lands.
        return [part for part in ESSENTIAL_PARTS if self.has_tables or part != "exceptions"]

    @property
    def all_parts(self):
        if not self.has_tables:
            return self.essential_parts
        # qemu 7.2's 32-bit PowerPCs take libm's mffscrni for an illegal instruction.
        return [part for part in ALL_PARTS if (self.target_name, part) != ("ppc", "libm")]


RUNS = {
    each.name: each
    for each in [
        *(Run(name, name) for name in TARGETS),
        # Without debug information, the workload too has only EXIDX.
        Run("arm-exidx", "arm", ("-g0", "-funwind-tables")),
        Run("arm-exidx-a32", "arm", ("-g0", "-funwind-tables", "-marm")),
        Run("amd64-sframe", "amd64", ("-Wa,--gsframe",), sframe_only=True),
        Run("arm64-sframe", "arm64", ("-Wa,--gsframe",), sframe_only=True),
    ]
}

BARE_RUNS = {
    f"{name}-bare": Run(f"{name}-bare", name, has_tables=False)
    for name in ("amd64", "x86", "arm64", "ppc64le", "s390x")
}


@functools.cache
def places_of(path, code):
    """Where some machine code lies in a module: as far into its file as into its memory."""
    pattern = re.escape(bytes.fromhex(code))
    return [found.start() for found in re.finditer(pattern, Path(path).read_bytes())]


def is_in(entry, frame):
    path = Path(frame["path"] or "anonymous")
    if not any(map(path.match, entry["modules"])):
        return False
    if "functions" in entry:
        return frame["function"] in entry["functions"]
    starts = places_of(path, entry["code"])
    return any(0 <= frame["offset"] - start < entry["size"] for start in starts)


@dataclass
class Disagreement:
    """One address, and one way in which the walk from it was wrong. Frames run innermost first."""

    truth: list
    walked: list
    stop_reason: str
    frames_in_common: int
    jumping: bool = False  # every step disagreed from here to the end of a longjmp or a throw

    @property
    def address(self):
        return self.truth[0]["pc"]

    @property
    def is_described(self):
        return self.truth[0]["table"] is not None

    @property
    def right_frames(self):
        return self.truth[: max(self.frames_in_common, 1)]

    def wrong_table(self, run_name):
        """The name of the entry that explains it, or None."""
        for name, entry in WRONG_TABLES.items():
            applies = any(fnmatch(run_name, pattern) for pattern in entry["runs"])
            if not applies or (entry.get("jumping") and not self.jumping):
                continue
            # A wrongly restored register may do its harm some frames later.
            if any(is_in(entry, frame) for frame in self.right_frames):
                return name
        return None

    def __str__(self):
        lines = [f"at {place(self.truth[0])}" + (", during a jump" if self.jumping else "")]
        for title, frames, key in ("true", self.truth, "table"), ("got", self.walked, "unwound_by"):
            for number, frame in list(enumerate(frames))[: self.frames_in_common + 2]:
                mark = " " if number < self.frames_in_common else "!"
                sp = f"{frame['sp']:#x}" if "sp" in frame else "-"
                how = frame[key] or "no table"
                lines.append(f"  {title:4} {mark}#{number:<2} sp {sp}  {place(frame)}  [{how}]")
        lines.append(f"  {len(self.walked)} frames for {len(self.truth)}, then {self.stop_reason}")
        return "\n".join(lines)


def place(frame):
    module = Path(frame["path"]).name + "+" if frame["path"] else ""
    return f"{module}{frame['offset']:#x} {frame['function'] or ''}".rstrip()


@dataclass
class Result:
    run: Run
    program: Path
    totals: dict
    disagreements: list[Disagreement]
    kept: list[dict]

    @property
    def described(self):
        return [each for each in self.disagreements if each.is_described]

    @property
    def unexplained(self):
        return [each for each in self.described if not each.wrong_table(self.run.name)]


def count_addresses(disagreements):
    return len({each.address for each in disagreements})


def sframe_options(target, folder):
    """Debian's libraries have no SFrame, so theirs is converted from their .eh_frame."""
    options = ["--only", "sframe"]
    for pattern in LIBRARIES:
        (library,) = target.libraries.glob(pattern)
        converted = folder / f"{library.name}.sframe"
        unspool("tables", library, "--emit", "sframe", "--sframe-version", 3, "--output", converted)
        options += ["--symbols", converted]
    return options


def step_through(how, folder, parts, *options):
    target = how.target
    flags = ["-fPIE", "-pie", "-Wl,-z,lazy", *how.flags, *target.link_flags]
    program = compile_program(
        folder / "workload", "workload.cpp", *flags, compiler=target.tool("g++")
    )
    return examine(how, program, parts, *options)


def examine(how, program, arguments, *options):
    target = how.target
    if target.qemu:
        options += ("--qemu", target.qemu, "--sysroot", target.sysroot)
    if not how.has_tables:
        options += ("--only", "none")
    if how.sframe_only:
        options += tuple(sframe_options(target, program.parent))
    output = run(BUILD / "oracle", *options, program, *arguments, timeout=None).stdout

    lines = {"disagreement": [], "kept": [], "totals": []}
    for line in map(json.loads, output.splitlines()):
        lines[line.pop("kind")].append(line)
    disagreements = [Disagreement(**line) for line in lines["disagreement"]]
    return Result(how, program, lines["totals"][0], disagreements, lines["kept"])
