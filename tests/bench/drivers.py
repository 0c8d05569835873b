"""Runs the programs that work on snapshots within one process: ours in C, the peers' in Rust."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from measuring import PEER_DRIVERS, TOOLS, Command, lines_of, output_of


@dataclass(frozen=True)
class Measure:
    figures: list[float]  # the head of each program's source says which
    peak_mib: float  # with all the snapshots in memory


@dataclass(frozen=True)
class Driver:
    program: Path
    arguments: Command  # those that follow the seconds

    def results(self) -> Iterator[str]:
        """What it makes of each snapshot, to be checked."""
        return lines_of([self.program, "0", *self.arguments])

    def measure(self, seconds: float) -> Measure:
        command: Command = [self.program, str(seconds), *self.arguments]
        *figures, _, kib = map(float, output_of([TOOLS / "stopwatch", "--show", *command]).split())
        return Measure(figures, kib / 1024)

    def rate(self, seconds: float) -> float:
        return self.measure(seconds).figures[0]


def in_process(indexes: Sequence[Path], snapshots: Sequence[Path], threads: int = 1) -> Driver:
    return Driver(TOOLS / "in_process", [str(threads), *indexes, "--", *snapshots])


def unwinding(indexes: Sequence[Path], snapshots: Sequence[Path]) -> Driver:
    return Driver(TOOLS / "unwinding", [*indexes, "--", *snapshots])


def minidump_processor(symbols: Path, minidumps: Sequence[Path]) -> Driver:
    return Driver(PEER_DRIVERS / "processor", [symbols, "--", *minidumps])


def framehop(binaries: Sequence[Path], minidumps: Sequence[Path]) -> Driver:
    return Driver(PEER_DRIVERS / "framehop", [*binaries, "--", *minidumps])
