"""Turns cores into minidumps by each way in, and rearranges them into cores too big to make."""

import struct
import subprocess
import tempfile
from itertools import repeat

from elf_files import PF_R, PF_W, PT_LOAD, PT_NOTE, Segment, program_headers
from harness import UNSPOOL, unspool, walk

MIB = 1 << 20
TOO_MANY = 0xFFFF  # PN_XNUM


def convert(core, dump, *options):
    unspool("capture", core, "--output", dump, *options)
    return dump


def pipe(pieces, dump, status=0, before=(), **options):
    """Converts what `pieces` yields, and returns the messages."""
    command = [*before, UNSPOOL, "capture", "-", "--output", dump]
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(
            [str(word) for word in command], stdin=subprocess.PIPE, stderr=log, **options
        )
        try:
            with child.stdin:
                child.stdin.writelines(pieces)
        except BrokenPipeError:
            assert status != 0
        child.wait()
        log.seek(0)
        messages = log.read().decode(errors="replace")
    assert child.returncode == status or (status is None and child.returncode in (0, 1)), messages
    return messages


def essence(report):
    """All that a core and its minidump must agree on."""
    shared = ("crash_info", "signature", "diagnosis", "pid", "main_module", "modules", "threads")
    found = {key: report[key] for key in shared}
    # A core keeps the sender's ids where the address of a fault would be.
    if "SI_TKILL" in report["crash_info"]["type"]:
        found["crash_info"] = report["crash_info"] | {"address": None}
    return found


def assert_converts_faithfully(core, *symbols):
    """Returns the report of the dump that came through a pipe."""
    expected = essence(walk(core, *symbols))
    assert essence(walk(convert(core, core.with_name("file.dmp")), *symbols)) == expected
    pipe([core.read_bytes()], core.with_name("pipe.dmp"))
    report = walk(core.with_name("pipe.dmp"), *symbols)
    assert essence(report) == expected
    return report


def with_heap(core, count, size, notes_last=False):
    """Yields an amd64 core with `count` more segments of `size` bytes, just below its libraries."""
    start = 0x6000_0000_0000
    block = bytes(range(1, 256)).ljust(256, b"x") * (min(size, MIB) // 256)
    parts = [(s, [core[s.offset : s.offset + s.size]]) for s in program_headers(core)]
    for address in range(start, start + 2 * size * count, 2 * size):
        segment = Segment(PT_LOAD, PF_R | PF_W, 0, address, size, size)
        parts.append((segment, repeat(block, size // len(block))))
    parts.sort(key=lambda part: ((part[0].kind == PT_NOTE) == notes_last, part[0].address))
    listed = min(len(parts), TOO_MANY)
    yield core[:32] + struct.pack("<QQIHHHHHH", 64, 0, 0, 64, 56, listed, 0, 0, 0)
    offset = 64 + 56 * len(parts)
    for (kind, flags, _, address, held, whole), _ in parts:
        yield struct.pack("<IIQQ8xQQ8x", kind, flags, offset, address, held, whole)
        offset += held
    for _, contents in parts:
        yield from contents
