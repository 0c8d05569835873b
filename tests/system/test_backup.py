"""unspoold backup and restore."""

import json
import os
import random
import resource
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from batch_kit import bug
from daemon import Server, eventually
from folder_kit import (
    check,
    faults,
    fingerprint,
    halting,
    items,
    query,
    survey,
    unspoold,
)
from harness import UNSPOOLD, compile_program, run
from made_up import Program
from server_kit import CRASHES, SYMBOLS, download, dump_part, form, settle, submit

pytest_plugins = ["folder_fixtures", "server_fixtures"]


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "back up?#%41"  # SQLite is given it as a URI


def back_up(data, backup, *flags, status=0):
    return json.loads(unspoold("backup", data, backup, "--json", *flags, status=status).stdout)


def refusal(*arguments, **options):
    done = unspoold(*arguments, status=1, **options)
    assert done.stdout == ""
    return done.stderr


def noise(number):
    return random.Random(number).randbytes(70_000)  # too much for the catalog


def send(server, number):
    dump = dump_part(bug("app", n=f"{number}"))
    return submit(server, *form(dump, ("log", "log", noise(number))))


def delete(server, crash_id):
    assert server.request("DELETE", f"{CRASHES}/{crash_id}").status in (200, 202)


def ids_in(folder):
    """Only for a backup whose catalog is nobody else's, as SQLite writes beside it."""
    return {crash_id for (crash_id,) in query(folder, "SELECT id FROM crashes")}


def blobs_in(folder):
    return sorted(p for kind in ("crashes", "symbols") for p in folder.glob(f"{kind}/*/*"))


def test_a_restored_server_is_the_one_that_was_backed_up(data, whole, backup, tmp_path):
    with Server(data) as server:
        said = unspoold("backup", data, backup).stdout
        token = server.token
    assert f"holds {len(whole['crashes'])} crashes and 3 symbol files" in said
    shutil.rmtree(data)
    before = fingerprint(backup)
    assert faults(backup, "--dry-run") == []
    run(UNSPOOLD, "restore", backup, env=os.environ | {"UNSPOOL_DATA": str(data)})
    assert fingerprint(backup) == before
    with Server(data) as server:
        assert (server.token, survey(server)) == (token, whole)
        minidump = download(server, whole["searches"]["function:fault"][0])
        assert server.crash(submit(server, minidump, query="?new=1"))["signature"] == "fault"
    assert back_up(data, backup)["crashes"] == len(whole["crashes"]) + 1


def test_it_is_private_and_has_nothing_but_originals(data, backup):
    unspoold("backup", data, backup, umask=0)
    top = {path.name for path in backup.iterdir()}
    assert top == {"unspool-backup", "catalog.db", "admin-token", "crashes", "symbols"}
    for path in backup, *backup.rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)


def test_what_a_killed_server_left_in_its_log_is_backed_up(server, backup):
    crash_id = send(server, 1)
    server.kill()
    files = [server.data / name for name in ("catalog.db", "catalog.db-wal")]
    before = [file.read_bytes() for file in files]
    back_up(server.data, backup)
    assert [file.read_bytes() for file in files] == before  # so it did not copy the log
    assert ids_in(backup) == {crash_id}


def test_a_second_one_copies_only_what_is_new_and_forgets_what_was_erased(server, backup, tmp_path):
    ids = [send(server, number) for number in range(3)]
    erased = submit(server, *form(dump_part(bug("app")), ("email", "ada@example.com")))
    assert back_up(server.data, backup)["copied_files"] == 3
    yesterday = shutil.copytree(backup, tmp_path / "yesterday", copy_function=os.link)
    before = fingerprint(yesterday)
    assert b"ada@example.com" in (backup / "catalog.db").read_bytes()

    delete(server, ids[0])
    delete(server, erased)
    new = send(server, 3)
    summary = back_up(server.data, backup)
    assert (summary["copied_files"], summary["copied_size"]) == (1, len(noise(3)))
    assert summary["removed_files"] == 1
    assert sorted(path.stat().st_nlink for path in blobs_in(backup)) == [1, 2, 2]
    assert b"ada@example.com" not in (backup / "catalog.db").read_bytes()
    assert ids_in(backup) == {*ids[1:], new}
    assert fingerprint(yesterday) == before


def test_its_catalog_is_scrubbed(server, backup):
    """Pages in the log have stray copies of rows, which would outlast a later erasure."""
    marks = [f"mark{random.Random(n).getrandbits(64):x}" for n in range(300)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda mark: submit(server, bug("app", guid=mark, note=9 * mark)), marks))
    settle(server)
    back_up(server.data, backup)
    pages = (backup / "catalog.db").read_bytes()
    for page in (pages[at : at + 4096] for at in range(2 * 4096, len(pages), 4096)):
        if page[0] in (10, 13):  # a leaf, with a gap between its pointers and its cells
            cells, start = int.from_bytes(page[3:5]), int.from_bytes(page[5:7])
            assert not any(page[8 + 2 * cells : start])


def test_whenever_it_is_interrupted_the_earlier_backup_is_whole(server, backup, tmp_path, halter):
    old = [send(server, number) for number in range(2)]
    back_up(server.data, backup)
    delete(server, old[0])
    new = send(server, 2)
    settle(server)
    seen = []
    with halting(halter, tmp_path, "backup", server.data, backup) as command:
        for number, _ in enumerate(command):
            left = shutil.copytree(backup, tmp_path / f"left-{number}")
            assert faults(left, "--dry-run") == []
            seen.append(ids_in(left))
            back_up(server.data, left)
            assert check(left, "--dry-run")[0] == [] and len(blobs_in(left)) == 2
        command.finish()
    changes = seen.index({old[1], new})
    assert changes > 5 and seen == changes * [set(old)] + (len(seen) - changes) * [{old[1], new}]


def test_a_first_one_that_was_interrupted_is_not_taken_for_whole(data, backup, tmp_path, halter):
    with halting(halter, tmp_path, "backup", data, backup) as command:
        assert "rename catalog.db" in command
        assert "another unspoold" in refusal("backup", data, backup)
    before = fingerprint(backup)
    assert "never finished" in refusal("restore", tmp_path / "restored", backup)
    assert "never finished" in refusal("check", backup, "--dry-run")
    assert "never finished" in run(UNSPOOLD, "--data", backup, status=1).stderr
    assert fingerprint(backup) == before
    assert back_up(data, backup)["copied_files"] == 0
    assert faults(backup, "--dry-run") == []


def test_a_restore_that_was_interrupted_is_not_served(data, backup, tmp_path, halter):
    back_up(data, backup)
    restored = tmp_path / "restored"
    with halting(halter, tmp_path, "restore", restored, backup) as command:
        assert "unlink unspool-restore" in command
        assert "another unspoold" in refusal("backup", data, backup)
    assert "has not finished" in run(UNSPOOLD, "--data", restored, status=1).stderr
    unspoold("restore", restored, backup)
    assert faults(restored) == []


def test_all_is_synced_before_the_catalog_takes_its_name_and_again_after(
    data, backup, tmp_path, halter
):
    with halting(halter, tmp_path, "backup", data, backup) as command:
        steps = [step.replace(str(backup), ".") for step in command if "open " not in step]
        command.finish()
    renames = [at for at, step in enumerate(steps) if step.startswith("rename")]
    assert len(renames) == len(blobs_in(backup)) + 2 and steps[renames[-1]] == "rename catalog.db"
    assert all(steps[at - 1] == "fsync ./unfinished" for at in renames)
    assert {"fsync ./unspool-backup", "fsync ."} <= set(steps[: renames[0]])
    assert "syncfs ." in steps[renames[-2] : renames[-1]]
    assert "syncfs ." in steps[renames[-1] :]


def test_crashes_that_come_and_go_between_its_steps_leave_it_consistent(
    server, backup, tmp_path, halter
):
    """Each time that it is about to open a blob, that crash goes and another comes."""
    lasting = {send(server, number) for number in range(3)}
    owner = "SELECT id FROM crashes JOIN crash_files ON crash = number WHERE blob_key = ?"
    latest, erased = send(server, 100), 0
    with halting(halter, tmp_path, "backup", server.data, backup) as command:
        for kind, key in (step.split(" ", 1) for step in command):
            if kind == "open" and query(server.data, owner, key) == [(latest,)] and erased < 8:
                # Without waiting for the purge, which waits in turn for the backup.
                body = json.dumps({"q": f"id:{latest}"})
                assert server.request("POST", "/api/v1/delete", body).status == 202
                eventually(lambda key=key: not (server.data / key).exists())
                erased += 1
                latest = send(server, 100 + erased)
        command.finish()
    assert erased == 8
    assert faults(backup, "--dry-run") == [] and len(blobs_in(backup)) == 4
    assert ids_in(backup) == lasting | {latest}


def test_a_server_can_start_under_it(data, whole, backup, tmp_path, halter):
    with halting(halter, tmp_path, "backup", data, backup) as command:
        assert "rename admin-token" in command
        with Server(data) as server:
            new = send(server, 1)
        command.finish()
    assert faults(backup, "--dry-run") == []
    assert ids_in(backup) == {*whole["crashes"], new}


@pytest.mark.large
def test_under_load_it_holds_all_that_was_acknowledged(tmp_path, backup):
    """Crashes arrive, are deleted and expire, symbols come, and the log is copied and reused."""
    acknowledged, doomed, programs, ended = {}, set(), [], threading.Event()

    def keep_sending(first):
        for number in range(first, 10**9, 3):
            if ended.is_set():
                return
            inline = ("inline", "inline", noise(number)[:60_000])
            parts = dump_part(bug("app", n=f"{number}")), ("log", "log", noise(number)), inline
            old = {"Unspool-Import": "2001-01-01T00:00:00Z"} if number % 4 == 0 else {}
            body, headers = form(*parts)
            crash_id = server.request("POST", CRASHES, body, headers | old).json()["id"]
            if number % 4 == 1:
                doomed.add(crash_id)
                delete(server, crash_id)
            elif not old:
                acknowledged[crash_id] = number
            if number % 50 == 2:
                program = Program(f"p{number}", ["main"])
                assert server.request("POST", SYMBOLS, program.symbols()).status == 201
                programs.append(program.debug_id)

    flags = "--keep-reports", "1y,1T", "--keep-samples", 0
    with Server(tmp_path / "data", *flags) as server, ThreadPoolExecutor(3) as pool:
        senders = [pool.submit(keep_sending, first) for first in range(3)]
        try:
            for turn in range(1, 9):
                eventually(lambda turn=turn: len(acknowledged) >= 40 * turn)
                crashes, files = dict(acknowledged), set(programs)
                back_up(server.data, backup)
                assert faults(backup, "--dry-run") == []
                assert faults(server.data, "--dry-run") == []
                assert ids_in(backup) >= crashes.keys()
            eventually(lambda: query(server.data, "SELECT 1 FROM crash_groups WHERE expired"))
        finally:
            ended.set()
        for sender in senders:
            sender.result()
    assert faults(server.data, "--dry-run") == []
    unspoold("restore", tmp_path / "restored", backup)
    with Server(tmp_path / "restored") as server:
        settle(server)
        assert {file["debug_id"] for file in items(server, SYMBOLS)} >= files
        for crash_id, number in crashes.items():
            assert server.crash(crash_id)["state"] == "processed"
            assert download(server, crash_id, "attachments/log") == noise(number)


def test_what_the_source_has_lost_is_named_and_the_rest_is_copied(data, backup):
    gone, cut, changed, *rest = blobs_in(data)
    originals = {path: path.read_bytes() for path in (gone, cut, changed)}
    gone.unlink()
    cut.write_bytes(originals[cut][:-1])
    changed.write_bytes(originals[changed][::-1])
    done = unspoold("backup", data, backup, status=1)
    assert "LACKS 3" in done.stdout and all(str(path) in done.stderr for path in originals)
    assert len(blobs_in(backup)) == len(rest)

    for path, content in originals.items():
        path.write_bytes(content)
    assert back_up(data, backup)["copied_files"] == 3
    gone.unlink()
    cut.write_bytes(b"")
    assert back_up(data, backup)["lost_files"] == 0  # as it has them already
    assert faults(backup, "--dry-run") == []


def test_a_damaged_catalog_does_not_replace_a_whole_one(data, backup):
    back_up(data, backup)
    ((page,),) = query(data, "SELECT rootpage FROM sqlite_schema WHERE name = 'history'")
    with open(data / "catalog.db", "r+b") as catalog:
        catalog.seek((page - 1) * 4096)
        catalog.write(b"\xff" * 100)
    assert "was not kept" in refusal("backup", data, backup)
    assert faults(backup, "--dry-run") == []


@pytest.mark.parametrize("crashes", [0, 40])
def test_another_servers_data_does_not_replace_it(data, backup, tmp_path, crashes):
    back_up(data, backup)
    before = fingerprint(backup)
    with Server(tmp_path / "other") as server:
        for number in range(crashes):
            submit(server, bug("app", n=f"{number}"))
        for number in range(crashes // 10):
            server.request("POST", SYMBOLS, Program(f"p{number}", ["main"]).symbols())
        assert "backup of other data" in refusal("backup", server.data, backup)
    assert fingerprint(backup) == before


def test_nor_does_one_that_has_deleted_every_crash_of_those_numbers(tmp_path, backup):
    with Server(tmp_path / "first") as server:
        submit(server, bug("app"))
        back_up(server.data, backup)
    with Server(tmp_path / "other") as server:
        first, _ = (submit(server, bug("app", n=n)) for n in "12")
        assert server.request("DELETE", f"/api/v1/crashes/{first}").status == 200
        assert "backup of other data" in refusal("backup", server.data, backup)


def test_a_full_disk_is_named_and_harms_nothing(data, backup, tmp_path):
    back_up(data, backup)
    with Server(data) as server:
        send(server, 1)
    files = {path: content for path, (_, content) in fingerprint(backup).items() if content}

    def capped(size):
        return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}

    assert "--disk-reserve" in refusal("backup", data, backup, "--disk-reserve", "1000T")
    assert "File too large" in refusal("backup", data, backup, **capped(1000))
    assert "cannot copy the catalog" in refusal("backup", data, backup, **capped(100_000))
    library = compile_program(tmp_path / "free.so", "free_space.c", "-shared", "-fPIC")
    (tmp_path / "free").write_bytes(bytes(100_000))
    short = os.environ | {"LD_PRELOAD": str(library), "FREE_SPACE": str(tmp_path / "free")}
    assert "is full" in refusal("backup", data, backup, "--disk-reserve", "0", env=short)
    assert (
        files.items()
        <= {path: content for path, (_, content) in fingerprint(backup).items()}.items()
    )
    assert not (backup / "unfinished").exists()


def test_a_wrong_destination_is_refused_untouched(data, tmp_path):
    other = shutil.copytree(data, tmp_path / "other")
    (tmp_path / "link").symlink_to(data / "crashes")
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "unfinished").write_text("somebody's")
    before = fingerprint(tmp_path)
    for destination, cause in [
        (data, "is inside"),
        (data / "backup", "is inside"),
        (tmp_path / "link" / "backup", "is inside"),
        (tmp_path / "home" / ".." / "data" / "tmp", "is inside"),
        (other, "holds a server's data"),
        (tmp_path, "holds other files"),
        (tmp_path / "home", "holds other files"),
        (tmp_path / "home" / "unfinished", "is not a folder"),
        (tmp_path / "unmounted" / "backup", "No such file"),
    ]:
        assert cause in refusal("backup", data, destination)
    assert "no data folder" in refusal("backup", tmp_path / "home", tmp_path / "new")
    assert "cannot open" in refusal("backup", tmp_path / "absent", tmp_path / "new")
    assert "expected DIR" in unspoold("backup", data, status=2).stderr
    assert "no option" in unspoold("backup", data, "new", "--dry-run", status=2).stderr
    assert fingerprint(tmp_path) == before


def test_a_backup_is_not_served_mended_or_restored_over(data, backup, tmp_path):
    back_up(data, backup)
    second = tmp_path / "second"
    back_up(backup, second)
    before = fingerprint(tmp_path)
    assert "unspoold restore" in run(UNSPOOLD, "--data", backup, status=1).stderr
    assert "--dry-run" in refusal("check", backup)
    assert "holds a server's data" in refusal("restore", data, backup)
    assert "holds a backup" in refusal("restore", second, backup)
    assert "not a backup" in refusal("restore", backup, data)
    assert fingerprint(tmp_path) == before
