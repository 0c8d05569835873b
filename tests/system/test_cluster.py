"""Several nodes on one database and bucket are one server to their callers."""

import json
import os
import random
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from batch_kit import workers_paused
from daemon import Server, eventually
from harness import UNSPOOLD, run
from made_up import Program
from server_kit import (
    CRASHES,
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
from test_metrics import Scrape
from test_sentry_upload import cut, outcome, send
from test_sym_upload import Tool, debug_id
from traffic import STACK

pytest_plugins = ["server_fixtures", "cluster_fixtures"]
pytestmark = pytest.mark.large

NOISE = random.Random(1).randbytes(5000)  # enough to go to the bucket


def upload(server, program):
    reply = server.request("POST", f"{SYMBOLS}?name=app.sym", program.symbols())
    assert reply.status == 201, reply.body
    return reply.json()["items"][0]


def unwinds(server, program):
    return names(server.request("POST", UNWIND, program.snapshot(STACK)).json()) == STACK


def test_symbols_serve_every_node_at_once_and_mend_every_nodes_crashes(node):
    first, second, third = node(), node(), node()
    for round_ in range(20):
        program = Program(f"app{round_}", STACK)
        crashes = [
            submit(each, program.snapshot(STACK, on=str(each.port))) for each in (first, third)
        ]
        assert not unwinds(third, program)  # so its worker now remembers that nothing is held
        held = upload(second, program)
        assert unwinds(third, program)
        assert unwinds(first, program)
        for crash_id in crashes:
            second.crash(crash_id, until=lambda crash: "threads" in crash and names(crash) == STACK)
        assert first.request("DELETE", f"{SYMBOLS}/{held['sha256']}").status == 200
        assert not unwinds(third, program)


def test_originals_and_indexes_lie_in_the_bucket(node, store, simple):
    first, second = node(), node()
    held = first.upload(simple.binary)
    crash_id = submit(second, simple.dump)
    assert is_named(first.crash(crash_id))
    assert download(first, crash_id) == simple.dump
    kinds = [key.partition("/")[0] for key in store.keys("")]
    assert kinds == ["crashes", "indexes", "symbols", "unspool-store"]
    assert sql(first, "SELECT packed FROM crash_files") == [(None,)]
    assert Scrape(second)("unspool_index_downloads_total") == 1
    assert not any(simple.dump[:64] in path.read_bytes() for path in files_in(first, "."))

    assert second.request("DELETE", f"{CRASHES}/{crash_id}").status == 200
    assert store.keys("crashes/") == []
    assert first.request("DELETE", f"{SYMBOLS}/{held['sha256']}").status == 200
    assert store.keys() == ["unspool-store"]


def test_a_token_works_and_stops_working_on_every_node_at_once(node):
    first, second = node(), node()
    for round_ in range(30):
        token = first.issue("read", f"reader-{round_}")
        headers = {"Authorization": f"Bearer {token['token']}"}
        assert second.request("GET", CRASHES, headers=headers).status == 200
        assert first.request("DELETE", f"/api/v1/tokens/{token['name']}").status == 200
        assert second.request("GET", CRASHES, headers=headers).status == 401


def test_nodes_that_start_together_agree_on_one_admin_token(store, tmp_path):
    servers = [Server(tmp_path / str(n), store=store) for n in range(4)]
    with ThreadPoolExecutor(len(servers)) as pool:
        list(pool.map(Server.launch, servers))
    (file,) = tmp_path.glob("*/admin-token")
    for server in servers:
        server.token = file.read_text().strip()
        assert total(server) == 0
        server.stop()


def test_no_node_brings_back_an_admin_token_that_was_replaced(node):
    first, second = node(), node()
    old = first.token
    assert not (second.data / "admin-token").exists()
    assert second.request("DELETE", "/api/v1/tokens/admin").status == 200
    second.stop()
    new = second.start().token
    first.stop()
    assert first.start().token == new != old
    assert first.request("GET", CRASHES, headers={"Authorization": f"Bearer {old}"}).status == 401

    (first.data / "admin-token").write_text("AnOperatorsOwnChoice\n")
    first.stop()
    second.token = first.start().token
    assert (second.token, total(second)) == ("AnOperatorsOwnChoice", 0)


def test_sentrys_chunks_may_each_come_to_another_node(node, simple):
    nodes = [node() for _ in range(3)]
    chunks = cut(simple.binary.read_bytes())
    for server, chunk in zip(nodes, chunks, strict=True):
        send(server, chunk)
    assert outcome(nodes[0], chunks)["state"] == "ok"
    assert is_named(nodes[1].crash(submit(nodes[1], simple.dump)))
    eventually(lambda: not files_in(nodes[2], "staged"))


def test_so_may_the_steps_of_sym_upload(node):
    first, second, third = node(), node(), node()
    sym = Program("simple", STACK).symbols()
    tool = Tool(first)
    tool.create()
    tool.server = second
    assert tool.put(sym).status == 200
    tool.server = third
    assert b'"OK"' in tool.complete(debug_id(sym)).body
    assert total(first, SYMBOLS) == 1


def test_a_crash_that_comes_to_every_node_at_once_is_kept_once(node, store):
    nodes = [node() for _ in range(3)]
    with ThreadPoolExecutor(6) as pool:
        for round_ in range(20):
            body = form(dump_part(json_snapshot(pid=round_ + 1)), ("log", "log", NOISE))
            assert len(set(pool.map(lambda each, body=body: submit(each, *body), nodes * 2))) == 1
    settle(nodes[0])
    assert sql(nodes[0], "SELECT count(*), min(resends), max(resends) FROM crashes") == [(20, 5, 5)]
    assert sql(nodes[0], "SELECT sum(kept) FROM crash_groups") == [(20,)]
    eventually(lambda: len(store.keys("crashes/")) == 20)


@pytest.mark.parametrize("snapshot", [json_snapshot(), b"MDMP\x93\xa7 and no more"])
def test_a_request_hears_of_the_report_that_another_node_makes(node, snapshot):
    first, second = node("--workers", 1), node()
    start_worker(first)
    with ThreadPoolExecutor() as pool:
        with workers_paused(first):
            submit(first, snapshot)
            waiting = pool.submit(second.request, "POST", CRASHES, snapshot)
            eventually(lambda: sql(first, "SELECT resends FROM crashes") == [(1,)])
        reply = waiting.result()
    if snapshot.startswith(b"MDMP"):
        assert "stored as" not in problem(reply, 422)  # which it says if it missed the verdict
    else:
        assert reply.json()["state"] == "processed"


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_jobs_of_a_node_that_is_gone_pass_to_the_others(node, fate):
    # Its leases would last for a day.
    first, second = node("--workers", 1, "--worker-timeout", 86400), node()
    start_worker(first)
    with workers_paused(first):
        crashes = [submit(first, json_snapshot(pid=pid)) for pid in range(1, 6)]
        os.kill(first.process.pid, fate)
        assert [second.crash(each)["state"] for each in crashes] == ["processed"] * 5
        if fate == signal.SIGKILL:
            first.kill()
        else:
            os.kill(first.process.pid, signal.SIGCONT)
    if fate == signal.SIGSTOP:
        eventually(lambda: "PostgreSQL is back" in first.log)
        first.crash(submit(first, json_snapshot(pid=6)))
    settle(second)
    assert sql(second, "SELECT sum(kept) FROM crash_groups") == [(total(second),)]


def test_a_large_file_goes_in_parts_and_comes_back_whole(relays, node, store):
    first, second = node(), node()
    large, parts = random.Random(2).randbytes(40 << 20), set()
    relays["S3"].meddle = lambda _, reply: parts.update(re.findall(rb"(?i)etag: \S+", reply))
    crash_id = submit(first, *form(dump_part(json_snapshot()), ("core", "core", large)))
    assert len(parts) >= 3
    assert download(second, crash_id, "attachments/core") == large
    assert files_in(second, "tmp") == store.seaweed.uploads(store.bucket) == []


def test_a_nodes_copies_stay_within_its_cache(node):
    first, second = node(), node("--cache-size", "64K")
    functions = STACK + [f"function_{n}" for n in range(400)]
    programs = [Program(f"app{n}", functions) for n in range(12)]
    for program in programs:
        upload(first, program)

    def held(server):
        paths = [path for kind in ("indexes", "copies", "spare") for path in files_in(server, kind)]
        return sum(path.stat().st_size for path in paths)

    def downloads():
        return Scrape(second)("unspool_index_downloads_total")

    assert sum(path.stat().st_size for path in files_in(first, "indexes")) > 2 * 65536
    for program in programs:
        assert unwinds(second, program)
        served = second.request("GET", f"/{program.name}/{program.debug_id}/{program.name}.sym")
        assert served.body == program.symbols()
        assert 0 < held(second) <= 65536
    assert downloads() == len(programs)
    assert unwinds(second, programs[-1]) and downloads() == len(programs)
    assert unwinds(second, programs[0]) and downloads() == len(programs) + 1


def test_an_index_that_fits_no_cache_is_still_used(node, simple):
    server = node("--cache-size", "1")
    server.upload(simple.binary)
    assert is_named(server.crash(submit(server, simple.dump)))
    assert files_in(server, "indexes") == []
    assert "larger than --cache-size" in server.log


@pytest.mark.parametrize("harm", ["lost", "damaged"])
def test_an_index_that_the_bucket_has_spoilt_is_built_again(node, store, simple, harm):
    first, second = node(), node()
    first.upload(simple.binary)
    (key,) = store.keys("indexes/")
    whole = store.get(key)
    store.delete(key) if harm == "lost" else store.put(key, whole[:-9] + bytes(9))
    assert is_named(second.crash(submit(second, simple.dump)))
    assert store.get(key) == whole


def test_text_that_postgresql_would_refuse_or_reorder_does_no_harm(node):
    server = node()
    assert server.request("GET", "/api/v1/symbols?product=%ff%fe").status in (200, 400)
    functions = [random.Random(n).randbytes(150).hex() for n in range(8)]
    program = Program("app", functions)
    long = random.Random(9).randbytes(3000).hex()
    snapshot = program.snapshot(functions, product=long, version=long, **{long[:255]: long})
    crash_id = submit(server, snapshot)
    upload(server, program)
    server.crash(crash_id, until=lambda crash: functions[0][:50] in crash.get("signature", ""))
    for name in "b", "B", "a_z", "a.z":
        server.issue("read", name)
    listed = server.request("GET", "/api/v1/tokens").json()["items"]
    assert [token["name"] for token in listed] == ["B", "a.z", "a_z", "admin", "b"]


def test_an_upgrade_waits_for_the_last_node_of_the_other_version(node, store):
    server = node()
    server.crash(submit(server, json_snapshot()))
    server.stop()
    store.sql("UPDATE last_run SET version = 'older'")
    with store.connect() as older_node:
        older_node.execute("SELECT pg_advisory_lock_shared(1970172789, 1)")
        server.start()
        settle(server)
        assert store.sql("SELECT version FROM last_run") == [("older",)]
    eventually(lambda: "the upgrade is complete" in server.log)


def test_a_node_with_other_settings_is_told_of_and_does_not_end_retention(node):
    first, second = node("--keep-reports", "1s", "--keep-samples", 0), node()
    eventually(lambda: "the nodes differ" in first.log and "the nodes differ" in second.log)
    second.stop()
    submit(first, json_snapshot())
    eventually(lambda: not sql(first, "SELECT 1 FROM crashes"))


def test_a_backlog_is_not_read_through_for_each_job_of_a_queue_that_was_empty(node, store):
    server = node()
    server.crash(submit(server, *form(dump_part(json_snapshot()), ("log", "log", NOISE))))
    settle(server)
    store.sql("VACUUM ANALYZE")
    store.sql("ALTER TABLE jobs SET (autovacuum_enabled = false)")
    server.crash(submit(server, json_snapshot()))  # for which plans are made
    store.sql(
        "INSERT INTO jobs (kind, subject, lane, created, due)"
        " SELECT 'process', -n, 6, 0, 1::bigint << 60 FROM generate_series(1, 50000) AS n"
    )
    read = "SELECT idx_blks_hit + idx_blks_read FROM pg_statio_user_tables WHERE relname = 'jobs'"
    ((before,),) = eventually(lambda: (rows := store.sql(read))[0][0] > 50000 and rows)
    start = time.monotonic()
    for pid in range(1, 201):
        server.crash(submit(server, json_snapshot(pid=pid)))
    looks = 2 + time.monotonic() - start  # for nodes that have gone: those do read the timers
    server.stop()  # and so its connections report what they have read
    eventually(
        lambda: len(store.sql("SELECT 1 FROM pg_stat_activity WHERE datname IS NOT NULL")) == 1
    )
    assert store.sql(read)[0][0] - before < 200 * 50 + looks * 600


# Starting


def refusal(store, tmp_path, *flags, status=1, **env):
    command = UNSPOOLD, "--data", tmp_path / "refused", "--listen", "127.0.0.1:0", *flags
    return run(*command, env=os.environ | store.env | env, status=status).stderr


def test_a_database_is_not_used_with_another_bucket(node, store, tmp_path, postgres):
    node()
    other = f"s3://{store.bucket}/{store.name}-other"
    assert "does not hold this database's files" in refusal(store, tmp_path, "--blobs", other)
    fresh = postgres.create_database()
    assert "belongs to another database" in refusal(store, tmp_path, "--database", fresh)


def test_a_database_that_is_not_ours_is_left_alone(store, tmp_path):
    store.sql("CREATE TABLE jobs (title TEXT)")
    assert "give it one of its own" in refusal(store, tmp_path)
    assert store.tables() == ["jobs"]


def test_a_newer_schema_is_refused_and_so_is_a_mix_of_releases(node, store, tmp_path):
    node().stop()
    with store.connect() as other_release:
        other_release.execute("SELECT pg_advisory_lock_shared(1970172787, 1)")
        assert "nodes of another release" in refusal(store, tmp_path)
    store.sql("INSERT INTO migrations VALUES (1000)")
    assert "run the newer unspoold" in refusal(store, tmp_path)


@pytest.mark.parametrize(
    ("flags", "env", "status", "words"),
    [
        (("--database", "mysql://u:hunter2@127.0.0.1/x"), {}, 2, "takes postgresql://"),
        (("--database", "postgresql://u:hunter2%zz@127.0.0.1/x"), {}, 1, "percent-encoded"),
        (("--database", "postgresql://u:hunter2/x@127.0.0.1/x"), {}, 1, "percent-encoded"),
        (("--database", "postgresql://u:x@hunter2@127.0.0.1/x"), {}, 1, "percent-encoded"),
        (("--blobs", "bucket"), {}, 1, "s3://"),
        ((), {"UNSPOOL_BLOBS": ""}, 2, "go together"),
        ((), {"AWS_SECRET_ACCESS_KEY": ""}, 1, "AWS_SECRET_ACCESS_KEY"),
    ],
)
def test_a_wrong_setting_is_named_and_no_password_is(store, tmp_path, flags, env, status, words):
    said = refusal(store, tmp_path, *flags, status=status, **env)
    assert words in said
    assert "hunter2" not in said


def test_a_check_finds_what_the_bucket_has_lost_or_gained(node, store, simple):
    server = node()
    server.upload(simple.binary)
    server.crash(submit(server, simple.dump))

    def check(*flags, status):
        done = run(UNSPOOLD, "check", "--json", *flags, env=os.environ | store.env, status=status)
        return [json.loads(line) for line in done.stdout.splitlines()], done.stderr

    (summary,), _ = check("--dry-run", status=0)
    assert [summary[what] for what in ("crashes", "reports", "symbol_files", "indexes")] == [1] * 4
    assert "add --dry-run" in check(status=1)[1]
    store.put(store.keys("crashes/")[0], b"rot")
    store.delete(store.keys("symbols/")[0])
    store.put("crashes/ab/abcdef", b"stray")
    store.sql("UPDATE crash_groups SET kept = 2")
    findings = [(each["verdict"], each["part"]) for each in check("--dry-run", status=1)[0][:-1]]
    assert findings == [("lost", "originals")] * 2 + [
        ("mendable", "originals"),
        ("mendable", "counts"),
    ]
