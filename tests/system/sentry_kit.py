"""What Sentry's reporters send: envelopes, MessagePack and native events."""

import json
import struct
import uuid
from dataclasses import dataclass
from pathlib import Path

from harness import compile_program, crash_to_minidump, run
from server_kit import ANONYMOUS
from snapshots import build_id

ENVELOPE = "/api/1/envelope/"
MINIDUMP = "/api/1/minidump/"
WALKER = "self_walker.c"

SCOPE = {
    "platform": "native",
    "release": "notes@1.2.0+45",
    "environment": "production",
    "tags": {"gpu": "llvmpipe", "version": "protocol 3"},
    "user": {"id": 42, "email": "ada@example.com"},
    "extra": {"open files": [1, "é"]},
    "contexts": {"os": {"name": "Linux"}, "trace": {"trace_id": "ab" * 16, "span_id": "cd" * 8}},
}
SCOPE_ANNOTATIONS = {
    "product": "notes",
    "version": "1.2.0+45",
    "release": "notes@1.2.0+45",
    "environment": "production",
    "gpu": "llvmpipe",
    "tags.version": "protocol 3",
    "user.id": "42",
    "user.email": "ada@example.com",
    "extra.open files": '[1,"é"]',
    "os.name": "Linux",
    "trace.trace_id": "ab" * 16,
}


def pack(value):
    """MessagePack, in its widest forms."""
    if value is None or isinstance(value, bool):
        return {None: b"\xc0", False: b"\xc2", True: b"\xc3"}[value]
    if isinstance(value, int):
        return struct.pack(">Bq", 0xD3, value) if value < 0 else struct.pack(">BQ", 0xCF, value)
    if isinstance(value, float):
        return struct.pack(">Bd", 0xCB, value)
    if isinstance(value, list):
        return struct.pack(">BI", 0xDD, len(value)) + b"".join(map(pack, value))
    if isinstance(value, dict):
        members = b"".join(pack(key) + pack(member) for key, member in value.items())
        return struct.pack(">BI", 0xDF, len(value)) + members
    text = value.encode(errors="surrogateescape")
    return struct.pack(">BI", 0xDB, len(text)) + text


def crumb(second, **members):
    stamp = f"2026-01-31T12:{second // 60:02}:{second % 60:02}.250Z"
    return {"timestamp": stamp, "message": f"step {second}"} | members


def messages(report):
    return [breadcrumb["message"] for breadcrumb in report["breadcrumbs"]]


def item(kind, payload, counted=True, **header):
    payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    header = {"type": kind} | ({"length": len(payload)} if counted else {}) | header
    return json.dumps(header).encode() + b"\n" + payload


def attachment(filename, content):
    return item("attachment", content, filename=filename)


def dump_item(dump):
    return item("attachment", dump, attachment_type="event.minidump", filename="minidump.dmp")


def envelope(*items, **header):
    """As sentry-native frames it, with no line feed at the end."""
    return b"\n".join([json.dumps(header).encode(), *items])


def send(server, body, headers=None, key=None):
    """Posts an envelope, and returns the crash's id if it was stored."""
    headers = {"Content-Type": "application/x-sentry-envelope"} | (headers or {})
    if key:
        headers |= ANONYMOUS | {"X-Sentry-Auth": f"Sentry sentry_key={key}, sentry_version=7"}
    reply = server.request("POST", ENVELOPE, body, headers)
    assert reply.status == 200, reply.body
    assert not {"Retry-After", "X-Sentry-Rate-Limits"} & set(reply.headers)
    assert reply.json().keys() <= {"id"}
    return reply.json().get("id")


def not_stored(server):
    return server.request("GET", "/api/v1/usage").json()["not_stored"]


def key_of(token):
    return token["submit_url"].rpartition("=")[2]


def images_in(maps):
    extents = {}
    for line in maps:
        span, *_, path = line.split()
        if path.startswith("/"):
            start, end = (int(address, 16) for address in span.split("-"))
            extents[path] = extents.get(path, [start])[0], end
    return [
        {
            "type": "elf",
            "code_file": path,
            "image_addr": hex(start),
            "image_size": end - start,
            "code_id": build_id(path).hex(),
            "debug_id": str(uuid.UUID(bytes_le=build_id(path)[:16])),
        }
        for path, (start, end) in extents.items()
    ]


@dataclass
class SelfWalked:
    """One crash, twice: as a minidump, and as the program saw it from its own handler."""

    binary: Path
    dump: bytes
    pc: str
    addresses: list[str]  # innermost first, from inside the handler
    images: list[dict]

    @classmethod
    def make(cls, folder, *flags):
        binary = compile_program(folder / "walker", WALKER, "-D_GNU_SOURCE", *flags)
        dump = crash_to_minidump(folder / "walker.dmp", binary).read_bytes()
        pc, addresses, *maps = run(binary, "walk").stdout.splitlines()
        return cls(binary, dump, pc, addresses.split(), images_in(maps))

    def trace(self, from_handler=False, registers=True):
        addresses = self.addresses[0 if from_handler else self.addresses.index(self.pc) :]
        frames = [{"instruction_addr": address} for address in reversed(addresses)]
        return {"frames": frames} | ({"registers": {"rip": self.pc}} if registers else {})

    def event(self, trace=None, **members):
        """As the inproc backend writes it."""
        signal = {"signal": {"name": "SIGSEGV", "number": 11}}
        exception = {
            "type": "SIGSEGV",
            "value": "Segfault",
            "mechanism": {"type": "signalhandler", "handled": False, "meta": signal},
            "stacktrace": trace or self.trace(),
        }
        native = {"exception": {"values": [exception]}, "debug_meta": {"images": self.images}}
        return SCOPE | native | members
