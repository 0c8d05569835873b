"""Many clients at once, against small limits. tests/unit/test_budget.c has the exact order."""

import gzip
import os
import random
import resource
import select
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import costly_inputs as costly
import pytest
from daemon import PATIENCE, Server, eventually
from harness import UNSPOOLD, run
from server_kit import (
    CRASHES,
    SYMBOLS,
    UNWIND,
    download,
    dump_part,
    files_in,
    form,
    json_snapshot,
    problem,
    start_worker,
    submit,
    total,
    workers,
)
from wire_kit import CHUNKED, HEALTH, POST, Wire, id_in, peak_mib, post_head

pytest_plugins = ["server_fixtures"]

MIB = 1 << 20
# A twentieth of the timeout is forgiven under pressure. With the first, no test lasts long enough
# to be shed; with the second, a stalled client is shed after a second.
PATIENT = "--open-submit", "--stall-timeout", 86400
STRICT = "--open-submit", "--stall-timeout", 20
FORM = b"Content-Type: multipart/form-data; boundary=b"


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def crowd(stack, server, count, opening):
    """Connects many clients, each of which sends what its socket will take, and then nothing."""
    wires = [stack.enter_context(Wire(server)) for _ in range(count)]
    for wire in wires:
        wire.socket.setblocking(False)
        with suppress(BlockingIOError, ConnectionError):
            wire.socket.send(opening)
        wire.socket.settimeout(PATIENCE)
    return wires


def has_input(wire):
    poll = select.poll()
    poll.register(wire.socket, select.POLLIN)
    return bool(poll.poll(0))


def get(server, path):
    return (
        f"GET {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {server.token}\r\n\r\n".encode()
    )


def posting(server, route, body, *lines):
    head = post_head(len(body), f"Authorization: Bearer {server.token}".encode(), *lines)
    return head.replace(b"/submit", route.encode()) + body


def is_served(server):
    """Whether a crash gets in and comes back. Each request is sent in one piece, never to lag."""
    crash = noise(20_000)
    with Wire(server) as wire:
        wire.send(post_head(len(crash)) + crash)
        crash_id = id_in(wire.reply())
    return download(server, crash_id) == crash


def temporary_bytes(server):
    size = 0
    for entry in os.scandir(server.data / "tmp"):
        with suppress(FileNotFoundError):
            size += entry.stat().st_size
    return size


def with_few_files(count, data, *flags):
    return Server(data, *flags, command=("prlimit", f"--nofile={count}", UNSPOOLD))


FIELD = b'--b\r\nContent-Disposition: form-data; name="n"\r\n\r\n' + b"v" * 60_000 + b"\r\n"
HOARDS = {
    "head": POST + b"Padding: " + b"x" * 60_000,
    "body": post_head(MIB) + bytes(60_000),
    "fields": post_head(9 * MIB, FORM, b"Content-Encoding: gzip") + gzip.compress(FIELD * 3),
}


@pytest.mark.parametrize("where", HOARDS)
def test_stalled_clients_give_up_their_memory(tmp_path, where):
    with Server(tmp_path, *STRICT, "--request-memory", "8M") as server, ExitStack() as stack:
        wires = crowd(stack, server, 50 if where == "fields" else 150, HOARDS[where])
        shed = eventually(lambda: [wire for wire in wires if has_input(wire)])
        assert "--request-memory" in problem(shed[0].reply(), 503)
        assert is_served(server)
        assert "--request-memory is used up" in server.log


@pytest.mark.parametrize(
    "opening",
    [b"", POST, post_head(9) + b"half", HEALTH, b"\r\n", b"not HTTP"],
    ids=["silent", "head", "body", "between requests", "blank lines", "lingering"],
)
def test_stalled_clients_give_up_their_connections(tmp_path, opening):
    with Server(tmp_path, *STRICT, "--max-connections", 8) as server, ExitStack() as stack:
        crowd(stack, server, 8, opening)
        assert is_served(server)
        assert "--max-connections is used up" in server.log


def test_a_client_that_is_never_idle_makes_way_after_a_reply(tmp_path):
    with Server(tmp_path, *PATIENT, "--max-connections", 1) as server:
        with Wire(server) as busy:
            waiting = Wire(server)
            waiting.send(HEALTH)

            def is_turned_away():
                assert not has_input(waiting)
                busy.send(HEALTH)
                return busy.reply().headers["Connection"] == "close"

            eventually(is_turned_away)
        with waiting:
            assert waiting.reply().status == 200


def test_a_client_that_pipelines_and_never_reads_is_shed(tmp_path):
    with Server(tmp_path, *STRICT, "--request-memory", "8M") as server, ExitStack() as stack:
        request = get(server, f"{CRASHES}/{submit(server, noise(4 * MIB))}/raw")
        crowd(stack, server, 60, request * 300)
        eventually(lambda: "--request-memory is used up" in server.log)
        assert is_served(server)


def test_downloads_that_are_not_read_give_up_their_files(tmp_path):
    with with_few_files(200, tmp_path, *STRICT) as server, ExitStack() as stack:
        assert "taking 75 connections at once" in server.log
        crowd(stack, server, 30, get(server, f"{CRASHES}/{submit(server, bytes(8 * MIB))}/raw"))
        eventually(lambda: "limit on open files is used up" in server.log)
        assert is_served(server)


def test_stalled_uploads_give_up_their_disk(tmp_path):
    opening = post_head(9 * MIB, b"Content-Encoding: gzip") + gzip.compress(bytes(3 * MIB))
    with Server(tmp_path, *STRICT, "--request-disk", "4M") as server, ExitStack() as stack:
        wires = crowd(stack, server, 3, opening)
        shed = eventually(lambda: [wire for wire in wires if has_input(wire)])
        assert "--request-disk" in problem(shed[0].reply(), 503)


def test_a_trickle_counts_as_a_stall(tmp_path):
    with Server(tmp_path, "--open-submit", "--stall-timeout", 1) as server, ExitStack() as stack:
        wires = [crowd(stack, server, 1, start)[0] for start in (POST, CHUNKED + b"fffff\r\n")]

        def trickle():
            time.sleep(0.1)
            return not [wire.send(b"x") for wire in wires if not has_input(wire)]

        eventually(trickle)
        for wire in wires:
            assert "--stall-timeout" in problem(wire.reply(), 408)


def test_a_download_that_is_not_read_is_closed(tmp_path):
    def is_open():
        with suppress(FileNotFoundError):
            links = Path(f"/proc/{server.process.pid}/fd").iterdir()
            return any("/crashes/" in str(link.readlink()) for link in links)
        return True

    with Server(tmp_path, *PATIENT) as server:
        crash_id = server.crash(submit(server, bytes(32 * MIB)))["id"]
    with Server(tmp_path, "--stall-timeout", 1) as server, Wire(server) as wire:
        wire.send(get(server, f"{CRASHES}/{crash_id}/raw"))
        assert wire.reply(has_body=False).status == 200
        eventually(lambda: not is_open())
        assert len(wire.input.read()) < 32 * MIB


def test_nobody_is_shed_while_nobody_waits(tmp_path):
    with Server(tmp_path, *STRICT) as server, Wire(server) as wire:
        wire.send(post_head(8) + b"slow")
        time.sleep(1.5)  # past the grace; any longer does no harm
        wire.send(b"poke")
        assert download(server, id_in(wire.reply())) == b"slowpoke"


def many_files(number):
    """Each is small enough to stay in memory, and together they are more than a pass covers."""
    return {f"log{n}": (b"%d" % number + noise(200, n) * 320) for n in range(40)}


def form_with(dump, files, fields):
    return form(*fields.items(), *(("log", *file) for file in files.items()), dump_part(dump))


def assert_is_stored(server, crash_id, dump, files):
    assert download(server, crash_id) == dump
    for name, content in files.items():
        assert download(server, crash_id, f"attachments/{name}") == content


def test_small_files_go_to_disk_once_memory_is_short(tmp_path):
    files = many_files(0) | {"empty": b"", "tiny": b"x"}
    body, headers = form_with(b"dump", files, {})
    with Server(tmp_path, *PATIENT, "--request-memory", "8M") as server, ExitStack() as stack:
        crowd(stack, server, 40, HOARDS["head"])
        assert is_served(server)  # by when the crowd has been read
        wire = stack.enter_context(Wire(server))
        wire.send(post_head(len(body), f"Content-Type: {headers['Content-Type']}".encode()))
        wire.send(body[:-1])
        eventually(lambda: temporary_bytes(server) > len(body) - MIB // 4)
        wire.send(body[-1:])
        assert_is_stored(server, id_in(wire.reply()), b"dump", files)


@pytest.mark.parametrize("bulk", ["files", "fields"])
def test_nobody_is_shed_from_a_lasting_burst_of_brisk_clients(tmp_path, bulk):
    """A request is compressed so far that it is sent in one piece, however busy the machine."""

    def report(number):
        dump = b"dump %d" % number
        files = many_files(number) if bulk == "files" else {}
        fields = {f"key{n}": "v" * 60_000 for n in range(60 if bulk == "fields" else 0)}
        body, headers = form_with(dump, files, fields)
        body = gzip.compress(body)
        labels = f"Content-Type: {headers['Content-Type']}".encode(), b"Content-Encoding: gzip"
        return post_head(len(body), *labels) + body, dump, files

    def keep_sending(request):
        while True:
            with Wire(server) as wire:
                wire.send(request)
                crash_id = id_in(wire.reply())
            if time.monotonic() > end:
                return crash_id

    reports = [report(number) for number in range(40)]
    with Server(tmp_path, *STRICT, "--request-memory", "8M") as server:
        end = time.monotonic() + 3  # past the server's patience; any longer does no harm
        with ThreadPoolExecutor(len(reports)) as pool:
            ids = list(pool.map(keep_sending, [request for request, _, _ in reports]))
        assert "used up" not in server.log
        for crash_id, (_, dump, files) in zip(ids, reports, strict=True):
            assert_is_stored(server, crash_id, dump, files)


def test_a_long_upload_that_leads_holds_up_no_other(tmp_path):
    long, crash = noise(6 * MIB), noise(3 * MIB, 1)
    with Server(tmp_path, *PATIENT, "--request-disk", "4M") as server, Wire(server) as wire:
        wire.send(post_head(len(long)) + long[: 5 * MIB])
        eventually(lambda: temporary_bytes(server) > 4 * MIB)
        assert download(server, submit(server, crash)) == crash
        wire.send(long[5 * MIB :])
        assert download(server, id_in(wire.reply())) == long


def test_requests_that_are_short_of_everything_all_finish(tmp_path):
    def report(number):
        files = [("log", f"log{n}", block[:70_000]) for n in range(30 * (number % 16 == 0))]
        fields = [(f"key{n}", "v" * 60_000) for n in range(50 * (number % 32 == 1))]
        dump = b"%d" % number + block[: number * 20_000]
        body, headers = form(*fields, *files, dump_part(dump))
        if number % 2:
            body, headers = gzip.compress(body, 1), headers | {"Content-Encoding": "gzip"}
        return download(server, submit(server, body, headers)) == dump

    block = noise(1000) * 2000
    limits = "--request-memory", "8M", "--request-disk", "4M", "--max-connections", 48
    with with_few_files(220, tmp_path, *PATIENT, *limits) as server, ThreadPoolExecutor(64) as pool:
        assert all(pool.map(report, range(64)))
        assert total(server) == 64
        assert "used up" not in server.log


def test_bombs_take_turns_with_the_disk_and_leave_threads_for_others(tmp_path):
    bomb = gzip.compress(bytes(MIB)) * 60
    request = post_head(len(bomb) + 1, b"Content-Encoding: gzip") + bomb
    with Server(tmp_path, *PATIENT, "--workers", 1, "--request-disk", "16M") as server:
        with ExitStack() as stack:
            crowd(stack, server, 12, request)
            eventually(lambda: temporary_bytes(server) > 119 * MIB)
            assert is_served(server)
            # The two that lead, the limit, and the start of each of the others.
            assert temporary_bytes(server) < (120 + 16 + 12) * MIB
        eventually(lambda: not files_in(server, "tmp"))


@pytest.mark.large
def test_thousands_of_slow_clients_stay_within_the_memory(tmp_path):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with Server(tmp_path, *STRICT, "--request-memory", "64M") as server, ExitStack() as stack:
        before = peak_mib(server)
        for opening in HOARDS.values():
            crowd(stack, server, 1000, opening)
        assert is_served(server)
        assert peak_mib(server) - before < 128  # they have sent 300 MB, once it is inflated


def test_too_little_memory_for_one_request_is_a_mistake(tmp_path):
    said = run(UNSPOOLD, "--data", tmp_path, "--request-memory", "1M", status=2).stderr
    assert "at least 8M" in said


def test_a_refusal_leaves_no_key_in_the_log(tmp_path):
    secret = "0123456789abcdef" * 2
    with Server(tmp_path, "--stall-timeout", 1, "--disk-reserve", "1000T") as server:
        keys = [secret, server.issue("symbols")["token"], server.issue("submit")["token"]]
        with ExitStack() as stack:
            wires = [
                crowd(stack, server, 1, f"{line} HTTP/1.1\r\nHost: x\r\n{rest}".encode())[0]
                for key in keys
                for line in (
                    f"POST /submit?key={key}",
                    f"POST /api/1/envelope/?sentry_key={key}",
                    f"POST /api/v1/symbols?key={key}",
                    f"PUT /v1/uploads/{key}",
                    f"GET /{key}?key={key}",
                )
                for rest in ("Content-Length: 2\r\n\r\n{}", "Content-Length: 2\r\n\r\n", "\n")
            ]
            assert {400, 401, 404, 408, 503} <= {wire.reply().status for wire in wires}
    assert "a request failed" in server.log
    assert not any(key in server.log for key in keys)


def test_small_requests_cannot_pile_up_large_replies(tmp_path):
    case = costly.threads(200)
    with (
        Server(tmp_path, *PATIENT, "--request-memory", "8M", "--workers", 1) as server,
        ExitStack() as stack,
    ):
        assert server.request("POST", f"{SYMBOLS}?name=app", case.symbols).status == 201
        assert len(server.request("POST", UNWIND, case.snapshot).body) > MIB
        stopped = workers(server)  # so that all are let in before the first is answered
        for worker in stopped:
            os.kill(worker, signal.SIGSTOP)
        wires = crowd(stack, server, 30, posting(server, UNWIND, case.snapshot))
        for worker in stopped:
            os.kill(worker, signal.SIGCONT)
        eventually(
            lambda: any(
                b" 503 " in w.socket.recv(16, socket.MSG_PEEK) for w in filter(has_input, wires)
            )
        )
        with ThreadPoolExecutor(len(wires)) as pool:
            replies = list(pool.map(Wire.reply, wires))
        assert {reply.status for reply in replies} == {200, 503}
        assert all("--request-memory" in problem(r, 503) for r in replies if r.status != 200)
        assert server.request("POST", UNWIND, case.snapshot).status == 200


def test_crashes_do_not_wait_for_their_reports_in_memory_that_others_need(tmp_path):
    with (
        Server(tmp_path, *PATIENT, "--request-memory", "8M", "--workers", 1) as server,
        ExitStack() as stack,
    ):
        os.kill(worker := start_worker(server), signal.SIGSTOP)
        for number in range(18):  # which is more than a worker that keeps up would leave waiting
            submit(server, json_snapshot(number))
        crowd(stack, server, 30, post_head(MIB) + noise(60_000))
        assert is_served(server)
        started, marked = time.monotonic(), b"Unspool-Import: 2026-01-31T12:00:00Z"
        new, resent, imported = (
            crowd(stack, server, 1, posting(server, CRASHES, json_snapshot(padding), *lines))[0]
            for padding, *lines in [(100,), (5,), (101, marked)]
        )
        assert imported.reply().status == 202 and time.monotonic() - started > 1.9
        assert has_input(new) and has_input(resent)
        assert (new.reply().status, resent.reply().status) == (202, 200)
        os.kill(worker, signal.SIGCONT)


def test_overdue_requests_that_store_nothing_make_way_for_a_crash(tmp_path):
    padding, asked = 100_000, b'{"memoryMap": [], "stacks": []}'
    with (
        Server(tmp_path, *STRICT, "--request-memory", "8M", "--workers", 1) as server,
        ExitStack() as stack,
    ):
        os.kill(worker := start_worker(server), signal.SIGSTOP)
        kinds = [
            crowd(stack, server, 150, posting(server, route, body))
            for route, body in [
                (UNWIND, json_snapshot(padding)),
                ("/symbolicate/v5", asked + b" " * padding),
            ]
        ]
        (crash,) = crowd(stack, server, 1, posting(server, "/submit", json_snapshot()))
        time.sleep(2.1)
        os.kill(worker, signal.SIGCONT)
        assert id_in(crash.reply())
        for wires in kinds:
            refusals = [reply for reply in map(Wire.reply, wires) if reply.status != 200]
            assert any("--workers" in problem(refusal, 503) for refusal in refusals)
