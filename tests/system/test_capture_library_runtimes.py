"""libunspool-capture, preloaded into runtimes that have signal handlers of their own."""

import signal
import sys

import pytest
from capture_library_kit import (
    PLAIN_ENVIRONMENT,
    build,
    build_linked,
    outcome_of,
    preloaded,
    preloading,
)
from harness import PROGRAMS, compile_program, functions, run, walk

pytestmark = pytest.mark.large

SEGV, ABRT = -signal.SIGSEGV, -signal.SIGABRT
SOURCES = PROGRAMS / "runtimes"

# (module (memory 1) (func (export "f") (drop (i32.load (i32.const 100000)))))
OUT_OF_BOUNDS = (
    "0061736d01000000010401600000030201000503010001070501016600000a0c010a0041a08d062802001a0b"
)
WASM_TRAP = f"""
    const code = Buffer.from("{OUT_OF_BOUNDS}", "hex");
    try {{ new WebAssembly.Instance(new WebAssembly.Module(code)).exports.f() }}
    catch (error) {{ require("fs").writeSync(1, error.message) }};
"""


@pytest.fixture
def check(tmp_path):
    """Runs a command, which must leave a dump with `frame` on its stack, or with None, no dump."""

    def expect(command, status, says, frame, **variables):
        spool = tmp_path / f"spool{len(list(tmp_path.iterdir()))}"
        outcome = preloaded(spool, *command, variables=variables, cwd=tmp_path)
        assert outcome.status == status
        assert says in outcome.stdout + outcome.stderr
        if frame is None:
            assert outcome.dumps == []
            return None
        report = walk(outcome.dump)
        assert frame in functions(report["crashing_thread"])
        return report["crash_info"]["type"]

    return expect


def test_node(tmp_path, check):
    addon = compile_program(tmp_path / "addon.node", "runtimes/addon.c", "-shared", "-fPIC")
    trap = "memory access out of bounds"
    check(["node", "-e", WASM_TRAP], 0, trap, None)
    check(["node", "-e", WASM_TRAP + "process.abort()"], ABRT, trap, "abort")
    kind = check(["node", "-e", WASM_TRAP + f"require('{addon}')"], SEGV, trap, "fault_on_load")
    assert kind == "SIGSEGV / SEGV_MAPERR"


def test_lli(check):
    check(["lli", SOURCES / "faults.ll"], ABRT, "Stack dump", "abort")
    kind = check(["lli", SOURCES / "faults.ll", "fault"], SEGV, "Stack dump", "main")
    assert kind == "SIGSEGV / SEGV_MAPERR"


def test_mono(tmp_path, check):
    run("mcs", f"-out:{tmp_path}/Faults.exe", SOURCES / "Faults.cs")
    mono = "mono", "Faults.exe"
    check([*mono, "exit"], 0, "null", None)
    check([*mono, "raise"], -signal.SIGSYS, "null", "raise")
    check([*mono, "crash"], ABRT, "Native Crash", "abort", MONO_DEBUG="no-gdb-backtrace")


def test_python(check):
    python = sys.executable, "-X", "faulthandler", "-c"
    script = "import ctypes, subprocess; subprocess.run('true'); ctypes.string_at(0x40)"
    kind = check([*python, script], SEGV, "Fatal Python error", "ffi_call")
    assert kind == "SIGSEGV / SEGV_MAPERR"


def test_rust(tmp_path, check):
    run("rustc", "-g", SOURCES / "faults.rs", cwd=tmp_path)
    check(["./faults"], SEGV, "", "faults::fault")
    check(["./faults", "overflow"], ABRT, "has overflowed its stack", "faults::recurse")


def test_java(tmp_path, check):
    run("javac", "-d", tmp_path, SOURCES / "Faults.java")
    java = "java", "-cp", tmp_path, "Faults"
    check([*java, "exit"], 0, "null\noverflow\n", None)
    check([*java, "crash"], ABRT, "A fatal error has been detected", "Unsafe_PutInt")


@pytest.mark.soak  # building for cgo takes long
def test_go(tmp_path, check):
    run("go", "build", SOURCES / "faults.go", cwd=tmp_path)
    check(["./faults", "exit"], 0, "null", None)
    check(["./faults", "crash"], 2, "SIGSEGV", None)
    check(["./faults", "crash"], ABRT, "SIGSEGV", "runtime.dieFromSignal", GOTRACEBACK="crash")


@pytest.mark.parametrize("linking", ["linked", "preloaded"])
@pytest.mark.parametrize("sanitizer", ["thread", "address"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_sanitizer(tmp_path, compiler, sanitizer, linking):
    make, environment = build_linked, PLAIN_ENVIRONMENT
    if linking == "preloaded":
        make, environment = build, preloading(tmp_path, ASAN_OPTIONS="verify_asan_link_order=0")
    flag = f"-fsanitize={sanitizer}"
    program = make(tmp_path / "program", "captured_sanitized.c", flag, compiler=compiler)
    lives = outcome_of(tmp_path, program, "lives", tmp_path, env=environment)
    assert (lives.status, lives.stderr, lives.dumps) == (0, "", [])
    aborts = outcome_of(tmp_path, program, "aborts", tmp_path, env=environment)
    assert (aborts.status, aborts.stderr) == (ABRT, "")
    crashed, *_, other = walk(aborts.dump)["threads"]
    assert "aborts" in functions(crashed)
    assert "sleeper" in functions(other)
