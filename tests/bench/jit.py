"""Times one crash in generated code, with and without 10,000 other functions registered."""

import sys
from functools import partial
from pathlib import Path

from measuring import (
    HERE,
    UNSPOOL,
    Command,
    in_turn,
    output_of,
    print_table,
    ratio,
    scratch_folder,
    spread,
    timed,
)

PROGRAMS = HERE.parent / "programs"
OTHERS, ROUNDS = 10_000, 21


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


def row(name: str, few: Command, many: Command) -> list[str]:
    runs = in_turn(ROUNDS, partial(timed, few), partial(timed, many))
    alone, among = ([1000 * run.seconds for run in each] for each in runs)
    return [name, spread(alone), spread(among), ratio(among, alone)]


def compare(folder: Path) -> None:
    few, many = commands_for(folder, 0), commands_for(folder, OTHERS)
    print_table(
        f"A crash in generated code: ms (quartiles of {ROUNDS} runs)",
        ["Command", "Alone", f"Among {OTHERS:,}", "Ratio"],
        [row(name, few[name], many[name]) for name in few],
    )


if __name__ == "__main__":
    with scratch_folder() as scratch:
        compare(scratch)
