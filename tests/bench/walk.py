"""Times one crash as a command, with its symbols prepared, beside other stack walkers."""

import os
import shutil
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import frames
import prepared
from inputs import SNAPSHOTS, Crashes, inlined_crashes, python_crashes
from measuring import (
    PEERS,
    UNSPOOL,
    Command,
    Run,
    figure,
    output_of,
    print_table,
    ratio,
    scratch_folder,
    spread,
    timed,
)

GDB_STEPS = [
    "set print frame-arguments none",  # the others print no variables either
    "set print frame-info location-and-address",
    "set backtrace past-main",
    "set backtrace past-entry",
    "thread apply all bt",
]
Reader = Callable[[str], frames.Stacks]


@dataclass
class Walker:
    name: str
    command: Command  # a snapshot follows
    snapshots: list[Path]
    every: int = 1  # a slow one gets only some of the snapshots
    runs: list[Run] = field(default_factory=list)

    def stacks(self, number: int, read: Reader) -> frames.Stacks:
        return read(output_of([*self.command, self.snapshots[number]]))

    @property
    def milliseconds(self) -> list[float]:
        return [1000 * run.seconds for run in self.runs]

    @property
    def peaks(self) -> list[float]:
        return [run.peak_mib for run in self.runs]


def check(ours: Walker, read_ours: Reader, peer: Walker, read_peer: Reader) -> None:
    """On each snapshot that the peer will be timed on."""

    def compare(number: int) -> int:
        our, their = ours.stacks(number, read_ours), peer.stacks(number, read_peer)
        return frames.agreed(peer.name, [our], [their])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        counts = list(pool.map(compare, range(0, SNAPSHOTS, peer.every)))
    print(f"{peer.name} agrees on all {sum(counts):,} frames of {len(counts)} crashes", flush=True)


def row(walker: Walker, ours: Walker) -> list[str]:
    return [
        walker.name,
        walker.snapshots[0].suffix.replace(".dmp", "minidump").lstrip("."),
        str(len(walker.runs)),
        spread(walker.milliseconds),
        figure(statistics.median(walker.peaks)),
        ratio(walker.milliseconds, ours.milliseconds),
        ratio(walker.peaks, ours.peaks),
    ]


def compare(crashes: Crashes, folder: Path, eu_stack_every: int) -> None:
    dumps, cores = crashes.minidumps, crashes.cores
    built, empty = folder / "built", folder / "empty"
    prepared.indexes([dumps[0], cores[0]], built)
    symbols = prepared.breakpad_symbols(crashes, folder / "breakpad")

    walk: Command = [UNSPOOL, "walk", "--cache"]
    of_dump = Walker("`unspool walk --json`", [*walk, built, "--json"], dumps)
    of_core = Walker(of_dump.name, of_dump.command, cores)
    nothing = Walker("`true`, for scale", ["/bin/true"], dumps)
    text = Walker("`unspool walk`", [*walk, built], dumps, every=5)
    building = Walker("`unspool walk --json`, indexing first", [*walk, empty, "--json"], dumps, 10)
    stackwalk = Walker(
        "`minidump-stackwalk --json`",
        [PEERS / "minidump-stackwalk", "--json", "--symbols-path", symbols],
        dumps,
    )
    eu_stack = Walker(
        "`eu-stack -i -s`",
        ["eu-stack", "-i", "-s", "--executable", crashes.executable, "--core"],
        cores,
        eu_stack_every,
    )
    gdb_options = ["-batch", "-nx", "-iex=set auto-load off", *(f"-ex={s}" for s in GDB_STEPS)]
    gdb = Walker("gdb, `thread apply all bt`", ["gdb", *gdb_options, crashes.executable], cores, 20)

    print(f"\nChecking the {crashes.name} crashes", flush=True)
    check(of_dump, frames.offsets_of_unspool, stackwalk, frames.of_rust_minidump)
    check(of_core, frames.of_unspool, eu_stack, frames.of_eu_stack)
    check(of_core, frames.of_unspool, gdb, frames.of_gdb)

    on_dumps, on_cores = [of_dump, stackwalk, text, building, nothing], [of_core, eu_stack, gdb]
    for number in range(SNAPSHOTS):  # in turn, so that a busy moment falls on all alike
        for snapshot in dumps[number], cores[number]:
            snapshot.read_bytes()  # into the page cache
        for walker in on_dumps + on_cores:
            if number % walker.every == 0:
                walker.runs.append(timed([*walker.command, walker.snapshots[number]]))
        shutil.rmtree(empty, ignore_errors=True)
    print_table(
        f"One {crashes.name} crash as a command. Ratios are to the first row of the same input.",
        ["Command", "Input", "Crashes", "ms (quartiles)", "Peak MiB", "Time", "Memory"],
        [row(walker, group[0]) for group in (on_dumps, on_cores) for walker in group],
    )


if __name__ == "__main__":
    with scratch_folder() as scratch:
        compare(python_crashes(), scratch / "python", eu_stack_every=1)
        compare(inlined_crashes(), scratch / "inlined", eu_stack_every=40)  # seconds each
