"""Writes amd64 ELF files and their DWARF byte by byte, at sizes that an assembler is slow for."""

import struct
from dataclasses import dataclass

BUILD_ID = bytes(range(1, 21))
TEXT = 0x1000
PROGBITS, SYMTAB, STRTAB, NOTE = 1, 2, 3, 7
ALLOCATED, CODE, COMPRESSED = 2, 6, 0x800


@dataclass
class Section:
    name: str
    contents: bytes | None  # None shares those of the section before
    kind: int = PROGBITS
    flags: int = 0
    link: int = 0


def uleb(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + uleb(value >> 7)


def sleb(value):
    if -64 <= value < 64:
        return bytes([value & 127])
    return bytes([value & 127 | 128]) + sleb(value >> 7)


def counted(contents):
    return struct.pack("<I", len(contents)) + contents


def block(contents):
    return uleb(len(contents)) + contents


def elf(code, *sections):
    """A library that is loaded whole, with `code` at TEXT. `sections` are numbered from 1."""
    note = struct.pack("<III4s", 4, len(BUILD_ID), 3, b"GNU") + BUILD_ID
    own = Section(".note.gnu.build-id", note, NOTE, ALLOCATED)
    body, table, names = bytearray(TEXT) + code, [bytes(64)], bytearray(b"\0.text\0.shstrtab\0")
    at, size = TEXT, len(code)

    def header(name, kind, flags, at, size, link=0):
        address = at if flags & ALLOCATED else 0
        return struct.pack("<II4QI4xQ8x", name, kind, flags, address, at, size, link, 1)

    for section in *sections, own:
        if section.contents is not None:
            body += bytes(-len(body) % 8)
            at, size = len(body), len(section.contents)
            body += section.contents
        table.append(header(len(names), section.kind, section.flags, at, size, section.link))
        names += section.name.encode() + b"\0"
    table.append(header(1, PROGBITS, CODE, TEXT, len(code)))
    table.append(header(7, STRTAB, 0, len(body), len(names)))
    body += names + bytes(-(len(body) + len(names)) % 8)
    sizes = (64, 56, 1, 64, len(table), len(table) - 1)
    head = struct.pack("<7s9xHHI3Q4x6H", b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, len(body), *sizes)
    head += struct.pack("<II24x3Q", 1, 5, len(body), len(body), 0x1000)
    body[: len(head)] = head
    return bytes(body) + b"".join(table)


def symbols(strings, entries):
    """They go first among the sections. An entry is (place in `strings`, address, size)."""
    table = b"".join(struct.pack("<IBxHQQ", name, 0x12, 0xFFF1, *rest) for name, *rest in entries)
    return Section(".symtab", bytes(24) + table, SYMTAB, link=2), Section(
        ".strtab", strings, STRTAB
    )


def named(names, size=1):
    """Symbols for functions that follow one another from TEXT."""
    strings, entries = bytearray(1), []
    for n, name in enumerate(names):
        entries.append((len(strings), TEXT + size * n, size))
        strings += name + b"\0"
    return symbols(strings, entries)


def debug_frame(functions, start=b"\x0c\x07\x08\x90\x01", code_unit=1, data_unit=-8):
    """Each of `functions` is (address, size, program). By default they start as after a call."""
    common = counted(b"\xff\xff\xff\xff\1\0" + uleb(code_unit) + sleb(data_unit) + b"\x10" + start)
    entries = (counted(struct.pack("<4xQQ", at, size) + program) for at, size, program in functions)
    return Section(".debug_frame", common + b"".join(entries))


def line_program(files, program, line_base=0, line_range=1, step=1):
    """Of version 4, whose special opcodes start at 13."""
    header = struct.pack("<BBBbBB", step, 1, 1, line_base, line_range, 13)
    header += bytes([0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0])
    header += b"".join(name + bytes(4) for name in files) + b"\0"
    return counted(b"\4\0" + counted(header) + program)


def set_address(address):
    return struct.pack("<3BQ", 0, 9, 2, address)


END_SEQUENCE = b"\0\1\1"

# The attributes of each are those that its function below writes.
ABBREVIATIONS = Section(
    ".debug_abbrev",
    bytes([1, 0x11, 1, 0x10, 0x17, 0x11, 1, 0x12, 6, 0, 0])
    + bytes([2, 0x2E, 1, 0x6E, 0x0E, 0x11, 1, 0x12, 6, 0, 0])
    + bytes([3, 0x1D, 1, 0x6E, 0x0E, 0x55, 0x17, 0x58, 0x0F, 0x59, 0x0F, 0, 0, 0]),
)


def unit(children, size, lines=0):
    """It covers `size` bytes from TEXT, and its line program is at `lines`."""
    return counted(struct.pack("<HIBBIQI", 4, 0, 8, 1, lines, TEXT, size) + children + b"\0")


def function(name, address, size):
    """`name` is a place in .debug_str. Its children and a zero must follow, as for `inlined`."""
    return struct.pack("<BIQI", 2, name, address, size)


def inlined(name, ranges, file, line):
    """`ranges` is a place in .debug_ranges."""
    return struct.pack("<BII", 3, name, ranges) + uleb(file) + uleb(line)


def range_list(ranges):
    return b"".join(struct.pack("<QQ", a - TEXT, b - TEXT) for a, b in ranges) + bytes(16)
