"""The GDB JIT interface, with objects that real compilers made."""

import random
import struct

import pytest
from cross_crashes import build_for, crash_on, symbols_for
from harness import compile_program, crash_to_minidump, documents, functions, run, unspool, walk
from jit_kit import build_guests, callers_of_generated, capture, gdb_stack, generated
from snapshots import Process, crash_to_core, write_json
from stacks import assert_starts_with, at, methods, pcs
from targets import TARGETS

STACK = [
    at("jit_host.c", "crash"),
    at("jit_guest.c", "pass_on", inlined=True),
    at("jit_guest.c", "guest", "inner"),
    at("jit_guest.c", "pass_on", inlined=True),
    at("jit_guest.c", "guest", "outer"),
    at("jit_host.c", "main"),
]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("jit") / "host", "jit_host.c", "-D_GNU_SOURCE")


@pytest.fixture(scope="module")
def guests(host):
    return build_guests(host.parent)


@pytest.fixture(scope="module")
def core(host, guests):
    return crash_to_core(host.parent / "cores", host, "plain", 3, *guests)


def snapshot_of(kind, folder, *command):
    if kind == "core":
        return crash_to_core(folder / "cores", *command)
    return crash_to_minidump(folder / "crash.dmp", *command)


def assert_whole(report):
    thread = report["crashing_thread"]
    assert_starts_with(thread, STACK)
    assert methods(thread)[2:4] == ["jit", "jit"]
    assert thread["stop_reason"] == "end_of_stack"


def test_a_core_gives_what_gdb_finds(host, core):
    report = walk(core)
    assert_whole(report)
    assert report["warnings"] == []
    ours = {int(pc, 16) for pc in pcs(report["crashing_thread"])[1:]}
    assert ours == set(gdb_stack(host, core)) - {int(pcs(report["crashing_thread"])[0], 16)}


def test_generated_frames_are_the_applications_and_lie_in_no_module(core):
    report = walk(core)
    thread = report["crashing_thread"]
    facts = {(f["module"], f["module_offset"], f["in_app"]) for f in generated(thread)}
    assert facts == {(None, None, True)}
    assert {frame["trust"] for frame in callers_of_generated(thread)} == {"cfi"}
    assert not any(module["missing_symbols"] for module in report["modules"])
    assert unspool("walk", core).stdout.count("[jit]") == 2


@pytest.mark.parametrize("way", ["core", "piped_core", "run"])
@pytest.mark.parametrize("home", ["plain", "memfd", "file", "array"])
def test_code_is_found_wherever_it_lies(host, guests, tmp_path, way, home):
    report = walk(capture(way, tmp_path / "crash", host, home, 0, *guests))
    assert_whole(report)
    assert report["warnings"] == []


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("clang", ["-gdwarf-4", "-ffunction-sections"]),
        ("gcc", ["-fno-asynchronous-unwind-tables"]),  # so .debug_frame
        ("clang", ["-mcmodel=large"]),
    ],
)
def test_other_objects(host, tmp_path, compiler, flags):
    guests = build_guests(tmp_path, *flags, compiler=compiler)
    if "-ffunction-sections" in flags:  # which leaves an empty .text before the function's
        for guest in guests:
            run("objcopy", "--remove-section=.text", guest)
    assert_whole(walk(snapshot_of("dump", tmp_path, host, "plain", 0, *guests)))


def test_a_host_needs_no_symbols(host, guests, tmp_path):
    run("strip", "-o", tmp_path / "bare", host)
    thread = walk(snapshot_of("core", tmp_path, tmp_path / "bare", "plain", 0, *guests))
    assert functions(thread["crashing_thread"])[:4] == [None, "inner", "outer", None]


def test_a_dump_holds_only_what_is_on_a_stack(host, guests, tmp_path):
    few = crash_to_minidump(tmp_path / "few.dmp", host, "plain", 0, *guests)
    many = crash_to_minidump(tmp_path / "many.dmp", host, "plain", 10000, *guests)
    assert_whole(walk(many))
    # A register may be left pointing at one more.
    assert many.stat().st_size < few.stat().st_size + 8 * guests[0].stat().st_size


@pytest.mark.parametrize("kind", ["core", "dump"])
@pytest.mark.parametrize(
    ("damage", "warning"),
    [
        ("cycle", "leads back on itself"),
        ("wild_link", "leads to memory that is missing"),
        ("half_made", "damaged or missing"),
    ],
)
def test_a_list_is_used_as_far_as_it_is_sound(host, guests, tmp_path, kind, damage, warning):
    report = walk(snapshot_of(kind, tmp_path, host, damage, 5, *guests))
    assert_whole(report)
    (said,) = report["warnings"]
    assert warning in said


@pytest.mark.parametrize("kind", ["core", "dump"])
@pytest.mark.parametrize("damage", ["huge_size", "missing_image"])
def test_a_bad_entry_costs_only_its_own_name(host, guests, tmp_path, kind, damage):
    report = walk(snapshot_of(kind, tmp_path, host, damage, 0, *guests))
    assert functions(report["crashing_thread"])[:3] == ["crash", "inner", None]
    assert "main" in functions(report["crashing_thread"])
    assert "damaged or missing" in report["warnings"][0]
    assert "nothing describes" in report["warnings"][1]


@pytest.mark.parametrize("kind", ["core", "dump"])
def test_a_pointer_to_a_loaded_module_is_no_list(host, guests, tmp_path, kind):
    report = walk(snapshot_of(kind, tmp_path, host, "lookalikes", 0, *guests))
    assert_whole(report)
    assert report["warnings"] == []


def test_a_list_of_one_bad_entry_is_told_of(host, guests, tmp_path):
    report = walk(snapshot_of("dump", tmp_path, host, "huge_size", 0, guests[0]))
    assert "damaged or missing" in report["warnings"][0]


def test_code_that_nothing_describes_says_what_would_help(host, guests, tmp_path):
    report = walk(snapshot_of("dump", tmp_path, host, "silent", 0, *guests))
    (said,) = report["warnings"]
    assert "--attach" in said


def registered_memory(process):
    """The pieces that hold the host's data and its heap."""
    images = [piece for piece in process.memory if piece[1].find(b"\x7fELF", 1) > 0]
    return [piece for piece in images if piece[0] % 4096 == 0 and b"pass_on" in piece[1]]


def test_memory_may_come_a_few_bytes_at_a_time(core, tmp_path):
    process = Process.of_core(core, whole=True).identify()
    for address, contents in registered_memory(process)[-1:]:
        process.memory.remove((address, contents))
        process.memory += [(address + n, contents[n : n + 100]) for n in range(0, 40000, 100)]
    (snapshot := tmp_path / "crash.dmp").write_bytes(process.as_minidump())
    assert_whole(walk(snapshot))


def test_a_stale_image_yields_to_the_one_that_describes_the_code(core, tmp_path):
    """ART's packed images claim all the memory between their methods."""
    process = Process.of_core(core, whole=True).identify()
    inner = int(pcs(walk(core)["crashing_thread"])[1], 16) & ~255
    newest = struct.pack("<Q", inner + 3 * 256)
    address, heap = registered_memory(process)[-1]
    flags = struct.pack("<Q", 6)
    header = heap.index(flags + newest) + 8
    claim = struct.pack("<Q", inner - 128) + heap[header + 8 :][:8] + struct.pack("<Q", 4096)
    process.memory.remove((address, heap))
    process.memory.append((address, heap[:header] + claim + heap[header + 24 :]))
    (snapshot := tmp_path / "crash.dmp").write_bytes(process.as_minidump())
    assert_whole(walk(snapshot))


def test_no_damage_to_an_image_stops_a_walk(core, tmp_path):
    process = Process.of_core(core, whole=True).identify()
    address, heap = registered_memory(process)[-1]
    stack = Process.of_core(core).memory
    data = [p for p in process.memory if p[0] < address and len(p[1]) <= 4096]
    used = heap[: len(heap.rstrip(b"\0"))][:24000]
    chance = random.Random(8)
    for number in range(60):
        spoilt = bytearray(used)
        for _ in range(number):
            spoilt[chance.randrange(len(spoilt))] = chance.choice([0, 1, 0x7F, 0x80, 0xFF])
        process.memory = [*data, *stack, (address, bytes(spoilt))]
        write_json(tmp_path / f"{number:02}.json", process.as_json())
    reports = documents("walk", tmp_path)
    assert_whole(reports[0])
    assert [report["signature"] for report in reports] == ["crash"] * 60


@pytest.mark.large
@pytest.mark.parametrize("name", ["x86", "arm64", "arm", "mips", "mips64el", "ppc", "s390x"])
def test_other_cpus(tmp_path, name):
    target = TARGETS[name]
    flags = {"arm": ["-marm"], "mips": ["-fpic"], "mips64el": ["-fpic"]}.get(name, [])
    guests = build_guests(tmp_path, *flags, compiler=target.tool("gcc"))
    host = build_for(target, tmp_path / "host", "jit_host.c", "-D_GNU_SOURCE")
    core = crash_on(target, tmp_path / "cores", host, "plain", 2, *guests)
    assert_whole(walk(core, *symbols_for(target, host)))
