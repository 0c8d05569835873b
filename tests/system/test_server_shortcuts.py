"""What the server keeps in memory to be quick must never show in an answer."""

import json
import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from batch_kit import REPROCESS, fates, run_job
from daemon import Server, eventually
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
)

pytest_plugins = ["server_fixtures"]


@pytest.fixture
def server(tmp_path):
    """With one worker, which has then seen every earlier crash."""
    with Server(tmp_path / "data", "--workers", 1) as running:
        yield running


def unwind(server, dump):
    reply = server.request("POST", UNWIND, dump)
    assert reply.status == 200, reply.body
    return reply.json()


def test_a_worker_sees_symbols_come_and_go_at_once(server, simple):
    bare = unwind(server, simple.dump)
    assert unwind(server, simple.dump) == bare
    item = server.upload(simple.binary)
    named = unwind(server, simple.dump)
    assert (names(named), unwind(server, simple.dump)) == (NAMES, named)
    assert server.request("DELETE", f"{SYMBOLS}/{item['sha256']}").status == 200
    assert unwind(server, simple.dump) == bare


def test_a_report_made_from_kept_answers_is_redone(server, simple):
    ids = [server.crash(submit(server, simple.dump, query=f"?n={n}"))["id"] for n in range(3)]
    lookups = "SELECT symbol_key, answer FROM lookups WHERE crash = ?"
    assert sql(server, lookups, 1) == sql(server, lookups, 3) != []
    server.upload(simple.binary)
    settle(server)
    assert all(is_named(server.crash(crash_id)) for crash_id in ids)


def test_an_index_that_is_emptied_under_a_worker_is_no_fault_of_the_crash(server, simple):
    server.upload(simple.binary)
    settle(server)
    unwind(server, simple.dump)
    files_in(server, "indexes")[0].write_bytes(b"")
    assert names(unwind(server, simple.dump)) == NAMES
    assert "died" not in server.log


def test_a_token_that_was_just_used_is_revoked_at_once(server):
    token, body = server.issue("read")["token"], json_snapshot()
    headers = {"Authorization": f"Bearer {token}"}
    assert server.request("POST", UNWIND, body, headers).status == 200
    with server.connect() as client:
        head = f"POST {UNWIND} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n"
        client.sendall(
            f"{head}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        )
        assert b"100" in client.recv(100)
        assert server.request("DELETE", "/api/v1/tokens/a-read").status == 200
        problem(server.request("POST", UNWIND, body, headers), 401)
        client.sendall(body)
        assert client.recv(100).startswith(b"HTTP/1.1 401")


def test_a_token_that_was_just_used_keeps_to_its_role(server):
    headers = {"Authorization": f"Bearer {server.issue('submit')['token']}"}
    submit(server, json_snapshot(), headers)
    problem(server.request("POST", UNWIND, json_snapshot(), headers), 403)


def test_a_crash_gets_the_same_report_from_memory_as_from_the_store(server, simple):
    token = server.issue("submit", product="Pinned")["token"]
    extra = ("extra", "extra", json.dumps({"ProductName": "Firefox", "FromFile": "yes"}).encode())
    body, headers = form(dump_part(simple.dump), ("field", "1"), extra, ("log", "log", b"text"))
    crash = server.crash(submit(server, body[:-8], headers | {"Authorization": f"Bearer {token}"}))
    expected = {"product": "Pinned", "field": "1", "FromFile": "yes"}
    assert expected.items() <= crash["annotations"].items()
    assert any("closing boundary" in warning for warning in crash["warnings"])
    assert fates(run_job(server, REPROCESS, q="product:Pinned")) == {"unchanged": 1}


def test_a_stalled_worker_refuses_nobody_and_loses_nothing(server):
    def send(n):
        return submit(server, json_snapshot(padding=100_000), query=f"?n={n}")

    worker = start_worker(server)
    os.kill(worker, signal.SIGSTOP)
    with ThreadPoolExecutor(100) as pool:
        ids = list(pool.map(send, range(400)))  # more than may wait in memory
    assert sql(server, "SELECT DISTINCT lease FROM jobs ORDER BY lease") == [(0,), (1,)]
    assert server.request("DELETE", f"{CRASHES}/{ids[5]}").status == 200
    os.kill(worker, signal.SIGCONT)
    settle(server)
    assert total(server) == total(server, f"{CRASHES}?q=state:processed") == len(ids) - 1


@pytest.mark.folder
def test_a_report_that_could_not_be_saved_is_made_again(server):
    shorten = "UPDATE jobs SET due = created + 300 WHERE number = new.number"
    sql(server, f"CREATE TRIGGER short_lease AFTER INSERT ON jobs BEGIN {shorten}; END")
    refuse = "SELECT raise(ABORT, 'the disk is full') FROM jobs WHERE lease = 1"
    sql(server, f"CREATE TRIGGER full_once BEFORE INSERT ON reports BEGIN {refuse}; END")
    crash_id = submit(server, json_snapshot())
    eventually(lambda: "cannot save a report" in server.log)
    assert server.crash(crash_id)["state"] == "processed"


def test_a_small_dump_that_waited_on_disk_is_still_compressed(tmp_path):
    plain, noise = json_snapshot(padding=900_000), random.Random(1).randbytes(900_000)
    with Server(tmp_path, "--request-memory", "8M") as server, ExitStack() as stack:
        for _ in range(35):  # together they hold over a quarter of it
            stack.enter_context(server.connect()).sendall(b"GET /" + b"x" * 60_000)
        ids = [submit(server, dump) for dump in (plain, noise)]
        assert [download(server, crash_id) for crash_id in ids] == [plain, noise]
        assert server.crash(ids[0])["state"] == "processed"
        assert [path.read_bytes() for path in files_in(server, "crashes")] == [noise]
        assert files_in(server, "tmp") == []


def test_a_dump_is_compressed_up_to_eight_mebibytes(server):
    under, over = (json_snapshot(padding=size << 20) for size in (7, 8))
    ids = [submit(server, dump) for dump in (under, over)]
    assert [download(server, crash_id) for crash_id in ids] == [under, over]
    assert [server.crash(crash_id)["state"] for crash_id in ids] == ["processed"] * 2
    assert [path.read_bytes() for path in files_in(server, "crashes")] == [over]
    assert files_in(server, "tmp") == []
