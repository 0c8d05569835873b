"""A data folder with schema 1 and index version 1, as the release that read two CPUs left it."""

import hashlib
import json
import re
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from daemon import Server, eventually
from harness import run
from server_kit import CRASHES, SYMBOLS, json_snapshot, settle, sql, submit

pytest_plugins = ["server_fixtures"]

OLD_ERROR = "the snapshot is from another CPU than amd64 and arm64"
OLD_WARNING = "unwind tables are read for amd64 and arm64 only, and this is ELF machine 3"


def packed(content):
    """A zstd frame of one raw block."""
    header = b"\x28\xb5\x2f\xfd\xa0" + len(content).to_bytes(4, "little")
    return header + (len(content) << 3 | 1).to_bytes(3, "little") + content


class Library:
    """An x86 library with one function, and a crash in it that knows it only by its soname."""

    def __init__(self, folder, function, *more_flags):
        self.path = folder / function
        flags = "-m32", "-shared", "-fPIC", "-nostdlib", "-g", f"-Wl,--build-id,-h,{function}.so"
        source = f"void {function}(void) {{}}"
        run("gcc", *flags, *more_flags, "-o", self.path, "-xc", "-", input=source)
        self.content = self.path.read_bytes()
        self.build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", self.path).stdout)[1]
        start = int(re.search(rf"(\w+) T {function}", run("nm", self.path).stdout)[1], 16)
        segments = re.findall(r"LOAD +(\w+) (\w+)", run("readelf", "-lW", self.path).stdout)
        mappings = [
            {
                "path": f"/lib/{function}.so",
                "base": hex(0x10000 + (int(address, 16) & ~0xFFF)),
                "size": "0x1000",
                "offset": int(offset, 16) & ~0xFFF,
            }
            for offset, address in segments
        ]
        registers = {"pc": hex(0x10000 + start), "sp": "0x8000"}
        self.snapshot = json_snapshot(
            arch="x86",
            threads=[{"id": 1, "crashed": True, "registers": registers}],
            modules=mappings,
        )


class OldFolder:
    def __init__(self, data, schema=1):
        self.data = data
        (data / "symbols").mkdir(parents=True)
        (data / "indexes").mkdir()
        self.catalog = sqlite3.connect(data / "catalog.db")
        self.catalog.executescript(Path(__file__).with_name(f"schema_{schema}.sql").read_text())

    def insert(self, table, **row):
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self.catalog.execute(statement, list(row.values())).lastrowid

    def add_library(self, library):
        """Holds it without its soname's key, and returns the original's path."""
        sha256 = hashlib.sha256(library.content).hexdigest()
        files_hash = hashlib.sha256(sha256.encode()).hexdigest()
        name = str(uuid.uuid4())
        blob_key = f"symbols/{name[:2]}/{name}"
        (self.data / blob_key).parent.mkdir(exist_ok=True)
        (self.data / blob_key).write_bytes(library.content)
        (self.data / "indexes" / f"{files_hash}.v1").write_text("an index")
        module = self.insert(
            "modules",
            module_id=f"code:{library.build_id}",
            files_hash=files_hash,
            index_version=1,
            warnings=OLD_WARNING.encode() + b"\0",
        )
        self.insert(
            "symbol_files",
            module=module,
            sha256=sha256,
            blob_key=blob_key,
            name=library.path.name,
            size=len(library.content),
            uploaded=1,
            code_id=library.build_id,
            arch="unknown",
            has_unwind_tables=0,
            has_names=1,
            has_lines=1,
        )
        self.insert("symbol_keys", symbol_key=f"name:{library.path.name}".encode(), module=module)
        return self.data / blob_key

    def add_crash(self, snapshot, signature=None, asked_for=None):
        """A failed crash, or with a signature a processed one. Returns its id."""
        crash_id = str(uuid.uuid4())
        fate = {"state": "processed"} if signature else {"state": "failed", "error": OLD_ERROR}
        crash = self.insert(
            "crashes", id=crash_id, received=1000, crashed_at=1000, signature=signature, **fate
        )
        self.insert("submissions", crash=crash, annotations=b"prod\0Demo\0", warnings=b"")
        file = {"name": "crash.dmp", "size": len(snapshot), "packed": packed(snapshot)}
        self.insert("crash_files", crash=crash, ordinal=0, **file)
        if signature:
            members = json.dumps({"signature": signature})[1:-1].encode()
            self.insert("reports", crash=crash, packed=packed(members))
        if asked_for:
            self.insert("lookups", crash=crash, symbol_key=asked_for, answer=1)
        return crash_id

    def server(self):
        with closing(self.catalog):
            self.catalog.commit()
        return Server(self.data)


@pytest.fixture
def old(tmp_path):
    return OldFolder(tmp_path / "data")


def finish(server):
    eventually(lambda: "the upgrade is complete" in server.log)


def descriptions(items):
    return {i["name"]: (i["arch"], i["has_unwind_tables"], i["warnings"]) for i in items["items"]}


def listed(server):
    return descriptions(server.request("GET", SYMBOLS).json())


STALE, CURRENT = ("unknown", False, [OLD_WARNING]), ("x86", True, [])


def test_all_that_an_older_version_stored_is_read_again(old, tmp_path):
    used, unused = Library(tmp_path, "used"), Library(tmp_path, "unused")
    old.add_library(used)
    old.add_library(unused)
    failed = old.add_crash(used.snapshot)
    hopeless = old.add_crash(b"\x89PNG\r\n\x1a\n")
    processed = old.add_crash(json_snapshot(), signature="of old")
    with old.server() as server:
        finish(server)
        assert listed(server) == {"used": CURRENT, "unused": CURRENT}
        crash = server.crash(failed)
        assert (crash["state"], crash["signature"]) == ("processed", "used")
        assert crash["received"] == "1970-01-01T00:00:01Z"
        assert crash["annotations"]["prod"] == "Demo"
        assert "PNG" in server.crash(hopeless)["error"]
        fresh = server.request("POST", CRASHES, json_snapshot()).json()
        assert server.crash(processed)["signature"] == fresh["signature"]


def test_files_from_schema_2_gain_links_and_have_no_label_to_lose(old, tmp_path):
    library = Library(tmp_path, "split", "-gsplit-dwarf")
    old.add_library(library)
    old.catalog.executescript(
        "CREATE TABLE last_run (version TEXT NOT NULL, index_version BIGINT NOT NULL);"
        "INSERT INTO last_run VALUES ('0.1.0', 2); INSERT INTO migrations VALUES (2);"
    )
    with old.server() as server:
        finish(server)
        (item,) = server.request("GET", SYMBOLS).json()["items"]
        assert (item["form"], item["labels"], item["lacks"]) == ("elf", [], ["inlines"])
        assert ".dwo" in item["warnings"][0]
        assert server.upload(next(tmp_path.glob("*.dwo")))["advice"] == []

        (item,) = server.request("POST", f"{SYMBOLS}?version=1", library.content).json()["items"]
        assert item["warnings"] == []
        deletion = server.request("DELETE", f"{SYMBOLS}?version=1").json()
        assert (deletion["total"], deletion["kept"]) == (0, 1)


@pytest.mark.parametrize("change", ["version = '0.0.1'", "index_version = 0"])
def test_a_failed_crash_is_tried_once_for_each_upgrade(server, change):
    crash_id = submit(server, b"\x89PNG\r\n\x1a\n")
    settle(server)
    server.stop()
    sql(server, "UPDATE crashes SET error = ?", OLD_ERROR)
    settle(server.start())
    assert server.crash(crash_id)["error"] == OLD_ERROR
    assert "upgrad" not in server.log

    server.stop()
    sql(server, f"UPDATE last_run SET {change}")
    finish(server.start())
    assert "PNG" in server.crash(crash_id)["error"]


def test_an_unfinished_upgrade_holds_up_nothing_and_survives_kills(old, tmp_path):
    again, asked, stuck = (Library(tmp_path, name) for name in ("again", "asked", "stuck"))
    old.add_library(again)
    old.add_library(asked)
    original = old.add_library(stuck)
    for _ in range(600):
        old.add_crash(stuck.snapshot)
    original.unlink()
    original.symlink_to(original)  # cannot be opened, which keeps the upgrade at its first step
    with old.server() as server:
        reply = server.request("POST", f"{SYMBOLS}?name=other", again.content)
        assert (reply.status, descriptions(reply.json())) == (200, {"again": CURRENT})
        live = submit(server, asked.snapshot.replace(b"asked.so", b"asked"))
        assert server.crash(live)["signature"] == "asked"
        assert [listed(server)[name] for name in ("again", "stuck")] == [CURRENT, STALE]

        server.kill()
        original.unlink()
        original.write_bytes(stuck.content)
        server.start()
        eventually(lambda: sql(server, "SELECT 1 FROM crashes WHERE signature = 'stuck'"))
        server.kill()
        settle(server.start())
        assert set(map(str, listed(server).values())) == {str(CURRENT)}
        assert sql(server, "SELECT count(*) FROM crashes WHERE signature = 'stuck'") == [(600,)]


def test_a_report_outlasts_the_loss_of_its_symbols(old, tmp_path):
    lost = Library(tmp_path, "lost")
    old.add_library(lost).unlink()
    snapshot = lost.snapshot.replace(b"lost.so", b"lost")
    crash_id = old.add_crash(snapshot, signature="of old", asked_for=b"name:lost")
    with old.server() as server:
        finish(server)
        assert server.crash(crash_id)["signature"] == "of old"
        assert server.request("POST", SYMBOLS, lost.content).status == 200
        settle(server)
        assert server.crash(crash_id)["signature"] == "lost"


def test_crashes_from_before_there_were_groups_are_counted_in_them(old, tmp_path):
    lost = Library(tmp_path, "lost")
    old.add_library(lost).unlink()  # so that the old reports stand
    for signature in "of old", "of old", "another":
        old.add_crash(lost.snapshot.replace(b"lost.so", b"lost"), signature, b"name:lost")
    old.add_crash(b"\x89PNG\r\n\x1a\n")

    def counts():
        groups = server.request("GET", "/api/v1/groups").json()["items"]
        return {group["signature"]: group["count"] for group in groups}

    with old.server() as server:
        finish(server)
        assert counts() == {"of old": 2, "another": 1, "(unreadable)": 1}
        page = server.request("GET", "/api/v1/crashes?q=prod:Demo").json()
        assert (page["total"], page.get("warning")) == (4, None)
        assert server.request("POST", SYMBOLS, lost.content).status == 200
        settle(server)
        assert counts() == {"lost": 3, "(unreadable)": 1}


def test_nothing_is_erased_by_a_search_that_the_upgrade_has_left_short(old):
    old.add_crash(json_snapshot(), "of old")
    server = old.server()
    with server:
        finish(server)
    # Back to before there was search, with no job to come and mend it.
    for table in "ledger", "crash_terms", "postings", "traits", "shapes", "releases":
        sql(server, f"DELETE FROM {table}")
    with server:
        assert "upgrade" in server.request("GET", "/api/v1/crashes?q=prod:Demo").json()["warning"]
        reply = server.request("POST", "/api/v1/delete", json.dumps({"q": "prod:Demo"}))
        assert (reply.status, "upgrade" in reply.json()["detail"]) == (409, True)
        assert "warning" not in server.request("GET", "/api/v1/crashes?q=since:1y").json()


def test_groups_from_schema_5_keep_their_dropped_crashes_and_those_their_versions(tmp_path):
    old = OldFolder(tmp_path / "data", schema=5)
    seen = {"first_seen": 1_700_000_000_000, "last_seen": 1_700_100_000_000}
    group = old.insert("crash_groups", product="Demo", signature="old", kept=1, dropped=5, **seen)
    kept = old.add_crash(json_snapshot(time=1_700_100_000), "old")
    placed = "UPDATE crashes SET product = 'Demo', group_number = ?, received = ?"
    old.catalog.execute(placed, [group, seen["last_seen"]])
    for version in "1.0", "1.1", "1.1":
        row = {"received": 1_700_050_000_000, "group_number": group, "version": version}
        old.insert("dropped_crashes", id=str(uuid.uuid4()), **row)
    with old.server() as server:
        finish(server)
        (group,) = server.request("GET", "/api/v1/groups").json()["items"]
        assert (group["count"], group["dropped"]) == (6, 5)
        assert (group["first_seen"], group["status"]) == ("2023-11-14T22:13:20Z", "open")
        assert server.crash(kept)["group"]["id"] == group["id"]
        versions = server.request("GET", "/api/v1/breakdown?by=version").json()["values"]
        assert versions == [{"value": "1.1", "count": 2}, {"value": "1.0", "count": 1}]
