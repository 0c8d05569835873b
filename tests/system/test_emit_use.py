"""Emitted files at work: in gdb, in `unspool walk` and on the server."""

import re

import pytest
from emit_kit import emit
from harness import compile_program, crash_to_minidump, functions, run, walk
from server_kit import UNWIND
from snapshots import allow_cores, build_id, crash_to_core
from stacks import SIMPLE, assert_starts_with, methods, pcs
from targets import TARGETS

pytest_plugins = ["server_fixtures"]

FORMATS = {"sframe": "sframe", "debug-frame": "debug_frame"}


def hide_tables_from_gdb(program):
    """Renames them, which unlike removing them leaves every address where it was."""
    image = program.read_bytes()
    for name in b".eh_frame", b".eh_frame_hdr", b".debug_frame", b".ARM.exidx":
        image = image.replace(name + b"\0", name.swapcase() + b"\0")
    program.write_bytes(image)


def gdb_backtrace(gdb, program, core, debug_folder):
    """Each frame's pc and function."""
    settings = (f"set debug-file-directory {debug_folder}", "set backtrace past-main on")
    options = [word for setting in settings for word in ("-iex", setting)]
    done = run(gdb, "-batch", "-nx", *options, "-ex", "backtrace 20", program, core)
    return sorted(set(re.findall(r"^#(\d+) +(?:(0x\w+) in )?(<.*>|\S+)", done.stdout, re.M)))


def assert_gdb_needs_the_emitted_file(gdb, program, core, expected):
    folder, name = program.parent / "debug", build_id(program).hex()
    truth = gdb_backtrace(gdb, program, core, folder)
    assert len(truth) >= 4
    assert [function for _, _, function in truth if function in expected] == expected
    table = emit(program, program.parent / "table", "debug-frame").path
    hide_tables_from_gdb(program)
    assert gdb_backtrace(gdb, program, core, folder) != truth

    (folder / ".build-id" / name[:2]).mkdir(parents=True)
    table.rename(folder / ".build-id" / name[:2] / f"{name[2:]}.debug")
    assert gdb_backtrace(gdb, program, core, folder) == truth


@pytest.mark.parametrize(
    ("case", "linking", "expected"),
    [("realigned", "-pie", ["fault", "realigned", "main"]), ("handler", "-static", ["main"])],
)
def test_gdb_unwinds_by_an_emitted_debug_frame(tmp_path, case, linking, expected):
    program = compile_program(tmp_path / "awkward", "awkward.c", "-g0", linking)
    core = crash_to_core(tmp_path / "cores", program, case)
    assert_gdb_needs_the_emitted_file("gdb", program, core, expected)


@pytest.mark.large
@pytest.mark.parametrize("name", ["arm64", "arm", "mips", "ppc", "s390x"])
def test_gdb_unwinds_other_cpus(tmp_path, name):
    # With no names, gdb cannot find a prologue to read in place of the tables.
    target = TARGETS[name]
    flags = ("-g0", "-static", "-s", "-fasynchronous-unwind-tables")
    program = compile_program(tmp_path / "simple", "simple.c", *flags, compiler=target.tool("gcc"))
    run(*target.runner, program, status=None, cwd=tmp_path, preexec_fn=allow_cores)
    (core,) = tmp_path.glob("qemu_*.core")
    assert_gdb_needs_the_emitted_file("gdb-multiarch", program, core, [])


@pytest.fixture(params=FORMATS)
def crashed(request, tmp_path):
    """A program that has lost its tables, its minidump, its true stack and the emitted table."""
    program = compile_program(tmp_path / "simple", "simple.c", "-fstack-protector-all")
    dump = crash_to_minidump(tmp_path / "crash.dmp", program)
    truth = walk(dump)["crashing_thread"]
    table = emit(program, tmp_path / "table", request.param).path
    run("objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", program)
    return program.rename(tmp_path / "moved"), dump, truth, table, FORMATS[request.param]


def test_walk_takes_it_alone_or_beside_the_binary(crashed):
    program, dump, truth, table, method = crashed
    alone = walk(dump, table)["crashing_thread"]
    assert (pcs(alone), functions(alone)[:3]) == (pcs(truth), [None] * 3)
    assert methods(alone)[1:4] == [method] * 3
    assert method not in methods(walk(dump, program)["crashing_thread"])
    for files in (program, table), (table, program):
        report = walk(dump, *files)
        assert_starts_with(report["crashing_thread"], SIMPLE)
        assert pcs(report["crashing_thread"]) == pcs(truth)
        assert (methods(report["crashing_thread"])[1:4], report["warnings"]) == ([method] * 3, [])


def test_the_server_takes_it_alone_or_beside_the_binary(crashed, server):
    program, dump, truth, table, method = crashed
    for upload, names in (table, [None] * 3), (program, functions(truth)[:3]):
        server.upload(upload)
        thread = server.request("POST", UNWIND, dump.read_bytes()).json()["crashing_thread"]
        assert (pcs(thread)[:4], functions(thread)[:3]) == (pcs(truth)[:4], names)
        assert methods(thread)[1:4] == [method] * 3
