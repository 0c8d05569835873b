"""Times `unspool walk` beside `eu-stack -i -s`, as commands, on one core of python3.11-dbg."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
UNSPOOL = HERE.parents[1] / os.environ.get("UNSPOOL_BUILD", "build") / "unspool"
PYTHON = "/usr/bin/python3.11-dbg"
ROUNDS = 21

Command = list[str | Path]
Stacks = dict[int, list[tuple[int, int]]]  # by thread: the pc and line of each call


def output_of(command: Command) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def make_core(core: Path) -> None:
    """gdb writes it, so that the machine's core_pattern does not matter."""
    steps: Command = ["-ex", "run", "-ex", f"generate-core-file {core}"]
    program: Command = [PYTHON, "-I", HERE / "python_crash.py"]
    output_of(["gdb", "-batch", "-nx", "-readnever", *steps, "--args", *program])


def our_stacks(text: str) -> Stacks:
    return {
        thread["thread_id"]: [
            (int(frame["pc"], 16), place["line"] or 0)
            for frame in thread["frames"]
            for place in [*frame["inlines"], frame]
        ]
        for thread in json.loads(text)["threads"]
    }


def their_stacks(text: str) -> Stacks:
    call = re.compile(r"^#\d+ +(0x\w+).*(?:\n +\S+?:(\d+))?", re.MULTILINE)
    return {
        int(thread.split(":")[0]): [
            (int(pc, 16), int(line or 0)) for pc, line in call.findall(thread)
        ]
        for thread in text.split("\nTID ")[1:]
    }


def milliseconds(command: Command) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    words = [str(word) for word in command]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawnp(words[0], words, os.environ, file_actions=quiet), 0)
    elapsed = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return 1000 * elapsed


def compare(folder: Path) -> None:
    core = folder / "core"
    make_core(core)
    peer: Command = ["eu-stack", "-i", "-s", "--core", core, "--executable", PYTHON]
    walk: Command = [UNSPOOL, "walk", core, "--cache"]
    built: Command = [*walk, folder / "built"]

    stacks = our_stacks(output_of([*built, "--json"]))
    if stacks != their_stacks(output_of(peer)):
        sys.exit("unspool and eu-stack disagree, so their times cannot be compared")
    calls = sum(map(len, stacks.values()))
    print(f"python3.11-dbg: {len(stacks)} threads, {calls} frames, on which both agree")

    times: dict[str, list[float]] = {}
    for number in range(ROUNDS):  # in turn, so that a busy moment falls on all alike
        commands: dict[str, Command] = {
            "eu-stack -i -s": peer,
            "unspool walk --json, index built": [*built, "--json"],
            "unspool walk, index built": built,
            "unspool walk, building the index": [*walk, folder / f"empty{number}"],
        }
        for name, command in commands.items():
            times.setdefault(name, []).append(milliseconds(command))

    baseline = statistics.median(times["eu-stack -i -s"])
    print(
        f"{f'ms a crash, of {ROUNDS} runs':34} {'median':>8} {'least':>8} {'most':>8}  times faster"
    )
    for name, runs in times.items():
        median = statistics.median(runs)
        print(
            f"{name:34} {median:8.2f} {min(runs):8.2f} {max(runs):8.2f}  {baseline / median:12.1f}"
        )


if __name__ == "__main__":
    os.environ["DEBUGINFOD_URLS"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch))
