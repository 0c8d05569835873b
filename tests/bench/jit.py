"""Times one crash in generated code, with and without 10,000 other functions registered."""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from walk import HERE, ROUNDS, UNSPOOL, Command, milliseconds, output_of

PROGRAMS = HERE.parent / "programs"
OTHERS = 10_000


def build(folder: Path) -> Command:
    """Returns the host, and then its objects."""
    host = folder / "host"
    output_of(["cc", "-g", "-O2", "-D_GNU_SOURCE", "-o", host, PROGRAMS / "jit_host.c"])
    for name in "outer", "inner":
        flags: Command = ["-g", "-O2", "-c", "-fno-pic", f"-DNAME={name}", "-o", folder / name]
        output_of(["cc", *flags, PROGRAMS / "jit_guest.c"])
    return [host, folder / "outer", folder / "inner"]


def commands_for(folder: Path, others: int) -> dict[str, Command]:
    host, *objects = build(folder)
    core, dump = folder / f"{others}.core", folder / f"{others}.dmp"
    # Without this, gdb would read each function as it was registered.
    output_of(["strip", "--strip-symbol=__jit_debug_register_code", "-o", folder / "quiet", host])
    steps: Command = ["-ex", "run", "-ex", f"generate-core-file {core}"]
    program: Command = [folder / "quiet", "plain", str(others), *objects]
    output_of(["gdb", "-batch", "-nx", "-readnever", *steps, "--args", *program])
    walk: Command = [UNSPOOL, "walk", "--json", "--cache", folder / "cache"]
    commands: dict[str, Command] = {
        "capture the core": [UNSPOOL, "capture", "--json", "--output", dump, core],
        "walk the core": [*walk, core],
        "walk the minidump": [*walk, dump],
    }
    outputs = [output_of(command) for command in commands.values()]
    if not all('"unwound_by":"jit"' in output for output in outputs[1:]):
        sys.exit("the generated code was not walked through")
    sizes = [path.stat().st_size for path in (core, dump)]
    print(f"{others} others: the core has {sizes[0]} bytes, and its minidump {sizes[1]}")
    return commands


def compare(folder: Path) -> None:
    few, many = commands_for(folder, 0), commands_for(folder, OTHERS)
    print(f"{f'median ms of {ROUNDS} runs':24} {'0 others':>10} {f'{OTHERS} others':>14}")
    for name in few:
        pairs = [(milliseconds(few[name]), milliseconds(many[name])) for _ in range(ROUNDS)]
        without, among = (statistics.median(runs) for runs in zip(*pairs, strict=True))
        print(f"{name:24} {without:10.2f} {among:14.2f}")


if __name__ == "__main__":
    os.environ["DEBUGINFOD_URLS"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch))
