"""What the server says of its disk, and of the work that it has yet to do."""

import itertools
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from batch_kit import DELETE, bug, run_job, workers_paused
from daemon import Server, eventually
from harness import compile_program
from made_up import Program
from search_kit import APP, ask, send, upload
from server_kit import catalog_bytes, dump_part, form, settle, sql, start_worker, submit
from triage_kit import Receiver, crash, hold_first_sweep, name_places

pytest_plugins = ["server_fixtures"]

KINDS = ["crashes", "reports", "indexes", "fetches", "webhooks", "upkeep"]


def waiting(server):
    queue = ask(server, "usage")["queue"]
    assert [item["work"] for item in queue] == KINDS
    assert all((item["oldest"] is None) == (item["waiting"] == 0) for item in queue)
    return {item["work"]: item["waiting"] for item in queue if item["waiting"]}


def dumps(server):
    return ask(server, "usage")["disk"]["dumps"]


def stored(server):
    size = "coalesce(packed_size, length(packed), size)"
    return sql(server, f"SELECT sum({size}) FROM crash_files")[0][0]


def test_the_disk_is_accounted_for_without_any_retention(server):
    assert (dumps(server), ask(server, "usage")["disk"]["symbols"]) == (0, 0)
    upload(server)
    send(server)
    submit(server, *form(dump_part(bug("big", user="ann")), ("log", "log", os.urandom(1 << 20))))
    settle(server)
    disk = ask(server, "usage")["disk"]
    assert disk["size"] == shutil.disk_usage(server.data).total
    assert disk["catalog"] >= len(catalog_bytes(server)) > 0
    assert disk["symbols"] == len(APP.symbols())
    assert disk["dumps"] == stored(server) > 1 << 20
    run_job(server, DELETE, q="user:ann")
    send(server)
    assert dumps(server) == stored(server) < 1 << 20


@pytest.mark.folder
def test_dumps_that_an_older_version_did_not_count_are_caught_up_with(server):
    send(server)
    sql(server, "UPDATE dump_total SET counted_through = 0, size = 0")
    sql(server, "UPDATE sqlite_sequence SET seq = 10000 WHERE name = 'crashes'")
    send(server)
    server.stop()
    server.start()
    send(server)
    settle(server)
    assert dumps(server) == stored(server)
    eventually(lambda: not waiting(server))


def test_a_crash_waits_until_it_is_processed(server):
    start_worker(server)
    eventually(lambda: not waiting(server))
    with workers_paused(server):
        sql(server, "INSERT INTO jobs VALUES (0, 'process', -1, 0, 86400000, ?, 0, 0)", 1 << 60)
        assert ask(server, "usage")["queue"][0]["oldest"] == "1970-01-02T00:00:00Z"
        sql(server, "DELETE FROM jobs")
        send(server)
        assert waiting(server) == {"crashes": 1}
    eventually(lambda: not waiting(server))


def test_reports_wait_from_an_upload_until_they_are_mended(server):
    ids = [crash(server, 1)["id"] for _ in range(20)]
    name_places(server, {1: "parse"}, wait=False)
    eventually(lambda: "reports" not in waiting(server))
    assert {server.crash(each)["signature"] for each in ids} == {"parse"}


def test_a_sweep_counts_while_it_is_leased(server):
    hold_first_sweep(server)
    assert waiting(server) == {"reports": 1}


def test_reports_wait_for_the_index_that_a_companion_outdates(server, tmp_path):
    server.upload(compile_program(tmp_path / "app", "simple.c", "-gsplit-dwarf"))
    settle(server)
    sql(server, "INSERT INTO jobs VALUES (0, 'index', 1, 2, 0, ?, 0, 0)", 1 << 60)  # as if leased
    server.upload(*tmp_path.glob("*.dwo"))
    eventually(lambda: waiting(server) == {"reports": 1, "indexes": 1})


def test_an_upload_that_is_being_indexed_counts(server):
    def upload_another():
        upload(server, Program("app", ["main"], next(builds)))

    builds = map(str, itertools.count())
    upload_another()
    # More than one may be needed, as a runner that has no worker yet starts one that is not paused.
    with ThreadPoolExecutor(4) as pool, workers_paused(server):
        eventually(lambda: pool.submit(upload_another) and "indexes" in waiting(server))
    eventually(lambda: not waiting(server))


def test_a_call_under_way_counts_and_timers_do_not(tmp_path):
    may_answer = threading.Event()
    receiver = Receiver(lambda _: may_answer.wait(60) and 500)
    with Server(tmp_path, "--keep-dumps", "30d") as server, receiver:
        assert not waiting(server)
        receiver.subscribe(server)
        crash(server, 1)
        eventually(lambda: receiver.posts)
        eventually(lambda: waiting(server) == {"webhooks": 1})
        may_answer.set()
        eventually(lambda: not waiting(server))
        assert {("deliver",), ("retain",)} <= set(sql(server, "SELECT kind FROM jobs"))
