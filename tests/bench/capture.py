"""Times a program with and without libunspool-capture: while it is well, and as it crashes."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from measuring import BUILD, HERE, UNSPOOL, figure, in_turn, output_of, print_table, scratch_folder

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
        output_of(["cc", "-O2", "-pthread", "-o", folder / name, source, *flags])
        return folder / name

    output_of(["make", "--directory", HERE.parents[1], "capture", f"CAPTURE={LIBRARY}"])
    plain = compile_to("plain")
    empty = folder / "empty.so"
    output_of(["cc", "-shared", "-o", empty, "-xc", os.devnull])
    linked = compile_to("linked", LIBRARY / "libunspool-capture.a")
    spool = {"UNSPOOL_SPOOL": str(folder / "spool")}
    return {
        "Without": Subject(plain, {}),
        "Linked": Subject(linked, spool),
        "Preloaded": Subject(plain, {"LD_PRELOAD": f"{LIBRARY}/libunspool-capture.so", **spool}),
        "An empty library": Subject(plain, {"LD_PRELOAD": str(empty)}),
    }


def check_dumps(spool: Path) -> None:
    dumps = sorted(spool.glob("*.dmp"))
    lines = output_of([UNSPOOL, "walk", "--json", "--cache", spool / "cache", *dumps]).splitlines()
    ends = [thread["stop_reason"] for line in lines for thread in json.loads(line)["threads"]]
    if ends != ["end_of_stack"] * 8 * 2 * MEASURES["crash with 8 threads"][1]:
        sys.exit("the dumps do not hold every thread, so their times mean nothing")
    print(f"Each dump has all 8 stacks, in {dumps[-1].stat().st_size // 1024} KiB, and was synced")


def compare(folder: Path) -> None:
    subjects = build(folder)
    rows = []
    for title, (measure, rounds) in MEASURES.items():
        runs = in_turn(rounds, *(partial(measure, subject) for subject in subjects.values()))
        rows.append([title, *(figure(statistics.median(times) / 1000) for times in runs)])
    print_table("The capture library", ["Median, µs", *subjects], rows)
    check_dumps(folder / "spool")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with scratch_folder() as scratch:
        compare(scratch)
