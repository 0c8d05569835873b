"""Walks where tables are absent or no help: traced code, conventions and the scan."""

import json
import re
import shutil
import struct
from base64 import b64encode

import pytest
from cross_crashes import EVERY_TARGET, build_for, crash_on, retell, symbols_for
from harness import PROGRAMS, compile_program, crash_to_minidump, functions, run, walk
from snapshots import crash_to_core, write_json
from stacks import methods, pcs
from table_kit import Rules
from targets import TARGETS

NO_EH_FRAME = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
GUESSES = {"link_register", "frame_pointer", "prologue", "scan"}


def own_functions(thread, program):
    return [frame["function"] for frame in thread["frames"] if frame["module"] == program.name]


def without_tables(target, binary, copy, *options):
    """Blanks them, which unlike removing them leaves every address where it was."""
    copy.parent.mkdir(exist_ok=True)
    run(target.tool("objcopy"), *options, binary, copy)
    image = bytearray(copy.read_bytes())
    listing = run("readelf", "-SW", copy).stdout
    for offset, size in re.findall(r"\.(?:eh_frame|ARM\.exidx) +\w+ +\w+ (\w+) (\w+)", listing):
        image[int(offset, 16) : int(offset, 16) + int(size, 16)] = bytes(int(size, 16))
    copy.write_bytes(image)
    return copy


@pytest.fixture(params=EVERY_TARGET)
def target(request):
    return TARGETS[request.param]


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path / "crash", ignore_errors=True)  # cores are large


@pytest.mark.parametrize("flags", [("-O0",), ("-O2",), ("-Os",)])
def test_traced_code_gives_what_tables_give(target, folder, flags):
    program = build_for(target, folder / "unaided", "unaided.c", *flags)
    core = crash_on(target, folder / "crash", program, "switched")
    expected = walk(core, *symbols_for(target, program))["crashing_thread"]
    assert functions(expected)[:4] == ["fault", "choose", "switched", "main"]

    stripped = without_tables(target, program, folder / "stripped" / "unaided", "--strip-all")
    program.unlink()
    thread = walk(core, *symbols_for(target, stripped))["crashing_thread"]
    assert (pcs(thread), thread["stop_reason"]) == (pcs(expected), "end_of_stack")
    assert [f["sp"] for f in thread["frames"]] == [f["sp"] for f in expected["frames"]]
    # An s390x leaf saves fp in a floating-point register, and qemu's cores leave those out.
    assert set(methods(thread)[1:4]) <= GUESSES - ({"scan"} if target.cpu != "s390x" else set())


@pytest.mark.parametrize("filler", ["0", "41414141"])
def test_one_overwritten_return_address_ends_the_walk(target, folder, filler):
    program = build_for(target, folder / "unaided", "unaided.c")
    core = crash_on(target, folder / "crash", program, "dented", filler)
    bare = without_tables(target, program, folder / "bare" / "unaided", "--strip-debug")
    for binary in program, bare:
        thread = walk(core, *symbols_for(target, binary))["crashing_thread"]
        assert (functions(thread), thread["stop_reason"]) == (["fault", "dent"], "bad_unwind_info")
        program.unlink(missing_ok=True)


def test_every_stack_of_a_stripped_static_program_is_seen_to_end(target, folder):
    flags = (PROGRAMS / "layers_library.c", "-static", "-s")
    program = build_for(target, folder / "program", "layers.c", *flags)
    report = walk(crash_on(target, folder / "crash", program), program)
    assert [thread["stop_reason"] for thread in report["threads"]] == ["end_of_stack"] * 3
    assert report["crashing_thread"]["frame_count"] == 5


def test_an_abort_is_signed_by_the_program(target, folder):
    program = build_for(target, folder / "unaided", "unaided.c", "-static")
    report = walk(crash_on(target, folder / "crash", program, "littered"), program)
    assert report["signature"] == "give_up"


@pytest.mark.large
def test_musl_has_no_tables(folder):
    program = compile_program(folder / "unaided", "unaided.c", "-static", compiler="musl-gcc")
    thread = walk(crash_to_core(folder / "crash", program, "littered"), program)["crashing_thread"]
    assert functions(thread)[-6:-2] == ["abort", "give_up", "littered", "main"]
    assert ("scan" in methods(thread), thread["stop_reason"]) == (False, "end_of_stack")


@pytest.mark.large
def test_clangs_arm_code_realigns_with_bfc_and_keeps_no_way_back_from_a_handler(folder):
    target = TARGETS["arm"]
    flags = (f"--target={target.triple}", "-fuse-ld=lld", "-g0")
    program = compile_program(folder / "unaided", "unaided.c", *flags, compiler="clang")
    core = crash_on(target, folder / "crash", program, "handled")
    thread = walk(core, *symbols_for(target, program))["crashing_thread"]
    assert own_functions(thread, program) == [
        "give_up_at_once",
        "fault",
        "handled",
        "main",
        "_start",
    ]


def test_derived_rules_agree_with_the_compilers_in_a_stripped_library(target, tmp_path):
    """Wherever both start from one register. They differ a little in padding and landing pads."""
    library = target.libraries / "libc.so.6"
    if target.cpu == "arm":  # its libc has only EXIDX
        library = build_for(target, tmp_path / "own.so", "workload.cpp", "-shared", "-fPIC")
    given = Rules(library)
    bare = without_tables(target, library, tmp_path / "bare" / "library.so", "--strip-all")
    derived = Rules(bare, "--derived")
    assert {row["source"] for row in derived.rows} <= GUESSES
    compared = agreeing = covered = 0
    rows = [row for row in given.rows if row["source"] != "exidx" and row["cfa"]]
    for row in rows:
        if ours := derived.at(int(row["start"], 16)):
            covered += 1
            if ours["cfa"].split("+")[0] == row["cfa"].split("+")[0]:
                compared += 1
                agreeing += ours["cfa"] == row["cfa"]
    assert covered >= 0.9 * len(rows) > 100
    assert agreeing >= 0.97 * compared > 100


def snapshot_with_unknown_libraries(target, folder, program, *arguments):
    """Of the stack alone, so that nothing shows the libraries' code."""
    core = crash_on(target, folder / "crash", program, *arguments)
    report = walk(core, *symbols_for(target, program))
    process = retell(core, report, target, program)
    sp = process.crashed[process.cpu.sp]
    process.memory = [(at, held) for at, held in process.memory if at <= sp < at + len(held)]
    snapshot = process.as_json()
    for module in snapshot["modules"]:
        if module["path"] != str(program):
            module["build_id"] = "ab" * 16 + module.get("build_id", "")[:8]
    return write_json(folder / "crash.json", snapshot), report["crashing_thread"]


def test_the_scan_finds_the_program_beneath_an_unknown_libc(target, folder):
    # Position-independent MIPS code calls libc through a register, which could hold anything.
    flags = ["-fno-pie", "-no-pie", "-mplt"] if target.cpu == "mips" else []
    program = build_for(target, folder / "unaided", "unaided.c", "-Wl,-z,now", *flags)
    snapshot, truth = snapshot_with_unknown_libraries(target, folder, program, "littered")
    thread = walk(snapshot, program)["crashing_thread"]
    assert own_functions(thread, program)[:3] == ["give_up", "littered", "main"]
    assert set(pcs(thread)) <= set(pcs(truth))
    by_function = dict(zip(functions(thread), methods(thread), strict=True))
    assert by_function["give_up"] in GUESSES
    assert by_function["main"] not in GUESSES


def test_a_stale_frame_record_that_points_into_an_unknown_library_is_passed_over(tmp_path):
    program = compile_program(tmp_path / "unaided", "unaided.c", "-O0", "-no-pie")
    listing = run("objdump", "-d", program).stdout
    stale, true = (
        int(re.search(rf"call .*<{callee}>\n *(\w+):", listing)[1], 16)
        for callee in ("choose", "abort@plt")
    )
    sp, library = 0x7FFF0000, 0x7F0000000000
    stack = [sp + 32, stale, 0, 0, 0, library + 0x2345, 0, 0, 0, true, 0, 0]
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    snapshot = {
        "arch": "amd64",
        "threads": [{"registers": {"pc": library + 0x1234, "sp": sp, "fp": 0}}],
        "memory": [{"address": sp, "base64": b64encode(struct.pack("<12Q", *stack)).decode()}],
        "modules": [
            {"path": "unaided", "base": 0x400000, "size": 0x10000, "build_id": build_id},
            {"path": "libunknown.so", "base": library, "size": 0x10000, "build_id": "ab" * 20},
        ],
    }
    (thread,) = walk(write_json(tmp_path / "crash.json", snapshot), program)["threads"]
    assert int(pcs(thread)[1], 16) == true


@pytest.mark.large
@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("x86", "-fno-omit-frame-pointer"),
        ("arm64", "-fno-omit-frame-pointer"),
        ("arm", "-marm"),
        ("arm", "-marm -mapcs-frame"),
        ("riscv64", "-fno-omit-frame-pointer"),
        ("ppc", ""),
        ("ppc64le", ""),
        ("s390x", "-mbackchain"),
    ],
)
def test_chains_are_followed_with_no_binary_at_all(folder, name, flag):
    target = TARGETS[name]
    program = build_for(target, folder / "unaided", "unaided.c", "-O0", *flag.split())
    snapshot, truth = snapshot_with_unknown_libraries(target, folder, program, "switched")
    program.unlink()
    thread = walk(snapshot)["crashing_thread"]
    # Nothing tells whether the link register holds a leaf's caller or a spent address.
    callers = pcs(truth)[2:4]
    assert callers in (pcs(thread)[1:3], pcs(thread)[2:4])
    assert methods(thread)[2] == "frame_pointer"


@pytest.mark.large
def test_a_link_register_without_a_frame_pointer_doubles_no_frame(folder):
    target = TARGETS["arm64"]
    flags = ("-O0", "-g0", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
    program = compile_program(
        folder / "unaided", "unaided.c", f"--target={target.triple}", *flags, compiler="clang"
    )
    path, truth = snapshot_with_unknown_libraries(target, folder, program, "switched")
    snapshot = json.loads(path.read_text())
    (crashed,) = snapshot["threads"]
    crashed["registers"] = {name: crashed["registers"][name] for name in ("pc", "sp", "lr")}
    assert pcs(walk(write_json(path, snapshot), program)["crashing_thread"])[:2] == pcs(truth)[:2]
    assert functions(walk(path, program)["crashing_thread"]).count("choose") == 1


def test_a_signal_frame_in_a_vdso_whose_code_was_left_out(folder):
    """As Breakpad and Crashpad list it. amd64's own is in libc, so that plays the part here."""
    target = TARGETS["amd64"]
    program = build_for(target, folder / "program", "hard_stacks.c")
    core = crash_on(target, folder / "crash", program, "siginfo", handled_faults=1)
    report = walk(core)
    process = retell(core, report, target, program)
    sp = process.crashed["rsp"]
    process.memory = [(at, held) for at, held in process.memory if at <= sp < at + len(held)]
    snapshot = process.as_json()
    for module in snapshot["modules"]:
        if module["path"].endswith("libc.so.6"):
            module.update(path="linux-gate.so", build_id="ab" * 20)
    thread = walk(write_json(folder / "crash.json", snapshot))["crashing_thread"]
    assert pcs(thread)[:6] == pcs(report["crashing_thread"])[:6]
    assert methods(thread)[3] == "signal_frame"


def test_a_call_within_the_vdso_is_no_signal(tmp_path):
    sp, vdso, program = 0x7FFF0000, 0x7F0000000000, 0x400000
    stack = [sp + 256] * 64  # wherever a signal frame would hold one, there is a stack pointer
    stack[:4] = [sp + 16, vdso + 0x900, 0, program + 0x1100]
    snapshot = {
        "arch": "amd64",
        "threads": [{"registers": {"pc": vdso + 0x700, "sp": sp, "fp": sp}}],
        "memory": [{"address": sp, "base64": b64encode(struct.pack("<64Q", *stack)).decode()}],
        "modules": [
            {"path": "program", "base": program, "size": 0x2000},
            {"path": "[vdso]", "base": vdso, "size": 0x2000},
        ],
    }
    (thread,) = walk(write_json(tmp_path / "crash.json", snapshot))["threads"]
    assert [int(pc, 16) for pc in pcs(thread)] == [vdso + 0x700, vdso + 0x900, program + 0x1100]


@pytest.mark.large
def test_a_signal_frame_is_found_above_a_handler_that_has_only_its_frame_pointer(folder):
    target = TARGETS["arm64"]
    program = build_for(target, folder / "program", "hard_stacks.c")
    core = crash_on(target, folder / "crash", program, "nested", handled_faults=1)
    truth = walk(core, *symbols_for(target, program))["crashing_thread"]
    interrupted = truth["frames"][methods(truth).index("signal_frame")]
    thread = walk(core)["crashing_thread"]
    assert (interrupted["pc"], interrupted["sp"]) in [(f["pc"], f["sp"]) for f in thread["frames"]]


def test_tables_overrule_a_resemblance_to_the_start_of_a_thread(tmp_path):
    program = compile_program(tmp_path / "unaided", "unaided.c", "-static")
    dump = crash_to_minidump(tmp_path / "crash.dmp", program, "look_alike")
    assert functions(walk(dump)["crashing_thread"])[:3] == ["fault", "call_then_exit", "main"]


def test_assembly_whose_table_says_nothing(tmp_path):
    program = compile_program(tmp_path / "unaided", "unaided.c")
    dump = crash_to_minidump(tmp_path / "crash.dmp", program, "unannounced")
    thread = walk(dump)["crashing_thread"]
    assert functions(thread)[:4] == ["fault", "call_unannounced", "unannounced", "main"]
    assert (methods(thread)[2], thread["stop_reason"]) == ("prologue", "end_of_stack")


def test_tables_may_lead_to_a_lower_stack(folder):
    program = compile_program(folder / "unaided", "unaided.c")
    thread = walk(crash_to_core(folder / "crash", program, "two_stacks"))["crashing_thread"]
    assert own_functions(thread, program) == [
        *("fault", "call_on_stack", "back_up", "call_on_stack", "two_stacks", "main", "_start")
    ]
    assert thread["stop_reason"] == "end_of_stack"


def test_lld_gives_its_stubs_no_tables(tmp_path):
    program = compile_program(tmp_path / "unaided", "unaided.c", "-fuse-ld=lld")
    listing = run("objdump", "-d", "-j", ".plt", program).stdout.splitlines()
    stub = int(next(line for line in listing if line.endswith("<abort@plt>:")).split()[0], 16)
    assert Rules(program).at(stub) is None
    row = Rules(program, "--derived").at(stub)
    assert (row["source"], row["cfa"]) == ("link_register", "rsp+8")


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_debug_frame(tmp_path, method):
    program = compile_program(tmp_path / "unaided", "unaided.c", *NO_EH_FRAME)
    run("objcopy", f"--compress-debug-sections={method}", program)
    thread = walk(crash_to_minidump(tmp_path / "crash.dmp", program, "switched"))["crashing_thread"]
    assert methods(thread)[1:5] == ["debug_frame"] * 4
    assert thread["frames"][0]["file"].endswith("unaided.c")


def test_names_and_tables_in_gnu_debugdata(target, folder):
    program = build_for(target, folder / "unaided", "unaided.c", *NO_EH_FRAME)
    objcopy, inner = target.tool("objcopy"), folder / "inner"
    run(objcopy, "--only-keep-debug", program, inner)
    run(objcopy, "--strip-debug", "--keep-section=.debug_frame", inner)
    run("xz", inner)
    run(objcopy, "--strip-all", f"--add-section=.gnu_debugdata={inner}.xz", program)
    core = crash_on(target, folder / "crash", program, "switched")
    thread = walk(core, *symbols_for(target, program))["crashing_thread"]
    assert functions(thread)[:4] == ["fault", "choose", "switched", "main"]
    assert methods(thread)[1:4] == ["debug_frame"] * 3
