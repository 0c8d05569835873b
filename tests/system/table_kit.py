"""Reads compiled rules back, and makes the files that the tests of table readers need."""

import bisect
import json
import re
import struct

from harness import run, unspool


class Rules:
    def __init__(self, binary, *options, status=0):
        done = unspool("tables", "--json", *options, binary, status=status)
        self.complaints = done.stderr
        self.rows = [json.loads(line) for line in done.stdout.splitlines()]
        self.starts = [int(row["start"], 16) for row in self.rows]

    def at(self, address):
        row = self.rows[bisect.bisect_right(self.starts, address) - 1]
        return row if int(row["start"], 16) <= address < int(row["end"], 16) else None

    def brief(self, origin=0):
        """(start, end, the rule in words) for each row, with addresses counted from `origin`."""
        return [
            (int(row["start"], 16) - origin, int(row["end"], 16) - origin, in_words(row))
            for row in self.rows
        ]


def in_words(row):
    saved = [f"{name}={recipe}" for name, recipe in row["registers"].items()]
    flags = [flag for flag in ("outermost", "signal_frame", "signed_return") if row[flag]]
    return " ".join(filter(None, [row["cfa"], *saved, *flags]))


def as_readelf_prints(recipe):
    """In the notation of --debug-dump=frames-interp, less the numbers of registers."""
    if found := re.fullmatch(r"(\[?)cfa([-+]\d+)\]?", recipe):
        return ("c" if found[1] else "v") + found[2]
    return {"[": "exp", "(": "vexp"}.get(recipe[0]) or recipe.removesuffix("+0")


def extents(program):
    """(address, size) by the name of each symbol."""
    lines = (line.split() for line in run("nm", "--print-size", program).stdout.splitlines())
    return {w[3].split(".")[0]: (int(w[0], 16), int(w[1], 16)) for w in lines if len(w) == 4}


def section_place(binary, name):
    """(address, offset, size)"""
    listing = run("readelf", "--sections", "--wide", binary).stdout
    found = re.search(rf" {re.escape(name)} +\S+ +(\w+) (\w+) (\w+)", listing)
    return tuple(int(number, 16) for number in found.groups())


def without_section_headers(image):
    table, count = (
        (slice(40, 48), slice(60, 64)) if image[4] == 2 else (slice(32, 36), slice(48, 52))
    )
    image = bytearray(image)
    image[table], image[count] = bytes(len(image[table])), bytes(4)
    return image


IMAGE_BASE, TEXT = 0x10000, 0x20000


def assemble(output, triple, source, *flags):
    """Links assembly, by clang and lld, with its first instruction at TEXT."""
    places = f"-Wl,--image-base={IMAGE_BASE:#x},-Ttext={TEXT:#x},-e,{TEXT:#x}"
    link = ("-nostdlib", "-static", "-fuse-ld=lld", places)
    run(
        "clang", f"--target={triple}", *link, *flags, "-o", output, "-xassembler", "-", input=source
    )
    return output


# ELF machine, word size, byte order and flags.
CPUS = {
    "amd64": (62, 8, "<", 0),
    "x32": (62, 4, "<", 0),
    "x86": (3, 4, "<", 0),
    "arm": (40, 4, "<", 0x05000000),
    "armeb": (40, 4, ">", 0x05800000),
    "mips": (8, 4, ">", 0x1000),
    "ppc64": (21, 8, ">", 1),
    "s390x": (22, 8, ">", 0),
}
GOT, TABLE, TEXT_SIZE = 0x18000, 0x1C000, 0x1000


def elf_with(path, cpu, sections):
    """An executable with empty code at TEXT, a .got at GOT if given, and one table at TABLE."""
    machine, word_size, order, flags = CPUS[cpu]
    word = "Q" if word_size == 8 else "I"
    header = struct.Struct(f"{order}4s3B9xHHI3{word}I6H")
    section = struct.Struct(f"{order}II4{word}II2{word}")
    image = bytearray(TEXT + TEXT_SIZE)
    names, table = b"\0.shstrtab\0", bytes(section.size)
    for name, contents in {".text": bytes(TEXT_SIZE), **sections}.items():
        at = {".text": TEXT, ".got": GOT}.get(name, TABLE)
        assert at == TEXT or at + len(contents) <= TEXT
        image[at : at + len(contents)] = contents
        loading = {".text": (6, at), ".debug_frame": (0, 0)}.get(name, (2, at))
        table += section.pack(len(names), 1, *loading, at, len(contents), 0, 0, 1, 0)
        names += name.encode() + b"\0"
    table += section.pack(1, 3, 0, 0, len(image), len(names), 0, 0, 1, 0)

    extent = (0, 0, 0, len(image), len(image))
    fields = (1, 5, *extent, 0x1000) if word_size == 8 else (1, *extent, 5, 0x1000)
    segment = struct.pack(order + ("II6Q" if word_size == 8 else "8I"), *fields)
    image += names + bytes(-len(names) % 8)
    count = len(table) // section.size
    ident = (b"\x7fELF", word_size // 4, "<>".index(order) + 1, 1)
    sizes = (header.size, len(segment), 1, section.size, count, count - 1)
    start = header.pack(*ident, 2, machine, 1, TEXT, header.size, len(image), flags, *sizes)
    image[: header.size + len(segment)] = start + segment
    path.write_bytes(image + table)
    return path
