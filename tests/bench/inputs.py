"""What the benchmarks work on: real crashes, made once into the build folder, and real binaries."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from measuring import BUILD, HERE, UNSPOOL, Command, output_of

SNAPSHOTS = 100
FOLDER = BUILD / "bench" / "inputs"
LIBRARIES = Path("/usr/lib") / output_of(["gcc", "-dumpmachine"]).strip()


@dataclass(frozen=True)
class Crashes:
    """Crashes of one program, all different, each as a core and as a minidump made from it."""

    name: str
    folder: Path
    executable: Path

    @property
    def cores(self) -> list[Path]:
        return [self.folder / f"{seed}.core" for seed in range(SNAPSHOTS)]

    @property
    def minidumps(self) -> list[Path]:
        return [core.with_suffix(".dmp") for core in self.cores]

    @property
    def binaries(self) -> list[Path]:
        """Every ELF file that the process had mapped."""
        notes = output_of(["eu-readelf", "--notes", self.cores[0]])
        paths = sorted(map(Path, set(re.findall(r"^ +\w+-\w+ \w+ \d+ +(/.*)$", notes, re.M))))
        return [path for path in paths if path.read_bytes()[:4] == b"\x7fELF"]

    @property
    def symbol_files(self) -> list[Path]:
        """Those, and the debug files that are installed for them."""
        binaries = self.binaries
        return binaries + [debug for debug in map(debug_file_of, binaries) if debug.exists()]


def build_id_of(binary: Path) -> str:
    (build_id,) = re.findall(r"Build ID: (\w+)", output_of(["eu-readelf", "--notes", binary]))
    return str(build_id)


def debug_file_of(binary: Path) -> Path:
    build_id = build_id_of(binary)
    return Path("/usr/lib/debug/.build-id", build_id[:2], f"{build_id[2:]}.debug")


def crash(program: Command, core: Path) -> None:
    """gdb writes the core, so that the machine's core_pattern does not matter."""
    steps = ["set disable-randomization off", "run", f"generate-core-file {core}"]
    gdb: Command = ["env", "MALLOC_ARENA_MAX=1", "gdb", "-batch", "-nx", "-readnever"]
    output_of([*gdb, *(f"-ex={step}" for step in steps), "--args", *program, core.stem])
    output_of([UNSPOOL, "capture", core, "--output", core.with_suffix(".dmp")])


def fingerprint(*files: Path) -> str:
    """By content, as a checkout changes the times of files that it leaves the same."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def made(crashes: Crashes, source: Path, prepare: Callable[[], Command]) -> Crashes:
    done = crashes.folder / "done"
    depends_on = [source, crashes.executable, LIBRARIES / "libc.so.6"]
    if not done.exists() or done.read_text() != fingerprint(*depends_on):
        print(f"Making {SNAPSHOTS} {crashes.name} crashes", flush=True)
        shutil.rmtree(crashes.folder, ignore_errors=True)
        crashes.folder.mkdir(parents=True)
        program = prepare()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda core: crash(program, core), crashes.cores))
        done.write_text(fingerprint(*depends_on))
    return crashes


def python_crashes() -> Crashes:
    crashes = Crashes("Python", FOLDER / "python", Path("/usr/bin/python3.11d"))
    source = HERE / "python_crash.py"
    return made(crashes, source, lambda: [crashes.executable, "-I", source])


def inlined_crashes() -> Crashes:
    crashes = Crashes("C++", FOLDER / "inlined", FOLDER / "inlined" / "engine")
    source = HERE / "inlined_crash.cc"

    def compiled() -> Command:
        output_of(["g++", "-std=c++17", "-O2", "-g", "-pthread", source, "-o", crashes.executable])
        return [crashes.executable]

    return made(crashes, source, compiled)
