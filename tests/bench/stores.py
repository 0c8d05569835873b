"""What a crash costs each back end, with every server and the load on the same cores."""

import os
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from daemon import Server
from inputs import Crashes, python_crashes
from loading import get, ingest, server_for, wait_for_backlog
from measuring import figure, print_table, ratio, scratch_folder, spread
from shared_servers import Postgres, Seaweed
from shared_store import SharedStore

ROUNDS, SECONDS = 5, 6
FINDS = "function:string_at"
TICK_MS = 1000 / os.sysconf("SC_CLK_TCK")

Totals = dict[str, float]


@dataclass
class BackEnd:
    name: str
    nodes: list[Server]
    more_totals: Callable[[], Totals] = dict


def cpu_ms(pid: int) -> float:
    """Of a process and all that it has started, whether they have ended or not."""
    total = 0.0
    with suppress(FileNotFoundError, ProcessLookupError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        total += TICK_MS * sum(map(int, fields[11:15]))
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(FileNotFoundError):
                total += sum(cpu_ms(int(child)) for child in children.read_text().split())
    return total


def metric(node: Server, name: str) -> float:
    found = re.search(rf"(?m)^{name} (\S+)", node.request("GET", "/metrics").body.decode())
    assert found, name
    return float(found[1])


def totals(back_end: BackEnd) -> Totals:
    def of_all(name: str) -> float:
        return sum(metric(node, f"unspool_catalog_{name}_total") for node in back_end.nodes)

    disk = get(back_end.nodes[0], "/api/v1/usage")["disk"]
    return {
        "CPU of the nodes and their workers, ms": sum(
            cpu_ms(node.process.pid) for node in back_end.nodes if node.process
        ),
        "time in the catalog's one writer, ms": 1000 * of_all("write_seconds"),
        "round trips in that time": of_all("write_round_trips"),
        "the catalog's growth, KiB": disk["catalog"] / 1024,
        "the packed dump, KiB": disk["dumps"] / 1024,
    } | back_end.more_totals()


@contextmanager
def shared(crashes: Crashes, seaweed: Seaweed, count: int, folder: Path) -> Iterator[BackEnd]:
    with ExitStack() as running:
        postgres = running.enter_context(Postgres(fsync="on", shared_buffers="1GB"))
        store = SharedStore(postgres, seaweed, "crashes")
        nodes = [running.enter_context(Server(folder / str(n), store=store)) for n in range(count)]
        for path in crashes.symbol_files:
            nodes[0].upload(path)
        wait_for_backlog(nodes[0])

        def more_totals() -> Totals:
            written = postgres.sql("SELECT pg_current_wal_lsn() - '0/0'")
            return {
                "CPU of PostgreSQL, ms": cpu_ms(postgres.pid),
                "CPU of SeaweedFS, ms": cpu_ms(seaweed.pid),
                "PostgreSQL's WAL, KiB": int(written) / 1024,
            }

        yield BackEnd(f"Shared, {count} node{'s' * (count > 1)}", nodes, more_totals)


def one_round(back_end: BackEnd, token: str, crashes: Crashes) -> Totals:
    """The rate, and each total's share for one crash."""
    before = totals(back_end)
    with ThreadPoolExecutor() as pool:
        runs = list(
            pool.map(
                lambda node: ingest(node, token, crashes.minidumps, FINDS, SECONDS), back_end.nodes
            )
        )
    grown = Counter(totals(back_end))
    grown.subtract(before)
    count = sum(run.answers.count for run in runs)
    seconds = max(run.answers.count / run.rate for run in runs)
    return {"rate": count / seconds} | {name: more / count for name, more in grown.items()}


def main(folder: Path) -> None:
    crashes = python_crashes()
    with ExitStack() as running:
        seaweed = running.enter_context(Seaweed())
        seaweed.create_bucket("crashes")
        alone = running.enter_context(server_for(crashes, folder / "alone"))
        back_ends = [BackEnd("SQLite", [alone])] + [
            running.enter_context(shared(crashes, seaweed, count, folder / f"of-{count}"))
            for count in (1, 3)
        ]
        tokens = [each.nodes[0].issue("submit")["token"] for each in back_ends]
        rounds = [
            [one_round(*pair, crashes) for pair in zip(back_ends, tokens, strict=True)]
            for _ in range(1 + ROUNDS)
        ][1:]
    columns = list(zip(*rounds, strict=True))
    rates = [[run["rate"] for run in runs] for runs in columns]

    def row(name: str) -> list[str]:
        return [name] + [
            figure(statistics.median(run[name] for run in runs)) if name in runs[0] else ""
            for runs in columns
        ]

    size = statistics.mean(path.stat().st_size for path in crashes.minidumps) / 1024
    print_table(
        f"`POST /submit` of {crashes.name} crashes of {size:.0f} KiB, flat out until all are"
        f" searchable: medians of {ROUNDS} rounds, after one to warm up",
        ["For each crash", *(each.name for each in back_ends)],
        [
            *(row(name) for name in columns[-1][0] if name != "rate"),
            ["crashes a second", *map(spread, rates)],
            ["of SQLite's", *(ratio(each, rates[0]) for each in rates)],
        ],
    )


if __name__ == "__main__":
    with scratch_folder() as scratch:
        main(scratch)
