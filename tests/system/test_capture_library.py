"""libunspool-capture on this machine: real crashes, in the states that are hardest to capture."""

import os
import signal
import stat
import sys
import tempfile
from pathlib import Path

import pytest
from capture_library_kit import (
    PLAIN_ENVIRONMENT,
    build,
    library,
    limit_stack,
    outcome_of,
    preloaded,
    preloading,
    shared_library,
)
from harness import crash_to_minidump, functions, run, walk
from raw_minidump import Minidump

SEGV, ABRT = -signal.SIGSEGV, -signal.SIGABRT
INTERFACE = {
    f"unspool_capture_{name}" for name in ("install", "annotate", "configure", "prepare_thread")
}
INTERPOSED = {
    "sigaction", "signal", "__sysv_signal", "sigprocmask", "pthread_sigmask", "pthread_create",
    "mlockall",
}  # fmt: skip


@pytest.fixture(scope="module")
def crashes(tmp_path_factory):
    return build(tmp_path_factory.mktemp("library") / "crashes", "captured_crashes.c")


@pytest.fixture(scope="module")
def handlers(tmp_path_factory):
    return build(tmp_path_factory.mktemp("library") / "handlers", "captured_handlers.c")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    program = tmp_path_factory.mktemp("library") / "api"
    return build(program, "captured_api.cpp", library() / "libunspool-capture.a", compiler="g++")


def by_name(report):
    return {thread["thread_name"]: thread for thread in report["threads"]}


def test_every_thread_is_walked_to_its_end(tmp_path, crashes):
    outcome = preloaded(tmp_path, crashes, "threads")
    assert (outcome.status, outcome.stderr) == (SEGV, "")
    assert stat.S_IMODE(outcome.dump.stat().st_mode) == 0o600
    report = walk(outcome.dump)
    assert report["crash_info"]["type"] == "SIGSEGV / SEGV_MAPERR"
    assert int(report["crash_info"]["address"], 16) == 0x40
    assert report["annotations"]["product"] == "crashes"
    threads = by_name(report)
    assert functions(threads.pop("crashes"))[:3] == ["fault", "threads", "main"]
    assert set(threads) == {"sleeper", "spinner", "blocker"}
    for name, thread in threads.items():
        assert functions(thread)[-3:-1] == [name, "start_thread"]
        assert thread["stop_reason"] == "end_of_stack"


@pytest.mark.parametrize(
    ("case", "status", "culprit", "thread_count"),
    [
        ("deaf_thread", SEGV, "fault", 2),
        ("crowd", SEGV, "fault", 501),
        ("churn", SEGV, "fault", None),
        ("overflow", SEGV, "overflow", 1),
        ("thread_overflow", SEGV, "overflower", 2),
        ("many_at_once", SEGV, "fault", 4),
        ("blocked", SEGV, "fault", 1),
        ("main_has_ended", SEGV, "outliver", 1),
        ("cancelled", SEGV, "fault", 1),
        ("heap", ABRT, "heap", 2),
        ("loader_lock", SEGV, "fault_in_loader", 1),
        ("no_descriptors", SEGV, "fault", 2),
        ("no_memory", SEGV, "fault", 2),
        ("small_alternate_stack", SEGV, "fault", 2),
        ("sandboxed", SEGV, "fault", 2),
        ("daemonized", 128 + signal.SIGSEGV, "fault", 2),
        ("kills_and_exits", ABRT, "sleeper", 2),
        ("trap", -signal.SIGILL, "trap", 1),
        ("quit", -signal.SIGQUIT, "quit", 1),
    ],
)
def test_a_hard_crash_leaves_one_dump(tmp_path, crashes, case, status, culprit, thread_count):
    options = {"env": preloading("made/later"), "cwd": tmp_path, "preexec_fn": limit_stack}
    outcome = outcome_of(tmp_path / "made" / "later", crashes, case, **options)
    assert outcome.status == status
    report = walk(outcome.dump)
    assert culprit in functions(report["crashing_thread"])
    assert report["crashing_thread"]["stop_reason"] == "end_of_stack"
    assert thread_count in (None, report["thread_count"])
    for thread in report["threads"]:
        assert "crash_report" not in functions(thread)


def test_a_thread_that_no_signal_reaches_is_still_walked(tmp_path, crashes):
    report = walk(preloaded(tmp_path, crashes, "deaf_thread").dump)
    assert functions(by_name(report)["deaf"])[1:3] == ["idle", "deaf"]


def test_a_process_that_changed_its_user_and_can_start_no_other_is_captured(crashes):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        outcome = preloaded(Path(folder), crashes, "no_processes")
        assert outcome.status == SEGV
        report = walk(outcome.dump)
    assert functions(report["crashing_thread"])[0] == "fault"
    assert "sleeper" in functions(by_name(report)["sleeper"])


def test_a_child_of_vfork_does_not_use_up_its_parents_report(tmp_path, crashes):
    outcome = preloaded(tmp_path, crashes, "after_a_child_of_vfork")
    assert outcome.status == SEGV
    assert len({Minidump(dump).pid for dump in outcome.dumps}) == 2


def test_children_of_vfork_that_crash_at_once_leave_their_parent_as_it_was(tmp_path, crashes):
    outcome = preloaded(tmp_path, crashes, "children_of_vfork")
    assert (outcome.status, outcome.stderr) == (0, "")
    stacks = [functions(walk(dump)["crashing_thread"])[:2] for dump in outcome.dumps]
    assert stacks == [["fault", "faulter"]] * 4


def test_the_abort_message_and_annotations_are_in_and_the_environment_is_out(tmp_path, crashes):
    variables = {"UNSPOOL_ANNOTATE_user.name": "Zoë = 1", "PASSWORD": "open sesame"}
    dump = preloaded(tmp_path, crashes, "assertion", variables=variables).dump
    assert b"open sesame" not in dump.read_bytes()
    report = walk(dump)
    assert report["annotations"]["user.name"] == "Zoë = 1"
    assert "nowhere == NULL" in str(report["diagnosis"])


def test_the_kernel_kills_with_the_first_siginfo_at_the_first_pc(tmp_path, crashes):
    """A debugger sees each signal as a core would record it, whatever core_pattern is."""
    steps = [f"set environment {name} {value}" for name, value in preloading(tmp_path).items()]
    show = r'printf "at %p %p %d\n", $pc, $_siginfo._sifields._sigfault.si_addr, $_siginfo.si_code'
    steps += ["set startup-with-shell off", "run", show, "continue", show, "continue"]
    options = [word for step in steps for word in ("-ex", step)]
    gdb = "gdb", "-batch", "-nx", "-readnever"
    outcome = outcome_of(tmp_path, *gdb, *options, "--args", crashes, "fault")
    seen = [line for line in outcome.stdout.splitlines() if line.startswith("at ")]
    assert seen == [f"at {Minidump(outcome.dump).crashed.pc:#x} 0x40 1"] * 2
    assert "terminated with signal SIGSEGV" in outcome.stdout


# The innermost of the program's own frames, and the signal's code, if there is to be a dump.
HANDLER_CASES = {
    "mends": None,
    "jumps": None,
    "exits": None,
    "returns_from_raise": None,
    "ignores_across_exec": None,
    "resets_in_a_child_of_vfork": None,
    "raises_after_leaving_abort": None,
    "looks": None,
    "awaits_all": None,
    "awaits_two": None,
    "traps_once_unblocked": (["traps_once_unblocked"], "SIGTRAP / SI_TKILL"),
    "traps_after_jumping_out_of_a_mask": (
        ["traps_after_jumping_out_of_a_mask"],
        "SIGTRAP / SI_TKILL",
    ),
    "terminated": None,
    "jumps_then_crashes": (["jumps_then_crashes"], "SIGSEGV / SI_TKILL"),
    "resets": (["fault"], "SIGSEGV / SEGV_MAPERR"),
    "one_shot": (["fault"], "SIGSEGV / SEGV_MAPERR"),
    "reraises": (["fault"], "SIGSEGV / SEGV_MAPERR"),
    "reraises_at_once": (["fault"], "SIGSEGV / SEGV_MAPERR"),
    "unblocks_and_reraises": (["fault"], "SIGSEGV / SEGV_MAPERR"),
    "kills_from_a_thread_and_waits": (["fault", "faulter"], "SIGSEGV / SEGV_MAPERR"),
    "kills_while_no_other_thread_listens": (["fault", "faulter"], "SIGSEGV / SEGV_MAPERR"),
    "ignores_fault": (["fault"], "SIGSEGV / SEGV_MAPERR"),
    "aborts": (["abort_now", "fault", "aborts"], "SIGABRT / SI_TKILL"),
    "faults_in_handler": (["fault", "fault_again", "fault"], "SIGSEGV / SEGV_MAPERR"),
    "faults_with_all_masked": (["fault", "fault_again"], "SIGSEGV / SEGV_MAPERR"),
    "overflows_with_no_stack_for_handler": (["recurse"], "SIGSEGV / SEGV_MAPERR"),
    "returns_from_abort": (["returns_from_abort"], "SIGABRT / SI_TKILL"),
    "ignores_abort": (["ignores_abort"], "SIGABRT / SI_TKILL"),
}


@pytest.mark.parametrize("case", HANDLER_CASES)
def test_handlers_work_as_without_the_library_and_only_a_death_is_dumped(tmp_path, handlers, case):
    plain = outcome_of(tmp_path, handlers, case, preexec_fn=limit_stack)
    outcome = preloaded(tmp_path, handlers, case, preexec_fn=limit_stack)
    assert (outcome.status, outcome.stdout) == (plain.status, plain.stdout)
    if not HANDLER_CASES[case]:
        assert outcome.dumps == []
        return
    frames, kind = HANDLER_CASES[case]
    report = walk(outcome.dump)
    own = [f["function"] for f in report["crashing_thread"]["frames"] if f["module"] == "handlers"]
    assert (own[: len(frames)], report["crash_info"]["type"]) == (frames, kind)


def test_a_handler_that_kills_its_own_process_leaves_the_faulting_thread(tmp_path, handlers):
    outcome = preloaded(tmp_path, handlers, "kills_from_a_thread")
    assert (outcome.status, outcome.stdout) == (SEGV, "SIGSEGV\n")
    assert any("faulter" in functions(thread) for thread in walk(outcome.dump)["threads"])


def test_it_changes_nothing_until_it_is_installed(tmp_path, handlers):
    plain = outcome_of(tmp_path, handlers, "shows_masks")
    assert preloaded(tmp_path, handlers, "shows_masks", variables={"UNSPOOL_SPOOL": ""}) == plain


def test_a_program_that_locks_all_the_memory_it_may_runs_and_is_captured(handlers):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        outcome = preloaded(Path(folder), handlers, "locks_memory")
        assert outcome.status == SEGV
        assert len(Minidump(outcome.dump).threads) == 7


def test_a_handler_from_before_the_installation_is_called(tmp_path, api):
    outcome = outcome_of(tmp_path, api, "earlier_handler", tmp_path)
    assert (outcome.status, outcome.stdout, len(outcome.dumps)) == (SEGV, "handled\n", 1)


def test_an_overflow_on_a_std_thread_is_captured(tmp_path, api):
    outcome = outcome_of(tmp_path, api, "overflow", tmp_path, preexec_fn=limit_stack)
    thread = walk(outcome.dump)["crashing_thread"]
    assert (functions(thread)[0], thread["stop_reason"]) == ("recurse(int)", "end_of_stack")


def test_annotations_are_replaced_removed_and_bounded(tmp_path, api):
    outcome = outcome_of(tmp_path, api, "annotate", tmp_path)
    assert outcome.status == SEGV
    annotations = Minidump(outcome.dump).annotations
    assert (annotations["version"], annotations["long"]) == ("1.4", "x" * 4094)
    assert "63" in annotations
    assert not {"gone", "64"} & set(annotations)


def test_an_annotation_that_is_being_changed_is_whole(tmp_path, api):
    for _ in range(5):
        outcome = outcome_of(tmp_path, api, "annotate_for_ever", tmp_path)
    values = [Minidump(dump).annotations["busy"] for dump in outcome.dumps]
    assert [(len(value), len(set(value))) for value in values] == [(4000, 1)] * 5


def test_a_program_that_is_linked_and_preloaded_too_leaves_one_dump(tmp_path, api):
    outcome = preloaded(tmp_path, api, "annotate", tmp_path)
    assert outcome.status == SEGV
    assert Minidump(outcome.dump).annotations["version"] == "1.4"


def test_it_can_be_loaded_with_dlopen(tmp_path):
    script = """if True:
        import ctypes, faulthandler, sys, threading
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        assert ctypes.CDLL(sys.argv[1]).unspool_capture_install(sys.argv[2].encode()) == 0
        faulthandler.enable()
        ctypes.string_at(0x40)"""
    outcome = outcome_of(tmp_path, sys.executable, "-Sc", script, shared_library(), tmp_path)
    assert outcome.status == SEGV
    assert "Fatal Python error" in outcome.stderr
    assert len(Minidump(outcome.dump).threads) == 2


def test_a_bad_variable_is_named_and_the_rest_still_work(tmp_path, crashes):
    outcome = preloaded(tmp_path, crashes, "fault", variables={"UNSPOOL_MAX_BYTES": "lots"})
    assert outcome.stderr == "unspool: ignoring UNSPOOL_MAX_BYTES: Invalid argument\n"
    assert len(outcome.dumps) == 1


def test_a_privileged_program_ignores_the_variables(tmp_path, crashes):
    """Only root can make one here. Anybody else can still see that the right question is asked."""
    assert "secure_getenv" in run("nm", "-D", shared_library()).stdout
    if os.getuid() != 0:
        return
    program = build(
        tmp_path / "privileged",
        "captured_crashes.c",
        "-Wl,--undefined=unspool_capture_install",
        library() / "libunspool-capture.a",
    )
    environment = PLAIN_ENVIRONMENT | {"UNSPOOL_SPOOL": str(tmp_path)}
    assert len(outcome_of(tmp_path, program, "fault", env=environment).dumps) == 1
    os.chown(program, 0, 65534)
    program.chmod(0o2755)
    outcome = outcome_of(tmp_path, program, "fault", env=environment)
    assert (outcome.status, len(outcome.dumps)) == (SEGV, 1)


def test_it_exports_its_interface_and_what_it_interposes_and_needs_only_libc():
    def names(*options):
        return set(run("nm", "--defined-only", "--just-symbols", *options).stdout.split())

    assert names("-D", shared_library()) == INTERFACE | INTERPOSED
    archived = names("-g", library() / "libunspool-capture.a")
    assert {name for name in archived if not name.startswith("unspool_")} == INTERPOSED
    dynamic = run("readelf", "-d", shared_library()).stdout.splitlines()
    assert [line.split()[-1] for line in dynamic if "NEEDED" in line] == ["[libc.so.6]"]


def test_the_header_is_ansi_c():
    run("gcc", "-ansi", "-pedantic-errors", "-fsyntax-only", library() / "unspool_capture.h")


# What a crash can reach is a bare system call, or touches only its arguments and this thread.
SAFE_IN_A_HANDLER = """
    __errno_location __sched_cpucount __sigaction _exit __clone access chdir clock_gettime close
    dup2 execve flock fstat64 fstatat64 fsync ftruncate64 getauxval geteuid getpid kill lseek64
    mkdir mmap64 mremap munmap nanosleep open64 openat64 pause prctl pread64 pthread_self
    pthread_setcancelstate pwrite64 read renameat sched_getaffinity setsid sigaddset sigdelset
    sigandset sigemptyset sigfillset sigismember sigpending stat64 syscall time uname unlinkat
    unshare write AnnotateIgnoreWritesBegin
"""
# To find libc's sigaction and pthread_create, which is done by the time there is a handler.
BEFORE_ANY_HANDLER = {"dlsym", "dladdr", "abort", "__pthread_create", "__interceptor_sigaction"}


def test_a_crash_calls_only_what_is_safe_in_a_signal_handler(tmp_path):
    objects = sorted((library() / "obj").glob("*/**/*.o"))
    objects = [path for path in objects if path.stem not in ("unspool_capture", "interposed")]
    kept = "-Wl,--gc-sections,--undefined=delivery_handle"
    run("gcc", "-shared", "-nostartfiles", kept, "-o", tmp_path / "crash.so", *objects)
    listed = run("readelf", "-rW", tmp_path / "crash.so").stdout.splitlines()
    called = {line.split()[4].split("@")[0] for line in listed if "GLOB_DAT" in line}
    assert "fsync" in called
    others = called - set(SAFE_IN_A_HANDLER.split()) - BEFORE_ANY_HANDLER
    assert {name for name in others if not name.startswith(("mem", "str", "stp"))} == set()


@pytest.mark.parametrize("case", ["aborts", "faults_in_handler"])
def test_the_librarys_frames_do_not_change_a_signature(tmp_path, handlers, case):
    supervised = crash_to_minidump(tmp_path / "supervised.dmp", handlers, case)
    dump = preloaded(tmp_path / "spool", handlers, case).dump
    assert walk(dump)["signature"] == walk(supervised)["signature"]
