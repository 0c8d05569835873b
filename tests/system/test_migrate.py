"""`unspoold migrate` moves a data folder into a shared store, whole, however often it is cut."""

import json
import os
import random
import subprocess

import pytest
from daemon import Server, eventually
from folder_kit import KEPT_FOLDERS, fingerprint, query, survey, unpack
from harness import UNSPOOLD, run
from server_kit import (
    CRASHES,
    download,
    dump_part,
    form,
    json_snapshot,
    settle,
    sql,
    submit,
)
from test_kept_folders import assert_includes, without_wording

pytest_plugins = ["folder_fixtures", "cluster_fixtures"]
pytestmark = pytest.mark.large


def unspoold(store, *words, status=0):
    return run(UNSPOOLD, *words, env=os.environ | store.env, status=status)


def migrate(store, data, status=0):
    done = unspoold(store, "migrate", "--data", data, "--json", status=status)
    return json.loads(done.stdout) if done.stdout else done.stderr


def as_a_node(store, data):
    """A node with a folder of its own, and the admin token of the folder that was moved."""
    store.token_file = data / "admin-token"
    return Server(data.with_name("node"), store=store)


def assert_arrived(store, data, whole):
    with as_a_node(store, data) as server:
        settle(server)
        assert survey(server) == whole
    assert "all is sound" in unspoold(store, "check", "--dry-run").stdout


def add_crashes(data, count):
    """Each has a file that is packed in the catalog, and is to go to the bucket."""
    with Server(data) as server:
        for number in range(count):
            noise = random.Random(number).randbytes(5000)
            submit(server, *form(dump_part(json_snapshot(pid=number + 1)), ("log", "log", noise)))
        settle(server)
        return survey(server)


def test_callers_see_no_difference_and_the_folder_is_untouched(store, data):
    whole = add_crashes(data, 3)
    before = fingerprint(data)
    summary = migrate(store, data)
    assert (summary["crashes"], summary["lost_files"]) == (len(whole["list"]), 0)
    assert summary["copied_files"] == len(store.keys()) - 1
    assert fingerprint(data) == before
    assert store.sql("SELECT count(*) FROM crash_files WHERE length(packed) > 2000") == [(0,)]
    assert len(store.keys("indexes/")) == len(list(data.glob("indexes/*"))) > 0
    assert_arrived(store, data, whole)
    assert "already moved" in unspoold(store, "migrate", "--data", data).stdout
    backup = unspoold(store, "backup", "--data", data, data.with_name("backup"), status=2)
    assert "only a folder" in backup.stderr


def test_resends_are_still_known_and_no_number_is_given_again(store, data):
    with Server(data) as server:
        kept = submit(server, json_snapshot(pid=1))
        last = server.crash(submit(server, json_snapshot(pid=2, annotations={"product": "Gone"})))
        server.request("DELETE", f"{CRASHES}/{last['id']}")
    migrate(store, data)
    with Server(data, store=store) as server:  # the same folder may be a node's
        assert submit(server, download(server, kept)) == kept
        new = server.crash(submit(server, json_snapshot(pid=3, annotations={"product": "New"})))
        assert new["group"]["id"] > last["group"]["id"]
        assert "catalog.db is not used" in server.log


@pytest.mark.parametrize("archive", KEPT_FOLDERS, ids=lambda path: path.name)
def test_a_folder_from_any_release_can_be_moved(store, archive, tmp_path):
    data, notes = unpack(archive, tmp_path)
    migrate(store, data)
    with as_a_node(store, data) as server:
        settle(server)
        assert_includes(without_wording(survey(server)), without_wording(notes["survey"]))


def test_the_folder_of_a_killed_server_is_moved_with_its_queue(store, tmp_path):
    server = Server(tmp_path / "data").start()
    crashes = [submit(server, json_snapshot(pid=pid)) for pid in range(1, 50)]
    server.kill()
    migrate(store, server.data)
    with as_a_node(store, server.data) as node:
        assert {node.crash(each)["state"] for each in crashes} == {"processed"}


def kill_after(commits, relay, store, data):
    """Returns whether it had to."""
    process = subprocess.Popen([UNSPOOLD, "migrate", "--data", data], env=os.environ | store.env)
    seen = []

    def kill(_, reply):
        seen.extend([1] * reply.count(b"COMMIT\0"))
        if len(seen) >= commits:
            process.kill()
        return len(seen) >= commits

    relay.meddle = kill
    status = process.wait(60)
    relay.meddle = None
    others = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'unspoold'"
    eventually(lambda: not store.sql(others))
    return status != 0


def test_it_resumes_from_wherever_it_was_killed(relays, store, data, tmp_path):
    whole = add_crashes(data, 20)
    query(  # more than a page
        data,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9000)"
        " INSERT INTO annotation_keys SELECT 'key' || i FROM n",
    )
    places = []
    while kill_after(8, relays["PostgreSQL"], store, data):
        places += store.sql("SELECT moved_tables, moved_rows FROM shared_store")
        assert len(places) < 100
        if len(places) == 2:
            command = "--data", tmp_path / "early", "--listen", "127.0.0.1:0"
            assert "has not finished" in unspoold(store, *command, status=1).stderr
    assert places == sorted(places)
    assert len(places) > 5 and any(rows for _, rows in places)
    assert_arrived(store, data, whole)


def test_a_folder_that_was_served_between_two_runs_arrives_as_it_now_is(relays, store, data):
    add_crashes(data, 20)
    while not store.keys("crashes/"):
        assert kill_after(8, relays["PostgreSQL"], store, data)
    with Server(data) as server:
        for (crash_id,) in sql(server, "SELECT id FROM crashes ORDER BY number DESC LIMIT 15"):
            assert server.request("DELETE", f"{CRASHES}/{crash_id}").status == 200
    whole = add_crashes(data, 2)
    assert not migrate(store, data)["was_resumed"]
    assert_arrived(store, data, whole)


def test_it_stops_when_s3_goes_away_and_goes_on_when_it_is_back(relays, store, data, whole):
    def cut_at_an_upload(sent, _):
        if b"/symbols/" in sent:
            relays["S3"].cut()

    relays["S3"].meddle = cut_at_an_upload
    assert "run this again" in migrate(store, data, status=1)
    relays["S3"].meddle = None
    relays["S3"].mend()
    assert migrate(store, data)["was_resumed"]
    assert_arrived(store, data, whole)


def test_a_file_that_the_folder_has_lost_is_told_of(store, data):
    next(data.glob("symbols/*/*")).unlink()
    assert migrate(store, data, status=1)["lost_files"] == 1


def test_nothing_is_moved_from_under_a_server_or_over_a_store(store, node, data, tmp_path):
    with Server(data):
        assert "stop it first" in migrate(store, data, status=1)
    assert "no data folder" in migrate(store, tmp_path, status=1)
    server = node()
    assert "using that database" in migrate(store, data, status=1)
    crash_id = submit(server, json_snapshot())
    server.stop()
    assert "cannot be merged" in migrate(store, data, status=1)
    assert server.start().crash(crash_id)


def test_a_store_that_was_only_started_will_do_but_a_second_move_will_not(store, node, data, whole):
    node().stop()
    migrate(store, data)
    assert_arrived(store, data, whole)
    add_crashes(data, 1)
    assert "has changed since" in migrate(store, data, status=1)
