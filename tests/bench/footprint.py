"""Measures what a server takes: disk for each stored crash, and memory while it is idle."""

import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from daemon import Server
from inputs import Crashes, inlined_crashes, python_crashes
from loading import get, ingest, server_for, wait_for_backlog
from measuring import figure, print_table, scratch_folder

BURST_SECONDS = 3
WORKER_LIFE = 30  # seconds to wait for idle workers to exit, which takes them 10


def family_of(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return [pid, *(member for child in children for member in family_of(child))]


def processes_of(server: Server) -> list[int]:
    assert server.process
    return family_of(server.process.pid)


def memory_row(when: str, server: Server) -> list[str]:
    family = processes_of(server)
    text = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in family)
    sums = [
        sum(map(int, re.findall(rf"^{field}: +(\d+) kB", text, re.MULTILINE))) / 1024
        for field in ("Rss", "Pss", "Anonymous")
    ]
    return [when, str(len(family)), *map(figure, sums)]


def burst(server: Server, crashes: Crashes) -> None:
    ingest(server, server.token, crashes.minidumps, "signal:SIGSEGV", BURST_SECONDS)


def send_each_once(server: Server, crashes: Crashes) -> None:
    for dump in crashes.minidumps:
        server.request("POST", "/submit", dump.read_bytes())
    wait_for_backlog(server)


def size_and_count(server: Server) -> tuple[int, int]:
    """The size is taken with the server stopped, so that the catalog's log has been folded in."""
    count = get(server, "/api/v1/crashes?limit=1&q=signal:SIGSEGV")["total"]
    server.stop()
    size = sum(512 * path.stat().st_blocks for path in server.data.rglob("*"))
    server.start()
    return size, count


def disk_rows(crashes: Crashes, data: Path) -> list[list[str]]:
    """A burst repeats the same stacks, which can be shared, so the first hundred are kept apart."""
    raw = statistics.mean(dump.stat().st_size for dump in crashes.minidumps) / 1024
    ways: dict[str, Callable[[Server, Crashes], None]] = {
        "the first, all different": send_each_once,
        "then a burst of the same stacks": burst,
    }
    rows = []
    with server_for(crashes, data) as server:
        size, count = size_and_count(server)
        for which, send in ways.items():
            send(server, crashes)
            (size, count), (old_size, old_count) = size_and_count(server), (size, count)
            stored = (size - old_size) / (count - old_count) / 1024
            figures = map(figure, (count - old_count, raw, stored, stored / raw))
            rows.append([crashes.name, which, *figures])
    return rows


def wait_for_workers_to_exit(server: Server) -> None:
    deadline = time.monotonic() + WORKER_LIFE
    while len(processes_of(server)) > 1 and time.monotonic() < deadline:
        time.sleep(0.5)


def main(folder: Path) -> None:
    python = python_crashes()
    with server_for(python, folder / "idle") as server:
        server.stop()
        server.start()
        memory = [memory_row("just started, holding symbols", server)]
        burst(server, python)
        time.sleep(1)
        memory.append(memory_row("a second after a burst", server))
        both = (python, inlined_crashes())
        print_table(
            "Disk for each stored crash, with its report: the data folder's growth",
            ["Input", "Which", "Crashes", "Minidump KiB", "Stored KiB", "Ratio"],
            [row for crashes in both for row in disk_rows(crashes, folder / crashes.name)],
        )
        wait_for_workers_to_exit(server)
        memory.append(memory_row("once the workers have left", server))
    print_table(
        "An idle server with its workers, in MiB. RSS counts a shared page once in each process.",
        ["When", "Processes", "RSS", "PSS", "Anonymous"],
        memory,
    )


if __name__ == "__main__":
    with scratch_folder() as scratch:
        main(scratch)
