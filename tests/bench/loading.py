"""Puts load on a server, and watches how much of it is still to be processed."""

import select
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from daemon import Server
from inputs import Crashes
from measuring import TOOLS, Command


@dataclass(frozen=True)
class Answers:
    """What load.c prints."""

    count: float
    seconds: float
    rate: float
    median_ms: float
    p99_ms: float
    longest_ms: float


class Load:
    """Starts at once. `rate` is in requests a second, and 0 means as many as are answered."""

    def __init__(
        self,
        port: int,
        path: str,
        files: Sequence[Path],
        *,
        seconds: float,
        token: str = "none",
        connections: int = 64,
        rate: float = 0,
    ) -> None:
        command: Command = [TOOLS / "load", f"--token={token}", f"--seconds={seconds}"]
        command += [f"--connections={connections}", f"--rate={rate}"]
        command += [] if path == "/api/v1/unwind" else ["--form"]
        command += [str(port), path, *files]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        self.output = self.process.stdout

    def runs_after(self, seconds: float) -> bool:
        """Returns as soon as it ends, which Popen.wait with a timeout does not."""
        printed, _, _ = select.select([self.output], [], [], seconds)
        return not printed

    def answers(self) -> Answers:
        line, _ = self.process.communicate()
        if self.process.returncode != 0:
            sys.exit("the load generator failed")
        return Answers(*map(float, line.split()))


@dataclass(frozen=True)
class Ingestion:
    answers: Answers
    rate: float  # until the last crash was searchable
    backlogs: list[int]  # while crashes were arriving


def get(server: Server, path: str) -> Any:
    reply = server.request("GET", path)
    if reply.status != 200:
        sys.exit(f"{path}: {reply.body!r}")
    return reply.json()


def backlog(server: Server) -> int:
    return sum(work["waiting"] for work in get(server, "/api/v1/usage")["queue"])


def wait_for_backlog(server: Server) -> None:
    while waiting := backlog(server):
        time.sleep(0.005 if waiting < 200 else 0.02)


def ingest(
    server: Server, token: str, files: Sequence[Path], finds: str, seconds: float, rate: float = 0
) -> Ingestion:
    """`finds` is a query that matches these crashes only once they have been processed."""
    version = str(time.monotonic_ns())
    path = f"/submit?version={version}"
    load = Load(server.port, path, files, token=token, seconds=seconds, rate=rate)
    backlogs = []
    while load.runs_after(seconds / 10):
        backlogs.append(backlog(server))
    answers = load.answers()
    answered = time.perf_counter()
    wait_for_backlog(server)
    seconds = answers.seconds + time.perf_counter() - answered
    found = get(server, f"/api/v1/crashes?limit=1&q={quote(f'version:{version} {finds}')}")["total"]
    if found != answers.count:
        sys.exit(f"{answers.count:.0f} crashes were acknowledged, but a search finds {found}")
    return Ingestion(answers, answers.count / seconds, backlogs)


@contextmanager
def server_for(crashes: Crashes, data: Path) -> Iterator[Server]:
    """With its default settings, and the symbols of those crashes."""
    with Server(data) as server:
        for path in crashes.symbol_files:
            server.upload(path)
        wait_for_backlog(server)
        yield server
