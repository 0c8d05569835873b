"""What the server's tests share: inputs, and ways to look behind the API."""

import json
import re
import shutil
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from daemon import eventually
from harness import ROOT, compile_program, crash_to_minidump, functions, run
from raw_minidump import Minidump
from shared_store import Blob

CRASHES = "/api/v1/crashes"
SYMBOLS = "/api/v1/symbols"
UNWIND = "/api/v1/unwind"
NAMES = ["parse_row", "load", "main"]
ANONYMOUS = {"Authorization": None}


@dataclass
class Crashed:
    binary: Path
    dump: bytes


def unlabelled(path):
    """A dump's bytes with no annotations, so that it can stand for any reporter's."""
    dump = Minidump(path)
    (count_at,) = dump.unpack("40xI", dump.streams[0x43500001][0])
    return dump.data[:count_at] + bytes(4) + dump.data[count_at + 4 :]


def crash_simple(folder, name, *flags):
    binary = compile_program(folder / name, "simple.c", *flags)
    return Crashed(binary, unlabelled(crash_to_minidump(folder / f"{name}.dmp", binary)))


def split(binary, folder):
    """Returns the binary stripped, and its debug file."""
    stripped, debug = folder / "stripped", folder / "stripped.debug"
    run("strip", "-o", stripped, binary)
    run("objcopy", "--only-keep-debug", binary, debug)
    return stripped, debug


def json_snapshot(padding=0, **members):
    """A snapshot of one frame, which needs no symbols."""
    thread = {"id": 1, "crashed": True, "registers": {"rip": "0x1000", "rsp": "0x8000"}}
    snapshot = {"snapshot": 1, "arch": "amd64", "threads": [thread]} | members
    return json.dumps(snapshot).encode() + b" " * padding


def form(*parts, boundary="---Boundary---"):
    """Returns a body and its headers. A part is (name, text) or (name, filename, bytes)."""
    body = bytearray()
    for name, *filename, content in parts:
        labels = f'name="{name}"' + "".join(f'; filename="{label}"' for label in filename)
        body += f"--{boundary}\r\nContent-Disposition: form-data; {labels}\r\n\r\n".encode()
        body += (content if filename else content.encode()) + b"\r\n"
    body += f"--{boundary}--\r\n".encode()
    return bytes(body), {"Content-Type": f"multipart/form-data; boundary={boundary}"}


def dump_part(content, filename="crash.dmp"):
    return "upload_file_minidump", filename, content


def submit(server, body, headers=None, query=""):
    """Posts to /submit, and returns the crash's id."""
    reply = server.request("POST", f"/submit{query}", body, headers)
    assert reply.status == 200, reply.body
    return re.fullmatch(r"CrashID=bp-([-0-9a-f]{36})\n", reply.body.decode())[1]


def route_table():
    """The method and pattern of each entry in the server's table."""
    source = (ROOT / "api/routes.c").read_text()
    routes = re.findall(r'\{\s*"([A-Z]+)",\s*"([^"]+)"', source)
    assert len(routes) + len(["the table's", "its last entry's"]) == source.count("{")
    return routes


def problem(reply, status):
    """Checks that a reply is a problem with that status, and returns its detail."""
    assert reply.status == status, reply.body
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert reply.json()["status"] == status
    assert reply.json()["title"]
    assert status != 503 or reply.headers.get_all("Retry-After") == ["10"]
    return reply.json()["detail"]


def is_named(report):
    return report["state"] == "processed" and names(report) == NAMES


def names(report):
    return functions(report["crashing_thread"])[: len(NAMES)]


def total(server, route=CRASHES):
    return server.request("GET", route).json()["total"]


def download(server, crash_id, what="raw"):
    reply = server.request("GET", f"{CRASHES}/{crash_id}/{what}")
    assert reply.status == 200, reply.body
    return reply.body


def sql(server, statement, *values):
    if server.store:
        return server.store.sql(statement, *values)
    with closing(sqlite3.connect(server.data / "catalog.db", timeout=60)) as catalog, catalog:
        return catalog.execute(statement, values).fetchall()


def tables(server):
    if server.store:
        return server.store.tables()
    return [name for (name,) in sql(server, "SELECT name FROM sqlite_master WHERE type = 'table'")]


def catalog_bytes(server):
    return server.store.dump() if server.store else (server.data / "catalog.db").read_bytes()


def settle(server):
    eventually(lambda: not sql(server, "SELECT 1 FROM jobs"))


def files_in(server, folder):
    """A bucket's blobs are named as if they were in the folder. Its packed ones are left out."""
    if server.store and folder in ("crashes", "symbols", "staged"):
        keys = server.store.keys(f"{folder}/")
        return [Blob.of(server, key) for key in keys if not key.endswith(".zst")]
    return sorted(path for path in (server.data / folder).rglob("*") if path.is_file())


def lose_indexes(server):
    shutil.rmtree(server.data / "indexes")
    for key in server.store.keys("indexes/") if server.store else ():
        server.store.delete(key)


def workers(server):
    """The ids of the server's child processes."""
    children = []
    for thread in Path(f"/proc/{server.process.pid}/task").iterdir():
        with suppress(FileNotFoundError):
            children += (thread / "children").read_text().split()
    return [int(child) for child in children]


def start_worker(server):
    """Returns the id of the one worker for live crashes."""
    others = set(workers(server))
    assert server.request("POST", UNWIND, json_snapshot()).status == 200
    (worker,) = set(workers(server)) - others
    return worker
