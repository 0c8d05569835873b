"""Finding the tables in a file that hides them, and choosing among a module's files."""

import lzma
import struct

import pytest
from harness import compile_program, crash_to_minidump, run, unspool, walk
from snapshots import write
from stacks import methods, pcs
from table_kit import Rules, extents, section_place, without_section_headers
from targets import TARGETS

PAGE = 4096


def eh_frame_of(binary):
    rules = Rules(binary, "--only", "eh_frame")
    assert rules.complaints == ""
    return rules.brief()


def without_names(image):
    return image[:62] + bytes(2) + image[64:]


def with_wrong_names(image):
    """The symbols' names stand in for the sections'."""
    (names,) = struct.unpack_from("<H", image, 62)
    return image[:62] + struct.pack("<H", names - 1) + image[64:]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize(
    "hide", [bytearray, without_section_headers, without_names, with_wrong_names]
)
def test_the_header_does_not_matter(tmp_path, linker, hide):
    program = compile_program(
        tmp_path / "shapes", "shapes.cpp", f"-fuse-ld={linker}", compiler="g++"
    )
    expected, image = eh_frame_of(program), program.read_bytes()
    address, offset, _ = section_place(program, ".eh_frame_hdr")
    table = section_place(program, ".eh_frame")[0]
    last_cie = run("readelf", "-wf", program).stdout.rsplit(" CIE\n", 1)[0].rsplit("\n", 1)[1]
    for header in (
        image[offset : offset + 12],
        bytes(12),
        struct.pack("<4BiI", 1, 0x1B, 3, 0x3B, -address, 0),
        struct.pack("<4BiI", 1, 0x3B, 3, 0x3B, table - address, 0),
        struct.pack("<4BiI", 1, 0x3B, 3, 0x3B, table + int(last_cie[:8], 16) - address, 1000),
    ):
        changed = hide(image[:offset] + header + image[offset + 12 :])
        assert eh_frame_of(write(tmp_path / "changed", changed)) == expected


def test_a_static_binary_with_nothing_that_points_to_its_tables(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c", "-static")
    assert "GNU_EH_FRAME" not in run("readelf", "--segments", program).stdout
    dump = crash_to_minidump(tmp_path / "crash.dmp", program)
    expected, whole = eh_frame_of(program), walk(dump)["crashing_thread"]
    write(program, without_section_headers(program.read_bytes()))
    bare = walk(dump)["crashing_thread"]
    assert eh_frame_of(program) == expected
    assert pcs(bare) == pcs(whole) and set(methods(bare)[1:]) == {"eh_frame"}


@pytest.mark.parametrize("library", ["libc.so.6", "libstdc++.so.6"])
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.large] * (name != "amd64"))
        for name in TARGETS
        if name != "arm"
    ],
)
def test_the_search_finds_just_what_the_section_holds(tmp_path, name, library):
    binary = TARGETS[name].libraries / library
    bare = write(tmp_path / "bare", without_section_headers(binary.read_bytes()))
    assert eh_frame_of(bare) == eh_frame_of(binary)


def test_a_page_that_a_snapshot_lacked_costs_only_its_entries(tmp_path):
    libc = TARGETS["amd64"].libraries / "libc.so.6"
    whole, (_, offset, size) = Rules(libc, "--only", "eh_frame"), section_place(libc, ".eh_frame")
    image = without_section_headers(libc.read_bytes())
    holes = range(offset // PAGE + 3, (offset + size) // PAGE, 8)
    for page in holes:
        image[page * PAGE : (page + 1) * PAGE] = bytes(PAGE)
    left = Rules(write(tmp_path / "image", image), "--only", "eh_frame")
    assert 0.75 < len(left.rows) / len(whole.rows) < 0.95
    for row, (start, end, _) in zip(left.rows, left.brief(), strict=True):
        true = whole.at(start)
        assert (row["cfa"], row["registers"]) == (true["cfa"], true["registers"])
        assert end <= int(true["end"], 16)


def test_other_tables_are_found_without_names(tmp_path):
    flags = ("-Wa,--gsframe",), ("-fno-asynchronous-unwind-tables",)
    for table, options in zip(("sframe", "debug_frame"), flags, strict=True):
        program = compile_program(tmp_path / table, "simple.c", *options)
        nameless = write(tmp_path / "nameless", without_names(program.read_bytes()))
        assert Rules(nameless, "--only", table).brief() == Rules(program, "--only", table).brief()


def test_embedded_tables_add_to_the_outer_files(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c", "-fno-asynchronous-unwind-tables")
    expected = Rules(program, "--only", "debug_frame").brief()
    _, offset, size = section_place(program, ".debug_frame")
    table = program.read_bytes()[offset : offset + size]
    first = 4 + struct.unpack_from("<I", table)[0]
    second = first + 4 + struct.unpack_from("<I", table, first)[0]
    halves = {"inner": table[:second], "outer": table[:first] + table[second:]}
    for name, half in halves.items():
        update = f"--update-section=.debug_frame={write(tmp_path / 'half', half)}"
        run("objcopy", update, program, tmp_path / name)
        assert Rules(tmp_path / name, "--only", "debug_frame").brief() != expected
    packed = write(tmp_path / "inner.xz", lzma.compress((tmp_path / "inner").read_bytes()))
    run("objcopy", f"--add-section=.gnu_debugdata={packed}", tmp_path / "outer")
    assert Rules(tmp_path / "outer", "--only", "debug_frame").brief() == expected


def extract(program, output, name, contents):
    """A file with the program's build id and no contents but one table."""
    run("objcopy", "--only-keep-debug", "-R.comment", "-R.debug_*", "-R.sframe", program, output)
    run("objcopy", f"--add-section={name}={write(output.with_suffix('.table'), contents)}", output)
    output.with_suffix(".table").unlink()
    return output


def test_a_file_of_one_table_fills_gaps_and_displaces_nothing(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c", "-fno-asynchronous-unwind-tables")
    dump = crash_to_minidump(tmp_path / "crash.dmp", program)
    whole = walk(dump)["crashing_thread"]
    _, offset, size = section_place(program, ".debug_frame")
    true = program.read_bytes()[offset : offset + size]
    # Larger than the true table, with narrower functions, and wrong: each byte is outermost.
    start, length = extents(program)["load"]
    false = struct.pack("<IiBBBbB3B", 12, -1, 1, 0, 1, -8, 16, 7, 16, 0)
    false += b"".join(struct.pack("<IIQQ", 20, 0, start + n, 1) for n in range(length))
    poorer = extract(program, tmp_path / "poorer", ".debug_frame", false)
    assert pcs(walk(dump, poorer, program)["crashing_thread"]) == pcs(whole)

    better = extract(program, tmp_path / "better", ".debug_frame", true)
    run("strip", program)
    thread = walk(dump, better, program)["crashing_thread"]
    assert pcs(thread) == pcs(whole) and methods(thread)[1:4] == ["debug_frame"] * 3

    compile_program(program, "simple.c")
    dump = crash_to_minidump(tmp_path / "again.dmp", program)
    poorer = extract(program, tmp_path / "poorer", ".debug_frame", false)
    assert methods(walk(dump, poorer, program)["crashing_thread"])[1:4] == ["eh_frame"] * 3


@pytest.mark.parametrize("table", ["sframe", "debug-frame"])
def test_an_emitted_table_changes_nothing_beside_its_binary(tmp_path, table):
    program = compile_program(tmp_path / "awkward", "awkward.c", "-Wa,--gsframe")
    dump = crash_to_minidump(tmp_path / "crash.dmp", program, "realigned")
    unspool("tables", program, "--emit", table, "--output", tmp_path / "emitted")
    assert walk(dump, tmp_path / "emitted", program)["threads"] == walk(dump, program)["threads"]
