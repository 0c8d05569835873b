"""The smallest Go program has a table of 300 KB, so this cuts one down to its first functions."""

import os
import struct
from pathlib import Path

from dwarf_kit import symbol_addresses
from elf_files import loaded
from harness import PROGRAMS, run
from table_kit import TABLE, TEXT, elf_with

MAGIC_1_18 = 0xFFFFFFF0
MACHINE = 18  # where an ELF header has it
FUNCTIONS = 24
EXCERPT = 1536  # of each of the table's parts
MODULE_WORDS, MODULE_TEXT = 42, 22
HEADER = struct.Struct("<I4s8Q")
INLINE_TREE, ABSENT = 3, 0xFFFFFFFF


def inline_tree(record: bytes, fixed_size: int) -> int:
    (list_count,) = struct.unpack_from("<I", record, 28)
    data = struct.unpack_from(f"<{record[fixed_size - 1]}I", record, fixed_size + 4 * list_count)
    return int(data[INLINE_TREE]) if len(data) > INLINE_TREE else ABSENT


def go_excerpt(folder: Path, cpu: str) -> bytes:
    program = folder / "rows"
    port = os.environ | {"GOARCH": cpu}
    run("go", "build", "-trimpath", "-ldflags=-w", "-o", program, PROGRAMS / "rows.go", env=port)
    image = program.read_bytes()

    def read(address: int, size: int) -> bytes:
        (segment,) = (s for s in loaded(image) if 0 <= address - s.address < s.size)
        return image[segment.offset + address - segment.address :][:size]

    module_at = symbol_addresses(program)["runtime.firstmoduledata"]
    module = list(struct.unpack(f"<{MODULE_WORDS}Q", read(module_at, 8 * MODULE_WORDS)))
    magic, sizes, _, _, _, *parts, list_at = HEADER.unpack(read(module[0], HEADER.size))
    data_word, fixed_size = (38, 40) if magic == MAGIC_1_18 else (40, 44)

    listed = list(struct.iter_unpack("<II", read(module[0] + list_at, 8 * (FUNCTIONS + 1))))
    first, last = listed[0][1], listed[-1][1]
    records = read(module[0] + list_at + first, last - first)
    entries = b"".join(struct.pack("<II", pc, at - first + 8 * len(listed)) for pc, at in listed)
    first_tree = min(inline_tree(records[at - first :], fixed_size) for _, at in listed[:-1])
    trees = read(module[data_word] + first_tree, EXCERPT)

    starts = [HEADER.size + EXCERPT * n for n in range(len(parts) + 1)]
    table = HEADER.pack(magic, sizes, FUNCTIONS, 0, 0, *starts)
    table += b"".join(read(module[0] + at, EXCERPT) for at in parts) + entries + records
    trees_at = TABLE + 8 * MODULE_WORDS
    module[0:2] = trees_at + EXCERPT, trees_at + EXCERPT + HEADER.size
    module[MODULE_TEXT], module[data_word] = TEXT, (trees_at - first_tree) % 2**64
    section = struct.pack(f"<{MODULE_WORDS}Q", *module) + trees + table
    excerpt = elf_with(folder / "excerpt", "amd64", {".noptrdata": section}).read_bytes()
    return bytes(excerpt[:MACHINE] + image[MACHINE : MACHINE + 2] + excerpt[MACHINE + 2 :])
