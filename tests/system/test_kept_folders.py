"""Data folders that earlier builds wrote open whole, and one from a later build is left alone."""

import shutil
import sqlite3

import pytest
from daemon import Server
from folder_kit import (
    KEPT_FOLDERS,
    faults,
    fingerprint,
    query,
    sha256,
    survey,
    unpack,
    unspoold,
)
from harness import UNSPOOLD, functions, run
from server_kit import ANONYMOUS, CRASHES, download, json_snapshot, settle, submit
from triage_kit import WEBHOOKS, Receiver, call, is_signed

pytest_plugins = ["folder_fixtures"]

each_folder = pytest.mark.parametrize("archive", KEPT_FOLDERS, ids=lambda path: path.name)


def assert_includes(actual, expected, path="survey"):
    """A later build may add members, and change nothing else."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{path} has lost {key}"
            assert_includes(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for position, pair in enumerate(zip(actual, expected, strict=True)):
            assert_includes(*pair, f"{path}[{position}]")
    else:
        assert actual == expected, path


def without_wording(whole):
    """Leaves out what a later version may put better, when it reads the originals again."""

    def lasting(crash):
        names = "id", "state", "received", "crashed_at", "signature", "group", "annotations"
        stacks = [functions(thread)[:2] for thread in crash.get("threads", [])]
        return {name: crash.get(name) for name in (*names, "attachments")} | {"stacks": stacks}

    def unworded(things):
        worded = "error", "advice", "warnings", "breakdowns"
        return [{k: v for k, v in thing.items() if k not in worded} for thing in things]

    crashes = {crash_id: lasting(crash) for crash_id, crash in whole["crashes"].items()}
    lists = {name: unworded(whole[name]) for name in ("list", "symbols", "groups")}
    return whole | lists | {"crashes": crashes}


def check_secrets(server, notes, receiver):
    for name, value in notes["tokens"].items():
        headers = {"Authorization": f"Bearer {value}"}
        reply = server.request("GET", CRASHES, headers=headers)
        assert reply.status == (200 if name in ("support", "ada") else 403)
    key = f"?key={notes['tokens']['shop']}"
    assert server.crash(submit(server, json_snapshot(), ANONYMOUS, key))["group"]
    (hook,) = notes["survey"]["webhooks"]
    query(server.data, "UPDATE webhooks SET url = ?", receiver.url)
    call(server, "POST", f"{WEBHOOKS}/{hook['id']}/test")
    ((_, headers, body),) = receiver.posts
    assert is_signed(notes["webhook_secret"], headers, body)


def check_opens_whole(data, notes, is_upgrade):
    with Server(data) as server, Receiver() as receiver:
        settle(server)
        assert ("the upgrade is complete" in server.log) >= is_upgrade
        narrow = without_wording if "upgrading" in server.log else dict
        whole = survey(server)
        assert_includes(narrow(whole), narrow(notes["survey"]))
        assert call(server, "GET", f"{CRASHES}/{notes['dropped']}")["state"] == "dropped"
        for crash_id in (crash_id for crash_id, files in whole["files"].items() if files):
            if (
                whole["crashes"][crash_id].get("signature") != "spin"
            ):  # a pinned token's keys are its own
                assert submit(server, download(server, crash_id)) == crash_id
        held = [path.read_bytes() for path in data.glob("symbols/*/*")]
        assert sorted(map(sha256, held)) == notes["symbol_files"]
        check_secrets(server, notes, receiver)
    assert faults(data, "--dry-run") == []


@each_folder
@pytest.mark.parametrize("is_upgrade", [False, True])
def test_a_kept_folder_opens_whole(archive, is_upgrade, tmp_path):
    data, notes = unpack(archive, tmp_path)
    if is_upgrade:  # even for the build that wrote it
        query(data, "UPDATE last_run SET version = 'older'")
    check_opens_whole(data, notes, is_upgrade)


@each_folder
def test_a_kept_folder_can_be_backed_up_before_it_is_upgraded(archive, tmp_path):
    data, notes = unpack(archive, tmp_path)
    before = fingerprint(data)
    unspoold("backup", data, tmp_path / "backup")
    assert fingerprint(data) == before
    unspoold("restore", tmp_path / "restored", tmp_path / "backup")
    check_opens_whole(tmp_path / "restored", notes, False)


def test_a_folder_is_kept_for_the_present_schema(data):
    ((schema,),) = query(data, "SELECT max(version) FROM migrations")
    assert KEPT_FOLDERS[-1].name == f"schema-{schema:02}.tar.xz", "see tests/data_folders/keep.py"


def make_newer(data, files):
    """Leaves those of the catalog's files, as a newer build might if it stopped or was killed."""
    catalog = sqlite3.connect(data / "catalog.db", isolation_level=None)
    catalog.execute("INSERT INTO migrations VALUES (1000)")
    if files == ["catalog.db"]:
        catalog.close()
    contents = {name: (data / name).read_bytes() for name in files}
    catalog.close()
    for name, content in contents.items():
        (data / name).write_bytes(content)
    (data / "tmp" / "unspool-theirs").write_text("in use")
    (data / "indexes" / "0.v1000").write_text("of another version")
    (data / "sign-in-link").write_text("theirs")


@pytest.mark.parametrize("suffixes", [[""], ["", "-wal"], ["", "-wal", "-shm"]], ids=len)
def test_a_folder_from_a_newer_build_is_refused_untouched(data, tmp_path, suffixes):
    make_newer(data, [f"catalog.db{suffix}" for suffix in suffixes])
    before = fingerprint(data)
    for words in (
        ["--listen", "127.0.0.1:0"],
        ["check"],
        ["check", "--dry-run"],
        ["backup", tmp_path / "backup"],
    ):
        assert "newer unspoold" in run(UNSPOOLD, *words, "--data", data, status=1).stderr
        assert fingerprint(data) == before, words
    assert not (tmp_path / "backup").exists()


def test_a_backup_from_a_newer_build_is_neither_restored_nor_replaced(data, tmp_path):
    backup = tmp_path / "backup"
    unspoold("backup", data, backup)
    query(backup, "INSERT INTO migrations VALUES (1000)")
    before = fingerprint(backup)
    assert "newer unspoold" in unspoold("backup", data, backup, status=1).stderr
    shutil.rmtree(data)
    assert "newer unspoold" in unspoold("restore", data, backup, status=1).stderr
    assert fingerprint(backup) == before and not data.exists()
