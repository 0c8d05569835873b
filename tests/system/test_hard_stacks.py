"""The stacks that unwinders get wrong, as real crashes on every CPU and in every format."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from cross_crashes import EVERY_TARGET, build_for, crash_on, retell, symbols_for
from harness import crash_to_minidump, walk
from snapshots import write, write_json
from targets import TARGETS, Target

FLAGS = ("-fno-stack-protector", "-fno-stack-clash-protection", "-fno-ipa-cp", "-Wl,-z,lazy")
SIGNED = pytest.param("arm64 -mbranch-protection=pac-ret+leaf", marks=pytest.mark.large, id="pac")

# A stack is told as the program's own functions, with `-` for each frame that lies elsewhere. On
# PowerPC _start jumps to libc, and so has no frame.
MAIN = r"main - -( _+start)?"
THREAD = r"- -"
SOME = r"(- )+"

STACKS = {
    "null": f"- call_pointer null {MAIN}",
    "wild": f"- call_pointer wild {MAIN}",
    "plain": f"fault handler - fault plain {MAIN}",
    "siginfo": f"fault informed_handler - fault siginfo {MAIN}",
    "nested": f"fault informed_handler - fault handler - {SOME}nested {MAIN}",
    "alternate": f"fault informed_handler - fault alternate {MAIN}",
    "realigned": f"fault realigned {MAIN}",
    "last_call": f"fault never_returns last_call {MAIN}",
    "assertion": f"{SOME}assertion {MAIN}",
    "lazy": f"{SOME}lazy {MAIN}",
    "context": "fault coroutine -",
}
HANDLE_A_FAULT = ("plain", "siginfo", "nested", "alternate")


@dataclass
class Program:
    target: Target
    path: Path
    flags: list

    def reports(self, folder, *arguments):
        """Of one crash, as a core and then in the other formats."""
        handled = sum(argument in HANDLE_A_FAULT for argument in arguments)
        core = crash_on(
            self.target, folder / "crash", self.path, *arguments, handled_faults=handled
        )
        symbols = symbols_for(self.target, self.path)
        yield (report := walk(core, *symbols))
        process = retell(core, report, self.target, self.path)
        if arguments in (("null",), ("wild",)):
            process.signal = (11, 1, process.crashed[process.cpu.pc])
        yield walk(write_json(core.with_name("crash.json"), process.as_json()), *symbols)
        if process.cpu.contexts:
            yield walk(write(core.with_name("crash.dmp"), process.as_minidump()), *symbols)

    def crash(self, folder, *arguments):
        """The core's report, once the other formats have given the same frames."""
        report, *others = self.reports(folder, *arguments)
        assert [outline(other) for other in others] == [outline(report)] * len(others)
        return report

    def tell(self, thread):
        return " ".join(
            str(frame["function"]) if frame["module"] == self.path.name else "-"
            for frame in thread["frames"]
        )

    def check(self, thread, pattern):
        outermost = (
            f"{f['function'] or f['module']}/{f['unwound_by']}" for f in thread["frames"][-16:]
        )
        detail = " ".join([*outermost, thread["stop_reason"]])
        assert re.fullmatch(pattern, self.tell(thread)), detail
        assert thread["stop_reason"] == "end_of_stack", detail
        assert "scan" not in {frame["trust"] for frame in thread["frames"]}, detail


def outline(report):
    return [
        ([(frame["pc"], frame["sp"]) for frame in thread["frames"]], thread["stop_reason"])
        for thread in report["threads"]
    ]


@pytest.fixture(scope="module", params=[*EVERY_TARGET, SIGNED])
def program(request, tmp_path_factory):
    name, *flags = request.param.split()
    path = tmp_path_factory.mktemp(name) / "hard_stacks"
    build_for(TARGETS[name], path, "hard_stacks.c", *FLAGS, *flags)
    return Program(TARGETS[name], path, flags)


@pytest.fixture
def folder(tmp_path, request):
    """Cores are large, so only those of a failed test are kept."""
    failures = request.session.testsfailed
    yield tmp_path
    if request.session.testsfailed == failures:
        shutil.rmtree(tmp_path)


@pytest.mark.parametrize("case", STACKS)
def test_the_whole_stack_and_no_more(program, folder, case):
    report = program.crash(folder, case)
    assert report["system_info"]["cpu_arch"] == program.target.cpu
    assert report["crash_info"]["type"].startswith("SIGABRT" if case == "assertion" else "SIGSEGV")
    program.check(report["crashing_thread"], STACKS[case])


def test_an_uncaught_exception(program, folder):
    path = build_for(program.target, folder / "uncaught", "uncaught.cpp", *program.flags)
    uncaught = Program(program.target, path, program.flags)
    thread = uncaught.crash(folder)["crashing_thread"]
    uncaught.check(thread, f"{SOME}thrower {MAIN}")
    assert {"abort", "__cxa_throw"} <= {frame["function"] for frame in thread["frames"]}


def test_every_thread_reaches_its_end(program, folder):
    report = program.crash(folder, "threads")
    crashed, *others = report["threads"]
    waiting, sleeping = sorted(others, key=lambda thread: "sleeper" in program.tell(thread))
    program.check(crashed, f"fault crasher {THREAD}")
    program.check(waiting, f"{SOME}threads {MAIN}")
    program.check(sleeping, f"{SOME}sleeper {THREAD}")


def test_an_overflow_keeps_both_ends(program, folder):
    thread = program.crash(folder, "endless")["crashing_thread"]
    program.check(thread, f"(recurse )+descend {THREAD}")
    assert thread["frames_omitted"] + thread["frame_count"] > 100_000


def test_an_overflow_with_the_stack_pointer_in_the_guard(program, folder):
    thread = program.crash(folder, "guard")["crashing_thread"]
    program.check(thread, f"plunge (recurse )+descend {THREAD}")
    assert thread["frames_omitted"] + program.tell(thread).count("recurse") == 100_000


@pytest.mark.parametrize("filler", ["A", ""], ids=["letters", "zeros"])
def test_a_smashed_stack_ends_honestly(program, folder, filler):
    for report in program.reports(folder, "smash", filler):
        thread = report["crashing_thread"]
        assert program.tell(thread).startswith("fault smash")
        assert thread["stop_reason"] != "end_of_stack"
        # Where a function saves its return address below its locals, the caller is still there.
        # An overwritten one is shown if the snapshot does not say where code lies.
        beyond = thread["frames"][2:]
        trusted = [f["function"] for f in beyond if f["trust"] == "cfi" and f["module"]]
        assert trusted in ([], ["main"])


def test_unspool_run_captures_enough_for_each(tmp_path):
    target = TARGETS["amd64"]
    program = Program(target, build_for(target, tmp_path / "program", "hard_stacks.c", *FLAGS), [])
    for case, pattern in (STACKS | {"guard": f"plunge (recurse )+descend {THREAD}"}).items():
        dump = crash_to_minidump(tmp_path / f"{case}.dmp", program.path, case)
        program.check(walk(dump)["crashing_thread"], pattern)
