"""What every benchmark shares: running commands, timing them, and printing the figures."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / os.environ.get("UNSPOOL_BUILD", "build")
UNSPOOL = BUILD / "unspool"
TOOLS = BUILD / "bench"  # one program for each C file here
PEERS = HERE.parents[1] / "build" / "bench-peers" / "bin"  # release builds
PEER_DRIVERS = PEERS.parent / "target" / "release"  # the programs of peers/

Command = list[str | Path]
T = TypeVar("T")

os.environ["DEBUGINFOD_URLS"] = ""  # or elfutils and gdb would ask the network


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: float


def output_of(command: Command) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def timed(command: Command) -> Run:
    """Discards the output. A child's peak counts what its parent held, so a small one starts it."""
    seconds, kib = output_of([TOOLS / "stopwatch", *command]).split()
    return Run(float(seconds), int(kib) / 1024)


def figure(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values: Iterable[float]) -> str:
    """The median, then the quartiles."""
    low, median, high = statistics.quantiles(values, n=4, method="inclusive")
    return f"{figure(median)} ({figure(low)} to {figure(high)})"


def print_table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """As Markdown, for docs/performance.md."""
    lines = [heads, *rows]
    widths = [max(len(line[column]) for line in lines) for column in range(len(heads))]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        cells = (cell.ljust(width) for cell, width in zip(line, widths, strict=True))
        print(f"| {' | '.join(cells)} |", flush=True)


def lines_of(command: Command) -> Iterator[str]:
    """For output too large to hold."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, bufsize=1 << 20) as process:
        yield from process.stdout or ()
    if process.returncode != 0:
        sys.exit(f"{command[0]} failed")


def in_turn(rounds: int, *measures: Callable[[], T]) -> list[list[T]]:
    """Each one's results. They take turns, so that a busy moment falls on all alike."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [list(column) for column in zip(*results, strict=True)]


def ratio(above: Iterable[float], below: Iterable[float]) -> str:
    """Of the medians."""
    return figure(statistics.median(above) / statistics.median(below))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Beside the build, as /tmp may be in memory, where a sync costs nothing."""
    with tempfile.TemporaryDirectory(dir=TOOLS, prefix="scratch-") as name:
        yield Path(name)
