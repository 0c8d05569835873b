"""Dumps, reports and symbols that expire."""

import os
import random
import shutil
import time
from datetime import UTC, datetime

import pytest
import search_kit
from batch_kit import (
    REPROCESS,
    assert_sizes_are_true,
    bug,
    found,
    group_counts,
    history,
    run_job,
    submit_all,
    submit_copies,
)
from daemon import Server, eventually
from harness import UNSPOOLD, compile_program, documents, run, unspool
from server_kit import (
    CRASHES,
    SYMBOLS,
    download,
    dump_part,
    files_in,
    form,
    is_named,
    problem,
    settle,
    sql,
    submit,
)
from triage_kit import change, crash, get, imported, name_places, snapshot

pytest_plugins = ["server_fixtures"]

DAY = 86_400_000


def restart(server, *flags):
    """Returns once whatever is due under those flags has expired."""
    server.stop()
    server.flags = list(flags)
    server.start()
    eventually(lambda: not flags or is_resting(server))


def is_resting(server):
    """The job is neither due at once nor leased, which would put it half an hour ahead."""
    now = time.time() * 1000
    due = "SELECT 1 FROM jobs WHERE kind = 'retain' AND due BETWEEN ? AND ?"
    return sql(server, due, now + 1000, now + 600_000)


def age(server, days):
    for column in "received", "crashed_at":
        sql(server, f"UPDATE crashes SET {column} = {column} - ?", days * DAY)


def send(server, name, n, size=1000):
    log = ("log", "log", random.Random(n).randbytes(size))
    return submit(server, *form(dump_part(bug(name, n=str(n))), log))


def with_dumps(server, ids):
    return [i for i in ids if server.request("HEAD", f"{CRASHES}/{i}/raw").status == 200]


def test_nothing_expires_unless_it_is_configured(server, simple):
    server.upload(simple.binary)
    ids = submit_copies(server, simple.dump, 5)
    restart(server, "--keep-dumps", "30d", "--keep-reports", "1y,1T", "--keep-symbols", "8w")
    age(server, 20)
    restart(server)
    age(server, 5000)
    sql(server, "UPDATE modules SET last_used = 1")
    restart(server)
    assert not sql(server, "SELECT 1 FROM jobs")
    assert (with_dumps(server, ids), len(files_in(server, "symbols"))) == (ids, 1)


def test_old_dumps_go_and_their_reports_and_a_few_samples_stay(server):
    old = [send(server, "common", n, 2_000_000 if n == 0 else 1000) for n in range(6)]
    rare = [send(server, "rare", 6)]
    settle(server)
    age(server, 31)
    report, counts = server.crash(old[0]), group_counts(server)
    fresh = [send(server, "common", 7)]
    settle(server)
    restart(server, "--keep-dumps", "30d")
    assert with_dumps(server, old + rare + fresh) == old[-2:] + rare + fresh
    assert not files_in(server, "crashes")
    for file in ("raw", "attachments/log"):
        assert "expired" in problem(server.request("GET", f"{CRASHES}/{old[0]}/{file}"), 404)
    assert server.crash(old[0]) == report | {"attachments": [], "dump_has_expired": True}
    assert sum(group_counts(server).values()) == sum(counts.values()) + 1 == found(server)
    assert run_job(server, REPROCESS)["skipped"] == 4
    assert_sizes_are_true(server)

    # Newer crashes take the samples' place.
    server.crash(send(server, "common", 8))
    restart(server, "--keep-dumps", "30d")
    assert with_dumps(server, old + rare) == old[-1:] + rare


def test_sweeps_and_upgrades_pass_over_a_crash_without_its_dump(server, simple):
    expired, sample = (server.crash(submit(server, simple.dump, query=f"?n={n}")) for n in (1, 2))
    restart(server, "--keep-dumps", "1K", "--keep-samples", "1")
    sql(server, "UPDATE last_run SET version = 'older'")
    restart(server)
    server.upload(simple.binary)
    settle(server)
    assert is_named(server.crash(sample["id"]))
    assert server.crash(expired["id"])["threads"] == expired["threads"]
    assert "failed" not in server.log


@pytest.mark.parametrize("is_triaged", [True, False])
def test_crashes_without_dumps_follow_their_samples_to_a_successor(server, is_triaged):
    reports = [crash(server, 1) for _ in range(6)]
    old = reports[0]["group"]["id"]
    if is_triaged:
        change(server, old, fixed_in="2", assignee="ann")
    age(server, 40)
    restart(server, "--keep-dumps", "30d")
    restart(server)
    assert server.request("DELETE", f"{CRASHES}/{reports[0]['id']}").status < 300
    name_places(server, {1: "parse"})
    assert group_counts(server) == {"parse": 5}
    page = get(server, old)
    assert (page["signature"], page["assignee"]) == ("parse", "ann" if is_triaged else None)
    assert bool(crash(server, 1, "2")["group"]["regressed_at"]) == is_triaged

    name_places(server, {1: "parse_row\n100 100 7 0\nFILE 0 a.c"})
    assert group_counts(server) == {"parse_row": 6}
    assert_sizes_are_true(server)


def test_old_reports_go_and_their_groups_go_on_counting_them(server):
    submit_all(server, lambda n: send(server, f"bug{n % 3}", n, 10), 400)
    counts = group_counts(server)
    age(server, 8)
    restart(server, "--keep-reports", "1w", "--keep-samples", "2")
    assert (found(server), group_counts(server)) == (6, counts)
    restart(server, "--keep-reports", "1w", "--keep-samples", "0")
    assert (found(server), group_counts(server)) == (0, counts)
    assert_sizes_are_true(server)


def test_an_import_expires_by_its_own_dates(server, tmp_path):
    def bring_in(name, days):
        for n in range(150):
            path = tmp_path / name / f"{n}.json"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(bug(name, n=str(n)))
            os.utime(path, (time.time() - days * 86400,) * 2)
        unspool("submit", tmp_path / name, "--server", server.url, "--token", server.token)
        eventually(lambda: not sql(server, "SELECT 1 FROM jobs WHERE kind = 'process'"))
        restart(server, "--keep-reports", "30d", "--keep-samples", "0")

    server.crash(send(server, "fresh", 0))
    for name, days, kept in (("old", 40, 1), ("older", 50, 1), ("recent", 20, 151)):
        bring_in(name, days)
        assert found(server) == kept
    assert sum(group_counts(server).values()) == 451

    bring_in("old", 40)
    assert (found(server), sum(group_counts(server).values())) == (151, 451)
    restart(server)
    unspool("submit", tmp_path / "old", "--server", server.url, "--token", server.token)
    settle(server)
    assert (found(server), sum(group_counts(server).values())) == (301, 451)
    assert sql(server, "SELECT sum(crashes) FROM tallies") == [(150,)]
    assert_sizes_are_true(server)


def test_triage_follows_an_expired_import_that_returns_with_names(server):
    bodies = [snapshot(1) for _ in range(3)]

    def bring_in():
        replies = [server.request("POST", CRASHES, body, imported()) for body in bodies]
        return [server.crash(reply.json()["id"]) for reply in replies]

    old = bring_in()[0]["group"]["id"]
    change(server, old, fixed_in="2", assignee="ann")
    restart(server, "--keep-reports", "30d", "--keep-samples", "0")
    restart(server)
    name_places(server, {1: "parse"})
    assert group_counts(server) == {"app+0x100": 3}
    bring_in()
    assert group_counts(server) == {"parse": 3}
    page = get(server, old)
    assert (page["signature"], page["fixed_in"], page["assignee"]) == ("parse", "2", "ann")


def test_an_export_of_imports_that_have_since_expired_counts_once(remote, tmp_path):
    for _ in range(3):
        crash(remote, 1, headers=imported())
    unspool("export", "--output", f"{tmp_path}/out/")
    restart(remote, "--keep-reports", "30d", "--keep-samples", "0")
    restart(remote)
    unspool("submit", tmp_path / "out", "--server", remote.url)
    settle(remote)
    assert (found(remote), group_counts(remote)) == (3, {"app+0x100": 3})


def test_an_old_backlog_takes_no_samples_place(server):
    recent = crash(server, 1)
    age(server, 40)
    for day in 1, 2:
        when = datetime(2020, 1, day, tzinfo=UTC)
        crash(server, 1, headers=imported(when.isoformat()), time=when.timestamp())
    restart(server, "--keep-reports", "30d", "--keep-samples", "1")
    assert (found(server), found(server, recent["id"])) == (1, 1)
    page = get(server, recent["group"]["id"])
    assert (page["count"], page["expired"]) == (3, 2)
    assert page["all_time"]["first_seen"] == "2020-01-01T00:00:00Z"


def test_the_oldest_dumps_go_until_the_rest_fit(server):
    ids = [send(server, "bug", n, 10_000) for n in range(20)]
    settle(server)
    restart(server, "--keep-dumps", "1y, 105K")
    assert (with_dumps(server, ids), found(server)) == (ids[10:], 20)
    assert server.request("DELETE", f"{CRASHES}/{ids.pop()}").status == 200
    ids += [send(server, "bug", n, 10_000) for n in range(20, 23)]
    eventually(lambda: with_dumps(server, ids) == ids[12:])
    assert_sizes_are_true(server)


def test_the_size_of_reports_leaves_out_their_dumps(server):
    ids = [send(server, "bug", n, 10_000) for n in range(40)]
    settle(server)
    restart(server, "--keep-reports", "8K")
    sizes = [
        size
        for (size,) in sql(
            server,
            "SELECT length(packed) + length(annotations)"
            " FROM reports JOIN submissions USING (crash)",
        )
    ]
    assert 8192 - max(sizes) < sum(sizes) <= 8192
    assert with_dumps(server, ids) == ids[-len(sizes) :]
    assert list(group_counts(server).values()) == [40]


def test_a_running_server_expires_what_comes_of_age(tmp_path):
    environment = {"UNSPOOL_KEEP_DUMPS": "1s", "UNSPOOL_KEEP_SAMPLES": "1"}
    with Server(tmp_path / "data", env=environment) as server:
        ids = [send(server, "bug", n) for n in range(3)]
        eventually(lambda: with_dumps(server, ids) == ids[2:])
        assert download(server, ids[2]) == bug("bug", n="2")


@pytest.mark.parametrize(
    "value",
    ["30", "6M", "6m", "0d", "-1d", "1d,2d", "1G,2G", "30d,", "30 d", "1.5d", "9" * 30 + "d", ""],
)
def test_a_limit_that_could_be_misread_is_refused(tmp_path, value):
    said = run(UNSPOOLD, "--data", tmp_path / "data", "--keep-dumps", value, status=2).stderr
    assert "--keep-dumps takes an age" in said


def held(server):
    return sorted(item["name"] for item in server.request("GET", SYMBOLS).json()["items"])


def leave_unused(server):
    settle(server)
    sql(server, "UPDATE modules SET last_used = last_used - ?", 100 * DAY)


def test_symbols_expire_unless_they_are_used_or_pinned(remote, simple, tmp_path):
    names = ["debugged", "idle", "pinned", "resent", "served"]
    items = {
        name: remote.upload(
            compile_program(tmp_path / name, "simple.c", f"-Wl,--build-id=0x{n}{'7' * 39}")
        )
        for n, name in enumerate(names)
    }
    remote.upload(simple.binary)
    leave_unused(remote)

    assert is_named(remote.crash(submit(remote, simple.dump)))
    assert remote.request("GET", f"/buildid/{items['debugged']['code_id']}/debuginfo").status == 200
    assert remote.request("GET", f"/served/{items['served']['debug_id']}/served.sym").status == 200
    assert remote.request("POST", SYMBOLS, (tmp_path / "resent").read_bytes()).status == 200
    (pinned,) = documents("symbols", "pin", items["pinned"]["code_id"])
    assert pinned["pinned"]
    assert "no symbol file" in unspool("symbols", "pin", "abcd", status=1).stderr
    assert history(remote)[0] == ("admin", "pin", items["pinned"]["code_id"])

    restart(remote, "--keep-symbols", "90d")
    assert held(remote) == ["debugged", "pinned", "resent", "served", "simple"]
    assert len(files_in(remote, "symbols")) == len(files_in(remote, "indexes")) == 5
    listed = {item["name"]: item for item in remote.request("GET", SYMBOLS).json()["items"]}
    assert listed["pinned"]["last_used"] < listed["simple"]["last_used"]
    assert [name for name, item in listed.items() if item["pinned"]] == ["pinned"]
    text = unspool("symbols", "list", "--server", remote.url).stdout
    lines = {line.split()[0]: line for line in text.splitlines()}
    assert lines["pinned"].endswith("  pinned")
    assert lines["simple"].endswith(f"  last used {listed['simple']['last_used'][:10]}")

    assert remote.request("DELETE", f"{SYMBOLS}/{items['pinned']['sha256']}/pin").status == 200
    restart(remote, "--keep-symbols", "90d")
    assert "pinned" not in held(remote)


def test_a_companion_lasts_as_long_as_its_user(server, tmp_path):
    binary = compile_program(tmp_path / "app", "simple.c", "-gsplit-dwarf")
    (dwo,) = tmp_path.glob("*.dwo")
    server.upload(shutil.move(dwo, tmp_path / "app.dwo"))
    pin = f"{SYMBOLS}/{server.upload(binary)['code_id']}/pin"
    assert server.request("PUT", pin).status == 200
    leave_unused(server)
    restart(server, "--keep-symbols", "90d")
    assert held(server) == ["app", "app.dwo"]
    restart(server)
    assert server.request("DELETE", pin).status == 200
    leave_unused(server)
    restart(server, "--keep-symbols", "90d")
    assert held(server) == []


def test_a_crash_without_its_dump_asks_for_no_symbols(server):
    for _ in range(5):
        search_kit.send(server)
    settle(server)
    age(server, 2)
    restart(server, "--keep-dumps", "1d")
    (module,) = search_kit.ask(server, "symbols/missing")["items"]
    assert (module["crashes"], len(search_kit.found(server, "missing_symbols:true"))) == (3, 5)
