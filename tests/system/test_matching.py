"""Which file describes which module: by id where there is one, and by layout where there is not."""

import re
import shutil
import struct

import pytest
from elf_files import NT_FILE, notes
from harness import compile_program, crash_to_minidump, functions, main_module, run, walk
from snapshots import Process, build_id, crash_to_core, write, write_json
from stacks import SIMPLE, assert_starts_with


def put_away(program, name="renamed"):
    """Moves it from where the snapshot says that it was, so that only --symbols finds it."""
    folder = program.parent / "symbols"
    folder.mkdir(exist_ok=True)
    return program.rename(folder / name)


@pytest.mark.parametrize("size", [4, 8, 16, 20, 64])
def test_build_ids_of_any_length(tmp_path, size):
    identity = bytes(range(1, size + 1))
    program = compile_program(tmp_path / "simple", "simple.c", f"-Wl,--build-id=0x{identity.hex()}")
    dump = crash_to_minidump(tmp_path / "crash.dmp", program)
    core = crash_to_core(tmp_path / "cores", program)
    symbols = put_away(program).parent
    guid = struct.unpack("<IHH8s", identity[:16].ljust(16, b"\0"))
    for report in (walk(dump, symbols), walk(core, symbols)):
        assert_starts_with(report["crashing_thread"], SIMPLE)
        assert main_module(report)["code_id"] == identity.hex()
        assert (
            main_module(report)["debug_id"]
            == "{:08X}{:04X}{:04X}".format(*guid) + guid[3].hex().upper() + "0"
        )


def test_ids_that_differ_only_beyond_the_debug_id(tmp_path):
    right, wrong = (f"-Wl,--build-id=0x{'ab' * 19}{last}" for last in ("01", "02"))
    program = compile_program(tmp_path / "simple", "simple.c", right)
    dump = crash_to_minidump(tmp_path / "crash.dmp", program)
    kept = put_away(program)
    other = compile_program(program, "simple.c", wrong, "-O0")
    assert not main_module(walk(dump, other))["loaded_symbols"]
    assert_starts_with(walk(dump, other, kept)["crashing_thread"], SIMPLE)


def test_the_hash_of_text_stands_in_for_a_build_id(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c", "-Wl,--build-id=none")
    dump = crash_to_minidump(tmp_path / "crash.dmp", program)
    report = walk(dump, put_away(program))
    assert_starts_with(report["crashing_thread"], SIMPLE)
    assert report["warnings"] == []


def test_a_hash_that_covers_only_part_of_the_code_is_warned_of(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c", "-static", "-Wl,--build-id=none")
    (warning,) = walk(crash_to_minidump(tmp_path / "crash.dmp", program))["warnings"]
    assert "matched by its first 4 KiB" in warning


def test_many_copies_do_not_crowd_out_a_debug_file(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c")
    dump = crash_to_minidump(tmp_path / "crash.dmp", program)
    whole = put_away(program, "z")
    for number in range(20):
        run("strip", "-o", whole.parent / f"copy{number}", whole)
    assert_starts_with(walk(dump, whole.parent)["crashing_thread"], SIMPLE)


def test_a_stripped_binary_and_its_debug_file(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c")
    debug = tmp_path / "simple.debug"
    run("objcopy", "--only-keep-debug", program, debug)
    run("strip", program)
    dump = crash_to_minidump(tmp_path / "crash.dmp", program)
    stripped = put_away(program)
    assert functions(walk(dump, stripped)["crashing_thread"])[:3] == [None] * 3
    assert_starts_with(walk(dump, debug)["crashing_thread"], SIMPLE[:1])
    for order in ((stripped, debug), (debug, stripped)):
        assert_starts_with(walk(dump, *order)["crashing_thread"], SIMPLE)


@pytest.fixture(scope="module", params=[("gcc",), ("gcc", "-no-pie"), ("clang", "-fuse-ld=lld")])
def crash(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crash")
    compiler, *flags = request.param
    program = compile_program(folder / "simple", "simple.c", *flags, compiler=compiler)
    return program, crash_to_core(folder / "cores", program)


@pytest.mark.parametrize("form", [{}, {"padded": True}, {"full": True}])
def test_minidumps_as_breakpad_writes_them(crash, tmp_path, form):
    dump = Process.of_core(crash[1]).identify().as_minidump(**form)
    report = walk(write(tmp_path / "crash.dmp", dump))
    assert_starts_with(report["crashing_thread"], SIMPLE)
    assert (report["pid"], report["warnings"]) == (77, [])
    assert report["crashing_thread"]["stop_reason"] == "end_of_stack"


def test_a_debug_id_alone(crash, tmp_path):
    def guid_record(path):
        return b"RSDS" + build_id(path)[:16].ljust(16, b"\0") + bytes(4) + b"name\0"

    report = walk(write(tmp_path / "crash.dmp", Process.of_core(crash[1]).as_minidump(guid_record)))
    assert_starts_with(report["crashing_thread"], SIMPLE)
    assert main_module(report)["code_id"] is None


def without_ids(core, folder):
    process = Process.of_core(core)
    zero_guid = process.as_minidump(lambda _: b"RSDS" + bytes(21))
    return write_json(folder / "crash.json", process.as_json()), write(
        folder / "crash.dmp", zero_guid
    )


def test_without_an_id_the_name_and_layout_must_fit(crash, tmp_path):
    program, core = crash
    impostor = compile_program(tmp_path / "simple", "simple.c", "-static")
    renamed = shutil.copy(program, tmp_path / "renamed")
    for snapshot in without_ids(core, tmp_path):
        report = walk(snapshot, impostor, program)
        assert_starts_with(report["crashing_thread"], SIMPLE)
        assert report["warnings"] == [
            "the snapshot has no id for simple, so it was matched by name and layout"
        ]
        refused = walk(snapshot, impostor, renamed)
        assert functions(refused["crashing_thread"]) == [None]
        assert re.match("a file named simple was not used", refused["warnings"][0])


def test_one_entry_for_a_whole_module_needs_no_id(crash, tmp_path):
    program, core = crash
    process = Process.of_core(core)
    process.mappings = [(str(program), *process.modules()[str(program)], 0)]
    report = walk(write_json(tmp_path / "crash.json", process.as_json()), program)
    assert_starts_with(report["crashing_thread"], SIMPLE)


def test_a_snapshot_that_lists_only_the_mapping_with_the_code(crash, tmp_path):
    process = Process.of_core(crash[1]).identify()
    pc = next(iter(process.threads.values()))["rip"]
    process.mappings = [m for m in process.mappings if m[1] <= pc < m[2]]
    report = walk(write_json(tmp_path / "crash.json", process.as_json()))
    assert_starts_with(report["crashing_thread"], SIMPLE)


@pytest.mark.parametrize("distance", [2**20, 2**40])
def test_a_file_that_is_loaded_twice(crash, tmp_path, distance):
    process = Process.of_core(crash[1]).identify()
    own = [m for m in process.mappings if m[0] == str(crash[0])]
    other = [
        (path, a - distance, b - distance, offset) for path, a, b, offset in own if a > distance
    ]
    process.mappings = [(f"{path} (deleted)", *rest) for path, *rest in own + other]
    process.build_ids = {process.mappings[0][0]: build_id(crash[0])}
    report = walk(write_json(tmp_path / "crash.json", process.as_json()), crash[0])
    assert_starts_with(report["crashing_thread"], SIMPLE)
    assert [module["filename"] for module in report["modules"]] == ["simple"] * (1 + bool(other))


def test_a_core_that_lists_no_files(crash, tmp_path):
    program, core = crash
    image = bytearray(core.read_bytes())
    (header,) = (at for kind, at, _ in notes(image) if kind == NT_FILE)
    image[header + 8 : header + 12] = b"none"
    report = walk(write(tmp_path / "core", image), program)
    assert_starts_with(report["crashing_thread"], SIMPLE)
    assert main_module(report)["filename"] == "simple"
    listed = walk(core)
    assert report["threads"] == listed["threads"]
    assert [m["code_id"] for m in report["modules"]] == [m["code_id"] for m in listed["modules"]]
    assert report["warnings"] == []
