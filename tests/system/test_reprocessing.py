"""Reports that are made again: by the sweep that follows symbols, and in batches."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from batch_kit import (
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
    submit_copies,
    workers_paused,
)
from daemon import Server, eventually
from harness import UNSPOOL, documents, unspool
from server_kit import CRASHES, SYMBOLS, is_named, problem, settle, split, sql, submit, tables

pytest_plugins = ["server_fixtures"]

MANY = 700  # more than a sweep or a batch takes in two steps


def test_crashes_from_before_during_and_after_their_symbols_end_in_one_group(
    server, simple, tmp_path
):
    files = [path.read_bytes() for path in split(simple.binary, tmp_path)]
    before = submit_copies(server, simple.dump, 300)
    (nameless,) = group_counts(server)
    with ThreadPoolExecutor(8) as pool:
        during, uploads = [], []
        for content in files:
            for _ in range(60):
                query = f"?during={len(during)}"
                during.append(pool.submit(submit, server, simple.dump, query=query))
            uploads.append(pool.submit(server.request, "POST", SYMBOLS, content))
        batch = start(server, REPROCESS)
        while not all(upload.done() for upload in uploads) or len(during) < 150:
            during.append(pool.submit(submit, server, simple.dump, query=f"?late={len(during)}"))
            during[-1].result()
    assert [upload.result().status for upload in uploads] == [201, 201]
    after = [submit(server, simple.dump, query=f"?after={n}") for n in range(20)]
    settle(server)

    ids = before + [crash.result() for crash in during] + after
    reports = [server.crash(crash_id) for crash_id in ids]
    assert all(is_named(report) for report in reports)
    assert all(report["crashing_thread"]["frames"][0]["line"] for report in reports)
    assert group_counts(server) == {reports[0]["signature"]: len(ids)}
    assert reports[0]["signature"] != nameless
    assert found(server, "function:parse_row") == len(ids)
    assert current(server, batch)["state"] == "done"
    assert fates(run_job(server, REPROCESS, dry_run=True)) == {"unchanged": len(ids)}
    assert_sizes_are_true(server)


def test_a_sweep_survives_a_kill(tmp_path, simple):
    with Server(tmp_path / "data", "--workers", 1) as server:
        submit_copies(server, simple.dump, MANY)
        run_job(server, REPROCESS, q="n:0")  # which starts the worker that is to be paused
        server.upload(simple.binary)
        with workers_paused(server):
            assert sql(server, "SELECT 1 FROM jobs")
            server.kill()
        server.start()
        settle(server)
        assert list(group_counts(server).values()) == [found(server, "function:load")] == [MANY]


@pytest.fixture
def regrouped(remote, simple, tmp_path, monkeypatch):
    """A server with 5 crashes that its new rules give another signature, and 2 that they do not."""
    remote.upload(simple.binary)
    submit_copies(remote, simple.dump, 5)
    submit_copies(remote, bug("other"), 2)
    (tmp_path / "rules").write_text("machinery parse_row\n")
    remote.stop()
    remote.flags += ["--grouping-rules", str(tmp_path / "rules")]
    monkeypatch.setenv("UNSPOOL_URL", remote.start().url)
    return remote


def contents(server):
    own = ("batch", "sqlite_sequence")
    return {
        t: set(sql(server, f"SELECT * FROM {t}")) for t in tables(server) if not t.startswith(own)
    }


def test_a_dry_run_foretells_the_run_and_changes_nothing(regrouped):
    before, (old, other) = contents(regrouped), group_counts(regrouped)
    (dry,) = documents("reprocess", "--dry-run", "*")
    assert contents(regrouped) == before
    assert (dry["dry_run"], fates(dry)) == (True, {"changed": 5, "unchanged": 2})

    (real,) = documents("reprocess", "*")
    new, _ = group_counts(regrouped)
    assert group_counts(regrouped) == {new: 5, other: 2}
    assert "parse_row" in old and "parse_row" not in new
    assert fates(real) == fates(dry)
    assert (
        real["moves"] == dry["moves"] == [{"product": "simple", "from": old, "to": new, "count": 5}]
    )
    assert history(regrouped) == [("admin", "reprocess", "job 2, 7 crashes: *")]
    assert_sizes_are_true(regrouped)


def test_the_command_says_what_changed(regrouped):
    old, _ = group_counts(regrouped)
    said = unspool("reprocess", "-product:App", "-n:4").stdout.splitlines()
    new = next(iter(group_counts(regrouped)))
    assert said == [
        "reprocessed 4 crashes",
        "       4  changed",
        "4 moved to another signature:",
        f"       4  {old}",
        f"      ->  {new}",
    ]
    assert unspool("jobs", 1).stdout.splitlines() == said
    (line,) = unspool("jobs").stdout.splitlines()
    assert line.split()[:4] == ["1", "reprocess", "done", "4/4"]
    assert line.endswith("admin  -product:App -annotation:...")
    assert unspool("reprocess", "version:9").stdout == "reprocessed 0 crashes\n"
    assert "did you mean version?" in unspool("reprocess", "verison:1", status=2).stderr
    assert "there is no job 9" in unspool("jobs", 9, status=1).stderr
    for mistake in (["cancel"], ["1", "2"], ["stop", "1"], [""]):
        unspool("jobs", *mistake, status=2)


@pytest.mark.folder
def test_an_unchanged_report_is_not_written_again(server, simple):
    submit_copies(server, simple.dump, 3)
    for table in ("reports", "crashes", "crash_groups"):
        sql(
            server,
            f"CREATE TRIGGER keep_{table} BEFORE UPDATE ON {table}"
            " BEGIN SELECT raise(FAIL, 'written'); END",
        )
    assert fates(run_job(server, REPROCESS)) == {"unchanged": 3}


def test_what_cannot_be_made_again_is_counted_and_left_alone(server, simple):
    held = server.upload(simple.binary)
    named = server.crash(submit(server, simple.dump))
    assert server.crash(submit(server, b"MDMP and no more"))["state"] == "failed"
    server.crash(submit(server, bug("damaged")))
    sql(server, "UPDATE crash_files SET packed = ? WHERE crash = 3", b"\0")
    server.crash(submit(server, bug("fine")))
    assert server.request("DELETE", f"{SYMBOLS}/{held['sha256']}").status == 200
    for dry_run in (True, False):
        job = run_job(server, REPROCESS, dry_run=dry_run)
        assert fates(job) == {"skipped": 1, "failed": 2, "unchanged": 1}
    assert is_named(server.crash(named["id"]))


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """A server with many crashes, whose one worker for reprocessing has been started."""
    with Server(tmp_path_factory.mktemp("crowd") / "data", "--workers", 1) as server:
        submit_copies(server, bug("crowd"), MANY)
        server.stop()
        server.start()
        run_job(server, REPROCESS, q="n:0")
        yield server


def test_a_batch_holds_up_no_crash_and_survives_a_kill(crowd):
    with workers_paused(crowd):
        job = start(crowd, REPROCESS, q="product:App")
        assert crowd.request("POST", CRASHES, bug("live")).json()["state"] == "processed"
        assert current(crowd, job) == job
        assert (job["state"], job["done"], job["total"]) == ("running", 0, MANY)
        assert 0 < len(eventually(lambda: sql(crowd, "SELECT 1 FROM jobs"))) < MANY
        crowd.kill()
    crowd.start()
    job = ended(crowd, job)
    assert (job["state"], fates(job)) == ("done", {"unchanged": MANY})


def test_a_crash_that_is_deleted_meanwhile_is_skipped(crowd):
    doomed = crowd.crash(submit(crowd, bug("doomed")))["id"]
    with workers_paused(crowd):
        job = start(crowd, REPROCESS, q="module:doomed")
        assert crowd.request("DELETE", f"{CRASHES}/{doomed}").status == 200
    assert fates(ended(crowd, job)) == {"skipped": 1}
    assert crowd.request("GET", f"{CRASHES}/{doomed}").status == 404


def test_a_batch_can_be_cancelled(crowd):
    with workers_paused(crowd):
        job, bystander = start(crowd, REPROCESS), start(crowd, REPROCESS, q="n:1")
        cancelled = crowd.request("POST", f"{JOBS}/{job['id']}/cancel").json()
        assert (cancelled["state"], cancelled["done"]) == ("cancelled", 0)
    settle(crowd)
    assert current(crowd, job) == cancelled
    assert fates(current(crowd, bystander)) == {"unchanged": 1}
    assert crowd.request("POST", f"{JOBS}/{bystander['id']}/cancel").json()["state"] == "done"
    assert not sql(crowd, "SELECT 1 FROM batch_words")


def interrupt(server, *arguments):
    """Presses Ctrl-C once the command is following its job, and returns all that it printed."""
    command = [UNSPOOL, *map(str, arguments), "--server", server.url, "--token", server.token]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:

        def catches_it():
            with open(f"/proc/{process.pid}/status") as status:
                (mask,) = (line.split()[1] for line in status if line.startswith("SigCgt"))
            return int(mask, 16) >> (signal.SIGINT - 1) & 1

        eventually(catches_it)
        process.send_signal(signal.SIGINT)
        said = process.stdout.read()
    assert process.returncode == -signal.SIGINT
    return said


def test_ctrl_c_cancels_a_job_only_in_the_command_that_started_it(crowd):
    with workers_paused(crowd):
        said = interrupt(crowd, "reprocess", "module:crowd")
        assert said == f"reprocessed 0 crashes of {MANY}, and was then cancelled\n"
        job = start(crowd, REPROCESS, q="n:2")
        assert f"job {job['id']} goes on" in interrupt(crowd, "jobs", job["id"])
    assert ended(crowd, job)["state"] == "done"


def test_old_jobs_are_pruned(server):
    for _ in range(103):
        run_job(server, REPROCESS)
    page = server.request("GET", f"{JOBS}?limit=60").json()
    rest = server.request("GET", f"{JOBS}?cursor={page['next']}").json()
    assert [job["id"] for job in page["items"] + rest["items"]] == list(range(103, 3, -1))


def test_a_mistaken_request_starts_nothing(server):
    assert "dryrun" in problem(post(server, REPROCESS, q="*", dryrun=True), 400)
    assert "dry_run" in problem(post(server, REPROCESS, q="*", dry_run="yes"), 400)
    assert "body" in problem(server.request("POST", f"{REPROCESS}?dry_run=1", json.dumps({})), 400)
    mistake = post(server, REPROCESS, q="os:Linux since:never")
    assert (mistake.status, mistake.json()["position"]) == (400, 9)
    problem(post(server, REPROCESS, server.issue("read")["token"]), 403)
    problem(server.request("GET", f"{JOBS}/first"), 404)
    assert server.request("GET", JOBS).json()["total"] == 0
