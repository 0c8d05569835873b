"""Crashes that no process had, and so are small and the same in every run."""

import gzip
import struct
from collections.abc import Iterator
from pathlib import Path

from cpu_layouts import CPUS
from dwarf_kit import symbol_addresses
from elf_files import NT_AUXV, NT_FILE, NT_PRSTATUS, NT_SIGINFO, PF_R, PF_W, make_core, pages
from harness import compile_program, run
from made_up import STACK, Program
from members import join
from table_kit import TEXT, elf_with
from test_cfi import Section
from text_seeds import PROGRAM, SNAPSHOT, SYMBOLS

LIBRARY = 0x7F00_0000_0000
AT_PHDR, AT_ENTRY = 3, 9


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def cores(folder: Path) -> Iterator[bytes]:
    """Each holds a whole library, as a core does once the file has been deleted."""
    flags = "-shared", "-fPIC", "-nostdlib", "-g0", "-Wl,-z,noseparate-code"
    library = compile_program(folder / "liblayers.so", "layers_library.c", *flags)
    image, cpu = library.read_bytes(), CPUS["amd64"]
    pc = LIBRARY + symbol_addresses(library)["library_each"]
    registers = {"rip": pc, "rsp": STACK, "rbp": STACK}
    status = struct.pack("<12xH18xI76x", 11, 7) + words(
        *(registers.get(r, 0) for r in cpu.registers)
    )
    mapped = list(pages(image, LIBRARY))
    files = words(len(mapped), 1) + b"".join(words(*place[:3]) for place in mapped)
    notes = [
        (b"CORE", NT_PRSTATUS, status.ljust(336, b"\0")),
        (b"CORE", NT_SIGINFO, struct.pack("<iii4xQ", 11, 0, 1, 0x45)),
        (b"CORE", NT_AUXV, words(AT_PHDR, LIBRARY + 64, AT_ENTRY, pc, 0, 0)),
        (b"CORE", NT_FILE, files + b"/lib/liblayers.so (deleted)\0" * len(mapped)),
    ]
    regions = [(a, b - a, rights, image[at:][: b - a]) for a, b, at, rights in mapped]
    regions.append((STACK, 4096, PF_R | PF_W, words(*range(pc + 8, pc + 40))))
    for listed in notes, notes[:-1]:
        core = make_core(cpu.machine, listed, regions)
        yield core
        yield join(core, [SYMBOLS])
        yield join(core, [("symbols/liblayers.so", image)])


def json_snapshots(_: Path) -> Iterator[bytes]:
    yield join(SNAPSHOT, [SYMBOLS, ("rules", b"prefix parse_row\n")])
    yield join(PROGRAM.snapshot(["load"] * 1100, os="android", time=1769860800), [SYMBOLS])
    yield join(gzip.compress(SNAPSHOT, mtime=0), [SYMBOLS])
    yield join(run("zstd", input=SNAPSHOT, text=False).stdout, [SYMBOLS])


def expressions(folder: Path) -> Iterator[bytes]:
    """Each operation of DWARF 3, with values on the stack and bytes for any operand."""
    for first in range(0, 0xA0, 16):
        section = Section().cie()
        for operation in range(first, first + 16):
            code = bytes([0x33, 0x32, 0x31, operation, 1, 0x96 * (operation < 0x28), 0x96])
            section.fde(TEXT + operation, 1, f"16 03 {len(code):02x} {code.hex()}")
        yield elf_with(folder / "app", "amd64", {".eh_frame": section.contents}).read_bytes()


def long_names(_: Path) -> Iterator[bytes]:
    """An index stores such names as pieces of one another."""
    types = ", ".join(f"std::vector<table::Column{n}, std::allocator<char> >" for n in range(8))
    yield Program("app", [f"load{n}<{types}>({types[20 * n :]})" for n in range(6)]).symbols()
