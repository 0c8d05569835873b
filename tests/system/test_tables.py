"""SFrame, against readelf's reading of the same tables and against tables built here."""

import re
import struct
from functools import partial

import pytest
from harness import PROGRAMS, compile_program, crash_to_minidump, functions, run, unspool, walk
from stacks import LAYERS, assert_starts_with, methods
from table_kit import TABLE, TEXT, Rules, as_readelf_prints, elf_with, extents

SFRAME = "-Wa,--gsframe"


def assert_sframe_agrees_with_readelf(binary):
    rules = Rules(binary, "--only", "sframe")
    checked = 0
    for entry in run("readelf", "--sframe", binary).stdout.split("func idx")[1:]:
        start, size = re.search(r"pc = (\w+), size = (\d+)", entry).groups()
        stubs = range(int(start, 16), int(start, 16) + int(size), 16) if "[m]" in entry else [0]
        for offset, cfa, fp, ra in re.findall(r"^ +(\w{16}) +(\S+) +(\S+) +(\S+)", entry, re.M):
            for stub in stubs:
                row = rules.at(stub + int(offset, 16))
                saved = {k: as_readelf_prints(v) for k, v in row["registers"].items()}
                assert row["cfa"].replace("rsp", "sp").replace("rbp", "fp") == cfa
                assert saved.get("rbp", saved.get("fp", "u")) == fp
                assert saved.get("lr", "u") + "[s]" * row["signed_return"] == ra
                assert saved.get("rip", "c-8") == "c-8"
                checked += 1
    assert checked > 10
    return rules


def test_sframe_alone_unwinds(tmp_path):
    program = compile_program(
        tmp_path / "layers", "layers.c", PROGRAMS / "layers_library.c", SFRAME
    )
    run("objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", program)
    assert_sframe_agrees_with_readelf(program)
    thread = walk(crash_to_minidump(tmp_path / "crash.dmp", program))["crashing_thread"]
    assert_starts_with(thread, LAYERS)
    assert (methods(thread)[1:4], thread["stop_reason"]) == (["sframe"] * 3, "end_of_stack")


def test_a_realigned_function_that_sframe_1_cannot_describe(tmp_path):
    program = compile_program(tmp_path / "awkward", "awkward.c", SFRAME)
    dump = crash_to_minidump(tmp_path / "crash.dmp", program, "realigned")
    truth = walk(dump)["crashing_thread"]["frames"]
    run("objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", program)
    thread = walk(dump)["crashing_thread"]
    assert methods(thread)[1:4] == ["sframe", "frame_pointer", "sframe"]
    assert [(f["pc"], f["sp"]) for f in thread["frames"]] == [(f["pc"], f["sp"]) for f in truth]


@pytest.mark.large
@pytest.mark.parametrize("order", ["-mlittle-endian", "-mbig-endian"])
def test_sframe_on_arm64(tmp_path, order):
    flags = (order, SFRAME, "-O0", "-mbranch-protection=pac-ret", "-nostdlib", "-static", "-emain")
    program = compile_program(
        tmp_path / "simple", "simple.c", *flags, compiler="aarch64-linux-gnu-gcc"
    )
    assert any(row["signed_return"] for row in assert_sframe_agrees_with_readelf(program).rows)


def test_the_richer_table_wins(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c", SFRAME)
    assert {row["source"] for row in Rules(program).rows} == {"eh_frame"}


# Debian's assembler writes only version 1, so the later ones are put together here.

FROM_SP, REPEATS, SIGNAL = 1, 0x10, 0x80


def row(offset, *words, info=FROM_SP, order="<"):
    return struct.pack(f"{order}HB{len(words)}h", offset, info | len(words) << 1 | 1 << 5, *words)


def function(start, size, *rows, info=0, flexible=False, repeat=0):
    return start, size, rows, info | 1, flexible, repeat  # with two-byte addresses


def sframe_section(version, entries, relative, order="<", abi=3, fixed_ra=-8):
    heads, rows = b"", b""
    for start, size, own, info, flexible, repeat in entries:
        start -= 28 + len(heads) if relative else 0
        if version == 2:
            heads += struct.pack(f"{order}iIIIBB2x", start, size, len(rows), len(own), info, repeat)
        else:
            heads += struct.pack(f"{order}qII", start, size, len(rows))
            rows += struct.pack(f"{order}HBBB", len(own), info, flexible, repeat)
        rows += b"".join(own)
    counts = (len(entries), sum(len(entry[2]) for entry in entries), len(rows), 0, len(heads))
    header = (0xDEE2, version, 4 * relative, abi, 0, fixed_ra, 0, *counts)
    return struct.pack(f"{order}HBBBbbB5I", *header) + heads + rows


def with_only_sframe(program, section):
    (program.parent / "section").write_bytes(section)
    replace = ("-R", ".eh_frame", "-R", ".eh_frame_hdr", "--add-section")
    run("objcopy", *replace, f".sframe={program.parent / 'section'}", program)
    return program


@pytest.mark.parametrize(("version", "relative"), [(2, False), (2, True), (3, True)])
def test_later_versions_of_sframe(tmp_path, version, relative):
    program = compile_program(tmp_path / "awkward", "awkward.c")
    main = extents(program)["main"][0]
    entries = [
        function(main, 16, row(0, 8), row(4, 300, -16), row(8, 16, -16, info=0), row(12)),
        function(main + 32, 24, row(0, 8), row(5, 16), info=REPEATS, repeat=8),
    ]
    rules = Rules(with_only_sframe(program, sframe_section(version, entries, relative)))
    stubs = [
        (32 + stub + at, cfa, None)
        for stub in (0, 8, 16)
        for at, cfa in ((0, "rsp+8"), (5, "rsp+16"))
    ]
    assert [
        (int(r["start"], 16) - main, r["cfa"], r["registers"].get("rbp")) for r in rules.rows
    ] == [
        (0, "rsp+8", None),
        (4, "rsp+300", "[cfa-16]"),
        (8, "rbp+16", "[cfa-16]"),
        (12, None, None),
        *stubs,
    ]
    assert rules.at(main + 12)["outermost"] and not rules.at(main + 16) and not rules.at(main + 56)


def test_flexible_rows_walk_a_realigned_stack(tmp_path):
    program = compile_program(tmp_path / "awkward", "awkward.c", "-fcf-protection=none")
    where, dwarf = extents(program), Rules(program)
    dump = crash_to_minidump(tmp_path / "crash.dmp", program, "realigned")
    expected = walk(dump)["crashing_thread"]
    caller, main = (dwarf.at(int(frame["module_offset"], 16)) for frame in expected["frames"][1:3])
    saved_cfa = int(re.fullmatch(r"\(rbp(-\d+) deref\)", caller["cfa"])[1])

    at_rbp = 6 << 3 | 3
    entries = [
        function(*where["fault"], row(0, 8)),
        function(*where["realigned"], row(0, at_rbp, saved_cfa, 0, at_rbp, 0), flexible=True),
        function(*where["main"], row(0, int(main["cfa"].removeprefix("rsp")))),
        function(*where["handler"], row(0, 7 << 3 | 1, 0, 5 << 3 | 1, 0), flexible=True),
        function(*where["trap"], info=SIGNAL),
        function(*where["_start"]),
    ]
    rules = Rules(with_only_sframe(program, sframe_section(3, entries, True)))
    assert rules.at(where["realigned"][0])["registers"] == {"rbp": "[rbp+0]", "rip": "[cfa-8]"}
    assert rules.at(where["handler"][0])["registers"] == {"rip": "rdi+0"}
    assert rules.at(where["trap"][0])["signal_frame"] and rules.at(where["_start"][0])["outermost"]
    thread = walk(dump)["crashing_thread"]
    assert (functions(thread), methods(thread)[1:4]) == (functions(expected), ["sframe"] * 3)


def test_a_newer_sframe_is_refused_by_name(tmp_path):
    program = with_only_sframe(
        compile_program(tmp_path / "simple", "simple.c"), sframe_section(4, [], True)
    )
    assert "version 4; versions 1 to 3 are read" in unspool("tables", program, status=1).stderr


def s390x_rules(tmp_path, version, *rows, flexible=False):
    entries = [function(TEXT - TABLE, 32, *rows, flexible=flexible)]
    section = sframe_section(version, entries, True, order=">", abi=4, fixed_ra=0)
    return Rules(elf_with(tmp_path / "s390x", "s390x", {".sframe": section}), "--only", "sframe")


big_row = partial(row, order=">")


@pytest.mark.parametrize("version", [2, 3])
def test_sframe_on_s390x(tmp_path, version):
    rows = (
        big_row(0, 0),
        big_row(6, 0, -48, -72),
        big_row(10, 21, -48),
        big_row(14, 21, 0, -72, info=0),
    )
    rules = s390x_rules(tmp_path, version, *rows)
    assert rules.brief(TEXT) == [
        (0, 6, "r15+160"),
        (6, 10, "r15+160 r11=[cfa-72] r14=[cfa-48]"),
        (10, 14, "r15+328 r14=[cfa-48]"),
        (14, 32, "r11+328 r11=[cfa-72]"),
    ]
    assert {row["return_register"] for row in rules.rows} == {"r14"}


def test_an_s390x_leaf_saves_registers_in_others(tmp_path):
    f0, f2, r15 = 16, 17, 15
    odd = s390x_rules(tmp_path, 2, big_row(0, 2, f0 << 1 | 1, f2 << 1 | 1))
    words = (r15 << 3 | 1, 2, f0 << 3 | 1, 0, f2 << 3 | 1, 0)
    flexible = s390x_rules(tmp_path, 3, big_row(0, *words), flexible=True)
    assert odd.brief(TEXT) == flexible.brief(TEXT) == [(0, 32, "r15+176 r11=f2+0 r14=f0+0")]
