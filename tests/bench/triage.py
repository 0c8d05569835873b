"""Sends a server a million generated crashes, then times searching and reprocessing them.

Each question is also put to SQLite as plain SQL over the same catalog's table of crashes, where it
can be, and the answers must agree. CRASHES in the environment says how many.
"""

import http.client
import itertools
import json
import os
import random
import selectors
import socket
import sqlite3
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any
from urllib.parse import quote

from daemon import Server
from made_up import Program
from measuring import figure, print_table, scratch_folder

BUGS, FUNCTIONS, INSTALLATIONS, VERSIONS, DAYS = 5_000, 20_000, 200_000, 12, 90
CONNECTIONS, ROUND, ASKINGS = 64, 20_000, 40
DAY = 86_400
NAMES = [f"app::part{n % 97}::step{n}" for n in range(FUNCTIONS)]
BUILDS = [Program("app", NAMES, build) for build in ("with symbols", "without")]


def zipf(count: int) -> list[float]:
    return list(itertools.accumulate(1 / rank for rank in range(1, count + 1)))


def crashes(count: int) -> Iterator[bytes]:
    """A few bugs cause most crashes, and each is reached in up to 16 ways. One version in twelve
    is of a build whose symbols come late."""
    rng, weights, start = random.Random(1), zipf(BUGS), int(time.time()) - DAYS * DAY
    callers = [rng.sample(NAMES[2 * BUGS :], rng.randint(6, 24)) for _ in range(2_000)]
    for number in range(count):
        (bug,) = rng.choices(range(BUGS), cum_weights=weights)
        way = callers[(bug * 7 + min(rng.randrange(16), rng.randrange(16))) % len(callers)]
        age = number / count
        version = max(0, int(age * VERSIONS) - rng.choice([0, 0, 0, 1, 1, 2]))
        user = rng.randrange(INSTALLATIONS)
        yield BUILDS[version == VERSIONS // 2].snapshot(
            [NAMES[bug], NAMES[BUGS + bug], *way],
            time=start + int(age * DAYS * DAY) - rng.randrange(3_600),
            signal=(11, 11, 6, 7)[bug % 4],
            product="App",
            version=f"1.{version}",
            install_id=f"device-{user}",
            email=f"user{user}@example.com",
            channel=("stable", "stable", "stable", "beta")[user % 4],
            gpu=f"Model {user % 40}",
            locale=f"l{user % 29}",
            uptime=str(rng.randrange(10**9)),
        )


def send(server: Server, bodies: list[bytes]) -> None:
    head = f"POST /submit HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {server.token}\r\n"
    waiting = (f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body for body in bodies)
    with selectors.DefaultSelector() as selector:
        for request in itertools.islice(waiting, CONNECTIONS):
            opened = socket.create_connection(("127.0.0.1", server.port))
            opened.sendall(request)
            selector.register(opened, selectors.EVENT_READ, (opened, bytearray()))
        while selector.get_map():
            for key, _ in selector.select():
                connection, reply = key.data
                reply += connection.recv(4096)
                if not reply.startswith(b"HTTP/1.1 200"):
                    sys.exit(f"a crash was refused: {reply!r}")
                if b"CrashID=" not in reply or not reply.endswith(b"\n"):
                    continue
                reply.clear()
                if request := next(waiting, b""):
                    connection.sendall(request)
                else:
                    selector.unregister(connection)
                    connection.close()


class Bench:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.catalog = sqlite3.connect(f"file:{server.data}/catalog.db?mode=ro", uri=True)
        self.client = http.client.HTTPConnection("127.0.0.1", server.port)
        self.answered: list[list[str]] = []  # a row for each question

    def get(self, path: str) -> Any:
        self.client.request("GET", path, headers={"Authorization": f"Bearer {self.server.token}"})
        reply = self.client.getresponse()
        body = reply.read()
        if reply.status != 200:
            sys.exit(f"{path}: {body!r}")
        return json.loads(body)

    def sql(self, statement: str) -> list[Any]:
        return self.catalog.execute(statement).fetchall()

    def seconds_until_idle(self, work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        while self.sql("SELECT 1 FROM jobs LIMIT 1"):
            time.sleep(0.02)
        self.client.close()  # the server may have given up on it meanwhile
        return time.perf_counter() - start

    def ingest(self, source: Iterator[bytes]) -> float:
        """Crashes a second, stored and processed. The clock stops while they are generated."""
        count, seconds = 0, 0.0
        while bodies := list(itertools.islice(source, ROUND)):
            seconds += self.seconds_until_idle(lambda: send(self.server, bodies))
            count += len(bodies)
        return count / seconds

    def ingest_by_tenths(self, count: int) -> list[float]:
        source = crashes(count)
        sizes = (len(range(tenth, count, 10)) for tenth in range(10))
        return [self.ingest(itertools.islice(source, size)) for size in sizes]

    def upload(self, program: Program) -> None:
        self.server.request("POST", "/api/v1/symbols?name=app.sym", program.symbols())

    def ask(self, name: str, paths: list[str], peer: str = "", pick: Any = None) -> None:
        """`peer` is SQL for the first path, and `pick` makes its rows from our answer."""
        times = []
        for path in itertools.islice(itertools.cycle(paths), ASKINGS):
            start = time.perf_counter()
            self.get(path)
            times.append(1000 * (time.perf_counter() - start))
        p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
        median, plain = statistics.median(times), ["", ""]
        if peer:
            start = time.perf_counter()
            rows = self.sql(peer)
            elapsed = 1000 * (time.perf_counter() - start)
            if rows != pick(self.get(paths[0])):
                sys.exit(f"{name}: the server and plain SQL disagree")
            plain = [figure(elapsed), figure(elapsed / median)]
        self.answered.append([name, figure(median), figure(p95), *plain])

    def search(self, name: str, queries: list[str], where: str = "") -> None:
        paths = [f"/api/v1/crashes?q={quote(query)}" for query in queries]
        peer = f"SELECT min(count(*), 100000) FROM crashes WHERE {where}" if where else ""
        self.ask(name, paths, peer, lambda page: [(page["total"],)])

    def top(self, name: str, query: str, where: str = "") -> None:
        peer = (
            "SELECT group_number, count(*) FROM (SELECT group_number, install_id FROM crashes"
            f" WHERE {where}) GROUP BY 1 HAVING count(DISTINCT install_id)"
            " ORDER BY 2 DESC, 1 LIMIT 50"
        )
        self.ask(
            name,
            [f"/api/v1/groups?q={quote(query)}"],
            peer if where else "",
            lambda page: [(group["id"], group["count"]) for group in page["items"]],
        )

    def ask_everything(self) -> None:
        groups = self.get("/api/v1/groups")
        largest = groups["items"][0]
        shapes = self.sql("SELECT count(*) FROM shapes")[0][0]
        print(f"{groups['total']:,} groups, the largest of {largest['count']:,}; {shapes:,} stacks")
        self.top("top groups", "", "true")
        self.top("top groups of a version", "product:App version:1.9", "version = '1.9'")
        self.top("top groups of a week, and the week before", "since:7d")
        self.top("top groups by trait and annotation", "signal:SIGSEGV channel:stable")
        self.ask("top groups, by installations", ["/api/v1/groups?sort=installations"])
        self.ask("the largest group's page", [f"/api/v1/groups/{largest['id']}"])
        self.ask("other groups' pages", [f"/api/v1/groups/{g['id']}" for g in groups["items"][1:]])
        self.search("a group's crashes", [f"group:{g['id']}" for g in groups["items"]])
        users = range(0, INSTALLATIONS, INSTALLATIONS // ASKINGS)
        self.search(
            "search by installation",
            [f"install_id:device-{user}" for user in users],
            "install_id = 'device-0'",
        )
        self.search("search by version", [f"version:1.{n}" for n in range(9)], "version = '1.0'")
        self.search("search by a common annotation", [f'gpu:"Model {n}"' for n in range(40)])
        self.search("search by function", [f"function:step{n}" for n in range(0, FUNCTIONS, 499)])
        self.search("search by function, with *", [f"function:*step{n}*" for n in range(100, 140)])
        self.search("free text: an email address", [f"user{user}@example.com" for user in users])
        heads = ["Question", "Median", "p95", "Plain SQL", "Times faster"]
        print_table(f"Milliseconds, of {ASKINGS} askings", heads, self.answered)

    def reprocess(self, count: int) -> dict[str, float]:
        """Crashes a second, for each kind of work."""
        late = self.get("/api/v1/symbols/missing")["items"][0]["crashes"]
        mending = late / self.seconds_until_idle(lambda: self.upload(BUILDS[1]))
        if self.get("/api/v1/crashes?q=missing_symbols:true")["total"] > 0:
            sys.exit("some crashes were not mended")
        body = json.dumps({"q": "*"})
        redoing = count / self.seconds_until_idle(
            lambda: self.server.request("POST", "/api/v1/reprocess", body).json()["id"]
        )
        return {
            f"late symbols move {late:,} crashes to other groups": mending,
            "`reprocess '*'`, where no report changes": redoing,
        }


def main(count: int) -> None:
    with scratch_folder() as folder, Server(folder) as server:
        bench = Bench(server)
        with closing(bench.catalog):
            bench.upload(BUILDS[0])
            print(f"Sending {count:,} crashes", flush=True)
            tenths = bench.ingest_by_tenths(count)
            ingestion = statistics.harmonic_mean(tenths)
            size = (folder / "catalog.db").stat().st_size
            print(f"{ingestion:,.0f} a second; the catalog has {size // count:,} bytes for each")
            bench.ask_everything()
            rates = {
                "ingestion: stored, processed and searchable": ingestion,
                "its first tenth": tenths[0],
                "its last tenth": tenths[-1],
                **bench.reprocess(count),
            }
    print_table(
        f"With {count:,} crashes",
        ["Work", "Crashes a second", "Ratio"],
        [[work, figure(rate), figure(rate / ingestion)] for work, rate in rates.items()],
    )


if __name__ == "__main__":
    main(int(os.environ.get("CRASHES") or 1_000_000))
