"""Just enough of ELF, in any class and byte order, to take cores apart and put them together."""

import struct
from typing import NamedTuple

PT_LOAD, PT_NOTE = 1, 4
PF_X, PF_W, PF_R = 1, 2, 4
NT_PRSTATUS, NT_AUXV, NT_SIGINFO, NT_FILE = 1, 6, 0x53494749, 0x46494C45
PAGE = 4096


class Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    size: int  # in the file
    memory_size: int


def order_of(elf):
    """As `struct` spells it."""
    return "<>"[elf[5] - 1]


def word_size_of(elf):
    return 4 * elf[4]


def unpack(elf, fields, data, at=0):
    """Reads in the file's byte order, where `W` is one of its words."""
    word = "Q" if word_size_of(elf) == 8 else "I"
    return struct.unpack_from(order_of(elf) + fields.replace("W", word), data, at)


def machine_of(elf):
    return unpack(elf, "H", elf, 18)[0]


def program_headers(elf):
    start, _, size, count = unpack(elf, "WW6xHH", elf, 24 + word_size_of(elf))
    for at in range(start, start + size * count, size):
        if word_size_of(elf) == 8:
            yield Segment(*unpack(elf, "IIQQ8xQQ", elf, at))
        else:
            kind, *place, flags = unpack(elf, "III4xIII", elf, at)
            yield Segment(kind, flags, *place)


def loaded(elf):
    return [segment for segment in program_headers(elf) if segment.kind == PT_LOAD]


def notes(elf):
    """(type, where its header is, contents)"""
    for segment in program_headers(elf):
        at = segment.offset
        while segment.kind == PT_NOTE and at < segment.offset + segment.size:
            name_size, contents_size, note_type = unpack(elf, "III", elf, at)
            start = at + 12 + (name_size + 3) // 4 * 4
            yield note_type, at, elf[start : start + contents_size]
            at = start + (contents_size + 3) // 4 * 4


def with_notes_first(core):
    """In the kernel's order; gdb writes its notes last."""
    word = word_size_of(core)
    start, _, size, count = unpack(core, "WW6xHH", core, 24 + word)
    head, body = bytearray(core[: start + size * count]), bytearray()
    for n, segment in sorted(enumerate(program_headers(core)), key=lambda s: s[1].kind != PT_NOTE):
        offset = (len(head) + len(body)).to_bytes(word, "little" if core[5] == 1 else "big")
        head[start + size * n + word : start + size * n + 2 * word] = offset
        body += core[segment.offset : segment.offset + segment.size]
    return bytes(head + body)


def pages(elf, base):
    """(start, end, file offset, flags) of what a loader maps of a file that starts at `base`."""
    bias = base - loaded(elf)[0].address // PAGE * PAGE
    for _, flags, offset, address, size, _ in loaded(elf):
        start, end = bias + address, bias + address + size
        yield start // PAGE * PAGE, end + -end % PAGE, offset // PAGE * PAGE, flags


def make_core(machine, entries, regions, order="<"):
    """A 64-bit core, from notes (owner, type, contents) and (address, size, flags, contents)."""

    def padded(data):
        return data + bytes(-len(data) % 4)

    packed = b"".join(
        struct.pack(order + "III", len(owner) + 1, len(contents), kind)
        + padded(owner + b"\0")
        + padded(contents)
        for owner, kind, contents in entries
    )
    parts = [(PT_NOTE, 0, 0, 0, packed), *((PT_LOAD, *region) for region in regions)]
    head = b"\x7fELF" + bytes([2, 1 + "<>".index(order), 1]) + bytes(9)
    head += struct.pack(order + "HHI8xQ12xHHH6x", 4, machine, 1, 64, 64, 56, len(parts))
    offset = len(head) + 56 * len(parts)
    for kind, address, size, flags, contents in parts:
        head += struct.pack(order + "IIQQ8xQQ8x", kind, flags, offset, address, len(contents), size)
        offset += len(contents)
    return head + b"".join(part[-1] for part in parts)
