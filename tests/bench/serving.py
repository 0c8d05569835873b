"""Times a real server over HTTP, with the load generator on the same cores."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import drivers
import frames
import prepared
from daemon import Server
from inputs import LIBRARIES, Crashes, debug_file_of, inlined_crashes, python_crashes
from loading import Ingestion, Load, ingest, server_for
from measuring import (
    TOOLS,
    UNSPOOL,
    figure,
    in_turn,
    lines_of,
    print_table,
    ratio,
    scratch_folder,
    spread,
)

ROUNDS, SECONDS = 5, 4
STEADY_SHARE = 0.8  # of the rate that the round reached flat out
LIVE_RATE = 100


def unwind(crashes: Crashes, folder: Path) -> list[str]:
    dumps, path = crashes.minidumps, "/api/v1/unwind"
    alone = drivers.in_process(prepared.indexes(dumps[:1], folder / "cache"), dumps)
    with server_for(crashes, folder / "data") as server:
        walked = lines_of([UNSPOOL, "walk", "--json", "--cache", folder / "cache", *dumps])
        served = (server.request("POST", path, dump.read_bytes()).body for dump in dumps)
        count = frames.agreed(path, map(frames.of_unspool, walked), map(frames.of_unspool, served))

        def over_http() -> float:
            load = Load(server.port, path, dumps, token=server.token, seconds=1, connections=16)
            return load.answers().rate

        served_rates, rates = in_turn(ROUNDS, over_http, lambda: alone.rate(seconds=1))
    figures = [spread(served_rates), spread(rates), ratio(served_rates, rates)]
    return [crashes.name, f"{count:,}", *figures]


@contextmanager
def bare_server(folder: Path) -> Iterator[int]:
    """Gives its port."""
    folder.mkdir()
    with subprocess.Popen([TOOLS / "bare_server", folder], stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            yield int(process.stdout.readline())
        finally:
            process.terminate()


def backlog_by_thirds(runs: list[Ingestion]) -> str:
    """The median backlog in the first, middle and last third of the rounds' time."""
    thirds: list[list[int]] = [[], [], []]
    for run in runs:
        for number, waiting in enumerate(run.backlogs):
            thirds[3 * number // len(run.backlogs)].append(waiting)
    return ", ".join(figure(statistics.median(third)) for third in thirds)


def submission_row(name: str, runs: list[Ingestion], bare: list[Ingestion]) -> list[str]:
    rates = [run.rate for run in runs]
    medians, p99s = [r.answers.median_ms for r in runs], [r.answers.p99_ms for r in runs]
    return [
        name,
        spread(rates),
        ratio(rates, (run.rate for run in bare)) if "flat out" in name else "",
        figure(statistics.median(medians)),
        figure(statistics.median(p99s)),
        ratio(p99s, medians),
        backlog_by_thirds(runs) if runs[0].backlogs else "",
    ]


def submit(server: Server, crashes: Crashes, folder: Path) -> None:
    """Flat out, a server may answer faster than it processes, so a steady rate is tried too."""
    dumps, token = crashes.minidumps, server.issue("submit")["token"]
    report = server.request("POST", "/api/v1/unwind", dumps[0].read_bytes()).json()
    finds = f"function:{json.dumps(report['crashing_thread']['frames'][1]['function'])}"

    with bare_server(folder / "bare") as port:

        def bare(rate: float = 0) -> Ingestion:
            answers = Load(port, "/submit", dumps, seconds=SECONDS, rate=rate).answers()
            return Ingestion(answers, answers.rate, backlogs=[])

        def ours(rate: float = 0) -> Ingestion:
            return ingest(server, token, dumps, finds, SECONDS, rate)

        def one_round() -> tuple[Ingestion, ...]:
            theirs, flat_out = bare(), ours()
            steady = STEADY_SHARE * flat_out.rate
            return theirs, flat_out, bare(steady), ours(steady)

        columns = [list(runs) for runs in zip(*(one_round() for _ in range(ROUNDS)), strict=True)]
    steadily = f"offered {STEADY_SHARE:.0%} of Unspool's rate"
    names = [f"{who}, {how}" for how in ("flat out", steadily) for who in ("bare", "Unspool")]
    stored = sum(run.answers.count for run in columns[1] + columns[3])
    print_table(
        f"`POST /submit` of {crashes.name} crashes, {ROUNDS} rounds. Unspool's rate runs until its"
        f" backlog is empty; a search by function found all {stored:,.0f}.",
        [
            "Server",
            "Crashes a second",
            "Of bare",
            "Median ms",
            "p99 ms",
            "p99/median",
            "Backlog by thirds",
        ],
        [submission_row(name, runs, columns[0]) for name, runs in zip(names, columns, strict=True)],
    )


def live_crashes_while_indexing(server: Server, crashes: Crashes) -> None:
    """This route answers with the report, so a latency includes the processing."""
    huge = debug_file_of(LIBRARIES / "librbd.so.1")

    def live(seconds: float) -> Load:
        path, dumps = "/api/v1/crashes", crashes.minidumps
        return Load(server.port, path, dumps, token=server.token, seconds=seconds, rate=LIVE_RATE)

    quiet = live(2 * SECONDS).answers()
    load, start = live(3600), time.perf_counter()
    try:
        server.upload(huge)
    finally:
        load.process.terminate()
    took = time.perf_counter() - start
    busy = f"while librbd's debug file is uploaded and indexed, in {figure(took)} s"
    print_table(
        f"`POST /api/v1/crashes`, {LIVE_RATE} a second: ms until the report",
        ["When", "Crashes", "Median", "p99", "Longest", "Median, of quiet"],
        [
            [
                when,
                *map(figure, (each.count, each.median_ms, each.p99_ms, each.longest_ms)),
                figure(each.median_ms / quiet.median_ms),
            ]
            for when, each in (("quiet", quiet), (busy, load.answers()))
        ],
    )


def main(folder: Path) -> None:
    python = python_crashes()
    print_table(
        f"`POST /api/v1/unwind`: crashes a second (quartiles of {ROUNDS} rounds)",
        ["Input", "Frames as the CLI's", "Over HTTP", "In process, one core", "Ratio"],
        [unwind(crashes, folder / crashes.name) for crashes in (python, inlined_crashes())],
    )
    with server_for(python, folder / "data") as server:
        submit(server, python, folder)
        live_crashes_while_indexing(server, python)


if __name__ == "__main__":
    with scratch_folder() as scratch:
        main(scratch)
