"""Symbol files, their indexes, and the reports that are redone when they arrive."""

import gzip
import hashlib
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from daemon import Server
from harness import run
from made_up import Program
from search_kit import ask
from server_kit import (
    CRASHES,
    NAMES,
    SYMBOLS,
    UNWIND,
    crash_simple,
    files_in,
    is_named,
    lose_indexes,
    names,
    problem,
    settle,
    split,
    sql,
    submit,
    total,
)

pytest_plugins = ["server_fixtures"]


def jobs_so_far(server):
    """Counts those that have been queued since the first call."""
    settle(server)
    sql(server, "CREATE TABLE IF NOT EXISTS queued (kind)")
    sql(
        server,
        "CREATE TRIGGER IF NOT EXISTS note_job AFTER INSERT ON jobs"
        " BEGIN INSERT INTO queued VALUES (new.kind); END",
    )
    return len(sql(server, "SELECT kind FROM queued"))


def test_an_upload_is_described_and_listed(server, simple):
    content = simple.binary.read_bytes()
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", simple.binary).stdout)[1]
    first = server.request("POST", f"{SYMBOLS}?name=out/simple", content)
    assert first.status == 201
    (item,) = first.json()["items"]
    assert re.fullmatch("[0-9A-F]{32}0", item.pop("debug_id"))
    assert item.pop("arch") in ("amd64", "arm64")
    assert item == {
        "name": "simple",
        "form": "elf",
        "code_id": build_id,
        "size": len(content),
        "sha256": hashlib.sha256(content).hexdigest(),
        "has_unwind_tables": True,
        "has_names": True,
        "has_lines": True,
        "has_inlines": False,
        "lacks": ["inlines"],
        "advice": [],
        "warnings": [],
        "labels": [],
        "upstream": None,
    }
    again = server.request("POST", SYMBOLS, gzip.compress(content), {"Content-Encoding": "gzip"})
    assert again.status == 200
    assert again.json() == first.json() == server.request("GET", SYMBOLS).json()
    assert [path.read_bytes() for path in files_in(server, "symbols")] == [content]


def test_what_is_no_symbol_file_is_refused_and_not_kept(tmp_path, simple):
    with Server(tmp_path, "--max-symbol-size", "1M") as server:

        def post(body):
            return server.request("POST", SYMBOLS, body)

        assert "minidump" in problem(post(simple.dump), 415)
        assert "empty" in problem(post(b""), 415)
        assert "ELF" in problem(post(simple.binary.read_bytes()[:30]), 422)
        assert "--max-symbol-size" in problem(post(iter([bytes(1 << 20), b"x"])), 413)
        assert total(server, SYMBOLS) == 0
        assert [files_in(server, name) for name in ("tmp", "symbols", "indexes")] == [[], [], []]


def test_a_crash_is_named_once_its_binary_arrives(server, simple):
    before = server.request("POST", CRASHES, simple.dump).json()
    frame = before["crashing_thread"]["frames"][0]
    assert (frame["module"], frame["missing_symbols"]) == ("simple", True)
    server.upload(simple.binary)
    after = server.crash(before["id"], until=is_named)
    assert after["received"] == before["received"]
    assert after["signature"] != before["signature"]
    assert server.request("GET", CRASHES).json()["items"][0]["signature"] == after["signature"]


@pytest.mark.parametrize("order", [1, -1], ids=["better last", "poorer last"])
def test_all_of_a_modules_files_make_one_index(server, simple, tmp_path, order):
    crash_id = submit(server, simple.dump)
    for path in split(simple.binary, tmp_path)[::order]:
        server.upload(path)
        settle(server)
    report = server.crash(crash_id)
    assert names(report) == NAMES
    assert report["crashing_thread"]["frames"][1]["unwound_by"] == "eh_frame"
    assert len(files_in(server, "indexes")) == 1

    first = server.request("GET", f"{SYMBOLS}?limit=1").json()
    second = server.request("GET", f"{SYMBOLS}?limit=1&cursor={first['next']}").json()
    has_lines = [page["items"][0]["has_lines"] for page in (first, second)]
    assert (has_lines[::order], second["total"], second["next"]) == ([True, False], 2, None)


@pytest.mark.folder
def test_only_the_affected_reports_are_redone(server, simple, tmp_path):
    other = crash_simple(tmp_path, "other", "-O0")
    affected = [submit(server, simple.dump, query=f"?n={n}") for n in range(3)]
    bystander = server.crash(submit(server, other.dump))
    before = jobs_so_far(server)
    server.upload(simple.binary)
    assert jobs_so_far(server) == before + 1 + len(affected)  # the sweep, and one each
    assert all(is_named(server.crash(crash_id)) for crash_id in affected)
    assert server.crash(bystander["id"]) == bystander

    before = jobs_so_far(server)
    assert (
        server.request("POST", f"{SYMBOLS}?name=simple", simple.binary.read_bytes()).status == 200
    )
    assert jobs_so_far(server) == before + 1


def test_crashes_and_uploads_may_race(server, simple, tmp_path):
    files = [path.read_bytes() for path in split(simple.binary, tmp_path)] * 2
    with ThreadPoolExecutor(8) as pool:

        def send(numbers):
            return [pool.submit(submit, server, simple.dump, query=f"?n={n}") for n in numbers]

        crashes = send(range(40))
        uploads = [pool.submit(server.request, "POST", SYMBOLS, content) for content in files]
        crashes += send(range(40, 120))
    assert sorted(upload.result().status for upload in uploads) == [200, 200, 201, 201]
    settle(server)
    assert all(is_named(server.crash(crash.result())) for crash in crashes)
    assert (total(server), len(files_in(server, "symbols"))) == (120, 2)


def flip_a_bit(index):
    content = bytearray(index.read_bytes())
    content[len(content) // 2] ^= 1
    index.write_bytes(content)


HARMS = {
    "deleted": lambda index: index.unlink(),
    "folder deleted": lambda index: shutil.rmtree(index.parent),
    "emptied": lambda index: index.write_bytes(b""),
    "altered": flip_a_bit,
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_lost_index_is_rebuilt_before_it_is_needed(server, simple, harm):
    server.upload(simple.binary)
    (index,) = files_in(server, "indexes")
    sound = index.read_bytes()
    assert names(server.request("POST", UNWIND, simple.dump).json()) == NAMES

    HARMS[harm](index)
    assert is_named(server.crash(submit(server, simple.dump)))
    HARMS[harm](index)
    assert names(server.request("POST", UNWIND, simple.dump).json()) == NAMES
    assert index.read_bytes() == sound


def test_an_index_of_another_version_is_replaced(server, simple):
    server.upload(simple.binary)
    settle(server)
    sql(server, "UPDATE modules SET index_version = 0")
    server.crash(submit(server, simple.dump, query="?made=earlier"))
    sql(server, "UPDATE crashes SET signature = 'as the older version had it'")
    server.stop()
    (index,) = files_in(server, "indexes")
    index.rename(index.with_suffix(".v0"))
    sql(server, "UPDATE last_run SET index_version = 0")
    server.start()
    assert is_named(server.crash(submit(server, simple.dump, query="?made=now")))
    assert files_in(server, "indexes") == [index]
    settle(server)
    assert sql(server, "SELECT signature FROM crashes") == [("parse_row",)] * 2


@pytest.mark.parametrize("remedy", ["upload", "restore"])
def test_crashes_do_without_a_lost_original_until_it_is_back(server, simple, remedy):
    server.upload(simple.binary)
    (original,) = files_in(server, "symbols")
    original.unlink()
    lose_indexes(server)
    crash = server.crash(submit(server, simple.dump))
    assert crash["crashing_thread"]["frames"][0]["missing_symbols"]
    assert "cannot be rebuilt" in server.log

    if remedy == "upload":
        assert server.request("POST", SYMBOLS, simple.binary.read_bytes()).status == 200
    else:
        server.stop()
        original.write_bytes(simple.binary.read_bytes())
        server.start()
    server.crash(crash["id"], until=is_named)
    assert original.read_bytes() == simple.binary.read_bytes()


def test_a_whole_file_is_not_warned_of_its_truncated_copy(server, simple):
    whole = simple.binary.read_bytes()
    (cut,) = server.request("POST", SYMBOLS, whole[:-100]).json()["items"]
    assert "cut short" in cut["warnings"][0]
    assert server.upload(simple.binary)["warnings"] == []


def test_uploading_again_mends_a_damaged_original(server, simple):
    server.upload(simple.binary)
    (original,), (index,) = files_in(server, "symbols"), files_in(server, "indexes")
    original.write_bytes(b"rot")
    index.unlink()
    assert server.request("POST", SYMBOLS, simple.binary.read_bytes()).status == 200
    assert is_named(server.crash(submit(server, simple.dump)))


def test_a_part_of_a_name_narrows_a_list_and_never_a_deletion(server):
    def listed(part, **more):
        page = ask(server, "symbols", name_contains=part, **more)
        return page["total"], [item["name"] for item in page["items"]]

    for name in "libFoo.so", "100%_foo", "bar":
        query = urlencode({"name": name, "version": len(name)})
        server.request("POST", f"{SYMBOLS}?{query}", Program(name, ["main"]).symbols())
    assert listed("fOO") == (2, ["100%_foo", "libFoo.so"])
    assert listed("foo", limit=1) == (2, ["100%_foo"])
    assert listed("foo", version=9) == (1, ["libFoo.so"])
    assert listed("%") == listed("_") == (1, ["100%_foo"])
    assert listed("\\") == listed("b_r") == listed("\\%") == (0, [])
    bar = Program("bar", []).debug_id
    assert (listed("a", id=bar), listed("foo", id=bar)) == ((1, ["bar"]), (0, []))
    problem(server.request("GET", f"{SYMBOLS}?name_contains={'x' * 256}"), 400)
    for query in "name_contains=bar", "name_contains=bar&version=3":
        problem(server.request("DELETE", f"{SYMBOLS}?{query}"), 400)
    assert listed("")[0] == 3
