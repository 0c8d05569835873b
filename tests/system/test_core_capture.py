"""`unspool capture CORE`: a small minidump that walks as its core does, from a file or a pipe."""

import os
import random
import resource
import shutil
import struct
import subprocess

import pytest
from core_kit import MIB, assert_converts_faithfully, convert, essence, pipe, with_heap
from cross_crashes import build_for, crash_on, symbols_for
from elf_files import NT_AUXV, NT_FILE, loaded, notes, with_notes_first
from harness import PROGRAMS, compile_program, crash_to_minidump, functions, run, unspool, walk
from raw_minidump import Minidump
from snapshots import crash_to_core, crash_under_gdb, write
from targets import TARGETS

FLAGS = ("-fno-stack-protector", "-fno-stack-clash-protection", "-fno-ipa-cp")
HANDLED_FAULTS = {"alternate": 1, "plain": 1}
AT_SYSINFO_EHDR = 33


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("program") / "hard", "hard_stacks.c", *FLAGS)


@pytest.fixture(scope="module")
def core(program):
    """Of a failed assertion, for which the heap is wanted too."""
    return crash_to_core(program.with_name("crash"), program, "assertion")


@pytest.fixture(scope="module")
def expected(core):
    return essence(walk(core))


@pytest.fixture
def dump(tmp_path):
    return tmp_path / "crash.dmp"


@pytest.mark.parametrize("case", ["threads", "alternate", "context", "wild", "guard"])
def test_the_dump_walks_as_the_core_does(program, tmp_path, case):
    handled = HANDLED_FAULTS.get(case, 0)
    core = crash_to_core(tmp_path / "crash", program, case, handled_faults=handled)
    assert "hard" in (f["module"] for f in assert_converts_faithfully(core)["threads"][0]["frames"])


def test_it_is_small_and_keeps_the_last_words(core, dump, expected):
    pipe([core.read_bytes()], dump)
    assert dump.stat().st_size < 32 * 1024
    assert essence(walk(dump)) == expected
    assert "Assertion `sink == 42' failed" in expected["diagnosis"]["message"]


def test_gdb_puts_the_notes_last(program, tmp_path):
    report = assert_converts_faithfully(crash_under_gdb(tmp_path / "core", program, "assertion"))
    assert "sink == 42" in report["diagnosis"]["message"]


@pytest.mark.parametrize("flags", [["-Wl,--build-id=none"], ["-static"]], ids=["no-id", "static"])
def test_other_ways_to_link(tmp_path, flags):
    program = compile_program(tmp_path / "simple", "simple.c", *flags)
    report = assert_converts_faithfully(crash_to_core(tmp_path / "crash", program), program)
    assert functions(report["crashing_thread"])[:3] == ["parse_row", "load", "main"]


def test_a_deleted_program_travels_in_the_dump(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c")
    steps = ("run", f"shell rm {program}", f"gcore {tmp_path}/core")
    run("gdb", "-batch", "-nx", "-readnever", *(w for s in steps for w in ("-ex", s)), program)
    thread = assert_converts_faithfully(tmp_path / "core")["crashing_thread"]
    assert [frame["unwound_by"] for frame in thread["frames"][1:3]] == ["eh_frame"] * 2


@pytest.mark.large
@pytest.mark.parametrize("name", sorted(TARGETS.keys() - {"amd64", "s390x"}))
def test_every_cpu(tmp_path, name):
    target = TARGETS[name]
    program = build_for(target, tmp_path / "program", "hard_stacks.c", *FLAGS)
    # These two need what differs between CPUs: the signal frame, and the word size.
    for case in "alternate", "assertion":
        handled = HANDLED_FAULTS.get(case, 0)
        core = crash_on(target, tmp_path / case, program, case, handled_faults=handled)
        report = assert_converts_faithfully(core, *symbols_for(target, program))
        assert "main" in functions(report["crashing_thread"])
        assert "install_id" not in report["annotations"]
        if case == "assertion":
            assert "sink == 42" in report["diagnosis"]["message"]
        shutil.rmtree(core.parent)


@pytest.mark.large
def test_a_cpu_that_minidumps_lack_is_refused(tmp_path, dump):
    target = TARGETS["s390x"]
    core = crash_on(target, tmp_path / "crash", build_for(target, tmp_path / "program", "simple.c"))
    messages = pipe([core.read_bytes()], dump, status=1)
    assert "a minidump cannot hold the registers of s390x" in messages


@pytest.mark.large
def test_an_exception_on_the_heap(tmp_path):
    program = compile_program(tmp_path / "program", "bugs.cpp", compiler="g++")
    report = assert_converts_faithfully(crash_to_core(tmp_path / "crash", program, "pick_column"))
    assert "out_of_range" in report["diagnosis"]["message"]


@pytest.mark.large
def test_a_panic_and_an_overflow_in_rust(tmp_path):
    program = tmp_path / "program"
    run("rustc", "-g", "-Cpanic=abort", "-o", program, PROGRAMS / "bugs.rs")
    panic = assert_converts_faithfully(crash_to_core(tmp_path / "panic", program, "row"))
    assert "the index is 7" in panic["diagnosis"]["message"]
    core = crash_to_core(tmp_path / "overflow", program, "count_down", handled_faults=1)
    assert assert_converts_faithfully(core)["diagnosis"]["kind"] == "stack_overflow"


@pytest.mark.parametrize("tool", ["gzip", "zstd", "xz", "lz4"])
def test_a_compressed_core(core, dump, expected, tool):
    pipe([run(tool, "-1", "-c", core, text=False).stdout], dump)
    assert essence(walk(dump)) == expected


def test_a_second_conversion_is_a_resend(program, core, dump, tmp_path):
    pipe([core.read_bytes()], dump)
    other = crash_to_core(tmp_path / "crash", program, "assertion")
    again, different = (convert(each, tmp_path / f"{n}") for n, each in enumerate((core, other)))
    assert Minidump(dump).report_id == Minidump(again).report_id != Minidump(different).report_id


def test_a_file_is_as_old_as_its_crash(core, dump, tmp_path):
    os.utime(shutil.copy(core, tmp_path / "old"), (0, 1_700_000_000))
    assert walk(convert(tmp_path / "old", dump))["crashed_at"] == "2023-11-14T22:13:20Z"


def test_only_this_machines_core_gets_its_id(program, core, dump, tmp_path):
    ours = walk(crash_to_minidump(tmp_path / "run.dmp", program, "fault"))
    report = walk(convert(core, dump))
    assert report["annotations"].get("install_id") == ours["annotations"].get("install_id")
    assert report["system_info"] == ours["system_info"]

    elf = core.read_bytes()
    (auxv,) = (contents for kind, _, contents in notes(elf) if kind == NT_AUXV)
    vdso = dict(struct.iter_unpack("<QQ", auxv))[AT_SYSINFO_EHDR]
    (kernel,) = (segment for segment in loaded(elf) if segment.address == vdso)
    for other in kernel, loaded(elf)[0]:
        foreign = bytearray(elf)
        foreign[other.offset + 1000] ^= 1
        pipe([foreign], dump)
        report = walk(dump)
        assert "install_id" not in report["annotations"]
        assert not report["system_info"]["os_ver"]


def test_a_process_that_is_still_there_gives_its_uptime(dump, tmp_path):
    """As it is while the kernel writes to a handler."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        run("gdb", "-batch", "-nx", "-readnever", "-p", child.pid, "-ex", f"gcore {tmp_path}/core")
        pipe([with_notes_first((tmp_path / "core").read_bytes())], dump)
    report = walk(dump)
    assert report["pid"] == child.pid
    assert report["annotations"]["uptime"].isdigit()
    assert report["crash_info"]["type"] == "DUMP_REQUESTED"


@pytest.mark.large
def test_more_segments_than_the_header_can_count(core, dump, expected):
    pipe(with_heap(core.read_bytes(), 70_000, 256), dump)
    assert essence(walk(dump)) == expected


@pytest.mark.parametrize("notes_last", [False, True], ids=["kernel", "gdb"])
def test_without_any_disk_the_stacks_survive_the_heap(core, dump, expected, notes_last):
    pieces = with_heap(core.read_bytes(), 24, 4 * MIB, notes_last)
    pipe(pieces, dump, env=os.environ | {"TMPDIR": str(dump.with_name("missing"))})
    assert walk(dump)["threads"] == expected["threads"]


@pytest.mark.soak
@pytest.mark.parametrize("notes_last", [False, True], ids=["kernel", "gdb"])
def test_gigabytes_pass_through_megabytes(core, dump, expected, notes_last):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (32 * MIB, 32 * MIB))
        resource.setrlimit(resource.RLIMIT_FSIZE, (512 * MIB, 512 * MIB))

    pipe(with_heap(core.read_bytes(), 6, 1024 * MIB, notes_last), dump, preexec_fn=limit)
    assert essence(walk(dump)) == expected
    assert dump.stat().st_size < 32 * 1024


def test_a_core_that_is_cut_short(core, dump, expected):
    elf = with_notes_first(core.read_bytes())
    assert "cut short" in pipe([elf[: len(elf) // 2]], dump)
    assert walk(dump)["threads"][0]["frames"][0]["pc"] == expected["threads"][0]["frames"][0]["pc"]
    assert "before it describes any thread" in pipe([elf[:200]], dump, status=1)
    assert "no thread's registers" in pipe([elf[: next(notes(elf))[1] + 50]], dump, status=1)


def test_what_is_no_core(program, dump):
    assert "not a core file" in unspool("capture", program, "--output", dump, status=1).stderr
    assert "not a core file" in pipe([], dump, status=1)
    assert not dump.exists()


def test_damage_gives_a_dump_or_an_error(core, dump, tmp_path):
    elf = with_notes_first(core.read_bytes())
    end = max(at + len(note) for kind, at, note in notes(elf) if kind in (NT_AUXV, NT_FILE))
    headers = [
        range(s.offset, s.offset + 1024) for s in loaded(elf) if elf[s.offset :][:1] == b"\x7f"
    ]
    rng = random.Random(1)
    for turn in range(30):
        damaged = bytearray(elf)
        for _ in range(20):
            at = rng.choice(rng.choice([range(18, end), range(18, end), *headers[:2]]))
            damaged[at : at + 4] = rng.choice([b"\xff" * 4, bytes(4), rng.randbytes(4)])
        if turn % 2:
            pipe([damaged], dump, status=None)
        else:
            path = write(tmp_path / "damaged", damaged)
            assert unspool("capture", path, "--output", dump, status=None).returncode in (0, 1)
