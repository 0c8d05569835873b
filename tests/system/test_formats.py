"""What cores, minidumps and JSON snapshots say in each CPU's own way."""

import copy
import struct
from dataclasses import dataclass
from pathlib import Path

import pytest
from cpu_layouts import CPUS
from cross_crashes import EVERY_TARGET, build_for, crash_on, retell, symbols_for
from elf_files import (
    NT_AUXV,
    NT_FILE,
    NT_PRSTATUS,
    NT_SIGINFO,
    PT_NOTE,
    loaded,
    make_core,
    notes,
    program_headers,
    with_notes_first,
)
from harness import functions, unspool, walk
from snapshots import Process, write, write_json
from stacks import LAYERS, assert_starts_with
from targets import TARGETS, Target

AT_BASE = 7
NT_FPREGSET, NT_ARM_SVE, NT_RISCV_VECTOR = 2, 0x405, 0x901


@dataclass
class Crash:
    target: Target
    core: Path
    symbols: list
    report: dict
    process: Process

    def walk(self, contents, name="snapshot"):
        save = write_json if isinstance(contents, dict) else write
        return walk(save(self.core.with_name(name), contents), *self.symbols)

    def assert_same_frames(self, report):
        assert report["system_info"]["cpu_arch"] == self.target.cpu
        assert report["crashing_thread"]["frames"][1:] == self.frames[1:]
        assert report["crashing_thread"]["frames"][0]["pc"] == self.frames[0]["pc"]

    @property
    def frames(self):
        return self.report["crashing_thread"]["frames"]


@pytest.fixture(scope="module", params=EVERY_TARGET)
def crash(request, tmp_path_factory):
    target, folder = TARGETS[request.param], tmp_path_factory.mktemp(request.param)
    program = build_for(target, folder / "program", "hard_stacks.c")
    core = crash_on(target, folder / "crash", program, "realigned")
    symbols = symbols_for(target, program)
    report = walk(core, *symbols)
    assert functions(report["crashing_thread"])[:3] == ["fault", "realigned", "main"]
    return Crash(target, core, symbols, report, retell(core, report, target, program))


def test_json_in_a_stated_or_unstated_byte_order(crash):
    process = copy.copy(crash.process)
    sp = process.crashed[process.cpu.sp]
    process.memory = [(at, data) for at, data in process.memory if at <= sp < at + len(data)]
    document = process.as_json()
    crash.assert_same_frames(crash.walk(document))
    crash.assert_same_frames(crash.walk(document | {"byte_order": crash.target.byte_order}))
    other = {"big": "little", "little": "big"}[crash.target.byte_order]
    assert "main" not in functions(crash.walk(document | {"byte_order": other})["crashing_thread"])
    unknown = crash.walk(document | {"byte_order": "middle"})
    crash.assert_same_frames(unknown)
    assert unknown["warnings"] == ['"byte_order" is neither "big" nor "little"']


def test_each_minidump_context_with_and_without_system_information(crash):
    assert crash.process.cpu.contexts or crash.target.cpu == "s390x"
    for context in crash.process.cpu.contexts:
        for system in (True, False):
            report = crash.walk(crash.process.as_minidump(context=context, system=system))
            crash.assert_same_frames(report)
            assert len(report["warnings"]) == (not system)


def test_a_core_that_is_cut_short(crash):
    image = with_notes_first(crash.core.read_bytes())
    (listing,) = (s for s in program_headers(image) if s.kind == PT_NOTE)
    sp, outer = (int(crash.frames[n]["sp"], 16) for n in (0, 2))
    (stack,) = (s for s in loaded(image) if s.address <= sp < s.address + s.size)
    for address, expected in (
        (stack.address, ["fault"]),
        (outer, ["fault", "realigned"]),
    ):
        report = crash.walk(image[: stack.offset + address - stack.address])
        thread = report["crashing_thread"]
        assert "cut short" in report["warnings"][0]
        assert [f["pc"] for f in thread["frames"]] == [f["pc"] for f in crash.frames][
            : thread["frame_count"]
        ]
        assert functions(thread)[: len(expected)] == expected
        assert thread["stop_reason"] == "memory_missing"

    cut = write(crash.core.with_name("cut"), image[: listing.offset + 40])
    assert "cut short" in unspool("walk", cut, status=1).stderr


def status(signal, registers_size, order="<"):
    return (
        b"CORE",
        NT_PRSTATUS,
        struct.pack(order + "12xH18xI76x", signal, 1) + bytes(registers_size),
    )


@pytest.mark.parametrize(
    ("cpu", "number", "expected"),
    [
        ("mips64", 10, "SIGBUS / BUS_ADRALN"),
        ("mips64", 12, "SIGSYS / SYS_SECCOMP"),
        ("mips64", 7, "0x00000007 / 0x00000001"),
        ("arm64", 7, "SIGBUS / BUS_ADRALN"),
    ],
)
def test_signals_by_each_cpus_numbers(tmp_path, cpu, number, expected):
    process = Process(CPUS[cpu], "<", {1: {"pc": 4096}}, [], [], signal=(number, 1, 0x45))
    code_and_errno = (1, 0) if cpu == "mips64" else (0, 1)
    information = struct.pack("<3i4xQ", number, *code_and_errno, 0x45)
    entries = [status(number, 45 * 8), (b"CORE", NT_SIGINFO, information)]
    for snapshot in (
        write_json(tmp_path / "crash.json", process.as_json()),
        write(tmp_path / "crash.dmp", process.as_minidump()),
        write(tmp_path / "core", make_core(CPUS[cpu].machine, entries, [])),
    ):
        reason = walk(snapshot)["crash_info"]
        assert reason["type"] == expected
        assert reason["address"] == (f"{0x45:#018x}" if expected.startswith("SIG") else None)


@pytest.mark.parametrize(
    ("cpu", "order", "note", "register", "value"),
    [
        ("s390x", ">", (b"CORE", NT_FPREGSET, struct.pack(">17Q", *range(17))), "f15", 16),
        ("arm64", "<", (b"LINUX", NT_ARM_SVE, struct.pack("<IIHH4x", 16, 16, 32, 256)), "vg", 4),
        ("riscv64", "<", (b"LINUX", NT_RISCV_VECTOR, struct.pack("<32xQ", 16)), "vlenb", 16),
    ],
    ids=["s390x", "arm64", "riscv64"],
)
def test_registers_in_notes_of_their_own(tmp_path, cpu, order, note, register, value):
    core = make_core(CPUS[cpu].machine, [status(11, 45 * 8, order), note], [], order)
    frame = walk(write(tmp_path / "core", core))["crashing_thread"]["frames"][0]
    assert int(frame["registers"][register], 16) == value


def test_32_bit_addresses_that_were_widened_with_their_sign(tmp_path):
    def widened(address):
        return address | 0xFFFFFFFF_00000000

    registers = {"pc": widened(0x90000010), "r29": widened(0xA0000000)}
    mapping = ("library", widened(0x90000000), widened(0x90001000), 0)
    header = b"\x7fELF\1\2".ljust(16, b"\0")
    process = Process(CPUS["mips"], ">", {1: registers}, [(mapping[1], header)], [mapping])
    process.signal = (11, 1, widened(0x80000000))
    for snapshot in (
        write_json(tmp_path / "crash.json", process.as_json()),
        write(tmp_path / "crash.dmp", process.as_minidump()),
    ):
        report = walk(snapshot)
        frame = report["crashing_thread"]["frames"][0]
        assert (frame["pc"], frame["sp"]) == ("0x90000010", "0xa0000000")
        assert (frame["module"], frame["module_offset"]) == ("library", "0x00000010")
        assert report["crash_info"]["address"] == "0x80000000"


@pytest.mark.large
def test_mips_n32_as_a_core_and_as_a_mips64_snapshot(tmp_path):
    target = Target("n32", "mips64", TARGETS["mips64el"].triple, "qemu-mipsn32el", 4)
    flags = ("-mabi=n32", "-nostdlib", "-static", "-fno-pic", "-mno-abicalls", "-Wl,-e,begin")
    program = build_for(target, tmp_path / "program", "freestanding.c", *flags)
    core = crash_on(target, tmp_path / "crash", program)
    image = bytearray(core.read_bytes())
    image[36:40] = bytes(4)  # the kernel writes no flags
    report = walk(write(tmp_path / "core", image), program)
    thread = report["crashing_thread"]
    assert (functions(thread), report["system_info"]["cpu_arch"]) == (
        ["fault", "caller", "begin"],
        "mips64",
    )

    registers = thread["frames"][0]["registers"]
    sp = int(registers["sp"], 16)
    (stack,) = (s for s in loaded(image) if s.address <= sp < s.address + s.size)
    memory = [(sp, image[stack.offset + sp - stack.address :][:256])]
    numbers = {name: int(value, 16) for name, value in registers.items()}
    process = Process(CPUS["mips64"], "<", {1: numbers}, memory, [])
    process.load(program, loaded(program.read_bytes())[0].address)
    retold = walk(write_json(tmp_path / "crash.json", process.identify().as_json()), program)
    assert functions(retold["crashing_thread"]) == functions(thread)


@pytest.mark.large
def test_a_32_bit_core_that_lists_its_files_in_64_bit_words(tmp_path):
    target = TARGETS["x86"]
    program = build_for(target, tmp_path / "program", "hard_stacks.c")
    core = crash_on(target, tmp_path / "crash", program, "fault")
    image, files = bytearray(core.read_bytes()), Process.of_core(core).mappings
    listing = struct.pack("<QQ", len(files), 1)
    listing += b"".join(struct.pack("<QQQ", *place) for _, *place in files)
    listing += b"".join(path.encode() + b"\0" for path, *_ in files)
    kept = [(kind, listing if kind == NT_FILE else contents) for kind, _, contents in notes(image)]
    packed = b"".join(
        struct.pack("<III8s", 5, len(contents), kind, b"CORE")
        + contents
        + bytes(-len(contents) % 4)
        for kind, contents in kept
    )
    number = [segment.kind for segment in program_headers(image)].index(PT_NOTE)
    struct.pack_into("<I8xI", image, 52 + 32 * number + 4, len(image), len(packed))
    wide, narrow = walk(write(tmp_path / "core", image + packed)), walk(core)
    assert (wide["modules"], wide["threads"]) == (narrow["modules"], narrow["threads"])


@pytest.fixture(scope="module")
def unlisted(tmp_path_factory):
    """A core without files or headers, of a crash that passes through a library."""
    target, folder = TARGETS["arm64"], tmp_path_factory.mktemp("unlisted")
    library = build_for(target, folder / "liblayers.so", "layers_library.c", "-shared", "-fPIC")
    program = build_for(target, folder / "layers", "layers.c", library)
    return target, program, library, crash_on(target, folder / "crash", program)


@pytest.mark.large
def test_libraries_are_found_through_the_dynamic_linkers_list(unlisted, tmp_path):
    target, program, library, core = unlisted
    report = walk(core, program, library)
    assert_starts_with(report["crashing_thread"], LAYERS)
    assert {m["filename"] for m in walk(core)["modules"]} == {
        "layers",
        "liblayers.so",
        "libc.so.6",
        "ld.so",
    }

    other = build_for(
        target, tmp_path / library.name, "layers_library.c", "-shared", "-fPIC", "-Wl,-z,now"
    )
    refused = walk(core, program, other)
    assert functions(refused["crashing_thread"])[:2] == ["parse_row", None]
    assert any(w.startswith("a file named liblayers.so was not used") for w in refused["warnings"])


@pytest.mark.large
def test_a_list_of_libraries_that_runs_in_a_circle(unlisted, tmp_path):
    _, program, library, core = unlisted
    image = bytearray(core.read_bytes())
    (vector,) = (contents for kind, _, contents in notes(image) if kind == NT_AUXV)
    loader = dict(struct.iter_unpack("<QQ", vector))[AT_BASE]

    def offset_of(address):
        (home,) = (s for s in loaded(image) if s.address <= address < s.address + s.size)
        return home.offset + address - home.address

    (first,) = (
        words[1]
        for segment in loaded(image)
        if loader < segment.address < loader + 2**20
        for at in range(segment.offset, segment.offset + segment.size - 40, 8)
        if (words := struct.unpack_from("<5Q", image, at))[::4] == (1, loader) and words[1] > 2**32
    )
    (second,) = struct.unpack_from("<Q", image, offset_of(first) + 24)
    struct.pack_into("<Q", image, offset_of(second) + 24, first)
    report = walk(write(tmp_path / "core", image), program, library)
    assert_starts_with(report["crashing_thread"], LAYERS)
    assert "list of libraries is damaged" in report["warnings"][0]
