"""ARM's EXIDX and EXTAB, against readelf and against opcodes whose meaning the ABI gives."""

import base64
import re
import struct

import pytest
from harness import compile_program, functions, run, walk
from snapshots import write_json
from stacks import methods
from table_kit import (
    CPUS,
    GOT,
    IMAGE_BASE,
    TABLE,
    TEXT,
    TEXT_SIZE,
    Rules,
    assemble,
    elf_with,
    extents,
    in_words,
    without_section_headers,
)
from targets import TARGETS

ARM = TARGETS["arm"]
NAMES = [*(f"r{n}" for n in range(11)), "fp", "r12", "sp", "lr", "pc"]

# Both readings of an entry are run on one made-up machine, where no two words are alike.
REGISTERS = {name: (n + 1) << 24 for n, name in enumerate(NAMES)}


def word_at(address):
    return address * 0x9E3779B1 % 2**32


def run_readelfs_words(lines):
    """The caller's registers."""
    now = dict(REGISTERS)
    for line in lines:
        if found := re.fullmatch(r"vsp = vsp ([-+]) (\d+)", line):
            now["sp"] += int(found[1] + found[2])
        elif found := re.fullmatch(r"vsp = r(\d+)", line):
            now["sp"] = now[NAMES[int(found[1])]]
        elif found := re.fullmatch(r"pop \{D(\d+)(?:-D(\d+))?\}", line):
            now["sp"] += 8 * (int(found[2] or found[1]) - int(found[1]) + 1)
        elif line.startswith("pop {r"):
            popped, vsp = [NAMES[int(n)] for n in re.findall(r"\d+", line)], now["sp"]
            now["sp"] += 4 * len(popped)
            now |= {name: word_at(vsp + 4 * i) for i, name in enumerate(popped)}
        else:
            assert line == "finish"
    return now


def run_our_rule(row):
    def value(recipe, known):
        base, offset, loads = re.fullmatch(r"[(\[]?(\w+)([-+]\d+)( deref\)|\])?", recipe).groups()
        return word_at(known[base] + int(offset)) if loads else known[base] + int(offset)

    cfa = value(row["cfa"], REGISTERS)
    saved = {k: value(v, REGISTERS | {"cfa": cfa}) for k, v in row["registers"].items()}
    return REGISTERS | {"sp": cfa} | saved


def assert_agrees_with_readelf(binary):
    """Returns how many entries were compared, and how many of them name a personality routine."""
    rules = Rules(binary, "--only", "exidx")
    assert rules.complaints == ""
    parts = re.split(r"^0x(\w+)", run("readelf", "--unwind", binary).stdout, flags=re.M)
    starts, texts = [int(address, 16) for address in parts[1::2]], parts[2::2]
    compared = generic = 0
    for start, end, text in zip(starts, [*starts[1:], None], texts, strict=True):
        if start == end:  # a function with no code
            continue
        lines = re.findall(r"^  (?:0x\w\w +)+(.*)", text, re.M)
        row = rules.at(start)
        assert (row is None) == ("[cantunwind]" in text), hex(start)
        assert not row or not end or int(row["end"], 16) >= end
        # readelf decodes what follows a personality routine only if it can name the routine.
        if lines:
            assert run_our_rule(row) == run_readelfs_words(lines), hex(start)
            generic += "Personality routine" in text
        compared += bool(lines) or not row
    return compared, generic


@pytest.mark.large
@pytest.mark.parametrize("library", ["libc.so.6", "libstdc++.so.6", "ld-linux-armhf.so.3"])
def test_libraries_agree_with_readelf(library, record_property):
    compared, _ = assert_agrees_with_readelf(ARM.libraries / library)
    record_property("rows", compared)
    assert compared > (1 if library.startswith("ld") else 500)


@pytest.mark.large
def test_generic_personalities_agree_with_readelf(tmp_path, record_property):
    whole = ("-static", "-Wl,--whole-archive", "-lstdc++", "-Wl,--no-whole-archive", "-lm")
    program = compile_program(tmp_path / "shapes", "shapes.cpp", *whole, compiler=ARM.tool("gcc"))
    compared, generic = assert_agrees_with_readelf(program)
    record_property("rows", compared)
    assert generic > 500


DIRECTIVES = {
    "": "sp+0",
    ".save {r4, r5, lr}; .pad #16": "sp+28 r4=[cfa-12] r5=[cfa-8] lr=[cfa-4]",
    ".cantunwind": None,
    ".save {r7, lr}; .setfp r7, sp; .pad #64": "r7+8 r7=[cfa-8] lr=[cfa-4]",
    ".save {r0-r3}; .save {r4, r6, r11, lr}; .vsave {d8-d15}; .vsave {d16-d17}; .pad #70000": (
        "sp+70112 r0=[cfa-16] r1=[cfa-12] r2=[cfa-8] r3=[cfa-4]"
        " r4=[cfa-32] r6=[cfa-28] fp=[cfa-24] lr=[cfa-20]"
    ),
    ".personalityindex 2; .save {lr}": "sp+4 lr=[cfa-4]",
    ".personality routine; .save {r4, lr}; .vsave {d8}; .pad #2048; .handlerdata; .word 7": (
        "sp+2064 r4=[cfa-8] lr=[cfa-4]"
    ),
    ".movsp r12; .save {r12, lr}": "(sp+0 deref) r12=[sp+0] lr=[sp+4]",
}

ROUTINES = (
    ".globl __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1, __aeabi_unwind_cpp_pr2\n"
    + "".join(
        f"{name}:\n" for name in ("routine", *(f"__aeabi_unwind_cpp_pr{n}" for n in range(3)))
    )
)


def thumb_functions(bodies):
    return (
        ".syntax unified; .thumb\n"
        + ROUTINES
        + "".join(
            f".type f{n}, %function; f{n}: .fnstart; .space 16; .size f{n}, 16; {body}; .fnend\n"
            for n, body in enumerate(bodies)
        )
    )


def test_an_assemblers_directives_with_or_without_section_headers(tmp_path):
    program = assemble(tmp_path / "arm", "armv7-linux-gnueabihf", thumb_functions(DIRECTIVES))
    expected = [(16 * n, 16 * n + 16, rule) for n, rule in enumerate(DIRECTIVES.values()) if rule]
    assert Rules(program, "--only", "exidx").brief(TEXT) == expected
    program.write_bytes(without_section_headers(program.read_bytes()))
    assert Rules(program, "--only", "exidx").brief(TEXT) == expected


def test_a_walk_through_a_signal_frame(tmp_path):
    bodies = [
        ".save {r4, lr}",
        ".save {r0-r15}; .pad #32",
        ".pad #8",
        ".save {r7, lr}; .setfp r7, sp",
    ]
    source, entry = thumb_functions([*bodies, ""]), f"-Wl,-e,{TEXT + 16 * len(bodies):#x}"
    program = assemble(tmp_path / "arm", "armv7-linux-gnueabihf", source, entry)
    handler, restorer, leaf, caller, outer = (extents(program)[f"f{n}"][0] & ~1 for n in range(5))
    stack = 0x70000000
    # r7, sp, lr and pc are all that matter. The leaf was stopped at its first instruction.
    context = [0] * 7 + [stack + 128] + [0] * 5 + [stack + 112, caller + 9, leaf]
    words = [0, restorer + 3, *[0] * 8, *context, *[0] * 6, 0, outer + 5]
    memory = base64.b64encode(struct.pack(f"<{len(words)}I", *words)).decode()
    snapshot = {
        "snapshot": 1,
        "arch": "arm",
        "threads": [{"id": 1, "crashed": True, "registers": {"pc": handler + 4, "sp": stack}}],
        "memory": [{"address": stack, "base64": memory}],
        "modules": [{"path": "arm", "base": IMAGE_BASE, "size": 0x11000, "offset": 0}],
    }
    thread = walk(write_json(tmp_path / "crash.json", snapshot), program)["crashing_thread"]
    assert functions(thread) == ["f0", "f1", "f2", "f3", "f4"]
    assert methods(thread)[1:5] == ["exidx", "signal_frame", "exidx", "exidx"]
    assert [int(f["sp"], 16) - stack for f in thread["frames"][:5]] == [0, 8, 112, 120, 136]


def sections_of(cpu, entries, extab_at=GOT):
    """Entries are (offset in the code, a word for the index or opcodes to keep out of line)."""
    order, index, extab = CPUS[cpu][2], b"", b""
    for offset, word in entries:
        if isinstance(word, bytes):
            padded = word + b"\xb0" * (-(len(word) + 2) % 4)
            padded = bytes([0x81, len(padded) // 4]) + padded
            word = (extab_at + len(extab) - TABLE - len(index) - 4) % 2**31
            extab += b"".join(
                struct.pack(f"{order}I", *w) for w in struct.iter_unpack(">I", padded)
            )
        start = 0 if offset is None else TEXT + offset - TABLE - len(index)
        index += struct.pack(f"{order}II", start, word)
    return {".got": extab, ".ARM.exidx": index}


def index_of(path, cpu, entries):
    return Rules(elf_with(path, cpu, sections_of(cpu, entries)), "--only", "exidx")


def test_an_index_cut_at_every_length(tmp_path):
    """One that is cut between entries is a sound one, whose last function is longer."""
    entries = [(0, b"\xa8"), (16, 0x8002A8B0), (32, b"\x3f\x00\x41"), (48, 0x80A8B0B0)]
    whole, sections = index_of(tmp_path / "a", "arm", entries), sections_of("arm", entries)
    for size in range(8, 8 * len(entries)):
        cut = sections | {".ARM.exidx": sections[".ARM.exidx"][:size]}
        rules = Rules(elf_with(tmp_path / "b", "arm", cut), "--only", "exidx", status=None)
        assert rules.rows[: size // 8 - 1] == whole.rows[: size // 8 - 1]
        assert len(rules.rows) == size // 8 - bool(size % 8)
        assert ("damaged" in rules.complaints) == bool(size % 8)


def test_opcodes_cut_at_every_length_by_the_end_of_their_segment(tmp_path):
    entries = [(0, bytes.fromhex("3f 00 41 b1 0a 9b 42 84 80"))]
    for size in range(1, 13):
        sections = sections_of("arm", entries, TEXT + TEXT_SIZE - size)
        sections[".text"] = sections.pop(".got")[:size].rjust(TEXT_SIZE, b"\0")
        rules = Rules(elf_with(tmp_path / "a", "arm", sections), "--only", "exidx", status=None)
        assert ("damaged" in rules.complaints, len(rules.rows)) == (size < 12, size == 12)


OPCODES = {
    "3f 00 41": "sp+252",
    "b2 81 01": "sp+1032",
    "a2": "sp+12 r4=[cfa-12] r5=[cfa-8] r6=[cfa-4]",
    "a8": "sp+8 r4=[cfa-8] lr=[cfa-4]",
    "b1 0a": "sp+8 r1=[cfa-8] r3=[cfa-4]",
    "9b 42 84 80": "fp-4 fp=[cfa-8] lr=[cfa-4]",
    "88 01": "sp+8 r4=[cfa-8] pc=[cfa-4]",
    "b3 12": "sp+28",
    "b9": "sp+20",
    "c8 03 c9 80": "sp+40",
    "d7": "sp+64",
    "c5 c6 21 c7 0d": "sp+76",
    "b4 b5 84 00": "sp+8 lr=[cfa-4]",
    "01 b0 01": "sp+8",
    "a0 97 84 00": "r7+4 r4=[sp+0] lr=[cfa-4]",
    "82 00 01 84 00": "(sp+0 deref 12 plus) lr=[cfa-4]",
    "a0 94 80 02 95": "(sp+0 deref deref) r4=[sp+0] r5=[sp+0 deref]",
    "8e 00": "(sp+0 deref) lr=[sp+4] pc=[sp+8] signal_frame",
    "00 " * 1022: "sp+4088",
}


@pytest.mark.parametrize("cpu", ["arm", "armeb"])
def test_every_opcode(tmp_path, cpu):
    entries = [(4 * n, bytes.fromhex(opcodes)) for n, opcodes in enumerate(OPCODES)]
    rules = index_of(tmp_path / "arm", cpu, reversed(entries))
    assert [in_words(row) for row in rules.rows] == list(OPCODES.values())
    assert rules.brief(TEXT)[-1][1] == TEXT_SIZE and rules.complaints == ""
    for row in rules.rows:
        assert row["return_register"] == ("pc" if "pc" in row["registers"] else "lr")


def test_refusals_and_damage_leave_gaps(tmp_path):
    spare = ["9d", "9f", "b1 00", "b1 10", "b6", "c7 00", "ca", "d8", "ff", "00 b1", "82 00 " * 5]
    damaged = [*map(bytes.fromhex, spare), 0x83B0B0B0, 0x8101B0B0, 0x3FFFFFFF]
    words = [0x8000B0B0, 1, 0x808000B0, *damaged, 0x8001B0B0, 1]
    rules = index_of(tmp_path / "arm", "arm", [(4 * n, word) for n, word in enumerate(words)])
    last = 4 * (len(words) - 2)
    assert rules.brief(TEXT) == [(0, 4, "sp+4"), (last, last + 4, "sp+8")]
    assert f"damaged entries ({len(damaged)})" in rules.complaints


def test_an_entry_does_not_cover_for_those_that_a_snapshot_lacked(tmp_path):
    entries = [(0, 0x8000B0B0), (4, 0x8001B0B0), (None, 0), (12, 0x8002B0B0), (16, 1)]
    assert index_of(tmp_path / "arm", "arm", entries).brief(TEXT) == [
        (0, 4, "sp+4"),
        (12, 16, "sp+12"),
    ]
