"""Crowds, floods and long runs, against a server with its default limits."""

import asyncio
import itertools
import os
import re
import resource
import shutil
import statistics
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import costly_inputs as costly
import pytest
from daemon import Server, eventually
from harness import BUILD
from server_kit import CRASHES, SYMBOLS, UNWIND, is_named, total, workers
from wire_kit import HEALTH, Wire, id_in, peak_mib, post_head

pytest_plugins = ["server_fixtures"]
pytestmark = pytest.mark.large  # under a sanitizer, memory would measure the sanitizer

TRICKLE = 32  # bytes, four times a second: the least that is no stall


@pytest.fixture(autouse=True)
def many_files():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def metric(server, name):
    text = server.request("GET", "/metrics").body.decode()
    return sum(map(float, re.findall(rf"^unspool_{name}(?:{{.*}})? (\S+)$", text, re.M)))


@contextmanager
def crowded(server, idle, trickling, body):
    """At the end, every one of them is still there and is served."""
    ended = threading.Event()

    def trickle():
        while not ended.is_set():
            for wire in uploads:
                wire.send(b" " * TRICKLE)
                wire.sent += TRICKLE
                time.sleep(0.2 / trickling)

    with ExitStack() as stack:
        silent = [stack.enter_context(server.connect()) for _ in range(idle)]
        uploads = [stack.enter_context(Wire(server)) for _ in range(trickling)]
        for number, wire in enumerate(uploads):
            wire.sent = 0
            wire.send(post_head(len(body) + 20_008) + body + b"%8d" % number)
        (thread := threading.Thread(target=trickle)).start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
        for wire in uploads:
            wire.send(b" " * (20_000 - wire.sent))
        assert len({id_in(wire.reply()) for wire in uploads}) == trickling
        for client in silent:
            client.sendall(HEALTH)
        assert all(client.recv(12) == b"HTTP/1.1 200" for client in silent)


def test_a_crowd_keeps_nobody_waiting(tmp_path, simple):
    with Server(tmp_path, "--open-submit", "--stall-timeout", 600) as server:
        server.upload(simple.binary)
        with crowded(server, 10_000, 1000, simple.dump):
            assert is_named(server.request("POST", CRASHES, simple.dump).json())
        assert "closing the slowest" not in server.log
        assert peak_mib(server) < 256


@pytest.mark.soak
def test_a_crowd_at_most_doubles_the_latency(tmp_path, simple, record_property):
    """Two servers are asked in turn, so that both feel whatever else the machine is doing."""
    flags, times = ("--open-submit",), {"usual": [], "crowded": []}
    with Server(tmp_path / "a", *flags) as usual, Server(tmp_path / "b", *flags) as busy:
        usual.upload(simple.binary)
        busy.upload(simple.binary)
        with crowded(busy, 10_000, 1000, simple.dump):
            for number, end in zip(itertools.count(), itertools.repeat(time.monotonic() + 15)):
                if time.monotonic() > end:
                    break
                for name, server in (("usual", usual), ("crowded", busy)):
                    start = time.perf_counter()
                    reply = server.request("POST", f"{CRASHES}?n={number}", simple.dump)
                    times[name].append(1000 * (time.perf_counter() - start))
                    assert reply.status == 201
        record_property("peak MiB", peak_mib(busy))
    medians = {name: statistics.median(series) for name, series in times.items()}
    for name, series in times.items():
        p99 = statistics.quantiles(series, n=100)[98]
        record_property(name, f"median {medians[name]:.2f} ms, p99 {p99:.2f} ms")
    assert medians["crowded"] <= 2 * medians["usual"]


async def post(server, route, body):
    """Returns the status, and the seconds that it took."""
    start = time.monotonic()
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    head = f"POST {route} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {server.token}\r\n"
    writer.write(f"{head}Connection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
    reply = await reader.read()
    writer.close()
    status = int(reply.split()[1])
    assert status == 200 or (b"Retry-After" in reply and b"--request-memory" in reply), reply
    return status, time.monotonic() - start


async def flood(server, route, body, rate, count):
    """Sends at that rate, however the server answers."""
    start, posts = time.monotonic(), []
    for number in range(count):
        await asyncio.sleep(start + number / rate - time.monotonic())
        posts.append(asyncio.create_task(post(server, f"{route}?flood={number}", body)))
    reached = count / (time.monotonic() - start)
    return await asyncio.gather(*posts), reached


def overwhelm(folder, route, seconds, record_property):
    """Returns how many times the sustainable rate was reached. The crash is slow to walk and cheap
    to send, so that a client on the same machine can outrun the server."""
    case, memory = costly.slow_frames(15_000), 16
    with Server(folder, "--workers", 1, "--request-memory", f"{memory}M") as server:
        assert server.request("POST", f"{SYMBOLS}?name=app", case.symbols).status == 201
        for _ in range(2):
            start = time.monotonic()
            for _ in range(10):
                assert server.request("POST", UNWIND, case.snapshot).status == 200
        sustained, before = 10 / (time.monotonic() - start), peak_mib(server)
        count = int(10 * sustained * seconds) + 2 * (memory << 20) // len(case.snapshot)
        answers, reached = asyncio.run(flood(server, route, case.snapshot, 10 * sustained, count))
        statuses = Counter(status for status, _ in answers)
        record_property(
            "sent", f"{count}, at {reached / sustained:.1f} times {sustained:.0f} a second"
        )
        record_property("answers", dict(statuses))
        record_property("longest wait", f"{max(wait for _, wait in answers):.1f} s")
        if route == "/submit":
            assert statuses == {200: count}
            assert total(server, f"{CRASHES}?q=state:queued") > count / 2, "they waited unstored"
            assert metric(server, "answers_held_total") > 0
            assert "faster than they are processed" in server.log
            while queued := total(server, f"{CRASHES}?q=state:queued"):
                eventually(lambda: total(server, f"{CRASHES}?q=state:queued") < queued)
            assert total(server, f"{CRASHES}?q=state:processed") == count
        else:
            assert statuses[200] and statuses[503]
            assert server.request("POST", UNWIND, case.snapshot).status == 200
        record_property("MiB", f"{before} before, {peak_mib(server)} at the peak")
        assert peak_mib(server) - before < 2 * memory + 48
    return reached / sustained


@pytest.mark.parametrize(("route", "seconds"), [("/submit", 0.2), (UNWIND, 2)])
def test_a_brief_flood_is_queued_or_refused(tmp_path, route, seconds, record_property):
    overwhelm(tmp_path, route, seconds, record_property)


@pytest.mark.soak
@pytest.mark.parametrize(("route", "seconds"), [("/submit", 5), (UNWIND, 20)])
def test_ten_times_the_rate_that_can_be_sustained(tmp_path, route, seconds, record_property):
    assert round(overwhelm(tmp_path, route, seconds, record_property)) == 10


def holdings(server):
    """The private memory, in MiB, and the descriptors of the server and its workers."""
    processes = [Path(f"/proc/{pid}") for pid in (server.process.pid, *workers(server))]
    kib = (re.search(r"RssAnon:\s*(\d+)", (path / "status").read_text())[1] for path in processes)
    return sum(map(int, kib)) / 1024, sum(len(os.listdir(path / "fd")) for path in processes)


@pytest.mark.parametrize("count", [10_000, pytest.param(1_000_000, marks=pytest.mark.soak)])
def test_a_long_run_leaves_memory_and_descriptors_flat(tmp_path, simple, count, record_property):
    (dump := tmp_path / "dump").write_bytes(simple.dump)
    with Server(tmp_path / "data") as server:
        server.upload(simple.binary)
        command = [BUILD / "bench/load", "--form", f"--token={server.token}", "--seconds=7200"]
        samples = [[] for _ in range(10)]
        with subprocess.Popen(
            [*command, str(server.port), "/submit", dump], stdout=subprocess.PIPE
        ) as load:
            while (done := metric(server, "crashes_received_total")) < count:
                assert load.poll() is None
                samples[int(10 * done / count)].append(holdings(server))
                time.sleep(count / 1e6)
            load.terminate()
            acknowledged = int(load.stdout.read().split()[0])
        eventually(lambda: total(server, f"{CRASHES}?q=state:queued") == 0)
        groups = server.request("GET", "/api/v1/groups").json()["items"]
        assert [(g["signature"], g["count"]) for g in groups] == [("parse_row", acknowledged)]
    shutil.rmtree(server.data)
    memory, files = (
        [statistics.median(s[i] for s in tenth) for tenth in samples if tenth] for i in (0, 1)
    )
    record_property("MiB, by tenths", [round(mib, 1) for mib in memory])
    record_property("descriptors, by tenths", files)
    early = len(memory) // 2
    assert max(memory[early:]) <= max(memory[:early]) + 4
    assert max(files[early:]) <= max(files[:early]) + 4
