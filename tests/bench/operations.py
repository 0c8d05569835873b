"""Times a scrape, a backup, a restore and a check of the crashes that triage.py generates.

CRASHES in the environment says how many.
"""

import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from daemon import Server
from harness import UNSPOOLD
from measuring import figure, print_table, scratch_folder
from triage import BUILDS, Bench, crashes

SCRAPES = 50


def timed(name: str, *words: str | Path, meanwhile: Callable[[], object] = tuple) -> list[str]:
    start = time.perf_counter()
    process = subprocess.Popen([UNSPOOLD, *words], stdout=subprocess.DEVNULL)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        meanwhile()
        time.sleep(0.01)
    _, process.returncode, usage = ended
    if process.returncode != 0:
        sys.exit(f"{name} failed")
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return [name, figure(seconds), figure(cpu)]


def milliseconds(server: Server, method: str, path: str, body: bytes | None = None) -> float:
    start = time.perf_counter()
    if server.request(method, path, body).status != 200:
        sys.exit(f"{path} was refused")
    return 1000 * (time.perf_counter() - start)


def main(folder: Path, count: int) -> None:
    data, backup = folder / "data", folder / "backup"
    source, waits = crashes(2 * count), list[float]()
    with Server(data) as server:
        bench = Bench(server)
        with closing(bench.catalog):
            bench.upload(BUILDS[0])
            bench.ingest(crashes(count))
        first, *rest = (milliseconds(server, "GET", "/metrics") for _ in range(SCRAPES))
        print(f"a scrape takes {figure(first)} ms, and then {figure(statistics.median(rest))}")

        def submit() -> None:
            waits.append(milliseconds(server, "POST", "/submit", next(source)))

        rows = [timed("backup, while serving", "backup", backup, "--data", data, meanwhile=submit)]
        median, longest = figure(statistics.median(waits)), figure(max(waits))
        print(f"during the backup, /submit takes {median} ms, and at worst {longest}")
    print(f"the catalog has {(data / 'catalog.db').stat().st_size >> 20:,} MiB", flush=True)
    shutil.rmtree(data)
    rows.append(timed("restore", "restore", backup, "--data", data))
    rows.append(timed("check", "check", "--data", data))
    with closing(sqlite3.connect(data / "catalog.db")) as catalog, catalog:
        catalog.execute("DELETE FROM postings")
    rows.append(timed("check, with all postings to rebuild", "check", "--data", data))
    print_table(f"With {count:,} crashes", ["Work", "Seconds", "Of CPU"], rows)


if __name__ == "__main__":
    with scratch_folder() as scratch:
        main(scratch, int(os.environ.get("CRASHES") or 1_000_000))
