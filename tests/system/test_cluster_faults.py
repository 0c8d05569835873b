"""Nodes die, and PostgreSQL and S3 go away. Nothing acknowledged is lost, or counted twice."""

import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from daemon import Server, eventually
from relay import Relay
from server_kit import (
    ANONYMOUS,
    CRASHES,
    download,
    dump_part,
    form,
    json_snapshot,
    problem,
    settle,
    sql,
    submit,
    total,
)
from shared_servers import Postgres, Seaweed
from shared_store import SharedStore
from traffic import Traffic, audit

pytest_plugins = ["server_fixtures", "cluster_fixtures"]
pytestmark = pytest.mark.large


def crash_with_a_blob(number, **annotations):
    noise = random.Random(number).randbytes(5000)
    snapshot = json_snapshot(pid=number, annotations=annotations)
    return form(dump_part(snapshot), ("log", "log", noise))


def readiness(server):
    return server.request("GET", "/readyz", headers=ANONYMOUS)


def await_readiness(server, status):
    return eventually(lambda: (reply := readiness(server)).status == status and reply)


def assert_nothing_is_left_over(server):
    eventually(lambda: not sql(server, "SELECT 1 FROM loose_blobs"))
    owned = sql(server, "SELECT blob_key FROM crash_files WHERE blob_key IS NOT NULL ORDER BY 1")
    assert server.store.keys("crashes/") == [key for (key,) in owned]


@pytest.mark.parametrize("how", ["cut", "fall_silent"])
@pytest.mark.parametrize("what", ["PostgreSQL", "S3"])
def test_an_outage_is_told_of_and_recovered_from(relays, node, what, how):
    server = node()
    kept = submit(server, *crash_with_a_blob(1))
    assert readiness(server).status == 200
    getattr(relays[what], how)()
    assert problem(await_readiness(server, 503), 503) == f"{what} is away"
    problem(server.request("POST", "/submit", *crash_with_a_blob(2)), 503)
    problem(server.request("GET", f"{CRASHES}/{kept}/attachments/log"), 503)
    unknown = {"Authorization": "Bearer NotOneThatItHasLookedUp"}
    assert server.request("GET", "/healthz", headers=unknown).status == 200

    relays[what].mend()
    await_readiness(server, 200)
    assert f"{what} is back" in server.log
    assert server.crash(submit(server, *crash_with_a_blob(2)))["state"] == "processed"
    assert server.crash(kept)["state"] == "processed"
    assert total(server) == 2
    assert_nothing_is_left_over(server)


@pytest.mark.parametrize("what", ["PostgreSQL", "S3"])
def test_a_request_that_meets_silence_is_refused_and_the_node_can_stop(relays, node, what):
    server = node()
    submit(server, *crash_with_a_blob(1))
    relays[what].fall_silent()
    problem(server.request("POST", "/submit", *crash_with_a_blob(2)), 503)
    server.stop()


@pytest.mark.parametrize("what", ["PostgreSQL", "S3"])
def test_a_node_that_starts_first_waits(relays, store, tmp_path, what):
    relays[what].cut()
    server = Server(tmp_path, store=store)
    with ThreadPoolExecutor() as pool:
        starting = pool.submit(server.start)
        eventually(lambda: server.process and "waiting up to a minute" in server.log)
        relays[what].mend()
        starting.result()
    assert readiness(server).status == 200
    server.stop()


def test_a_commit_whose_answer_is_lost_keeps_its_blob_and_counts_once(relays, node):
    server = node("--worker-timeout", 86400)  # so that its lease does not just run out
    crash = crash_with_a_blob(1)

    def lose_the_answer(sent, reply):
        if b"\0\0\0\3log" in sent and b"COMMIT\0" in reply:  # the attachment's name
            relays["PostgreSQL"].meddle = None
            return True

    relays["PostgreSQL"].meddle = lose_the_answer
    problem(server.request("POST", "/submit", *crash), 503)
    ((crash_id, resends),) = sql(server, "SELECT id, resends FROM crashes")
    assert resends == 0
    settle(server)
    await_readiness(server, 200)
    assert submit(server, *crash) == crash_id
    assert_nothing_is_left_over(server)
    assert download(server, crash_id, "attachments/log") == random.Random(1).randbytes(5000)
    assert sql(server, "SELECT kept FROM crash_groups") == [(1,)]


def hold_the_next_upload(relay):
    """The bucket gets the file, and the node waits for its answer until `released` is set."""
    arrived, released = threading.Event(), threading.Event()

    def hold(sent, _):
        if b"PUT " in sent and not arrived.is_set():
            arrived.set()
            released.wait()

    relay.meddle = hold
    return arrived, released


def test_what_a_killed_node_had_uploaded_is_removed_by_another(relays, node, store):
    first, second = node(), node()
    arrived, released = hold_the_next_upload(relays["S3"])
    with ThreadPoolExecutor() as pool:
        pool.submit(first.request, "POST", "/submit", *crash_with_a_blob(1))
        arrived.wait()
        first.kill()
        released.set()
    (key,) = store.keys("crashes/")
    store.seaweed.begin_upload(store.bucket, f"{store.name}/crashes/ab/abcd")
    store.sql("INSERT INTO loose_blobs VALUES ('crashes/ab/abcd', 1)")
    eventually(lambda: store.get(key) is None)
    assert_nothing_is_left_over(second)
    assert store.seaweed.uploads(store.bucket) == []


def test_a_node_that_only_seemed_gone_does_not_acknowledge_what_was_removed(relays, node, store):
    server = node()
    arrived, released = hold_the_next_upload(relays["S3"])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.request, "POST", "/submit", *crash_with_a_blob(1))
        arrived.wait()
        relays["PostgreSQL"].cut()
        await_readiness(server, 503)
        relays["PostgreSQL"].mend()
        eventually(lambda: not store.keys("crashes/"))
        released.set()
        problem(waiting.result(), 503)
    assert total(server) == 0
    assert_nothing_is_left_over(server)


def test_connections_that_were_dropped_while_idle_cost_no_request(node, store):
    server = node()
    server.crash(submit(server, *crash_with_a_blob(1)))
    store.sql(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND application_name = 'unspoold'"
        " AND pid NOT IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')"
    )
    server.crash(submit(server, *crash_with_a_blob(2)))


def test_a_node_that_froze_in_the_middle_of_its_turn_does_not_keep_it(node, store):
    second = node()
    with Relay(store.postgres.port) as own:
        url = store.url.replace(f":{store.postgres.port}/", f":{own.port}/")
        first = node("--database", url)

        def freeze_in_a_statement(piece):
            if b"\0\0\0\3log" in piece:  # the attachment's name
                os.kill(first.process.pid, signal.SIGSTOP)
                return piece[: piece.index(b"\0\0\0\3log")]
            return piece

        own.edit = freeze_in_a_statement
        with ThreadPoolExecutor() as pool:
            pool.submit(first.request, "POST", "/submit", *crash_with_a_blob(1))
            eventually(lambda: "State:\tT" in Path(f"/proc/{first.process.pid}/status").read_text())
            second.crash(submit(second, *crash_with_a_blob(2)))
            first.kill()
    assert total(second) == 1


def test_probes_and_searches_are_answered_while_every_thread_waits_for_s3(relays, node):
    server, waiting = node(), 100
    relays["S3"].fall_silent()
    with ThreadPoolExecutor(waiting) as pool:
        crashes = map(crash_with_a_blob, range(1, waiting + 1))
        replies = [pool.submit(server.request, "POST", "/submit", *crash) for crash in crashes]
        eventually(lambda: len(sql(server, "SELECT 1 FROM loose_blobs")) > 32)
        assert server.request("GET", "/healthz").status == 200
        assert not any(reply.done() for reply in replies)
        assert {reply.result().status for reply in replies} == {503}
    assert total(server) == 0
    assert len(sql(server, "SELECT 1 FROM loose_blobs")) < waiting  # the rest were not tried


def test_a_bucket_that_takes_no_files_makes_the_node_unready_until_it_does(relays, node, store):
    server = node()
    relays["S3"].meddle = lambda sent, _: sent.rfind(b"PUT /") > sent.rfind(b"GET /")
    problem(server.request("POST", "/submit", *crash_with_a_blob(1)), 503)
    assert problem(await_readiness(server, 503), 503) == "S3 refuses to store files"
    relays["S3"].meddle = None
    await_readiness(server, 200)
    eventually(lambda: store.keys() == ["unspool-store"])


def test_a_node_makes_do_with_the_connections_that_it_is_allowed(node, store):
    role = store.name
    store.sql(f"CREATE ROLE {role} LOGIN CONNECTION LIMIT 3")
    store.sql(f"GRANT ALL ON SCHEMA public TO {role}")
    server = node("--database", store.url.replace("//unspool@", f"//{role}@"))
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(lambda number: submit(server, *crash_with_a_blob(number)), range(1, 201)))
    settle(server)
    assert total(server) == 200
    assert "makes do with fewer" in server.log


class Balancer:
    """Sends each request to any node, running or not."""

    def __init__(self, nodes):
        self.nodes, self.store = nodes, nodes[0].store

    def request(self, *arguments):
        return random.choice(self.nodes).request(*arguments)


@pytest.mark.parametrize("rounds", [2, pytest.param(40, marks=pytest.mark.soak)])
def test_three_nodes_under_load_outlast_kills_and_restarts(rounds, tmp_path, record_property):
    traffic, luck = Traffic(), random.Random(rounds)
    with ExitStack() as running:
        # With these, whatever is committed without a sync is lost when the server is stopped short.
        postgres = running.enter_context(Postgres(fsync="on", wal_writer_delay="10s"))
        seaweed = running.enter_context(Seaweed())
        store = SharedStore(postgres, seaweed, seaweed.create_bucket("crashes"))
        nodes = [running.enter_context(Server(tmp_path / name, store=store)) for name in "abc"]

        def await_more():
            goal = len(traffic.promises) + luck.randint(30, 60)
            eventually(lambda: len(traffic.promises) >= goal)

        with traffic.flowing(Balancer(nodes), senders=8):
            for round_ in range(rounds):
                await_more()
                victim = luck.choice(nodes)
                victim.kill()
                await_more()
                postgres.stop("fast" if round_ % 2 else "immediate")
                postgres.start()
                await_more()
                victim.start()
        for server in nodes:
            await_readiness(server, 200)
        eventually(lambda: not store.sql("SELECT 1 FROM loose_blobs"))
        crashes, files = audit(nodes[0], traffic.promises.values())
    assert traffic.refusals
    record_property("kills and restarts", rounds)
    record_property("acknowledged", len(traffic.promises))
    record_property("held", f"{crashes} crashes, {files} symbol files")
