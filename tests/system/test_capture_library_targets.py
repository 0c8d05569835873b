"""libunspool-capture on each CPU and C library, and other tools' reading of its dumps."""

import json
import re
import signal

import pytest
from capture_library_kit import (
    PLAIN_ENVIRONMENT,
    build,
    build_linked,
    limit_stack,
    outcome_of,
    preloaded,
    preloading,
)
from cross_crashes import symbols_for
from harness import PEERS, functions, run, unspool, walk
from targets import TARGETS

pytestmark = pytest.mark.large

SEGV, ABRT = -signal.SIGSEGV, -signal.SIGABRT

# Each case's exit status, and some of the frames in its dump, if it is to leave one.
CRASHES = {
    "overflow": (SEGV, ["recurse", "overflow", "main"]),
    "thread_overflow": (SEGV, ["recurse", "overflower"]),
    "many_at_once": (SEGV, ["fault", "faulter"]),
    "blocked": (SEGV, ["fault", "main"]),
    "assertion": (ABRT, ["assertion", "main"]),
    "no_descriptors": (SEGV, ["fault", "main"]),
}
HANDLERS = {
    "mends": (0, None),
    "jumps": (0, None),
    "returns_from_raise": (0, None),
    "returns_from_abort": (ABRT, ["returns_from_abort", "main"]),
    "reraises": (SEGV, ["fault", "main"]),
    "faults_in_handler": (SEGV, ["fault", "fault_again", "main"]),
    "overflows_with_no_stack_for_handler": (SEGV, ["recurse", "main"]),
}


class Program:
    """A static one is linked with the archive, and the others get the library preloaded."""

    def __init__(self, folder, kind, name, linking):
        self.target = TARGETS["amd64" if name == "musl" else name]
        self.compiler = {"amd64": "gcc", "musl": "musl-gcc"}.get(name, self.target.tool("gcc"))
        self.static = linking == "static"
        make, flags = (
            (build_linked, ["-static"]) if self.static else (build, self.target.link_flags)
        )
        self.path = make(folder / kind, f"captured_{kind}.c", *flags, compiler=self.compiler)

    def run(self, case):
        spool = self.path.parent / f"spool-{case}"
        variables = {} if self.static else preloading(spool, self.compiler)
        command, environment = [self.path, case, spool], PLAIN_ENVIRONMENT | variables
        if self.target.qemu:  # which must not load the library itself
            options = [word for pair in variables.items() for word in ("-E", "=".join(pair))]
            command = [*self.target.runner, "-s", 1 << 20, *options, *command]
            environment = PLAIN_ENVIRONMENT
        return outcome_of(spool, *command, env=environment, preexec_fn=limit_stack)

    def walk(self, outcome):
        return walk(outcome.dump, *symbols_for(self.target, self.path))


def check_threads(program):
    outcome = program.run("threads")
    assert outcome.status == SEGV
    report = program.walk(outcome)
    assert report["system_info"]["cpu_arch"] == program.target.cpu
    assert report["crash_info"]["type"] == "SIGSEGV / SEGV_MAPERR"
    assert int(report["crash_info"]["address"], 16) == 0x40
    assert functions(report["crashing_thread"])[:3] == ["fault", "threads", "main"]
    others = {thread["thread_name"]: thread for thread in report["threads"][1:]}
    assert set(others) == {"sleeper", "spinner", "blocker"}
    for name, thread in others.items():
        assert name in functions(thread)
    return outcome.dump, report


def check_cases(program, cases):
    for case, (status, wanted) in cases.items():
        outcome = program.run(case)
        assert (case, outcome.status, len(outcome.dumps)) == (case, status, bool(wanted))
        if wanted:
            found = dict.fromkeys(functions(program.walk(outcome)["crashing_thread"]))
            assert (case, [name for name in found if name in wanted]) == (case, wanted)


def names(report):
    return [thread["thread_name"] for thread in report["threads"]]


def check_minidump_stackwalk(program, dump, ours):
    """It gets the program's tables alone, so of a thread in libc it can tell only the pc."""
    store = program.path.parent / "store"

    def stackwalk():
        return json.loads(run(PEERS / "minidump-stackwalk", "--json", dump, store).stdout)

    output = store / "crashes" / stackwalk()["modules"][0]["debug_id"] / "crashes.sym"
    output.parent.mkdir(parents=True)
    unspool("tables", program.path, "--derived", "--emit", "sym", "--output", output)
    theirs = stackwalk()
    assert theirs["crash_info"]["type"] == ours["crash_info"]["type"]
    assert names(theirs) == names(ours)
    assert functions(theirs["crashing_thread"])[:3] == ["fault", "threads", "main"]
    for mine, other in zip(ours["threads"], theirs["threads"], strict=True):
        assert int(other["frames"][0]["offset"], 16) | 1 == int(mine["frames"][0]["pc"], 16) | 1


@pytest.mark.parametrize(
    "build_name",
    [
        "amd64 static",
        "musl preloaded",
        "musl static",
        "x86 preloaded",
        "arm64 preloaded",
        "arm preloaded",
        "mips preloaded",
        "mipsel static",
        *(
            pytest.param(name, marks=pytest.mark.soak)
            for name in (
                *("x86 static", "arm64 static", "arm static", "mips static"),
                *("mipsel preloaded", "mips64el preloaded"),
            )
        ),
    ],
)
def test_a_target(tmp_path, build_name):
    crashes = Program(tmp_path, "crashes", *build_name.split())
    dump, report = check_threads(crashes)
    check_cases(crashes, CRASHES)
    check_cases(Program(tmp_path, "handlers", *build_name.split()), HANDLERS)
    if crashes.target.cpu != "mips64":  # of which it reads no registers
        check_minidump_stackwalk(crashes, dump, report)


def test_lldb_finds_the_same_frames(tmp_path):
    program = build(tmp_path / "crashes", "captured_crashes.c")
    dump = preloaded(tmp_path, program, "threads").dump
    form = r'settings set frame-format "at ${frame.sp} ${frame.pc}\n"'
    text = run("lldb", "-b", "-x", "-c", dump, program, "-o", form, "-o", "bt all").stdout
    assert "stop reason = signal SIGSEGV" in text
    theirs = []
    for thread in text.split("thread #")[1:]:
        physical = {}  # lldb lists inlined calls too, which share their function's sp
        for sp, pc in re.findall(r"at (0x\w+) (0x\w+)", thread):
            physical.setdefault(sp, pc)
        theirs.append(list(physical.values()))
    assert theirs == [[f["pc"] for f in thread["frames"]] for thread in walk(dump)["threads"]]
