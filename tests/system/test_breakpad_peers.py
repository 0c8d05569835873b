"""Real crashes, walked with the Breakpad files that Mozilla's dump_syms or Unspool makes."""

import hashlib
import re
import uuid
from pathlib import Path

import pytest
from cross_crashes import build_for, crash_on, retell, symbols_for
from foreign_minidump import WINDOWS, Dump, Module, rsds
from harness import PEERS, PROGRAMS, compile_program, crash_to_minidump, run, unspool, walk
from snapshots import Process, write_json
from stacks import at, methods, pcs, places
from sym_kit import APP
from targets import TARGETS

pytestmark = pytest.mark.large


def dump_syms(binary, output):
    run(PEERS / "dump_syms", "--inlines", "--output", output, binary)
    return output


def outline(thread):
    """dump_syms does not qualify an inlined function that has no linkage name."""
    calls = [
        (name.rsplit("::")[-1].split("(")[0] if inlined else name, file, line)
        for name, file, line, inlined in places(thread)
    ]
    return pcs(thread), calls, thread["stop_reason"]


@pytest.mark.parametrize(
    ("compiler", "source", "flags"),
    [
        ("gcc", "layers.c", [PROGRAMS / "layers_library.c"]),
        ("clang", "layers.c", [PROGRAMS / "layers_library.c", "-no-pie"]),
        ("g++", "shapes.cpp", []),
        ("gcc", "simple.c", ["-O0"]),
    ],
)
def test_the_frames_are_those_of_the_binary(tmp_path, compiler, source, flags):
    program = compile_program(tmp_path / "program", source, *flags, compiler=compiler)
    dump = crash_to_minidump(tmp_path / "crash.dmp", program)
    expected = walk(dump, program)["crashing_thread"]
    sym = dump_syms(program, tmp_path / "renamed.sym")
    stripped = tmp_path / "stripped"
    run("strip", "-o", stripped, program)
    program.unlink()
    for symbols, table in ([sym], "breakpad"), ([sym, stripped], "eh_frame"):
        report = walk(dump, *symbols)
        assert outline(report["crashing_thread"]) == outline(expected)
        assert (methods(report["crashing_thread"])[1], report["warnings"]) == (table, [])


def disguise(process, folder, make, made):
    """Leaves a Breakpad file as all that can be found of each module, by giving it another id."""
    for path in process.build_ids:
        if path not in made:
            made[path] = make(path, folder / "made.sym").read_text()
        other = hashlib.sha1(path.encode()).digest()
        system, cpu = made[path].split()[1:3]
        head = f"MODULE {system} {cpu} {uuid.UUID(bytes_le=other[:16]).hex}0 {Path(path).name}"
        body = re.sub(r"\A.*\n(INFO .*\n)*", "", made[path])
        (folder / f"{Path(path).name}.sym").write_text(f"{head}\n{body}")
        process.build_ids[path] = other
    (folder / "made.sym").unlink(missing_ok=True)
    snapshot = process.as_json()
    for module in snapshot["modules"]:
        module["path"] = Path(module["path"]).name
    # A reporter keeps none of the files' code.
    files = [extent for path, extent in process.modules().items() if path in made]
    snapshot["memory"] = [
        piece
        for piece, (at, _) in zip(snapshot["memory"], process.memory, strict=True)
        if not any(start <= at < end for start, end in files)
    ]
    return write_json(folder.parent / "crash.json", snapshot)


def emit(binary, output):
    unspool("tables", binary, "--derived", "--emit", "sym", "--output", output)
    return output


MAKERS = [(name, dump_syms) for name in ("amd64", "x86", "arm64")]
MAKERS += [(name, emit) for name in TARGETS]


@pytest.fixture(scope="module", params=MAKERS, ids=lambda p: f"{p[0]}-{p[1].__name__}")
def built(request, tmp_path_factory):
    name, make = request.param
    path = tmp_path_factory.mktemp(name) / "hard_stacks"
    return TARGETS[name], build_for(TARGETS[name], path, "hard_stacks.c", "-fno-ipa-cp"), make, {}


@pytest.mark.parametrize(
    "case", ["null", "plain", "siginfo", "realigned", "last_call", "assertion", "threads"]
)
def test_hard_stacks_with_nothing_but_breakpad_files(tmp_path, built, case):
    target, program, make, made = built
    handled = case in ("plain", "siginfo")
    core = crash_on(target, tmp_path / "crash", program, case, handled_faults=handled)
    expected = walk(core, *symbols_for(target, program))
    process = retell(core, expected, target, program)
    core.unlink()
    (folder := tmp_path / "symbols").mkdir()
    report = walk(disguise(process, folder, make, made), folder)
    for thread, truth in zip(report["threads"], expected["threads"], strict=True):
        detail = [(f["function"], f["unwound_by"]) for f in thread["frames"]]
        assert (pcs(thread), thread["stop_reason"]) == (pcs(truth), "end_of_stack"), detail
        assert "breakpad" in methods(thread)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(
    ("name", "triple"), [("x86", "i686"), ("amd64", "x86_64"), ("arm64", "aarch64")]
)
def test_windows_code_and_the_tables_of_its_pdb(tmp_path, name, triple, level):
    target, exe, sym = TARGETS[name], tmp_path / "app.exe", tmp_path / "app.sym"
    flags = (f"--target={triple}-pc-windows-msvc", "-g", "-gcodeview", level, "-ffreestanding")
    flags += ("-funwind-tables", "-fno-stack-protector")
    flags += ("-fno-omit-frame-pointer",) * (name == "arm64")  # as Windows requires
    run("clang", *flags, "-c", "-o", tmp_path / "app.obj", PROGRAMS / "windows.c")
    layout = (f"/base:{APP:#x}", "/filealign:4096", "/entry:start", "/subsystem:console")
    run("lld-link", "/debug", "/nodefaultlib", *layout, f"/out:{exe}", tmp_path / "app.obj")
    # It finds the program from the PDB. The other way round needs a build with its HTTP feature.
    debug_id = dump_syms(exe.with_suffix(".pdb"), sym).read_text().split()[3]

    loader = build_for(target, tmp_path / "loader", "pe_loader.c")
    process = Process.of_core(crash_on(target, tmp_path / "crash", loader, exe, APP))
    codeview = rsds(b"app.pdb", int(debug_id[32:], 16), uuid.UUID(debug_id[:32]).bytes_le)
    dump = Dump(WINDOWS, name, modules=[Module("app.exe", codeview)], registers=process.crashed)
    ((dump.stack_at, dump.stack),) = process.memory
    thread = walk(dump.write(tmp_path / "crash.dmp"), sym)["crashing_thread"]
    marks = ("fault", "pops_arguments", "inlined", "realigned", "growing", "saving", "start")
    found = [(name.split("(")[0], *rest) for name, *rest in places(thread) if name]
    assert [place[0] for place in found] == list(marks), methods(thread)
    # A PDB's lines for inlined code do not always survive conversion.
    physical = [at("windows.c", mark) for mark in marks if mark != "inlined"]
    assert [place for place in found if not place[-1]] == physical
    assert "scan" not in methods(thread)
