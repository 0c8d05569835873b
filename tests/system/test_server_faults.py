"""Restarts, kills, failing writes and lost workers."""

import gzip
import http.client
import itertools
import os
import random
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from daemon import Server, eventually
from harness import UNSPOOLD, run
from server_kit import (
    CRASHES,
    NAMES,
    SYMBOLS,
    UNWIND,
    download,
    dump_part,
    files_in,
    form,
    is_named,
    json_snapshot,
    names,
    problem,
    settle,
    sql,
    start_worker,
    submit,
    total,
    workers,
)

pytest_plugins = ["server_fixtures"]

LARGE = random.Random(1).randbytes(1 << 20)


def start_again(server, status):
    return run(UNSPOOLD, "--data", server.data, "--listen", "127.0.0.1:0", status=status).stderr


@pytest.mark.parametrize("end", [Server.stop, Server.kill])
def test_everything_survives_a_restart(server, simple, end):
    item = server.upload(simple.binary)
    sent = form(dump_part(simple.dump), ("small", "small", b"log"), ("large", "large", LARGE))
    report = server.crash(submit(server, *sent))
    end(server)
    server.start()
    assert server.crash(report["id"]) == report
    assert download(server, report["id"]) == simple.dump
    assert download(server, report["id"], "attachments/small") == b"log"
    assert download(server, report["id"], "attachments/large") == LARGE
    assert server.request("GET", SYMBOLS).json()["items"] == [item]
    assert submit(server, *sent) == report["id"]
    assert is_named(server.request("POST", CRASHES, simple.dump).json())


def test_a_kill_under_load_loses_nothing_acknowledged(server, simple):
    acknowledged, numbers = {}, itertools.count()

    def send_until_refused():
        with suppress(OSError, http.client.HTTPException):
            for number in numbers:
                dump = simple.dump + b"%d" % number + (LARGE if number % 5 == 0 else b"")
                acknowledged[submit(server, dump)] = dump

    for turn in range(1, 4):
        with ThreadPoolExecutor(4) as pool:
            senders = [pool.submit(send_until_refused) for _ in range(4)]
            try:
                eventually(lambda goal=25 * turn: len(acknowledged) >= goal)
                if turn == 2:
                    server.upload(simple.binary)  # so that its sweep is cut short too
            finally:
                server.kill()
        assert not any(sender.exception() for sender in senders)
        server.start()

    settle(server)
    for crash_id, dump in acknowledged.items():
        assert download(server, crash_id) == dump
        assert is_named(server.crash(crash_id))
    owned = sql(server, "SELECT blob_key FROM crash_files WHERE blob_key NOT LIKE '%.zst'")
    owned = sorted(server.data / key for (key,) in owned)
    eventually(lambda: files_in(server, "crashes") == owned)
    assert files_in(server, "tmp") == []


@pytest.mark.parametrize("padding", [0, 8 << 20], ids=["in the catalog", "as a blob"])
@pytest.mark.folder
def test_a_failing_write_is_refused_and_then_recovered_from(server, padding):
    kept = server.crash(submit(server, json_snapshot(padding=1)))
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
    reply = server.request("POST", "/submit", json_snapshot(padding))
    assert "try again" in problem(reply, 503)
    assert (server.crash(kept["id"]), total(server)) == (kept, 1)

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
    assert server.crash(submit(server, json_snapshot(padding)))["state"] == "processed"
    assert files_in(server, "tmp") == []


def test_a_second_server_is_refused(server):
    assert "another unspoold" in start_again(server, status=1)
    assert server.request("POST", CRASHES, json_snapshot()).status == 201


@pytest.mark.parametrize("loss", [Path.unlink, lambda path: path.write_bytes(b"")])
@pytest.mark.folder
def test_originals_are_not_given_a_new_catalog(tmp_path, simple, loss):
    with Server(tmp_path / "data [1]") as server:
        server.upload(simple.binary)
    loss(server.data / "catalog.db")
    assert "catalog.db is missing or empty" in start_again(server, status=1)


def test_a_port_in_use_is_named(server, tmp_path):
    address = f"127.0.0.1:{server.port}"
    done = run(UNSPOOLD, "--data", tmp_path / "other", "--listen", address, status=1)
    assert f"cannot listen on {address}" in done.stderr


def test_a_worker_has_nothing_but_its_channel_and_scratch_file(tmp_path, simple):
    with Server(tmp_path, "--workers", 1, env={"AWS_SECRET_ACCESS_KEY": "secret"}) as server:
        server.upload(simple.binary)
        process = Path(f"/proc/{start_worker(server)}")
        assert names(server.request("POST", UNWIND, simple.dump + LARGE).json()) == NAMES
        eventually(lambda: sorted(os.listdir(process / "fd")) == ["0", "1", "2", "3", "4"])
        assert b"AWS" not in (process / "environ").read_bytes()
        assert str(files_in(server, "indexes")[0]) in (process / "maps").read_text()


def test_a_crash_waits_out_a_worker_that_hangs_and_dies(tmp_path, simple):
    with Server(tmp_path, "--workers", 1) as server:
        worker = start_worker(server)
        os.kill(worker, signal.SIGSTOP)
        reply = server.request("POST", CRASHES, simple.dump)
        assert (reply.status, reply.json()["state"]) == (202, "queued")
        behind = submit(server, simple.dump, query="?second=yes")
        server.upload(simple.binary)  # in a lane of its own
        os.kill(worker, signal.SIGKILL)
        assert is_named(server.crash(reply.json()["id"]))
        assert is_named(server.crash(behind))
        assert "died of signal 9" in server.log


def test_a_worker_that_stalls_is_replaced(tmp_path):
    with Server(tmp_path, "--workers", 1, "--worker-timeout", 2) as server:
        worker = start_worker(server)
        os.kill(worker, signal.SIGSTOP)
        assert server.request("POST", UNWIND, json_snapshot()).status == 200
        assert "stalled" in server.log
        assert worker not in workers(server)


def test_a_stop_does_not_wait_for_a_worker_and_its_job_is_resumed(tmp_path):
    with Server(tmp_path, "--workers", 1, "--worker-timeout", 3600) as server:
        os.kill(start_worker(server), signal.SIGSTOP)
        crash_id = submit(server, json_snapshot())
        eventually(lambda: sql(server, "SELECT 1 FROM jobs WHERE lease > 0"))
        server.stop()
        assert server.start().crash(crash_id)["state"] == "processed"


def test_an_input_that_is_too_much_for_two_workers_is_set_aside(tmp_path):
    heavy = json_snapshot(memory=[{"address": "0x10000", "base64": "AAAA" * (10 << 20)}])
    with Server(tmp_path, "--workers", 1, "--worker-memory", "32M") as server:
        crash = server.crash(submit(server, heavy))
        assert crash["state"] == "failed"
        assert "set aside after 2 tries" in crash["error"]
        assert "set aside after 2 tries" in problem(server.request("POST", UNWIND, heavy), 422)
        assert server.request("POST", CRASHES, json_snapshot()).status == 201


def test_a_crash_that_was_set_aside_gets_another_try_when_resent(tmp_path):
    heavy = json_snapshot(memory=[{"address": "0x10000", "base64": "AAAA" * (2 << 20)}])
    with Server(tmp_path, "--worker-memory", "8M") as server:
        crash_id = submit(server, heavy)
        assert server.crash(crash_id)["state"] == "failed"
        assert f"stored as {crash_id}" in problem(server.request("POST", CRASHES, heavy), 422)
    with Server(tmp_path) as server:
        assert submit(server, heavy) == crash_id
        assert server.crash(crash_id)["state"] == "processed"


def test_a_failed_redo_does_not_prevent_the_next(tmp_path, simple):
    packed, stripped = gzip.compress(simple.dump + bytes(2 << 20)), tmp_path / "stripped"
    run("strip", "-o", stripped, simple.binary)
    with Server(tmp_path / "data") as server:
        crash = server.crash(submit(server, packed))
    with Server(tmp_path / "data", "--max-crash-size", "1M") as server:
        server.upload(stripped)
        settle(server)
        assert server.crash(crash["id"]) == crash and "--max-crash-size" in server.log
    with Server(tmp_path / "data") as server:
        server.upload(simple.binary)
        server.crash(crash["id"], until=is_named)


def test_a_snapshot_inflates_to_disk_and_leaves_nothing_for_the_next(tmp_path, simple):
    with Server(tmp_path, "--workers", 1) as server:
        scratch = Path(f"/proc/{start_worker(server)}/fd/4")
        assert scratch.readlink().parent == tmp_path / "tmp"
        for dump in (simple.dump + LARGE, simple.dump):
            assert server.request("POST", UNWIND, gzip.compress(dump)).json()["warnings"] == []
            eventually(lambda: scratch.stat().st_size == 0)


def test_a_second_signal_does_not_wait_for_a_worker(tmp_path):
    with Server(tmp_path, "--workers", 1, "--worker-timeout", 3600) as server:
        os.kill(start_worker(server), signal.SIGSTOP)
        body = json_snapshot()
        head = f"POST {UNWIND} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {server.token}\r\n"
        with server.connect() as client:
            client.sendall(
                f"{head}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode()
            )
            assert b"100" in client.recv(100)
            client.sendall(body)
            server.process.send_signal(signal.SIGTERM)
            eventually(lambda: "stopping" in server.log)
            server.stop()


def test_files_that_are_not_ours_are_left_alone(tmp_path):
    theirs = [tmp_path / "tmp" / "notes.txt", tmp_path / "indexes" / "books.v2"]
    for path in theirs:
        path.parent.mkdir()
        path.touch()
    with Server(tmp_path):
        assert all(path.exists() for path in theirs)


def test_the_temporary_folder_may_be_removed(server):
    (server.data / "tmp").rmdir()
    assert server.crash(submit(server, json_snapshot(padding=8 << 20)))["state"] == "processed"
