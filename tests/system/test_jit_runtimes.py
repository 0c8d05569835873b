"""Real JITs, crashed and captured in every way."""

import shutil

import pytest
from harness import PROGRAMS, documents, functions, marked_line, run, walk
from jit_kit import WAYS, callers_of_generated, capture, gdb_stack, generated, take_perf_map
from stacks import at, methods, places

pytestmark = pytest.mark.large

NODE_FLAGS = ["--allow-natives-syntax", "--interpreted-frames-native-stack", "--perf-basic-prof"]


def assert_agrees_with_gdb(thread, program, core):
    theirs = gdb_stack(shutil.which(program), core)
    ours = {int(frame["pc"], 16): frame for frame in thread["frames"]}
    del ours[int(thread["frames"][0]["pc"], 16)]
    # gdb also shows the tail calls that it can work out.
    assert [pc for pc in theirs if pc in ours] == list(ours)
    for pc, frame in ours.items():
        if frame.get("generated"):
            assert theirs[pc] == (frame["inlines"] or [frame])[0]["function"]


def assert_reaches_the_start(thread):
    assert functions(thread)[-2] == "__libc_start_main"
    assert thread["stop_reason"] == "end_of_stack"


@pytest.fixture(scope="module")
def bitcode(tmp_path_factory):
    output = tmp_path_factory.mktemp("lli") / "sorting.ll"
    run("clang", "-O2", "-g", "-S", "-emit-llvm", "-o", output, PROGRAMS / "jit/sorting.c")
    return output


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", ["mcjit", "orc", "orc-lazy"])
def test_llvm(bitcode, tmp_path, kind, way):
    snapshot = capture(way, tmp_path / "crash", "lli", f"--jit-kind={kind}", bitcode)
    report = walk(snapshot)
    thread = report["crashing_thread"]
    expected = [at("jit/sorting.c", mark) for mark in ("peek", "compare", "smallest", "main")]
    found = places({"frames": generated(thread)})
    assert [(f, line) for f, _, line, _ in found] == [(f, line) for f, _, line, _ in expected]
    assert {frame["unwound_by"] for frame in callers_of_generated(thread)} == {"jit"}
    assert (report["signature"], report["warnings"]) == ("peek", [])
    assert functions(thread)[-4] == "main"
    assert_reaches_the_start(thread)
    if way == "core":
        assert_agrees_with_gdb(thread, "lli", snapshot)


@pytest.fixture(scope="module")
def assembly(tmp_path_factory):
    output = tmp_path_factory.mktemp("mono") / "Ledger.exe"
    run("mcs", "-debug", f"-out:{output}", PROGRAMS / "jit/Ledger.cs")
    return output


@pytest.mark.parametrize("way", WAYS)
def test_mono(assembly, tmp_path, way):
    folder, settings = tmp_path / "crash", ["MONO_XDEBUG=gdb"]
    snapshot = capture(way, folder, "mono", assembly, settings=settings)
    report = walk(snapshot)
    thread = report["crashing_thread"]
    wrapper, *own, invoker = generated(thread)
    assert [(frame["function"], frame["line"]) for frame in own] == [
        (f"Ledger:{name}", marked_line("jit/Ledger.cs", name)) for name in ("Post", "Close", "Main")
    ]
    assert (wrapper["line"], invoker["line"]) == (None, None)
    assert {frame["unwound_by"] for frame in callers_of_generated(thread)} == {"jit"}
    assert (report["signature"], report["warnings"]) == ("Ledger:Post", [])
    assert "mono_main" in functions(thread)
    assert_reaches_the_start(thread)
    if way == "core":
        assert_agrees_with_gdb(thread, "mono", snapshot)


def test_monos_own_way_of_dying(assembly, tmp_path):
    settings = ["MONO_XDEBUG=gdb", "MONO_DEBUG=no-gdb-backtrace"]
    report = walk(
        capture("library", tmp_path / "crash", "mono", assembly, "fault", settings=settings)
    )
    found = [frame["function"] for frame in generated(report["crashing_thread"])]
    assert found[1:4] == ["Ledger:Post", "Ledger:Close", "Ledger:Main"]
    assert (report["signature"], report["warnings"]) == ("Ledger:Post", [])


def test_mono_with_only_a_perf_map(assembly, tmp_path):
    dump = capture("run", tmp_path / "crash", "mono", "--jitmap", assembly)
    take_perf_map(dump, tmp_path)
    report = walk(dump)
    found = [frame["function"] for frame in generated(report["crashing_thread"])]
    assert found[1:4] == ["Ledger:Post (int)", "Ledger:Close (int)", "Ledger:Main (string[])"]
    assert report["signature"] == "Ledger:Post"
    assert_reaches_the_start(report["crashing_thread"])


def test_a_method_that_the_map_lacks_hides_no_others(assembly, tmp_path):
    core = capture("core", tmp_path / "crash", "mono", "--jitmap", assembly)
    perf_map = take_perf_map(core, tmp_path)
    lines = perf_map.read_text().splitlines(True)
    perf_map.write_text("".join(line for line in lines if "Ledger:raise" not in line))
    (report,) = documents("walk", "--attach", perf_map, core)
    assert report["signature"] == "Ledger:Post"
    assert "had yet to write of it" in report["warnings"][0]


@pytest.mark.parametrize("way", WAYS)
def test_node(tmp_path, way):
    folder = tmp_path / "crash"
    flags = [*NODE_FLAGS, "--perf-prof", "--perf-prof-unwinding-info"]
    snapshot = capture(way, folder, "node", *flags, PROGRAMS / "jit/ledger.js")
    files = [take_perf_map(snapshot, tmp_path)]
    files += [dump.rename(tmp_path / dump.name) for dump in folder.glob("jit-*.dump")]
    options = [word for file in files for word in ("--attach", file)] if way == "core" else []
    (report,) = documents("walk", *options, snapshot)
    thread = report["crashing_thread"]
    post, close, audit, *_ = generated(thread)
    assert [frame["function"] for frame in (post, close, audit)] == ["post", "close", "audit"]
    assert (close["line"], audit["unwound_by"]) == (marked_line("jit/ledger.js", "close"), "jit")
    assert None not in functions(thread)[: thread["frames"].index(generated(thread)[-1])][3:]
    assert (report["signature"], report["warnings"]) == ("post", [])
    assert "node::Start(int, char**)" in functions(thread)
    assert_reaches_the_start(thread)


def test_node_after_deoptimising(tmp_path):
    script = PROGRAMS / "jit/ledger.js"
    dump = capture("run", tmp_path / "crash", "node", *NODE_FLAGS, script, "deoptimise")
    take_perf_map(dump, tmp_path)
    thread = walk(dump)["crashing_thread"]
    outer = functions(thread).index("audit")
    assert "Builtins_InterpreterEnterAtNextBytecode" in functions(thread)[:outer]
    assert None not in functions(thread)[3:outer]
    assert "scan" not in methods(thread)


def test_the_jvm_needs_no_frame_pointers(tmp_path):
    run("javac", "-d", tmp_path, PROGRAMS / "jit/Ledger.java")
    flags = ["-Xbatch", "-XX:-Inline", "-XX:+SuppressFatalErrorMessage", "-XX:-UsePerfData"]
    dump = capture("run", tmp_path / "crash", "java", *flags, "-cp", tmp_path, "Ledger")
    take_perf_map(dump, tmp_path)
    thread = walk(dump)["crashing_thread"]
    assert [name for name in functions(thread) if name and "Ledger." in name] == [
        "void Ledger.post(long)",
        "void Ledger.lambda$close$0(long)",
        "void Ledger.close(long)",
    ]
    assert "JavaMain" in functions(thread)
    assert thread["stop_reason"] == "end_of_stack"
