"""Seeds for what arrives over HTTP, or is typed."""

import gzip
import json
import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from foreign_minidump import WINDOWS, Dump
from harness import ROOT
from made_up import BASE, Program
from members import join
from sentry_kit import ENVELOPE, SCOPE, attachment, crumb, dump_item, envelope, item, pack
from server_kit import CRASHES, form
from test_jit_perf_files import jitdump, load, record

PROGRAM = Program("app", ["parse_row", "load", "main"])
SNAPSHOT = PROGRAM.snapshot(["parse_row", "load", "main"], product="Shop")
SYMBOLS = "symbols/app.sym", PROGRAM.symbols()
REPORT_ID = "0f8fad5b-d9cb-469f-a165-70867728950e"


def as_json(value: object) -> bytes:
    return json.dumps(value).encode()


def quoted_in(path: str) -> list[bytes]:
    return re.findall(rb'"((?:[^"\\\n]|\\.)+)"', (ROOT / path).read_bytes())


def request(target: str, body: bytes, headers: dict[str, str], chunked: bool = False) -> bytes:
    """A body is taken even if it ends early, so a large length leaves it room to grow."""
    framing = {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": "99999"}
    lines = (f"{k}: {v}\r\n" for k, v in ({"Host": "localhost"} | framing | headers).items())
    if chunked:
        body = b"".join(b"%x\r\n%s\r\n" % (len(b), b) for b in (body[:40], body[40:], b""))
    return f"POST {target} HTTP/1.1\r\n{''.join(lines)}\r\n".encode() + body


def each_way(target: str, body: bytes, headers: dict[str, str]) -> Iterator[bytes]:
    yield request(target, body, headers)
    yield request(target, body, headers | {"Expect": "100-continue"}, chunked=True)
    yield request(target, gzip.compress(body, mtime=0), headers | {"Content-Encoding": "gzip"})
    yield request(target, zlib.compress(body, 0), headers | {"Content-Encoding": "deflate"})


def past_a_limit(target: str, body: bytes, headers: dict[str, str]) -> bytes:
    return request(target, gzip.compress(body, mtime=0), headers | {"Content-Encoding": "gzip"})


def forms(folder: Path) -> Iterator[bytes]:
    dump = Dump(WINDOWS).write(folder / "dump").read_bytes()[:64]
    fields = [("prod", "Shop"), ("ver", "1.0"), ("guid", "ab12"), ("a__1", "x"), ("a__2", "y")]
    logs = [("log", "C:\\logs\\a%22b.log", b"text")] * 2 + [("extra", "extra", b"{}")]
    for parts in (
        [*fields, ("upload_file_minidump", f"/tmp/{REPORT_ID}.dmp", dump), *logs],
        [("snapshot", "crash.json", SNAPSHOT[:80]), ("key", "secret")],
        [*logs, ("file", "..", dump)],
    ):
        for target in "/submit?product=Shop&a=%41+b", CRASHES:
            yield from each_way(target, *form(*parts, boundary="B"))
    yield request("/submit", *form(*[("extra", "blob", b"")] * 2, ("sentry", "{}"), boundary="B"))
    yield from each_way(f"http://localhost{CRASHES}?received=2026-01-31T12:00:00Z", SNAPSHOT, {})
    for many in (
        [*[("f", "f", b"")] * 70, ("upload_file_minidump", "d", dump)],
        [*((f"k{n}", "") for n in range(1030)), *fields],
        [("n" * 9000, "v"), ("long", "v" * 70000), ("f", "f", bytes(70000))],
    ):
        yield past_a_limit("/submit", *form(*many, boundary="B"))


def native_event(**members: Any) -> dict[str, Any]:
    frames = [{"instruction_addr": hex(BASE + at + 16)} for at in PROGRAM.offsets.values()]
    image = {"type": "elf", "code_file": "app", "image_addr": BASE, "code_id": PROGRAM.code_id}
    trace = {"frames": frames, "registers": {"rip": frames[1]["instruction_addr"]}}
    meta = {"signal": {"number": 11, "code": 1}}
    exception = {"type": "SIGSEGV", "mechanism": {"meta": meta}, "stacktrace": trace}
    return {"exception": {"values": [exception]}, "debug_meta": {"images": [image]}} | members


def envelopes(folder: Path) -> Iterator[bytes]:
    dump = Dump(WINDOWS).write(folder / "dump").read_bytes()[:64]
    event = native_event(release="notes@1.2\n")
    header = {"event_id": REPORT_ID.replace("-", ""), "dsn": "http://key@host/1"}
    for body in (
        envelope(item("event", event), attachment("app.log", b"hello"), **header),
        envelope(item("event", {"level": "fatal"}, counted=False), dump_item(dump), **header),
        envelope(item("session", {"status": "ok"}), item("log", b""), trace={"public_key": "k"}),
        as_json(event),
        dump,
    ):
        yield from each_way(ENVELOPE, body, {})
    yield past_a_limit(ENVELOPE, envelope(*[item("log", b"1")] * 2100), {})
    yield past_a_limit(ENVELOPE, envelope(item("event", event, note="x" * 17000)), {})


def events(_: Path) -> Iterator[bytes]:
    crumbs = [crumb(1, data={"n": -1.5, "on": [True, None]}), crumb(2, timestamp=1769860800.5)]
    scope = SCOPE | {"timestamp": "2026-01-31T13:00:00.5+01:00", "breadcrumbs": crumbs}
    yield join(as_json(native_event(**scope)), [SYMBOLS])
    frames = [{"instruction_addr": "64", "addr_mode": "rel:0", "trust": "fp", "function": "f"}] * 2
    trace = {"frames": frames, "instruction_addr_adjustment": "none"}
    threads = [{"id": 1, "name": "main", "current": True, "stacktrace": trace}, {"id": "2"}]
    for system, kind in ("Windows", "pe"), ("iOS", "macho"), ("Android", "symbolic"):
        image = {"type": kind, "image_addr": "0x400000", "image_size": 4096, "arch": "arm64"}
        image |= {"debug_id": f"{REPORT_ID}-1", "code_id": "5AB3", "name": "a", "debug_file": "b"}
        described = {"debug_meta": {"images": [image]}, "contexts": {"os": {"name": system}}}
        yield as_json(native_event(threads=threads, **described))
        yield as_json({"threads": {"values": threads}} | described)
    others = {"tags": [["product", "Shop"], ["ver", 2]], "logentry": {"formatted": "Oh"}}
    for member in (
        ("__sentry-event", pack(scope)),
        ("__sentry-event", as_json(others | {"sdk": {"name": "native"}})),
        ("__sentry-breadcrumb1", b"".join(map(pack, crumbs))),
        ("extra", as_json({"ProductName": "Firefox", "ServerURL": "url", "Version": "1"})),
        ("=sentry[tags][color]", b"red"),
        ("=sentry___global", as_json(others)),
    ):
        yield join(SNAPSHOT, [member, ("=note__1", b"a"), ("=note__2", b"b")])
    yield join(b"MDMP", [("__sentry-event", as_json(native_event()))])


def perf_files(_: Path) -> Iterator[bytes]:
    """The snapshot lists no modules, so all of its code is generated."""
    snapshot = as_json(json.loads(SNAPSHOT) | {"modules": []})
    inner, middle, outer = (BASE + at for at in PROGRAM.offsets.values())
    for name in quoted_in("tests/system/test_jit_perf_files.py"):
        if re.search(rb"\w:\S|\(.*\)|_7f|0x7f", name) and b"{" not in name:
            yield join(snapshot, [("perf-1.map", b"%x 40 %s\n%x 80 f\n" % (inner, name, middle))])
    lines = b"".join(struct.pack("<QI4x", inner + at, at) + b"a.c\0" for at in (1, 9, 40))
    records = [
        load(0x1000, 64, 1, b"outer"),
        record(2, struct.pack("<QQ", inner, 3) + lines),
        load(inner, 64, 2, b"inner"),
        record(1, struct.pack("<8x5Q", outer, 0x1000, outer, 64, 1)),
    ]
    yield join(snapshot, [("jit-1.dump", jitdump(*records))])
    yield join(snapshot, [("jit-1.dump", gzip.compress(jitdump(*records), mtime=0))])


def symbolications(_: Path) -> Iterator[bytes]:
    records = b"INLINE_ORIGIN 0 helper\nFUNC 1000 20 0 f\nINLINE 0 9 0 0 1010 10\n1010 10 3 0\n"
    modules = [["app", PROGRAM.debug_id], ["other", "ab"]]
    job = {"memoryMap": modules, "stacks": [[[0, 0x50], [0, 0x1014], [1, 8], [-1, 8]]]}
    for asked in job, {"jobs": [job, job], "version": 5}:
        yield join(as_json(asked), [(SYMBOLS[0], SYMBOLS[1] + records)])


def replies(_: Path) -> Iterator[bytes]:
    """A sound answer to each request of replies.c."""
    listed = (ROOT / "store" / "jobs" / "channel.h").read_text()
    kinds = re.findall(r"^\tMESSAGE_(\w+),", listed, re.MULTILINE)

    def message(kind: str, fields: bytes, bulk: bytes = b"") -> bytes:
        return struct.pack("<4Q", kinds.index(kind), len(bulk), len(fields), 0) + bulk + fields

    text, pairs, wish = b"\1app\0", b"\4k\0v\0", b"\1ab12\0\1cd34\0\1app\0"
    empty_zstd_frame = bytes.fromhex("28b52ffd 2000 010000")
    questions = message("FIND", b"", b"id:AB") + message("NAMESAKE", b"\1", b"app")
    questions += message("DAMAGED", b"\0") + message("LABELS", text * 3)
    yield b"\0" + message("DONE", b"\0" + text * 4 + b"\7" + pairs * 3)
    yield b"\1" + message("DONE", text * 2 + b"\0\0\0\0" + text * 2 + b"\0\4\4" + text)
    yield b"\2" + message("DONE", b"\1\0" + text * 5 + pairs * 3 + wish, empty_zstd_frame)
    yield b"\2" + questions + message("FAILED", b"\4" + text)
    yield b"\3" + questions + message("DONE", wish, b"{}")
    yield b"\7" + message("FIND", b"", b"id:AB") + message("DAMAGED", b"\0") + message("DONE", b"")


def queries(_: Path) -> Iterator[bytes]:
    """Every example in the manual, and every text in the parser's tests."""
    examples = re.findall(rb"`([^`\n]+)`", (ROOT / "docs" / "search.md").read_bytes())
    for text in *examples, *quoted_in("tests/unit/test_search.c"):
        yield text.replace(b'\\"', b'"')
    times = "since:7d until:2026-01-31T12:00:00+01:00 -date:2025..yesterday before:today"
    terms = 'function:table::load(int) OR NOT "build type":de*g* version:>=1.9 “ann@example.com”'
    for text in times, terms:
        yield join(text.encode(), [("text", b"(table::load, debug.)")])


def names(_: Path) -> Iterator[bytes]:
    for path in "tests/unit/test_names.c", "tests/unit/test_plain_names.c":
        yield from quoted_in(path)
    manual = (ROOT / "docs" / "grouping.md").read_bytes()
    for rules in re.findall(rb"(?:^    .*\n\n?)+", manual, re.MULTILINE):
        yield join(b"acme::List::push(int)", [("rules", rules)])
