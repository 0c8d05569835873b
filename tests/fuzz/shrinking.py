"""Makes ELF files small enough to fuzz, and leaves every address as it was."""

import re
import struct
from collections.abc import Iterator
from itertools import accumulate

from elf_files import PT_LOAD, Segment, order_of, program_headers, unpack, word_size_of

BLOCK = 64
ZEROS = bytes(BLOCK)
SHORTEST_HOLE = 8  # in blocks
SHT_NOBITS = 8


def pack_into(out: bytearray, at: int, fields: str, *values: int) -> None:
    word = "Q" if word_size_of(out) == 8 else "I"
    struct.pack_into(order_of(out) + fields.replace("W", word), out, at, *values)


def section_headers(elf: bytes) -> Iterator[tuple[int, int, int]]:
    """(where its offset is written, that offset, its size in the file)"""
    word = word_size_of(elf)
    start, size, count = unpack(elf, "W10xHH", elf, 24 + 2 * word)
    for at in range(start, start + size * count, size or 1):
        kind, offset, length = unpack(elf, f"4xI{2 * word}xWW", elf, at)
        yield at + 8 + 2 * word, offset, 0 if kind == SHT_NOBITS else length


def blocks_to_keep(elf: bytes) -> bytes:
    """A 1 or a 0 for each."""
    kept = bytearray(elf[at : at + BLOCK] != ZEROS for at in range(0, len(elf), BLOCK))
    whole = [(s.offset, s.size) for s in program_headers(elf) if s.kind != PT_LOAD]
    for at, offset, size in section_headers(elf):
        whole += [(offset, size), (at - BLOCK // 2, BLOCK * 3 // 2)]
    for offset, size in whole:
        for block in range(offset // BLOCK, min(len(kept), (offset + size) // BLOCK + 1)):
            kept[block] = 1
    return re.sub(
        b"\0+", lambda run: run[0] if len(run[0]) >= SHORTEST_HOLE else b"\1" * len(run[0]), kept
    )


def pieces_of(segment: Segment, kept: bytes) -> Iterator[Segment]:
    """Each reaches in memory up to the next."""
    first, end = segment.offset // BLOCK, segment.offset + segment.size
    runs = re.finditer(b"^\1*|\1+", kept[first : -(-end // BLOCK)])
    spans = [[min(max((first + n) * BLOCK, segment.offset), end) for n in r.span()] for r in runs]
    reaches = [*(start for start, _ in spans[1:]), segment.offset + segment.memory_size]
    for (start, stop), reach in zip(spans, reaches, strict=True):
        address = segment.address + start - segment.offset
        yield Segment(PT_LOAD, segment.flags, start, address, stop - start, reach - start)


def without_holes(elf: bytes) -> bytes:
    """Cuts out the long runs of zeros that lie in no section, by splitting segments."""
    kept = blocks_to_keep(elf)
    kept_before = [0, *accumulate(kept)]

    def moved(offset: int) -> int:
        return kept_before[offset // BLOCK] * BLOCK + offset % BLOCK

    out = bytearray().join(elf[n * BLOCK : (n + 1) * BLOCK] for n, keep in enumerate(kept) if keep)
    for at, offset, _ in section_headers(elf):
        pack_into(out, moved(at), "W", moved(offset))
    segments = [
        piece._replace(offset=moved(piece.offset))
        for segment in program_headers(elf)
        for piece in (pieces_of(segment, kept) if segment.kind == PT_LOAD else [segment])
    ]
    word = word_size_of(elf)
    out += bytes(-len(out) % 8)
    pack_into(out, 24 + word, "WW", len(out), moved(unpack(elf, "W", elf, 24 + 2 * word)[0]))
    pack_into(out, 32 + 3 * word, "H", len(segments))
    for kind, flags, offset, address, *sizes in segments:
        place = offset, address, address, *sizes
        fields = (kind, flags, *place, 8) if word == 8 else (kind, *place, flags, 4)
        out += struct.pack(order_of(elf) + ("II6Q" if word == 8 else "8I"), *fields)
    return bytes(out)


def shrunk(file: bytes) -> bytes:
    """Anything but a sound ELF file stays as it is."""
    try:
        return min(file, without_holes(file), key=len) if file[:4] == b"\x7fELF" else file
    except (struct.error, IndexError, ValueError):
        return file
