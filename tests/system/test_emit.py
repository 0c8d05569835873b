"""What `unspool tables --emit` writes, against our own reader and readelf."""

import re

import pytest
from emit_kit import (
    SFRAME_CPUS,
    assert_readelf_agrees,
    assert_round_trip,
    emit,
    emit_sframe,
    listing,
    new_binutils,
    quiet_readelf,
    sframe_view,
    whole_view,
)
from harness import compile_program, run, unspool
from snapshots import build_id
from table_kit import assemble
from targets import TARGETS

AMD64 = SFRAME_CPUS["amd64"]
LIBC, LIBSTDCXX = "libc.so.6", "libstdc++.so.6"
BARE = ("-nostdlib", "-static", "-Wl,--build-id")
DERIVED = ("link_register", "frame_pointer", "prologue")
large = pytest.mark.large


def for_target(name, *more):
    return pytest.param(name, *more, marks=[] if name == "amd64" else [large])


@pytest.fixture(scope="module")
def unusual(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("unusual") / "unusual", "unusual_rules.s", *BARE)


def identity(path):
    header = run("readelf", "--file-header", path).stdout
    return re.findall(r"(?:Class|Data|ABI|Machine|Entry.*|Flags):.*", header), build_id(path)


def view_of_known_values(row, address):
    saved, rest = whole_view(row, address)
    return {name: recipe for name, recipe in saved.items() if recipe != "undefined"}, rest


@pytest.mark.parametrize(
    ("target", "library"),
    [for_target(name, LIBC) for name in TARGETS]
    + [for_target(name, LIBSTDCXX) for name in ("amd64", "arm")],
)
def test_debug_frame_holds_every_rule_of_a_library(tmp_path, target, library):
    binary = TARGETS[target].libraries / library
    emitted = emit(binary, tmp_path / "table", "debug-frame")
    assert emitted.report == ""
    rows = assert_round_trip(listing(binary), emitted, whole_view).items
    assert len(rows) > 500 and {row["source"] for row in rows} == {"debug_frame"}
    assert quiet_readelf(emitted.path, "--debug-dump=frames").count(" FDE ") > 400
    assert identity(emitted.path) == identity(binary)


@pytest.mark.parametrize(
    ("target", "library", "version"),
    [
        for_target(target, library, version)
        for target, versions in {"amd64": (1, 2, 3), "arm64": (1, 2, 3), "s390x": (2, 3)}.items()
        for library, version in [(LIBSTDCXX, 2), *((LIBC, version) for version in versions)]
    ],
)
def test_sframe_holds_nearly_every_rule_of_a_library(tmp_path, target, library, version):
    binary, cpu = TARGETS[target].libraries / library, SFRAME_CPUS[target]
    original, emitted = listing(binary), emit_sframe(binary, tmp_path / "table", version)
    assert len(assert_round_trip(original, emitted, sframe_view(cpu)).items) > 5000
    assert len(emitted.report.splitlines()) < 25
    assert emitted.report.count("no other register") == 1
    assert identity(emitted.path) == identity(binary)
    if version == 1:
        assert assert_readelf_agrees(original, emitted.path, cpu) > 5000


@large
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("target", SFRAME_CPUS)
def test_a_newer_readelf_agrees_with_later_versions(tmp_path, target, version):
    binary, readelf = TARGETS[target].libraries / LIBC, new_binutils() / "readelf"
    emitted = emit_sframe(binary, tmp_path / "table", version)
    assert assert_readelf_agrees(listing(binary), emitted.path, SFRAME_CPUS[target], readelf) > 5000


BEYOND_SFRAME = {
    "cfa_computed": "the CFA is more than",
    "cfa_in_xmm0": "the CFA is more than",
    "fp_from_cfa": "the frame pointer is computed",
    "fp_lost": "the frame pointer is computed, or lost",
    "sp_in_r8": "the caller's sp",
}
BEYOND_VERSION_2 = BEYOND_SFRAME | {
    "cfa_in_r10": "neither sp nor fp",
    "cfa_loaded": "loaded from memory",
    "return_in_rdi": "the return address",
    "return_elsewhere": "the return address",
    "fp_at_cfa": "the frame pointer",
    "signal_return": "signal frame",
}
BEYOND = {1: BEYOND_VERSION_2 | {"_start": "outermost"}, 2: BEYOND_VERSION_2, 3: BEYOND_SFRAME}


@pytest.mark.parametrize("version", BEYOND)
def test_each_version_leaves_out_just_what_it_cannot_say(tmp_path, unusual, version):
    original, emitted = listing(unusual), emit_sframe(unusual, tmp_path / "table", version)
    assert_round_trip(original, emitted, sframe_view(AMD64))
    reasons = {omission["function"]: omission["reason"] for omission in emitted.omissions.items}
    assert reasons.keys() == BEYOND[version].keys()
    assert all(words in reasons[function] for function, words in BEYOND[version].items())
    assert f"left out {len(reasons)} rows that SFrame {version} cannot express" in emitted.report


def test_debug_frame_leaves_out_only_a_rule_that_was_not_understood(tmp_path, unusual):
    emitted = emit(unusual, tmp_path / "table", "debug-frame")
    assert_round_trip(listing(unusual), emitted, whole_view)
    (omission,) = emitted.omissions.items
    assert (omission["function"], omission["reason"]) == ("cfa_in_xmm0", "the CFA is unknown")
    assert "DW_CFA_def_cfa_sf: r7 (rsp) ofs -16" in quiet_readelf(emitted.path, "-wf")


@pytest.mark.parametrize(
    ("triple", "sp", "link", "pc"),
    [
        ("i686-linux-gnu", 4, 0, 8),
        ("x86_64-linux-gnux32", 7, 0, 16),
        ("armv7-linux-gnueabihf", 13, 14, 15),
        ("aarch64_be-linux-gnu", 31, 30, 32),
        # These have no DWARF number for the pc, so each table makes one up.
        ("mips-linux-gnu", 29, 31, 66),
        ("mips64el-linux-gnuabi64", 29, 31, 66),
        ("powerpc-linux-gnu", 1, 65, 67),
        ("powerpc64le-linux-gnu", 1, 65, 67),
        ("riscv64-linux-gnu", 2, 1, 64),
    ],
)
def test_a_signal_frame_keeps_the_pc_apart_from_the_link_register(tmp_path, triple, sp, link, pc):
    source = f"""
        .cfi_startproc simple; .cfi_signal_frame; .cfi_return_column {pc}
        .cfi_def_cfa {sp}, 64; .cfi_offset {link}, -16; .cfi_offset {pc}, -8
        .skip 8; .cfi_endproc
    """
    program = assemble(tmp_path / "trampoline", triple, source, "-Wl,--build-id")
    emitted = emit(program, tmp_path / "table", "debug-frame")
    (row,) = assert_round_trip(listing(program), emitted, whole_view).items
    assert row["signal_frame"] and row["registers"].pop(row["return_register"]) == "[cfa-8]"
    assert list(row["registers"].values()) == ["[cfa-16]"]
    assert '"S"' in quiet_readelf(emitted.path, "--debug-dump=frames")


@pytest.mark.parametrize("version", [1, 3])
def test_code_that_is_linked_high_stays_in_reach(tmp_path, version):
    flags = ("-fpie", "-emain", "-Wl,-Ttext-segment=0x7000000000")
    program = compile_program(tmp_path / "simple", "simple.c", *BARE, *flags)
    emitted = emit_sframe(program, tmp_path / "table", version)
    assert assert_round_trip(listing(program), emitted, sframe_view(AMD64)).starts[0] > 2**38


def test_what_sframe_never_knew_is_undefined_in_debug_frame(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c", "-Wa,--gsframe")
    emitted = emit(program, tmp_path / "table", "debug-frame", "--only", "sframe")
    rows = assert_round_trip(listing(program, "--only", "sframe"), emitted, sframe_view(AMD64))
    lost = {name for name, recipe in rows.items[0]["registers"].items() if recipe == "undefined"}
    assert lost == {"rbx", "r12", "r13", "r14", "r15"}


@large
@pytest.mark.parametrize("target", ["arm", "mipsel", "riscv64"])
def test_derived_rules_are_written_when_asked_for(tmp_path, target):
    binary = TARGETS[target].libraries / "libm.so.6"
    original = listing(binary, "--derived")
    derived = [row for row in original.items if row["source"] in DERIVED]
    assert len(derived) > 500
    lacking, left = listing(binary, "--missing"), listing(binary, "--missing", "--derived")
    assert all(lacking.at(row["start"]) and not left.at(row["start"]) for row in derived)
    emitted = emit(binary, tmp_path / "table", "debug-frame", "--derived")
    assert_round_trip(original, emitted, view_of_known_values)
    assert "guessed from the code" in emitted.report
    quiet_readelf(emitted.path, "--debug-dump=frames")


@large
@pytest.mark.parametrize("order", ["-mlittle-endian", "-mbig-endian"])
def test_signed_returns_in_either_byte_order(tmp_path, order):
    flags = (order, "-O0", "-mbranch-protection=pac-ret", "-emain", *BARE)
    cpu, gcc = SFRAME_CPUS["arm64"], TARGETS["arm64"].tool("gcc")
    program = compile_program(tmp_path / "simple", "simple.c", *flags, compiler=gcc)
    original = listing(program)
    assert any(row["signed_return"] for row in original.items)
    assert_round_trip(original, emit(program, tmp_path / "table", "debug-frame"), whole_view)
    for version in 1, 2, 3:
        emitted = emit_sframe(program, tmp_path / "table", version)
        assert_round_trip(original, emitted, sframe_view(cpu))
        readelf = "readelf" if version == 1 else new_binutils() / "readelf"
        assert assert_readelf_agrees(original, emitted.path, cpu, readelf) > 10


@large
def test_the_assemblers_version_3_is_read_as_its_eh_frame_is(tmp_path):
    tools = new_binutils()
    program = compile_program(tmp_path / "awkward", "awkward.c", f"-B{tools}/", "-Wa,--gsframe")
    dump = run(tools / "readelf", "--sframe", program).stdout
    assert "SFRAME_VERSION_3" in dump and 'attr = "F"' in dump and "[m]" in dump
    theirs, truth = listing(program, "--only", "sframe"), listing(program, "--only", "eh_frame")
    assert assert_readelf_agrees(theirs, program, AMD64, tools / "readelf") > 30
    # Functions only: this linker's own row for .plt.got counts a push that is not there.
    view, edges = sframe_view(AMD64), theirs.edges() | truth.edges()
    covered = [address for address in edges if (theirs.at(address) or {}).get("function")]
    assert len(covered) > 50
    for address in covered:
        assert view(theirs.at(address), address) == view(truth.at(address), address), hex(address)


@large
@pytest.mark.parametrize(
    ("target", "version", "words"),
    [("riscv64", 2, "this is 64-bit riscv64; debug-frame"), ("s390x", 1, "starts at version 2")],
)
def test_a_cpu_that_sframe_does_not_know_is_refused(tmp_path, target, version, words):
    options = ("--emit", "sframe", "--sframe-version", version, "--output", tmp_path / "table")
    assert words in unspool("tables", TARGETS[target].libraries / LIBC, *options, status=1).stderr
    assert list(tmp_path.iterdir()) == []
