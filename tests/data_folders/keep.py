"""Keeps a data folder as this build writes it, for every later build to be tested on.

    make && PYTHONPATH=tests/system python3 tests/data_folders/keep.py

Run it on x86-64 whenever the schema or the folder's layout changes, after adding to `fill` whatever
is newly stored. A folder that has been kept is never made again.
"""

import io
import json
import sqlite3
import sys
import tarfile
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from batch_kit import REPROCESS, run_job
from daemon import Server, eventually
from folder_kit import items, query, sha256, survey
from foreign_minidump import Dump, Module
from harness import ROOT, UNSPOOLD, compile_program, crash_to_minidump, run
from made_up import Program
from raw_minidump import Minidump
from server_kit import ANONYMOUS, CRASHES, SYMBOLS, dump_part, form, settle, split, submit
from snapshots import build_id
from triage_kit import GROUPS, WEBHOOKS, call, change, imported, merge

LINUX = 0x8201
APP = Program("app", ["parse_row", "load", "render", "flush", "spin", "main"])
PLUGIN = Program("libplugin.so", ["filter"])  # whose symbols never come
# They open nothing but this folder.
TOKENS: dict[str, dict[str, Any]] = {
    "shop": {"role": "submit", "value": "KeptSubmitToken0000", "product": "Shop"},
    "builds": {"role": "symbols", "value": "KeptSymbolsToken000"},
    "support": {"role": "read", "value": "KeptReadToken000000", "download": True},
    "ada": {"role": "triage", "value": "KeptTriageToken0000"},
}


def real_crash(work: Path) -> tuple[list[Path], bytes]:
    """A program that has no libc, and its true registers and stack with nothing of this machine."""
    flags = "-nostdlib", "-static", "-ebegin", "-Wl,-Ttext-segment=0x100000,--build-id"
    binary = compile_program(
        work / "demo",
        "freestanding.c",
        *flags,
        f"-ffile-prefix-map={ROOT}=.",
        f"-ffile-prefix-map={Path.cwd()}=.",
    )
    real = Minidump(crash_to_minidump(work / "real.dmp", binary))
    thread = real.crashed
    dump = Dump(
        LINUX,
        modules=[Module("/opt/demo", b"LEpB" + build_id(binary))],
        calls=(thread.pc,),
        exception=(real.signal, real.code),
        address=real.address,
        version=(6, 1, 0, ""),
        stack_at=thread.sp,
        stack=real.read(thread.sp, 32),
        registers={"rsp": thread.sp, "rbp": 0},
    )
    return list(split(binary, work)), dump.write(work / "demo.dmp").read_bytes()


def made_up(function: str, version: str = "1.0", **annotations: str) -> bytes:
    snapshot: bytes = APP.snapshot(
        [function, "main"], product="Demo", version=version, **annotations
    )
    return snapshot


def send_crashes(server: Server, minidump: bytes) -> str:
    """Returns the id of one that was dropped."""
    report = dump_part(minidump, "0b6f3c1e-8d2a-4c5b-9e7f-1a2b3c4d5e6f.dmp")
    fields = ("prod", "Demo"), ("ver", "2.0"), ("guid", "device-1"), ("gpu", "llvmpipe")
    files = ("log", "naïve.log", b"opened\n"), ("screen", "screen.raw", bytes(range(256)) * 300)
    submit(server, *form(report, *fields, *files))
    submit(server, made_up("parse_row", comment="the file would not open"))
    submit(server, made_up("parse_row", "2.0", install_id="device-1") + b" " * (8 << 20))
    for function in "load", "render", "flush":
        submit(server, made_up(function))
    submit(server, PLUGIN.snapshot(["filter"], product="Demo"))
    submit(server, b"no snapshot at all", query="?product=Demo")
    for year in 2001, 2015:  # the report of one will expire, and the dump of the other
        server.request(
            "POST", CRASHES, made_up("load", f"{year}"), imported(f"{year}-06-01T00:00:00Z")
        )
    erased = submit(server, made_up("render", "0.1"))
    settle(server)
    call(server, "DELETE", f"{CRASHES}/{erased}")
    key = f"?key={TOKENS['shop']['value']}"
    for number in range(12):
        last = submit(server, made_up("spin", run=str(number)), ANONYMOUS, key)
        state = server.crash(last)["state"]
    assert state == "dropped"
    return str(last)


def triage(server: Server) -> None:
    groups = {group["signature"].split()[0]: group["id"] for group in items(server, GROUPS)}
    change(server, groups["parse_row"], status="resolved", fixed_in="2.1", assignee="ada")
    change(server, groups["spin"], status="ignored", link="https://bugs.example.com/7")
    call(server, "POST", f"{GROUPS}/{groups['fault']}/notes", 201, text="Only without a GPU.")
    merge(server, groups["render"], groups["flush"])
    run_job(server, REPROCESS, q="version:2.0")
    links = [{"prefix": "./", "url": "https://git.example.com/{file}#L{line}"}]
    call(server, "PUT", "/api/v1/source-links", items=links)


def fill(data: Path, work: Path) -> dict[str, Any]:
    """Returns what a test needs to know of it."""
    files, minidump = real_crash(work)
    symbols = {path.name.replace("stripped", "demo"): path.read_bytes() for path in files}
    symbols["app.sym"] = APP.symbols()
    data.mkdir(mode=0o700)
    (data / "admin-token").write_text("KeptAdminToken00000\n")
    flags = "--public-url", "https://crashes.example.com", "--quota-crashes", "1"
    with Server(data, *flags) as server:
        for name, members in TOKENS.items():
            server.issue(name=name, **members)
        for name, content in symbols.items():
            route = f"{SYMBOLS}?name={name}&product=Demo&version=2.0"
            assert server.request("POST", route, content).status == 201
        call(server, "PUT", f"{SYMBOLS}/{APP.debug_id}/pin")
        dropped = send_crashes(server, minidump)
        triage(server)
    years = time.gmtime().tm_year
    limits = "--keep-reports", f"{years - 2008}y", "--keep-dumps", f"{years - 2020}y"
    with Server(data, *limits, "--keep-samples", 0) as server:
        eventually(lambda: query(data, "SELECT 1 FROM crash_groups WHERE expired * dumpless"))
    with Server(data, *flags) as server:
        hook = {
            "url": "https://hooks.example.invalid/kept",
            "events": ["new"],
            "q": "product:Other",
        }
        secret = call(server, "POST", WEBHOOKS, 201, **hook)["secret"]
        settle(server)
        whole = survey(server)
    return {
        "version": run(UNSPOOLD, "--version").stdout.split()[1],
        "tokens": {name: members["value"] for name, members in TOKENS.items()},
        "webhook_secret": secret,
        "dropped": dropped,
        "symbol_files": sorted(map(sha256, symbols.values())),
        "survey": whole,
    }


def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = entry.mtime = 0
    entry.uname = entry.gname = ""
    return entry


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        notes = json.dumps(fill(work / "data", work), indent=1).encode()
        with closing(sqlite3.connect(work / "data/catalog.db")) as catalog:
            (schema,) = catalog.execute("SELECT max(version) FROM migrations").fetchone()
        for path in (work / "data").rglob("*"):
            content = path.read_bytes() + notes if path.is_file() else b""
            assert not any(bytes(place) in content for place in (ROOT, work)), path
        archive = Path(__file__).with_name(f"schema-{schema:02}.tar.xz")
        if archive.exists():
            sys.exit(f"{archive.name} has been kept already")
        with tarfile.open(archive, "w:xz") as packed:
            packed.add(work / "data", "data", filter=anonymous)
            entry = tarfile.TarInfo("notes.json")
            entry.size = len(notes)
            packed.addfile(entry, io.BytesIO(notes))
        print(f"{archive.name}: {archive.stat().st_size} bytes")


if __name__ == "__main__":
    main()
