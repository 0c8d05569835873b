"""Times work within one process, on one core: whole reports, and unwinding alone."""

import statistics
from pathlib import Path

import drivers
import frames
import prepared
from inputs import Crashes, inlined_crashes, python_crashes
from measuring import figure, in_turn, print_table, ratio, scratch_folder, spread

ROUNDS, SECONDS = 5, 1


def reports(crashes: Crashes, indexes: list[Path], folder: Path) -> list[str]:
    symbols = prepared.breakpad_symbols(crashes, folder)
    ours = drivers.in_process(indexes, crashes.minidumps)
    peer = drivers.minidump_processor(symbols, crashes.minidumps)
    count = frames.agreed(
        "minidump-processor",
        map(frames.offsets_of_unspool, ours.results()),
        map(frames.of_rust_minidump, peer.results()),
    )
    our, their = in_turn(ROUNDS, lambda: ours.measure(SECONDS), lambda: peer.measure(SECONDS))
    our_times, their_times = ([1000 / run.figures[0] for run in runs] for runs in (our, their))
    return [
        crashes.name,
        f"{count:,}",
        spread(our_times),
        spread(their_times),
        ratio(their_times, our_times),
        *(figure(statistics.median(run.peak_mib for run in runs)) for runs in (our, their)),
    ]


def unwinding(crashes: Crashes, indexes: list[Path]) -> list[list[str]]:
    ours = drivers.unwinding(indexes, crashes.minidumps)
    peer = drivers.framehop(crashes.binaries, crashes.minidumps)
    count = frames.agreed(
        "framehop", map(frames.of_unwinder, ours.results()), map(frames.of_unwinder, peer.results())
    )
    our, their = in_turn(ROUNDS, lambda: ours.measure(SECONDS), lambda: peer.measure(SECONDS))

    first = drivers.unwinding(indexes, crashes.minidumps[:1])
    pcs = [pc for line in first.results() for pc in line.split()[1:]]
    print(f"The first {crashes.name} crash has {len(pcs):,} frames at {len(set(pcs))} addresses")

    def row(manner: str, column: int, is_warm: bool) -> list[str]:
        our_times = [run.figures[column] for run in our]
        their_times = [run.figures[is_warm] for run in their]
        cache = f"{their[0].figures[2]:.1%} hits" if is_warm else "defeated"
        figures = [spread(our_times), cache, spread(their_times), ratio(their_times, our_times)]
        return [crashes.name, f"{count:,}", manner, *figures]

    return [
        row("on first sight", 0, is_warm=False),
        row("all seen before", 1, is_warm=True),
        row("learning anew for each crash", 2, is_warm=True),
        row("restoring every register, with no cache", 3, is_warm=False),
    ]


def main(folder: Path) -> None:
    report_rows, frame_rows = [], []
    for crashes in python_crashes(), inlined_crashes():
        indexes = prepared.indexes(crashes.minidumps[:1], folder / crashes.name / "indexes")
        report_rows.append(reports(crashes, indexes, folder / crashes.name / "breakpad"))
        frame_rows += unwinding(crashes, indexes)
    heads = ["Input", "Frames that agree"]
    print_table(
        f"Minidump bytes to JSON with symbols loaded: ms a crash (quartiles of {ROUNDS} rounds)",
        [*heads, "Unspool", "minidump-processor", "Times faster", "Our MiB", "Its MiB"],
        report_rows,
    )
    print_table(
        f"Unwinding alone: ns a frame (quartiles of {ROUNDS} rounds)",
        [*heads, "Unspool", "ns", "framehop's cache", "ns", "Times faster"],
        frame_rows,
    )


if __name__ == "__main__":
    with scratch_folder() as scratch:
        main(scratch)
