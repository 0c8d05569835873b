"""Erasing crashes on request, down to the last byte in the data folder."""

import os
import pty
import random
import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager

import pytest
from batch_kit import (
    DELETE,
    JOBS,
    REPROCESS,
    assert_sizes_are_true,
    bug,
    current,
    ended,
    fates,
    found,
    group_counts,
    history,
    post,
    run_job,
    start,
    submit_all,
    workers_paused,
)
from daemon import Server, eventually
from harness import UNSPOOL, unspool
from server_kit import CRASHES, download, dump_part, files_in, form, problem, settle, sql, submit

pytest_plugins = ["server_fixtures"]

UUID = rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def every_byte(server):
    return b"".join(path.read_bytes() for path in files_in(server, "."))


def send_as(server, user, n=0, attachment_size=600, **fields):
    """All that is the user's own holds that name, and random bytes keep it from being packed."""
    chance = random.Random(n)
    mark = f"{user}{chance.getrandbits(40):x}"
    size = chance.randrange(attachment_size // 2, attachment_size)
    log = b"".join(chance.randbytes(200) + mark.encode() for _ in range(size // 200))
    fields = {"email": f"{mark}@example.com", "guid": mark, "team": user} | fields
    dump = dump_part(bug(f"bug{n % 7}", note=f"{mark} was here"))
    return submit(server, *form(*fields.items(), dump, ("log", f"{mark}.log", log)))


@pytest.mark.folder
def test_no_trace_is_left_among_thousands_of_crashes(server):
    def send(n):
        size = 3_000_000 if n < 4 else 12_000 if n % 50 < 4 else 600
        return send_as(server, "victim" if n % 4 else "bystander", n, size)

    ids = submit_all(server, send, 2400)
    victims = {crash_id.encode() for n, crash_id in enumerate(ids) if n % 4}
    download(server, ids[1])
    run_job(server, REPROCESS, q=f"team:victim id:{ids[1]}")
    packed = sql(
        server,
        "SELECT packed FROM crash_files JOIN crashes ON crash = number"
        " WHERE ordinal = 0 AND install_id LIKE 'victim%' AND number % 16 = 0",
    )
    everything = every_byte(server)
    others = b"".join(
        row[0]
        for row in sql(
            server,
            "SELECT packed FROM crash_files JOIN crashes ON crash = number"
            " WHERE ordinal = 0 AND install_id LIKE 'bystander%'",
        )
    )
    pieces = {piece for (dump,) in packed if (piece := dump[-40:]) not in others}
    assert len(pieces) > 50
    assert victims <= set(re.findall(UUID, everything))

    job = run_job(server, DELETE, q="team:victim")
    assert (job["state"], fates(job)) == ("done", {"erased": 1800})
    everything = every_byte(server)
    assert not [piece for piece in pieces if piece in everything]
    # What is written next must not bring back what was in the server's memory.
    for late in (0, 40):
        submit_all(server, lambda n: send_as(server, "newcomer", n), late)
        everything = every_byte(server)
        assert not re.findall(rb"victim.{0,12}", everything)
        assert not victims & set(re.findall(UUID, everything))

    assert (found(server, "team:bystander"), sum(group_counts(server).values())) == (600, 640)
    assert b"bystander" in download(server, ids[0], "raw")
    assert len(files_in(server, "crashes")) == 1
    assert sql(server, "PRAGMA integrity_check") == [("ok",)]
    assert_sizes_are_true(server)


def test_one_crash_takes_along_all_that_only_it_brought(server):
    kept = send_as(server, "bystander", version="1.0")
    doomed = send_as(server, "victim", 1, version="victim-build", Victim_Key="1")
    settle(server)
    download(server, doomed)
    assert "whole" in problem(server.request("DELETE", f"{CRASHES}/{doomed[:13]}"), 404)
    assert server.request("DELETE", f"{CRASHES}/bp-{doomed}").status == 200
    assert not re.findall(rb"(?i)victim|bug1|" + doomed.encode(), every_byte(server))
    problem(server.request("DELETE", f"{CRASHES}/{doomed}"), 404)
    assert [action for _, action, _ in history(server)] == ["delete", "download"]
    assert found(server, "version:1.0 email:bystander*") == 1
    assert server.crash(kept)["state"] == "processed"
    assert send_as(server, "victim", 1, version="victim-build", Victim_Key="1") != doomed


def test_a_download_that_races_with_a_deletion_leaves_no_id(server):
    doomed = server.crash(send_as(server, "victim"))["id"]
    with closing(sqlite3.connect(server.data / "catalog.db")) as lock, ThreadPoolExecutor() as pool:
        lock.execute("BEGIN IMMEDIATE")
        for method, what in (("DELETE", ""), ("GET", "/raw")):
            wait([pool.submit(server.request, method, f"{CRASHES}/{doomed}{what}")], 0.2)
        lock.rollback()
    assert found(server) == 0
    assert doomed.encode() not in every_byte(server)


@contextmanager
def long_read(server):
    """As a backup would, which keeps the log from being emptied."""
    with closing(sqlite3.connect(f"file:{server.data}/catalog.db?mode=ro", uri=True)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM crashes").fetchall()
        yield


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.folder
def test_a_deletion_is_not_done_while_the_log_holds_traces(server, is_killed):
    server.crash(send_as(server, "victim"))
    with long_read(server):
        job = start(server, DELETE, q="team:victim")
        eventually(lambda: "still reading" in server.log)
        assert (current(server, job)["state"], found(server)) == ("running", 0)
        assert b"victim" in every_byte(server)
        assert server.crash(send_as(server, "bystander"))["state"] == "processed"
        if is_killed:
            server.kill()
    if is_killed:
        server.start()
    assert ended(server, job)["state"] == "done"
    assert b"victim" not in every_byte(server)


@pytest.mark.folder
def test_deleting_one_crash_leaves_a_job_if_the_log_cannot_be_emptied(server):
    doomed = server.crash(send_as(server, "victim"))["id"]
    with long_read(server):
        reply = server.request("DELETE", f"{CRASHES}/{doomed}")
        assert reply.status == 202
    ended(server, reply.json())
    assert b"victim" not in every_byte(server)


@pytest.mark.folder
def test_what_an_earlier_release_left_in_its_pages_is_scrubbed(server):
    server.stop()
    with closing(sqlite3.connect(server.data / "catalog.db")) as catalog:
        catalog.execute("PRAGMA secure_delete = ON")
        catalog.execute("PRAGMA user_version = 0")
        keys = [
            f"{random.Random(n).getrandbits(64):x}{'victim' if n % 4 else ''}" for n in range(9000)
        ]
        catalog.executemany("INSERT INTO annotation_keys VALUES (?)", zip(keys))
        catalog.executemany(
            "DELETE FROM annotation_keys WHERE name = ?", zip(k for k in keys if "v" in k)
        )
        catalog.commit()
    assert b"victim" in every_byte(server)  # which is why secure_delete is not enough
    server.start()
    assert b"victim" not in every_byte(server)
    assert sql(server, "SELECT count(*) FROM annotation_keys") == [(2250,)]
    assert sql(server, "PRAGMA integrity_check") == [("ok",)]


def test_no_more_is_erased_than_was_counted(server):
    submit_all(server, lambda n: send_as(server, "victim", n), 2)
    count = post(server, DELETE, q="team:victim", dry_run=True).json()
    assert count == {"total": 2, "through": 2, "queued": 0}
    late = server.crash(send_as(server, "victim", 2))
    assert "now matches 3" in problem(post(server, DELETE, q="team:victim", at_most=2), 409)
    assert "*" in problem(post(server, DELETE, q=" "), 400)
    problem(post(server, DELETE), 400)
    problem(post(server, DELETE, q="*", dryrun=True), 400)
    problem(post(server, DELETE, server.issue("triage")["token"], q="*"), 403)
    assert found(server) == 3
    job = run_job(server, DELETE, q="team:victim", at_most=2, through=2)
    assert (fates(job), found(server), found(server, late["id"])) == ({"erased": 2}, 1, 1)
    assert history(server)[0] == ("admin", "delete", "job 1, 2 crashes: annotation:...")
    assert fates(run_job(server, DELETE, q="*")) == {"erased": 1}
    assert group_counts(server) == {}


@pytest.mark.folder
def test_only_an_admin_cancels_a_deletion(server):
    server.crash(send_as(server, "victim"))
    sql(
        server,
        "CREATE TRIGGER hold BEFORE DELETE ON crashes BEGIN SELECT raise(FAIL, 'held'); END",
    )
    job = start(server, DELETE, q="*")
    triage = {"Authorization": f"Bearer {server.issue('triage')['token']}"}
    assert "admin" in problem(
        server.request("POST", f"{JOBS}/{job['id']}/cancel", None, triage), 403
    )
    said = unspool("jobs", "cancel", job["id"], "--server", server.url, "--token", server.token)
    assert said.stdout == "erased 0 crashes of 1, and was then cancelled\n"
    assert found(server) == 1


def answer(reply, *arguments):
    """Runs `unspool delete` at a terminal, and returns its status and what it printed."""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, reply)
    done = unspool("delete", *arguments, stdin=terminal, status=None)
    os.close(keyboard)
    os.close(terminal)
    return done.returncode, done.stderr + done.stdout


def test_the_command_shows_the_count_and_asks(remote):
    submit_all(remote, lambda n: send_as(remote, "victim" if n else "bystander", n), 3)
    refused = unspool("delete", "team:victim", input="y\n", status=1).stderr
    assert "2 crashes" in refused and "--yes" in refused
    assert "2 crashes" in unspool("delete", "--dry-run", "--yes", "team:victim").stdout
    assert "*" in unspool("delete", "--yes", "", status=1).stderr
    unspool("delete", "--yes", status=2)
    unspool("delete", "--yes", "email:", status=2)
    for reply in (b"n\n", b"\n", b"yesterday\n", b"\x04"):
        status, said = answer(reply, "team:victim")
        assert (status, found(remote)) == (1, 3)
        assert said.startswith("Erase 2 crashes") and said.endswith("nothing was erased\n")
    status, said = answer(b"Y \n", "team:victim")
    assert (status, said.endswith("erased 2 crashes\n"), found(remote)) == (0, True, 1)
    assert "0 crashes" in unspool("delete", "team:victim").stdout
    assert unspool("delete", "--yes", "*").stdout == "erased 1 crash\n"


def test_the_command_waits_for_crashes_that_are_queued(tmp_path):
    with Server(tmp_path / "data", "--workers", 1) as server:
        server.crash(send_as(server, "bystander"))
        command = [UNSPOOL, "delete", "--yes", "team:victim", "--server", server.url]
        with workers_paused(server):
            send_as(server, "victim")
            assert "queued" in start(server, DELETE, q="team:victim")["warning"]
            process = subprocess.Popen(
                [*command, "--token", server.token], stdout=subprocess.PIPE, text=True
            )
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.3)
        assert (process.communicate()[0], process.returncode) == ("erased 1 crash\n", 0)
        assert b"victim" not in every_byte(server)
