"""The minidump writer away from `unspool run`: in a signal handler, and on another CPU."""

import resource
import signal

import pytest
from harness import ROOT, compile_program, run
from raw_minidump import Minidump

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
    compile_program(program, "run_self_capture.c", "-static", *FLAGS, *SOURCES, compiler=compiler)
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
