"""The minidump writer: in a signal handler, for each CPU, and as other readers see it."""

import hashlib
import hmac
import json
import os
import re
import resource
import signal
import struct
import uuid
from pathlib import Path

import pytest
from core_kit import convert
from cpu_layouts import CPUS
from cross_crashes import build_for, crash_on
from harness import PEERS, ROOT, compile_program, crash_to_minidump, functions, run, unspool, walk
from raw_minidump import Minidump
from snapshots import Process
from targets import TARGETS

SOURCES = sorted([*ROOT.glob("clients/capture/*.c"), *ROOT.glob("unwind/probe/*.c")])
FLAGS = ["-D_GNU_SOURCE", f"-I{ROOT}", "-Wall", "-Wextra", "-Werror"]
STACK_SIZE = 1 << 20

# Each is a bare system call, or touches only its arguments.
SAFE_IN_A_HANDLER = {
    "__errno_location", "__sched_cpucount", "__stack_chk_fail", "_GLOBAL_OFFSET_TABLE_",
    "close", "fstat", "mmap", "munmap", "open", "pread", "pwrite", "sched_getaffinity", "time",
    "uname", "memchr", "memcmp", "memcpy", "memmove", "memset", "stpcpy", "strlen", "strnlen",
    "flock", "fstatat", "fsync", "ftruncate", "lseek", "mkdir", "nanosleep", "openat", "renameat",
    "strcmp", "strcpy", "syscall", "unlinkat",
    "__popcountdi2", "clock_gettime", "getauxval", "memmem", "memrchr", "read",
    "access", "geteuid", "mempcpy", "stat",
}  # fmt: skip


def test_it_calls_only_what_is_safe_in_a_signal_handler(tmp_path):
    run("gcc", "-O2", "-r", "-o", tmp_path / "writer.o", *FLAGS, *SOURCES)
    called = run("nm", "--undefined-only", "--just-symbols", tmp_path / "writer.o").stdout.split()
    assert "pwrite" in called
    assert set(called) <= SAFE_IN_A_HANDLER


@pytest.mark.parametrize(
    ("compiler", "emulator"),
    [
        ("gcc", []),
        pytest.param(
            "aarch64-linux-gnu-gcc", ["qemu-aarch64", "-s", STACK_SIZE], marks=pytest.mark.large
        ),
    ],
)
def test_a_handler_can_dump_its_own_overflowed_stack(tmp_path, compiler, emulator):
    def limit_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (STACK_SIZE, STACK_SIZE))

    program = tmp_path / "self"
    flags = ["-static", "-O0", *FLAGS]
    compile_program(program, "run_self_capture.c", *flags, *SOURCES, compiler=compiler)
    run(*emulator, program, tmp_path / "dump", preexec_fn=limit_stack)
    dump = Minidump(tmp_path / "dump")
    assert dump.signal == signal.SIGSEGV
    assert dump.modules[0].path == str(program)
    assert dump.modules[0].id in run("readelf", "-n", program).stdout
    assert dump.read(dump.crashed.sp, 16)
    assert dump.read(dump.address + 4096, STACK_SIZE * 3 // 4)


@pytest.mark.large
def test_the_supervisor_compiles_for_arm64():
    sources = (ROOT / "clients" / "cli" / "supervisor").glob("*.c")
    assert run("aarch64-linux-gnu-gcc", "-fsyntax-only", *FLAGS, *sources).stderr == ""


@pytest.fixture(scope="module")
def packaged(tmp_path_factory):
    note = {"type": "deb", "name": "version", "osVersion": "12", "version": "1.4-2"}
    option = f"--package-metadata={json.dumps(note)}"
    program = tmp_path_factory.mktemp("packaged") / "ledger"
    return compile_program(program, "simple.c", "-Xlinker", option)


def supervise(dump, program, *annotations):
    options = [word for each in annotations for word in ("--annotate", each)]
    unspool("run", "--output", dump, *options, "--", *program, status=128 + signal.SIGSEGV)
    return dump


def installation_id():
    """As `systemd-id128 --uuid machine-id --app-specific=...` makes it."""
    files = filter(Path.exists, map(Path, ("/etc/machine-id", "/var/lib/dbus/machine-id")))
    application = bytes.fromhex("8f3c5d1e6b724a09b4e127d09a65c3f8")
    for text in (file.read_text().strip() for file in files):
        if len(text) == 32:
            digest = hmac.digest(bytes.fromhex(text), application, hashlib.sha256)
            return str(uuid.UUID(bytes=digest[:16], version=4))
    return None


def standard_annotations(dump):
    return [walk(dump)["annotations"].get(key) for key in ("product", "version", "install_id")]


def test_the_product_version_and_installation_have_defaults(packaged, tmp_path):
    core = crash_on(TARGETS["amd64"], tmp_path / "crash", packaged)
    for dump in supervise(tmp_path / "run", [packaged]), convert(core, tmp_path / "converted"):
        assert standard_annotations(dump) == ["ledger", "1.4-2", installation_id()]


@pytest.mark.parametrize(
    "keys", [("product", "version", "install_id"), ("ProductName", "_version", "user.id")]
)
def test_what_is_given_wins_under_any_name(packaged, tmp_path, keys):
    dump = supervise(tmp_path / "dump", [packaged], *(f"{key}={key}!" for key in keys))
    assert standard_annotations(dump) == [f"{key}!" for key in keys]
    assert walk(dump)["annotations"].keys() == {*keys, "product", "version", "install_id", "uptime"}


def test_the_uptime_is_the_processes_age(packaged, tmp_path):
    path = supervise(tmp_path / "dump", ["sh", "-c", f"sleep 1 && exec {packaged}"])
    dump, uptime = Minidump(path), int(walk(path)["annotations"]["uptime"])
    (written,), (flags, created) = dump.unpack("I", 20), dump.unpack("4xI4xI", dump.streams[15][0])
    assert 1 <= uptime == written - created
    assert flags == 3


def crashed_context(dump, order):
    """The context that the exception names."""
    count, directory = struct.unpack_from(order + "II", dump, 8)
    streams = (struct.unpack_from(order + "III", dump, directory + 12 * n) for n in range(count))
    (exception,) = (at for kind, _, at in streams if kind == 6)
    size, at = struct.unpack_from(order + "II", dump, exception + 160)
    return dump[at : at + size]


def stackwalk_frames(dump, program):
    run(PEERS / "dump_syms", "--store", dump.with_name("symbols"), program)
    done = run(PEERS / "minidump-stackwalk", "--json", dump, dump.with_name("symbols"))
    frames = json.loads(done.stdout)["crashing_thread"]["frames"]
    return [(frame["function"], frame["line"]) for frame in frames]


def lldb_frames(dump, program):
    text = run("lldb", "--batch", "--no-lldbinit", "--core", dump, program, "-o", "bt").stdout
    return [int(pc, 16) for pc in re.findall(r"frame #\d+: (0x\w+)", text)]


@pytest.mark.large
@pytest.mark.parametrize("name", sorted(TARGETS.keys() - {"s390x"}))
def test_other_readers_agree(tmp_path, name):
    target, cpu = TARGETS[name], CPUS[TARGETS[name].cpu]
    # qemu's cores keep a build id only if it is on a page without code.
    flags = ("-static", "-fasynchronous-unwind-tables", "-Wl,-z,separate-code")
    program = build_for(target, tmp_path / "program", "simple.c", *flags)
    core = crash_on(target, tmp_path / "crash", program)
    dump = convert(core, tmp_path / "crash.dmp")
    ours = walk(dump, program)["crashing_thread"]
    assert functions(ours)[:3] == ["parse_row", "load", "main"]

    process, layout = Process.of_core(core), cpu.contexts[0]
    context = crashed_context(dump.read_bytes(), process.order)
    _, *values = struct.unpack_from(process.order + layout.fields, context)
    written = dict(zip(layout.registers, values, strict=True))
    assert len(context) == layout.size
    assert all(written[r] == process.crashed[r] for r in written.keys() & process.crashed.keys())

    if name in ("amd64", "x86", "arm64", "arm", "mips", "mipsel"):
        expected = [(frame["function"], frame["line"]) for frame in ours["frames"]]
        assert stackwalk_frames(dump, program)[:4] == expected[:4]
    if name in ("amd64", "x86", "arm64", "arm"):
        assert lldb_frames(dump, program)[:5] == [int(f["pc"], 16) for f in ours["frames"][:5]]


@pytest.mark.large
def test_other_readers_agree_on_a_live_process(packaged, tmp_path):
    dump = supervise(tmp_path / "crash.dmp", [packaged])
    ours = walk(dump)["crashing_thread"]["frames"]
    assert stackwalk_frames(dump, packaged)[:3] == [(f["function"], f["line"]) for f in ours[:3]]
    assert lldb_frames(dump, packaged) == [int(frame["pc"], 16) for frame in ours]


def test_what_a_signal_saved_of_the_environment_is_masked(tmp_path):
    (source := tmp_path / "saver.c").write_text("""
        #include <signal.h>
        #include <stdlib.h>
        extern char **environ;
        static void give_up(int number) { abort(); }
        int main(void) {
            signal(SIGILL, give_up);
            __asm__("movups (%0), %%xmm14; movups 16(%0), %%xmm15; ud2" :: "r"(*environ));
        }""")
    program = compile_program(tmp_path / "saver", source)
    secret = "PASSWORD=correct-horse-battery-staple"
    dump = crash_to_minidump(tmp_path / "crash.dmp", "env", "-i", secret, program).read_bytes()
    assert b"*" * 32 in dump
    assert not re.search(b"correct|battery", dump)


def test_a_spools_limits_are_the_librarys(packaged, tmp_path):
    for flags in [], [], [], ["--spool-dumps", "3"]:
        unspool("run", "--spool", tmp_path, *flags, packaged, status=139)
    assert len(list(tmp_path.glob("*.dmp"))) == 3
    unspool(
        "run",
        "--spool",
        tmp_path,
        packaged,
        status=139,
        env=os.environ | {"UNSPOOL_MAX_BYTES": "1K"},
    )
    assert len(list(tmp_path.glob("*.dmp"))) == 2
