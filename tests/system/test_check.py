"""unspoold check: each kind of thing is damaged, and has to be found, and mended or named."""

import json
import os
import subprocess

import pytest
from batch_kit import bug, workers_paused
from daemon import Server, eventually
from folder_kit import (
    check,
    faults,
    fingerprint,
    halting,
    query,
    sha256,
    survey,
    unspoold,
)
from harness import UNSPOOLD, unspool
from server_kit import (
    CRASHES,
    download,
    dump_part,
    form,
    json_snapshot,
    settle,
    start_worker,
    submit,
)
from triage_kit import Receiver, call

pytest_plugins = ["folder_fixtures", "server_fixtures"]

REAL = "(SELECT number FROM crashes WHERE signature = 'fault')"
DUMPLESS = "(SELECT number FROM crashes WHERE number NOT IN (SELECT crash FROM crash_files))"
REAL_GROUP = "(SELECT number FROM crash_groups WHERE signature = 'fault')"
REAL_MODULE = "(SELECT module FROM symbol_files WHERE name = 'demo')"


def originals(data):
    files = [sha256(path.read_bytes()) for path in data.glob("[cs]*/**/*") if path.is_file()]
    return sorted(files), query(data, "SELECT * FROM crash_files ORDER BY crash, ordinal")


def flip(content, at=None):
    at = len(content) // 2 if at is None else at
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def change_bytes(data, table, column, where, change=flip):
    ((content,),) = query(data, f"SELECT {column} FROM {table} WHERE {where}")
    query(data, f"UPDATE {table} SET {column} = ? WHERE {where}", change(content))


def the_blob(data, table, where):
    return data / query(data, f"SELECT blob_key FROM {table} WHERE {where}")[0][0]


def found_and_mended(data, *flags):
    """Looks, mends and looks again. Returns what was mended."""
    files = originals(data)
    before = fingerprint(data)
    seen = faults(data, "--dry-run", status=1)
    assert seen and all(text.startswith("mendable") for text in seen), seen
    assert fingerprint(data) == before
    mended = faults(data, *flags)
    assert all(text.startswith("mended") for text in mended)
    assert check(data, "--dry-run")[0] == []
    assert originals(data) == files
    return "\n".join(mended)


def served(data):
    with Server(data) as server:
        settle(server)
        return survey(server)


def test_a_sound_folder_is_read_whole_and_left_as_it_is(data, whole):
    files = {path: content for path, (_, content) in fingerprint(data).items()}
    findings, summary = check(data)
    states = [crash["state"] for crash in whole["list"]]
    assert findings == []
    assert summary == {
        "crashes": len(states),
        "reports": states.count("processed"),
        "symbol_files": 3,
        "indexes": 2,
        "mended": 0,
        "mendable": 0,
        "lost": 0,
    }
    assert {path: content for path, (_, content) in fingerprint(data).items()} == files
    assert unspoold("check", data).stdout.endswith("2 indexes: all is sound\n")
    assert "did not expect" in unspoold("check", data, "more", status=2).stderr


def zeroed(start, end):
    return lambda content: content[:start] + bytes(end - start) + content[end:]


# What is done, and a part of what is said about it. A tuple is for change_bytes.
DAMAGE = {
    "crash size": (f"UPDATE crashes SET size = 1 WHERE number = {REAL}", "size is wrong: 1"),
    "kept": ("UPDATE crash_groups SET kept = kept + 1", "miscount the crashes they keep"),
    "dumpless": ("UPDATE crash_groups SET dumpless = 0", "miscount the crashes they keep: 1"),
    "dropped": (
        "UPDATE crash_groups SET dropped = 0, expired = 0",
        "dropped and expired crashes: 2",
    ),
    "dump total": ("UPDATE dump_total SET size = 7", "total size of the dumps"),
    "no dump total": ("DELETE FROM dump_total", "total size of the dumps"),
    "group": (f"DELETE FROM crash_groups WHERE number = {REAL_GROUP}", "not in the group"),
    "wrong group": (
        f"UPDATE crashes SET group_number = group_number + 1 WHERE number = {REAL}",
        "not in the group",
    ),
    "merge": (f"UPDATE crash_groups SET merged_into = 99 WHERE number = {REAL_GROUP}", "has gone"),
    "dangling": ("INSERT INTO resend_keys VALUES (x'00', 999, 0)", "resend_keys that belong to"),
    "hashes": (f"DELETE FROM resend_keys WHERE crash = {REAL}", "has no hash"),
    "no report": (f"DELETE FROM reports WHERE crash = {REAL}", "damaged reports: 1"),
    "cut report": (("reports", "packed", f"crash = {REAL}", lambda b: b[:-9]), "reports: 1"),
    "ledger line": (("ledger", "lines", "first_crash = 0", zeroed(24, 48)), "ledger"),
    "ledger period": ("UPDATE ledger SET latest = earliest", "ledger"),
    "ledger ghost": (
        "INSERT INTO ledger SELECT 512, earliest, latest, lines FROM ledger",
        "ledger",
    ),
    "ledger scrap": ("INSERT INTO ledger VALUES (7, 0, 0, x'00')", "ledger"),
    "release": ("DELETE FROM releases WHERE version = '2.0'", "ledger"),
    "release uses": ("UPDATE releases SET uses = 1", "releases that miscount"),
    "shape": (("shapes", "traits", "number = 1"), "damaged shapes: 1"),
    "shape uses": ("UPDATE shapes SET uses = uses + 1", "shapes that miscount"),
    "postings": ("DELETE FROM postings", "table of terms"),
    "posting": ("UPDATE postings SET bits = bits * 2 WHERE name = CAST('gpu' AS BLOB)", "of terms"),
    "traits": ("DELETE FROM traits WHERE name = CAST('signal' AS BLOB)", "table of terms"),
    "terms": (f"DELETE FROM crash_terms WHERE crash = {REAL}", "made again: 1"),
    "keys": (f"DELETE FROM symbol_keys WHERE module = {REAL_MODULE}", "no crash could find: 1"),
    "module": (f"DELETE FROM modules WHERE number = {REAL_MODULE}", "with no module: 2"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_what_is_derived_is_mended(data, whole, kind):
    damage, words = DAMAGE[kind]
    if isinstance(damage, str):
        query(data, damage)
    else:
        change_bytes(data, *damage)
    assert words in found_and_mended(data)
    assert served(data) == whole


@pytest.mark.parametrize("change", [flip, lambda content: content[:-1], lambda _: b""])
def test_a_damaged_index_is_built_again(data, change):
    index = min((data / "indexes").iterdir())
    content = index.read_bytes()
    index.write_bytes(change(content))
    assert found_and_mended(data) == "mended indexes: damaged indexes: 1"
    assert index.read_bytes() == content


def test_absent_and_spare_indexes_are_no_fault(data):
    index = min((data / "indexes").iterdir())
    content = index.read_bytes()
    spare = index.rename(index.with_stem("abc"))
    assert "when they are needed: 1" in check(data, "--dry-run")[0][0]
    assert [text.split(":")[0] for text in check(data)[0]] == 2 * ["note indexes"]
    assert index.read_bytes() == content and not spare.exists()


def test_one_of_sqlites_indexes_is_built_again(data, whole):
    ((page,),) = query(data, "SELECT rootpage FROM sqlite_schema WHERE name = 'crashes_by_age'")
    catalog = data / "catalog.db"
    catalog.write_bytes(flip(catalog.read_bytes(), page * 4096 - 4))
    assert "crashes_by_age" in found_and_mended(data)
    assert served(data) == whole


@pytest.mark.parametrize("table", ["history", "crash_files"])
def test_nothing_is_written_to_a_catalog_that_is_broken(data, table):
    ((page,),) = query(data, "SELECT rootpage FROM sqlite_schema WHERE name = ?", table)
    query(data, "UPDATE dump_total SET size = 7")
    catalog = data / "catalog.db"
    catalog.write_bytes(zeroed((page - 1) * 4096, page * 4096)(catalog.read_bytes()))
    content = catalog.read_bytes()
    for flags in ["--dry-run"], []:
        lost, advice = check(data, *flags, status=1)[0]
        assert lost.startswith("lost catalog") and "restore a backup" in advice
    assert catalog.read_bytes() == content


@pytest.mark.parametrize("content", [None, b"", b"no database" * 500])
def test_without_a_catalog_nothing_is_taken_for_a_stray(data, content):
    (data / "catalog.db").unlink()
    if content is not None:
        (data / "catalog.db").write_bytes(content)
    before = fingerprint(data)
    assert "catalog.db" in unspoold("check", data, status=1).stderr
    assert fingerprint(data) == before


def test_a_crash_that_has_lost_its_row_comes_back(data, whole):
    (old,) = whole["searches"]["function:fault"]
    query(data, "DELETE FROM crashes WHERE id = ?", old)
    assert "takes a new id" in found_and_mended(data)
    now = served(data)
    (new,) = now["searches"]["function:fault"]
    assert now["files"][new] == whole["files"][old] and len(now["list"]) == len(whole["list"])


def test_a_queued_crash_gets_its_job_back_and_is_left_to_the_server(tmp_path):
    with Server(tmp_path, "--workers", 1) as server:
        start_worker(server)
        with workers_paused(server):
            crash_id = submit(server, json_snapshot())
            server.stop()
    assert faults(tmp_path) == []
    query(tmp_path, "DELETE FROM jobs")
    assert "no job would process: 1" in found_and_mended(tmp_path)
    assert query(tmp_path, "SELECT state FROM crashes") == [("queued",)]
    with server:
        assert server.crash(crash_id)["state"] == "processed"


def test_a_file_that_nothing_owns_is_moved_aside(data):
    for number in range(2):
        (data / "crashes/ab").mkdir(exist_ok=True)
        (data / "crashes/ab/abcd").write_text(f"stray {number}")
        (data / "crashes/ab/notes.txt").write_text("not named like ours")
        assert "nothing in the catalog owns crashes/ab/abcd" in found_and_mended(data)
    kept = {path.name: path.read_text() for path in (data / "strays").iterdir()}
    assert kept == {"crashes-abcd": "stray 0", "crashes-abcd.1": "stray 1"}
    assert (data / "crashes/ab/notes.txt").exists()


def lost(data):
    """The one loss, which is named whether or not it may mend, and costs no original."""
    before = originals(data)
    seen = [faults(data, *flags, status=1) for flags in (["--dry-run"], [], ["--dry-run"])]
    assert originals(data) == before
    assert all(sum(text.startswith("lost") for text in texts) == 1 for texts in seen), seen
    assert len(seen[-1]) == 1
    return seen[-1][0]


@pytest.mark.parametrize("ordinal", [0, 2])
@pytest.mark.parametrize("change", [flip, lambda content: content[:-1], None])
def test_a_crashs_blob_that_is_lost_is_named_until_it_is_put_back(data, ordinal, change):
    where = f"blob_key NOTNULL AND ordinal = {ordinal}"
    ((crash_id,),) = query(
        data, f"SELECT id FROM crashes, crash_files WHERE crash = number AND {where}"
    )
    blob = the_blob(data, "crash_files", where)
    content = blob.read_bytes()
    blob.unlink()
    if change:
        blob.write_bytes(change(content))
    text = lost(data)
    assert crash_id in text and blob.name in text
    assert ("attachment" if ordinal else "snapshot") in text
    blob.write_bytes(content)
    assert faults(data) == []


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (("crash_files", "packed", "ordinal = 0", lambda b: b[:-5]), "does not decompress"),
        (
            ("crash_files", "packed", "ordinal = 1", lambda b: flip(b, len(b) - 2)),
            "not what was sent",
        ),
        (("submissions", "annotations", "true"), "annotations of crash"),
    ],
)
def test_what_is_damaged_inside_the_catalog_is_named_until_it_is_deleted(
    data, whole, damage, words
):
    table, column, where, *change = damage
    change_bytes(data, table, column, f"crash = {REAL} AND {where}", *change)
    (crash_id,) = whole["searches"]["function:fault"]
    text = lost(data)
    assert words in text and crash_id in text
    with Server(data) as server:
        assert server.crash(crash_id) == whole["crashes"][crash_id]
        call(server, "DELETE", f"{CRASHES}/{crash_id}")
    assert faults(data) == []


def test_a_damaged_symbol_file_is_moved_aside_so_that_an_upload_mends_it(data, whole, tmp_path):
    blob = the_blob(data, "symbol_files", "name = 'app.sym'")
    (good := tmp_path / "app.sym").write_bytes(blob.read_bytes())
    blob.write_bytes(flip(good.read_bytes()))
    assert "upload it again" in lost(data)
    assert [path.read_bytes() for path in (data / "strays").iterdir()] == [flip(good.read_bytes())]
    for index in (data / "indexes").iterdir():
        index.unlink()
    assert any("has no index" in text for text in faults(data, status=1))
    with Server(data) as server:
        unspool("symbols", "upload", "--server", server.url, "--token", server.token, good)
        settle(server)
        assert survey(server)["crashes"] == whole["crashes"]
    assert faults(data, "--dry-run") == []


def test_a_report_with_no_dump_to_make_it_from_is_lost(data):
    change_bytes(data, "reports", "packed", f"crash = {DUMPLESS}", zeroed(40, 80))
    assert "no dump to make it from" in lost(data)


def test_a_good_report_is_not_made_again_from_a_damaged_snapshot(data):
    blob = the_blob(data, "crash_files", "blob_key NOTNULL AND ordinal = 0")
    blob.write_bytes(flip(blob.read_bytes(), 0))
    query(data, "DELETE FROM ledger")
    reports = query(data, "SELECT * FROM reports")
    assert any(
        "no longer finds by all that is in their reports: 2" in t for t in faults(data, status=1)
    )
    assert query(data, "SELECT * FROM reports") == reports
    with Server(data) as server:
        assert call(server, "GET", f"{CRASHES}?q=install_id:device-1")["total"] == 2
        assert call(server, "GET", f"{CRASHES}?q=until:2020-01-01")["total"] == 1


def test_it_does_none_of_the_servers_other_work(data, whole):
    with Receiver() as receiver:
        query(data, "UPDATE webhooks SET url = ?", receiver.url)
        query(data, "INSERT INTO messages VALUES (1, 1, 'id', x'7b7d', 1 << 60, 1, 0)")
        for kind, subject, lane in ("deliver", 1, 6), ("retain", 0, 7):
            query(data, "INSERT INTO jobs VALUES (NULL, ?, ?, ?, 1, 1, 0, 0)", kind, subject, lane)
        jobs = query(data, "SELECT * FROM jobs")
        query(data, f"DELETE FROM reports WHERE crash = {REAL}")
        limits = {"UNSPOOL_KEEP_DUMPS": "1s", "UNSPOOL_KEEP_SAMPLES": "0"}
        before = originals(data)
        unspoold("check", data, env=os.environ | limits)
        assert (receiver.posts, query(data, "SELECT * FROM jobs")) == ([], jobs)
        assert originals(data) == before


def test_a_snapshot_is_read_by_a_worker_whose_failure_it_outlives(tmp_path):
    heavy = json_snapshot(memory=[{"address": "0x10000", "base64": "AAAA" * (6 << 20)}])
    with Server(tmp_path) as server:
        ids = [server.crash(submit(server, dump))["id"] for dump in (heavy, json_snapshot())]
    query(tmp_path, "DELETE FROM reports")
    said = "\n".join(faults(tmp_path, "--worker-memory", "16M", status=1))
    assert f"lost reports: crash {ids[0]} has no report" in said and "--worker-memory" in said
    assert "mended reports: missing or damaged reports: 1" in said


def test_reports_are_made_by_the_rules_that_it_is_given(data, tmp_path):
    (tmp_path / "rules").write_text("helper fault\n")
    query(data, f"DELETE FROM reports WHERE crash = {REAL}")
    ((number,),) = query(data, f"SELECT {REAL}")
    found_and_mended(data, "--grouping-rules", tmp_path / "rules")
    assert query(data, "SELECT signature FROM crashes WHERE number = ?", number) == [("caller",)]


def test_beside_a_server_it_only_looks_and_is_not_misled(server, tmp_path, halter):
    def send(number):
        log = ("log", "log", bytes([number]) * 70_000)
        return server.crash(submit(server, *form(dump_part(bug("app")), log)))["id"]

    ids = [send(number) for number in range(3)]
    assert "add --dry-run" in unspoold("check", server.data, status=1).stderr
    with halting(halter, tmp_path, "check", server.data, "--dry-run") as command:
        assert next(iter(command)).startswith("open crashes/")
        body = json.dumps({"q": f"id:{ids[0]} OR id:{ids[1]}"})
        assert server.request("POST", "/api/v1/delete", body).status == 202
        eventually(lambda: len(list(server.data.glob("crashes/*/*"))) == 1)
        send(3)
        assert command.finish().endswith("all is sound\n")
    assert download(server, ids[2], "attachments/log")


def test_a_server_that_starts_meanwhile_voids_a_look_and_is_refused_by_a_mending(
    data, tmp_path, halter
):
    with halting(halter, tmp_path, "check", data, "--dry-run") as command:
        next(iter(command))
        with Server(data):
            assert "run it again" in command.finish(status=1)
    with halting(halter, tmp_path, "check", data) as command:
        next(iter(command))
        words = UNSPOOLD, "--data", data, "--listen", "127.0.0.1:0"
        assert b"another unspoold" in subprocess.run(words, capture_output=True).stderr
        command.finish()


def test_strangers_names_stay_text(server):
    submit(server, *form(dump_part(bug("app")), ("log", "a\x1b[2Jb", bytes(70_000))))
    (blob,) = server.data.glob("crashes/*/*")
    blob.unlink()
    said = unspoold("check", server.data, "--dry-run", status=1).stdout
    assert "is missing" in said and "[2Jb" in said and "\x1b" not in said
