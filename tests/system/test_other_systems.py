"""Minidumps from Windows, macOS, iOS and Android: ids, contexts, exceptions and signatures."""

import json
import struct
from dataclasses import replace

import pytest
from cpu_layouts import ARM, CPUS, Context
from foreign_minidump import ANDROID, GUID, IOS, MACOS, STACK, WINDOWS, Dump, Module, rsds
from harness import PEERS, run, unspool, walk

PC = 0x100100
AV, IN_PAGE, FAST_FAIL, THROW = 0xC0000005, 0xC0000006, 0xC0000409, 0xE06D7363
ID = "0403020106050807090A0B0C0D0E0F10"


@pytest.fixture(params=["unspool", pytest.param("peer", marks=pytest.mark.large)])
def read(request, tmp_path):
    """A test that takes this holds for minidump-stackwalk as well."""

    def by_peer(path):
        return json.loads(run(PEERS / "minidump-stackwalk", "--json", path).stdout)

    reader = walk if request.param == "unspool" else by_peer
    return lambda dump: reader(dump.write(tmp_path / "crash.dmp"))


def reason(report):
    return report["crash_info"]["type"], int(report["crash_info"]["address"], 16)


def test_windows_exceptions(read):
    for exception, expected in {
        (AV, 0, 0, 0x45): ("EXCEPTION_ACCESS_VIOLATION_READ", 0x45),
        (AV, 0, 1, 0): ("EXCEPTION_ACCESS_VIOLATION_WRITE", 0),
        (AV, 0, 8, 0x45): ("EXCEPTION_ACCESS_VIOLATION_EXEC", 0x45),
        (AV, 0, 5, 0x45): ("EXCEPTION_ACCESS_VIOLATION", 0x45),
        (AV, 0): ("EXCEPTION_ACCESS_VIOLATION", PC),
        (IN_PAGE, 0, 0, 9, 0xC000007F): ("EXCEPTION_IN_PAGE_ERROR_READ / STATUS_DISK_FULL", 9),
        (FAST_FAIL, 1, 7): ("EXCEPTION_STACK_BUFFER_OVERRUN / FAST_FAIL_FATAL_APP_EXIT", PC),
        (FAST_FAIL, 1, 999): ("EXCEPTION_STACK_BUFFER_OVERRUN / 0x000003e7", PC),
        (FAST_FAIL, 1): ("STATUS_STACK_BUFFER_OVERRUN", PC),
        (0xC00000FD, 0, 1, 0x45): ("EXCEPTION_STACK_OVERFLOW", PC),
        (0xC0000374, 1): ("STATUS_HEAP_CORRUPTION", PC),
        (THROW, 1): ("Unhandled C++ Exception", PC),
        (0xC06D007E, 0): ("FACILITY_VISUALCPP / ERROR_MOD_NOT_FOUND", PC),
        (0xE1234567, 0): ("unknown 0xe1234567", PC),
    }.items():
        assert reason(read(Dump(WINDOWS, exception=exception))) == expected
    widened = Dump(WINDOWS, "x86", exception=(AV, 0, 0, 0xFFFFFFFF80000045))
    assert read(widened)["crash_info"]["address"] == "0x80000045"


def test_mach_exceptions(read):
    for cpu, exception, expected in [
        ("amd64", (1, 1), "EXC_BAD_ACCESS / KERN_INVALID_ADDRESS"),
        ("amd64", (1, 13), "EXC_BAD_ACCESS / EXC_I386_GPFLT"),
        ("arm64", (1, 13), "EXC_BAD_ACCESS / 0x0000000d"),
        ("arm64", (1, 0x105), "EXC_BAD_ACCESS / EXC_ARM_PAC_FAIL"),
        ("x86", (2, 1), "EXC_BAD_INSTRUCTION / EXC_I386_INVOP"),
        ("arm64", (2, 1), "EXC_BAD_INSTRUCTION / EXC_ARM_UNDEFINED"),
        ("amd64", (3, 1), "EXC_ARITHMETIC / EXC_I386_DIV"),
        ("arm64", (5, 0x10002), "EXC_SOFTWARE / SIGABRT"),
        ("arm64", (6, 1), "EXC_BREAKPOINT / EXC_ARM_BREAKPOINT"),
        ("arm64", (0x43507378, 0), "Simulated Exception"),
        ("arm64", (99, 1), "unknown 0x00000063 / 0x00000001"),
    ]:
        assert reason(read(Dump(IOS, cpu, exception=exception, address=0x45))) == (expected, 0x45)


@pytest.mark.parametrize(
    ("exception", "expected"),
    [
        ((0, 0, 10, 6 << 24, 0), "EXC_CRASH / SIGABRT"),
        ((0x43506E78, 0), "Uncaught NSException"),
        ((11, 3 << 29 | 1 << 26), "EXC_RESOURCE / RESOURCE_TYPE_MEMORY / FLAVOR_HIGH_WATERMARK"),
        ((12, 2 << 29 | 1), "EXC_GUARD / GUARD_TYPE_FD / GUARD_EXC_CLOSE"),
        ((12, 7 << 29), "EXC_GUARD / 0xe0000000"),
    ],
)
def test_mach_exceptions_that_the_peer_words_otherwise(tmp_path, exception, expected):
    report = walk(Dump(MACOS, exception=exception).write(tmp_path / "crash.dmp"))
    assert report["crash_info"]["type"] == expected


def test_android_has_linux_signals(read):
    report = read(Dump(ANDROID, "arm64", exception=(11, 2), address=0x45))
    assert reason(report) == ("SIGSEGV / SEGV_ACCERR", 0x45)
    aborted = read(Dump(ANDROID, "arm", exception=(6, 2**32 - 6)))
    assert aborted["crash_info"]["type"] == "SIGABRT / SI_TKILL"


def test_modules(read):
    old_pdb = b"NB10" + struct.pack("<III", 0, 0x3B7D84F5, 11) + b"old.pdb\0"
    for platform, module, expected in [
        (
            WINDOWS,
            Module(r"C:\Büro\app.exe", rsds(rb"D:\out\app.pdb", 26), 0xABCDEF, (0x10002, 0x30004)),
            ("app.exe", "app.pdb", "00abcdef10000", f"{ID}1a", "1.2.3.4"),
        ),
        (
            WINDOWS,
            Module("old.dll", old_pdb, 0x3B7D84F5),
            ("old.dll", "old.pdb", "3b7d84f510000", "3B7D84F5b", None),
        ),
        (
            MACOS,
            Module("/Applications/A.app/Contents/MacOS/A", rsds(b"A")),
            ("A", "A", ID.lower(), f"{ID}0", None),
        ),
        (
            ANDROID,
            Module("/data/app/base.apk!/lib/arm64-v8a/libgame.so", b"LEpB" + GUID + b"\xaa" * 4),
            ("libgame.so", "libgame.so", GUID.hex() + "aa" * 4, f"{ID}0", None),
        ),
    ]:
        (found,) = read(Dump(platform, modules=[module]))["modules"]
        keys = "filename", "debug_file", "code_id", "debug_id", "version"
        assert tuple(found[key] for key in keys) == expected


def test_systems_and_threads(read):
    for platform, version, expected in [
        (WINDOWS, (6, 1, 7601, "Service Pack 1"), ("Windows NT", "6.1.7601 Service Pack 1")),
        (MACOS, (14, 5, 0, "23F79"), ("Mac OS X", "14.5.0 23F79")),
        (IOS, (17, 2, 1, ""), ("iOS", "17.2.1")),
        (ANDROID, (5, 10, 43, "google/oriole"), ("Android", "5.10.43 google/oriole")),
    ]:
        report = read(Dump(platform, version=version, thread_name="Zeichnen ✏"))
        system = report["system_info"]
        assert (system["os"], system["os_ver"], system["cpu_count"]) == (*expected, 4)
        assert report["crashing_thread"]["thread_name"] == "Zeichnen ✏"


ASKED_AND_REPORTED = 0xC8000000  # Windows' note that an exception is active


@pytest.mark.parametrize(
    ("cpu", "context"),
    [
        *[
            (cpu, replace(context, flags=context.flags | ASKED_AND_REPORTED))
            for cpu in ("amd64", "x86", "arm64")
            for context in CPUS[cpu].contexts[:1]
        ],
        ("x86", replace(CPUS["x86"].contexts[0], processor=9)),  # on a 64-bit Windows
        ("x86", replace(CPUS["x86"].contexts[0], processor=10)),
        ("amd64", replace(CPUS["amd64"].contexts[0], processor=12)),  # emulated on arm64
        ("arm", Context(5, 0x200003, 416, "I17I", ARM)),
    ],
)
def test_windows_contexts(tmp_path, cpu, context):
    report = walk(Dump(WINDOWS, cpu, context).write(tmp_path / "crash.dmp"))
    frame = report["crashing_thread"]["frames"][0]
    assert (report["system_info"]["cpu_arch"], report["warnings"]) == (cpu, [])
    assert (int(frame["pc"], 16), int(frame["sp"], 16)) == (PC, STACK)


def test_a_dump_that_breakpad_was_asked_for(tmp_path):
    report = walk(Dump(WINDOWS, exception=None, requester=7).write(tmp_path / "crash.dmp"))
    assert report["crash_info"] == {"type": "DUMP_REQUESTED", "address": None, "crashing_thread": 0}


def calling_through(platform, exception, *libraries):
    """The application has called the libraries, which are given innermost first."""
    modules = [Module("app", rsds(b"app.pdb")), *map(Module, libraries)]
    inner = [Dump.base(n) + 0x11 for n in range(1, len(modules))]
    return Dump(platform, modules=modules, calls=(*inner, PC + 1, PC + 0x101), exception=exception)


@pytest.mark.parametrize(
    ("platform", "raised", "fault", "libraries"),
    [
        (WINDOWS, (THROW, 1), (AV, 0), ["KERNELBASE.dll", "VCRUNTIME140.dll"]),
        (WINDOWS, (FAST_FAIL, 1, 7), (AV, 0), ["ucrtbase.dll"]),
        (MACOS, (5, 0x10002), (1, 1), ["libsystem_kernel.dylib", "libsystem_c.dylib"]),
        (ANDROID, (6, 2**32 - 6), (11, 1), ["libc.so"]),
    ],
)
def test_signatures_pass_over_the_system(tmp_path, platform, raised, fault, libraries):
    path = tmp_path / "crash.dmp"
    for ending in raised, fault:
        report = walk(calling_through(platform, ending, *libraries).write(path))
        assert report["signature"] == "app+0x100"


def test_a_stack_that_is_all_the_systems_keeps_its_top(tmp_path):
    dump = calling_through(WINDOWS, (THROW, 1), "KERNELBASE.dll", "ntdll.dll")
    report = walk(replace(dump, calls=dump.calls[:2]).write(tmp_path / "crash.dmp"))
    assert report["signature"] == "KERNELBASE.dll+0x11"


def test_signatures_pass_over_a_runtime_that_is_linked_in(tmp_path):
    names = "abort()", "_purecall", "Shape::~Shape()", "main"
    lines = [f"FUNC {n}00 80 0 {name}" for n, name in enumerate(names, 1)]
    symbols = tmp_path / "app.sym"
    symbols.write_text("\r\n".join([f"MODULE windows x86 {ID}1A app.pdb", *lines, ""]))
    modules, calls = [Module("app.exe", rsds(b"app.pdb", 26))], range(PC + 1, PC + 0x400, 0x100)
    dump = Dump(WINDOWS, "x86", modules=modules, calls=tuple(calls), exception=(FAST_FAIL, 1, 7))
    assert walk(dump.write(tmp_path / "crash.dmp"), symbols)["signature"] == "Shape::~Shape"


def test_the_text_form_asks_for_the_pdb(tmp_path):
    dump = Dump(WINDOWS, modules=[Module("app.exe", rsds(b"app.pdb", 1))], exception=(AV, 0, 1, 5))
    text = unspool("walk", dump.write(tmp_path / "crash.dmp")).stdout
    assert text.startswith("EXCEPTION_ACCESS_VIOLATION_WRITE at 0x5 in app.exe+0x100")
    assert f"app.exe  app.pdb  debug id {ID}1\n" in text
