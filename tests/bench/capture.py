"""Times a program with and without libunspool-capture: while it is well, and as it crashes."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / os.environ.get("UNSPOOL_BUILD", "build")
LIBRARY = BUILD / "capture" / "measured"


class Subject(NamedTuple):
    program: Path
    environment: dict[str, str]

    def output(self, mode: str) -> int:
        command = [str(self.program), mode]
        return int(subprocess.run(command, env=self.environment, stdout=subprocess.PIPE).stdout)


# Each of these returns nanoseconds.


def start_and_exit(subject: Subject) -> int:
    start = time.monotonic_ns()
    os.waitpid(os.posix_spawn(subject.program, ["subject"], subject.environment), 0)
    return time.monotonic_ns() - start


def crash(subject: Subject) -> int:
    """From the fault until the parent knows of the death."""
    faulted = subject.output("crash")
    return time.monotonic_ns() - faulted


MEASURES: dict[str, tuple[Callable[[Subject], int], int]] = {
    "start and exit": (start_and_exit, 1001),
    "make and join a thread": (lambda subject: subject.output("thread"), 15),
    "handle a SIGSEGV and go on": (lambda subject: subject.output("signal"), 15),
    "crash with 8 threads": (crash, 15),
}


def build(folder: Path) -> dict[str, Subject]:
    def compile_to(name: str, *flags: str | Path) -> Path:
        source = HERE / "capture_subject.c"
        subprocess.run(["cc", "-O2", "-pthread", "-o", folder / name, source, *flags], check=True)
        return folder / name

    make = ["make", "--silent", "capture", f"CAPTURE={LIBRARY}"]
    subprocess.run(make, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    plain = compile_to("plain")
    empty = folder / "empty.so"
    subprocess.run(["cc", "-shared", "-o", empty, "-xc", os.devnull], check=True)
    linked = compile_to("linked", LIBRARY / "libunspool-capture.a")
    spool = {"UNSPOOL_SPOOL": str(folder / "spool")}
    return {
        "without": Subject(plain, {}),
        "linked": Subject(linked, spool),
        "preloaded": Subject(plain, {"LD_PRELOAD": f"{LIBRARY}/libunspool-capture.so", **spool}),
        "empty .so": Subject(plain, {"LD_PRELOAD": str(empty)}),
    }


def check_dumps(spool: Path) -> None:
    dumps = sorted(spool.glob("*.dmp"))
    walk: list[str | Path] = [BUILD / "unspool", "walk", "--json", "--cache", spool / "cache"]
    lines = subprocess.run([*walk, *dumps], check=True, capture_output=True).stdout.splitlines()
    ends = [thread["stop_reason"] for line in lines for thread in json.loads(line)["threads"]]
    if ends != ["end_of_stack"] * 8 * 2 * MEASURES["crash with 8 threads"][1]:
        sys.exit("the dumps do not hold every thread, so their times mean nothing")
    print(f"each dump has all 8 stacks, in {dumps[-1].stat().st_size // 1024} KiB, and was synced")


def compare(folder: Path) -> None:
    subjects = build(folder)
    print(f"{'libunspool-capture, median µs':30}", *(f"{name:>12}" for name in subjects))
    for title, (measure, rounds) in MEASURES.items():
        # In turn, so that a busy moment falls on all alike.
        runs = [[measure(subject) for subject in subjects.values()] for _ in range(rounds)]
        medians = (statistics.median(times) / 1000 for times in zip(*runs, strict=True))
        print(f"{title:30}", *(f"{median:12.1f}" for median in medians))
    check_dumps(folder / "spool")


if __name__ == "__main__":
    os.environ["DEBUGINFOD_URLS"] = ""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch))
