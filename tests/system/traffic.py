"""A mixed load, which remembers what the server has promised and can hold it to that."""

import gzip
import hashlib
import http.client
import itertools
import json
import os
import random
import re
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from daemon import eventually
from harness import UNSPOOLD, run
from made_up import Program
from sentry_kit import attachment, item
from server_kit import CRASHES, SYMBOLS, download, dump_part, files_in, form, names, settle, sql

STACK = ["parse_row", "load", "main"]
CRASHES_A_PROGRAM = 12
BLOB_SIZE = 1_100_000  # too much for the catalog
KINDS = [
    "raw",
    "form",
    "gzip",
    "raw",
    "envelope",
    "raw",
    "blob",
    "raw",
    "raw",
    "raw",
    "raw",
    "symbols",
]


class Unanswered(Exception):
    """The server has gone, or has refused for its own trouble."""


def program_of(number):
    return Program(f"app{number // CRASHES_A_PROGRAM}", STACK)


def kind_of(number):
    return KINDS[number % len(KINDS)]


def crash_of(number):
    """Its snapshot and attachments. They are made anew when needed, as they come to gigabytes."""
    snapshot, noise = (
        program_of(number).snapshot(STACK, install_id=str(number)),
        random.Random(number),
    )
    if kind_of(number) == "blob":
        padding = noise.randbytes(BLOB_SIZE // 2).hex()
        return snapshot[:-1] + f', "padding": "{padding}"}}'.encode(), {}
    if kind_of(number) in ("form", "envelope"):
        return snapshot, {"small.log": noise.randbytes(3000), "large.bin": noise.randbytes(70_000)}
    return snapshot, {}


def request_of(number):
    kind = kind_of(number)
    if kind == "symbols":
        return f"{SYMBOLS}?name=app.sym", program_of(number).symbols(), {}
    snapshot, files = crash_of(number)
    if kind == "form":
        return "/submit", *form(dump_part(snapshot), *((n, n, c) for n, c in files.items()))
    if kind == "envelope":
        head = json.dumps({"event_id": uuid.UUID(int=number + 1).hex}).encode()
        dump = item("attachment", snapshot, filename="a.dmp", attachment_type="event.minidump")
        return (
            "/api/1/envelope/",
            b"\n".join([head, dump, *itertools.starmap(attachment, files.items())]),
            {},
        )
    if kind == "gzip":
        return CRASHES, gzip.compress(snapshot), {"Content-Encoding": "gzip"}
    return "/submit", snapshot, {}


def everything(server, route):
    items, cursor = [], ""
    while cursor is not None:
        page = server.request(
            "GET", f"{route}?limit=1000" + (cursor and f"&cursor={cursor}")
        ).json()
        items, cursor = items + page["items"], page["next"]
    return items


@dataclass
class Promise:
    number: int
    words: str  # which the answer was the first to hold
    is_void: bool = False  # as the crash's deletion has been asked for


class Traffic:
    """Each number is one crash or symbol file. A program's symbols follow its crashes."""

    def __init__(self, seed=0):
        self.numbers = itertools.count()
        self.luck = random.Random(seed)
        self.promises = {}
        self.unanswered = []  # and yet to be sent again
        self.refusals = []

    def send(self, server, number):
        try:
            reply = server.request("POST", *request_of(number))
        except (OSError, http.client.HTTPException) as failure:
            raise Unanswered from failure
        if reply.status == 503:
            self.refusals.append(reply)
            raise Unanswered
        assert reply.status in (200, 201, 202), reply.body
        words = re.search(
            r'(?:CrashID=bp-|"id":"|"sha256":")([-0-9a-f]{32,})', reply.body.decode()
        )[1]
        assert self.promises.setdefault(number, Promise(number, words)).words == words

    def send_next(self, server):
        """Like real reporters, only some try again."""
        try:
            number = self.unanswered.pop()
        except IndexError:
            number = next(self.numbers)
        try:
            self.send(server, number)
        except Unanswered:
            if self.luck.random() < 0.5:
                self.unanswered.append(number)
            raise

    @contextmanager
    def flowing(self, server, senders=4):
        """Sends, searches and deletes until the block ends."""
        ended = threading.Event()

        def keep(action):
            while not ended.is_set():
                try:
                    action()
                except (Unanswered, OSError, http.client.HTTPException):
                    ended.wait(0.01)

        def delete():
            blobs = [p for p in list(self.promises.values()) if kind_of(p.number) == "blob"]
            for promise in [p for p in blobs[::3] if not p.is_void][:1]:
                promise.is_void = True
                reply = server.request("DELETE", f"{CRASHES}/{promise.words}")
                assert reply.status in (200, 202, 503), reply.body
            ended.wait(0.05)

        def search():
            status = server.request("GET", "/api/v1/groups?q=function:load").status
            assert status == 200 or (server.store and status == 503)
            ended.wait(0.02)

        with ThreadPoolExecutor(senders + 2) as pool:
            actions = [search, delete] + [lambda: self.send_next(server)] * senders
            threads = [pool.submit(keep, action) for action in actions]
            try:
                yield
            finally:
                ended.set()
        for thread in threads:
            thread.result()

    def run(self, server, count):
        goal = len(self.promises) + count
        with self.flowing(server):
            eventually(lambda: len(self.promises) >= goal)


def audit(server, promises):
    """All that was promised is there; all that is there is whole, processed, and counted once."""
    settle(server)
    crashes, files = everything(server, CRASHES), everything(server, SYMBOLS)
    by_number = {int(crash["install_id"]): crash for crash in crashes}
    assert len(by_number) == len(crashes), "a crash is held twice"
    held = {file["debug_id"]: file for file in files}
    assert len(held) == len(files), "a symbol file is held twice"
    for promise in promises:
        if kind_of(promise.number) == "symbols":
            assert held[program_of(promise.number).debug_id]["sha256"] == promise.words
        elif not promise.is_void:
            assert promise.number in by_number, f"{promise} is lost"
            found = server.request("GET", f"{CRASHES}/{promise.words}").json()
            assert found["id"] == by_number[promise.number]["id"]

    for debug_id, file in held.items():
        served = server.request("GET", f"/app/{debug_id}/app.sym")
        assert hashlib.sha256(served.body).hexdigest() == file["sha256"], served.body
    for number, crash in by_number.items():
        snapshot, attachments = crash_of(number)
        assert download(server, crash["id"]) == snapshot
        for name, content in attachments.items():
            assert download(server, crash["id"], f"attachments/{name}") == content
        report = server.crash(crash["id"])
        assert report["state"] == "processed"
        assert (names(report) == STACK) == (program_of(number).debug_id in held), report

    groups = everything(server, "/api/v1/groups")
    assert sum(group["count"] for group in groups) == len(crashes)
    for folder, table in (("crashes", "crash_files"), ("symbols", "symbol_files")):
        owned = sql(server, f"SELECT blob_key FROM {table} WHERE blob_key NOT LIKE '%.zst'")
        owned = sorted(server.data / key for (key,) in owned)
        eventually(lambda folder=folder, owned=owned: files_in(server, folder) == owned)
    env = os.environ | (server.store.env if server.store else {})
    verdict = run(
        UNSPOOLD, "check", "--dry-run", "--data", server.data, env=env, status=None
    ).stdout
    assert all(re.match(r"note|read |mendable +indexes", line) for line in verdict.splitlines()), (
        verdict
    )
    assert verdict.splitlines()[-1].startswith(f"read {len(crashes)} crash")
    assert files_in(server, "tmp") == []
    return len(crashes), len(files)
