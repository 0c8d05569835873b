"""`unspool run`: what its minidumps hold, and that it is otherwise invisible."""

import functools
import itertools
import json
import operator
import os
import pty
import re
import resource
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from daemon import eventually
from harness import UNSPOOL, compile_program, functions, marked_line, run, unspool, walk
from raw_minidump import Minidump
from run_kit import dumps, echoes, function_at, job, reset_signals, stop_signal

pytest_plugins = ["run_fixtures"]
pytestmark = pytest.mark.usefixtures("in_empty_folder")

MIB = 1 << 20
SEGV_MAPERR, SI_TKILL = 1, -6
AT_SYSINFO_EHDR = 33


def crash(*command, killed_by=signal.SIGSEGV, **options):
    unspool("run", "--", *command, status=128 + killed_by, **options)
    (path,) = dumps()
    return Minidump(path)


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def limit_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (8 * MIB, 8 * MIB))


# What a dump holds


def test_a_crash_is_recorded_and_explained(cases):
    done = unspool("run", "--annotate", "a=b=c", "--annotate", "é=", cases, "fault", status=139)
    (path,) = dumps()
    dump = Minidump(path)
    assert re.fullmatch(rf"cases-\d{{8}}-\d{{6}}-{dump.pid}\.dmp", path.name)
    assert path.stat().st_mode & 0o777 == 0o600
    assert (dump.signal, dump.code, dump.address) == (signal.SIGSEGV, SEGV_MAPERR, 0x45)
    assert dump.annotations.items() >= {"a": "b=c", "é": ""}.items()
    assert dump.report_id.version == 4
    assert str(cases) in dump.maps
    assert done.stdout == ""
    assert "cases crashed: Segmentation fault (SIGSEGV) at address 0x45" in done.stderr
    assert f"unspool walk {path}\n" in done.stderr


def test_json_names_the_dump(cases):
    told = json.loads(unspool("run", "--json", "--", cases, "abort", status=134).stdout)
    dump = Minidump(Path(told["minidump"]))
    assert (told["signal"], told["pid"]) == ("SIGABRT", dump.pid)
    assert told["report_id"] == str(dump.report_id)
    assert (dump.signal, dump.code, dump.address) == (signal.SIGABRT, SI_TKILL, 0)


def test_every_thread_has_its_name_stack_and_code(cases):
    dump = crash(cases, "threads")
    names = [thread.name for thread in dump.threads]
    assert names == ["cases", "reader", "café 🧵", "bad\ufffd", "culprit"]
    assert dump.crashed.name == "culprit"
    red_zone = 128 if os.uname().machine == "x86_64" else 0
    for thread in dump.threads:
        assert thread.stack.start == thread.sp - red_zone
        assert dump.read(thread.stack.start, len(thread.stack))
        assert dump.read(thread.pc - 16, 32)
    for (start, data), (following, _) in itertools.pairwise(sorted(dump.memory.items())):
        assert start + len(data) <= following


@pytest.mark.parametrize("case", ["all-at-once", "churn", "main-exits-first"])
def test_threads_that_race_the_crash(cases, case):
    dump = crash(cases, case)
    assert function_at(dump, dump.crashed.pc) == "fault"
    assert all(thread.stack for thread in dump.threads)
    if case == "all-at-once":
        assert len(dump.threads) == 8


@pytest.mark.soak
@pytest.mark.parametrize("case", ["all-at-once", "churn", "main-exits-first", "rekill"])
def test_races_a_thousand_times(cases, case):
    for _ in range(1000):
        assert crash(cases, case).address == 0x45
        os.remove(*dumps())


def test_the_start_of_a_dump_is_enough_for_the_crashing_thread(cases):
    dump = crash(cases, "threads")
    stack = dump.read(dump.crashed.stack.start, len(dump.crashed.stack))
    assert next(iter(dump.memory.values())) == stack
    end = dump.data.index(stack) + len(stack)
    assert all(offset < end for offset, _ in dump.streams.values())
    Path("start").write_bytes(dump.data[:end])
    assert walk("start", cases)["crashing_thread"] == walk(*dumps(), cases)["crashing_thread"]


def test_a_thread_that_cannot_be_stopped_still_has_its_stack(cases):
    dump = crash(cases, "stuck-thread")
    (stuck,) = set(dump.threads) - {dump.crashed}
    assert stuck.sp in stuck.stack


def test_a_call_through_null_keeps_its_stack(cases):
    dump = crash(cases, "call-null")
    assert dump.crashed.pc == 0
    assert dump.crashed.sp in dump.crashed.stack


def test_a_death_without_warning_is_still_reported(cases):
    done = unspool("run", cases, "forbidden-call", status=128 + signal.SIGSYS)
    assert "cases crashed: Bad system call (SIGSYS)" in done.stderr


def test_exec_is_followed(cases):
    other = shutil.copy(cases, Path("other").resolve())
    dump = crash("sh", "-c", 'exec "$@"', "sh", cases, "exec-from-thread", other, "fault")
    assert dump.modules[0].path == str(other)
    assert [thread.id for thread in dump.threads] == [dump.pid]


@pytest.mark.parametrize(
    "flags",
    ["-pie", "-no-pie", "-static", "-static-pie", "-fuse-ld=lld", "-fuse-ld=lld -no-pie",
     "-Wl,-z,max-page-size=0x200000", "-Wl,--build-id=0x01234567",
     "-Wl,--build-id=0x" + "5a" * 100],
    ids=lambda flags: flags[:30],
)  # fmt: skip
def test_modules_have_the_right_base_and_id(tmp_path, flags):
    program = compile_program(tmp_path / "simple", "simple.c", *flags.split())
    dump = crash(program)
    assert (dump.modules[0].path, dump.modules[0].id) == (str(program), build_id(program))
    assert function_at(dump, dump.crashed.pc) == "parse_row"
    assert len({module.path for module in dump.modules}) == len(dump.modules)
    for module in dump.modules:
        assert module.path == "linux-vdso.so.1" or module.id == build_id(module.path)


def test_a_module_without_a_build_id_is_known_by_its_text(tmp_path):
    program = compile_program(tmp_path / "static", "simple.c", "-static", "-Wl,--build-id=none")
    run("objcopy", "-O", "binary", "--only-section=.text", program, "text")
    text = Path("text").read_bytes()[:4096]
    folded = bytes(functools.reduce(operator.xor, text[i::16]) for i in range(16))
    assert crash(program).modules[0].id == folded.hex()


def test_a_deleted_program_keeps_its_name_and_id(cases):
    doomed = shutil.copy(cases, Path("with space").resolve())
    main = crash(doomed, "unlink-self", doomed).modules[0]
    assert (main.path, main.id) == (str(doomed), build_id(cases))


def test_files_mapped_as_data_are_no_modules(cases, tmp_path):
    files = [compile_program(tmp_path / "by-lld", "simple.c", "-fuse-ld=lld"), cases, __file__]
    dump = crash(cases, "map-files", *files)
    assert all(str(path) in dump.maps for path in files)
    paths = [module.path for module in dump.modules]
    assert [paths.count(str(path)) for path in files] == [0, 1, 0]


def test_the_vdso_is_whole(cases):
    dump = crash(cases, "fault")
    (vdso,) = (module for module in dump.modules if module.path == "linux-vdso.so.1")
    assert vdso.base == dump.auxv[AT_SYSINFO_EHDR]
    Path("vdso").write_bytes(dump.read(vdso.base, vdso.size))
    assert ".eh_frame" in run("readelf", "-S", "vdso").stdout
    assert vdso.id == build_id("vdso")


def test_the_environment_is_left_out(cases):
    secret = "correct-horse-battery-staple-and-then-some-more"
    dump = crash(cases, "fault", env={**os.environ, "PASSWORD": secret})
    assert secret.encode() not in dump.data


@pytest.mark.parametrize("case", ["overflow", "overflow-in-thread", "overflow-with-handler"])
def test_an_overflowed_stack_is_whole(cases, case):
    dump = crash(cases, case, preexec_fn=limit_stack)
    assert function_at(dump, dump.crashed.pc) == "recurse"
    assert abs(dump.address - dump.crashed.sp) < 4096
    assert 7.8 * MIB < len(dump.crashed.stack) <= 8 * MIB


def test_an_alternate_stack_comes_with_the_interrupted_one(cases):
    dump = crash(
        cases, "overflow-with-alternate-stack", killed_by=signal.SIGABRT, preexec_fn=limit_stack
    )
    assert len(dump.crashed.stack) < 65536, "the heap around the alternate stack is left out"
    assert max(map(len, dump.memory.values())) > 7.8 * MIB


# Handlers


@pytest.mark.parametrize("case", ["reraise", "reraise-at-once", "rekill", "refault"])
def test_a_signal_raised_again_is_recorded_as_it_first_came(cases, case):
    dump = crash(cases, case)
    assert (dump.signal, dump.code, dump.address) == (signal.SIGSEGV, SEGV_MAPERR, 0x45)
    assert function_at(dump, dump.crashed.pc) == "fault"


def test_a_fault_inside_a_handler_is_the_crash(cases):
    dump = crash(cases, "fault-in-handler")
    assert dump.address == 0x99
    assert function_at(dump, dump.crashed.pc) == "on_fault"


def test_an_abort_inside_a_handler_can_be_walked_back_to_the_fault(cases):
    crash(cases, "abort-in-handler", killed_by=signal.SIGABRT)
    thread = walk(*dumps(), cases)["crashing_thread"]
    ours = [name for name in functions(thread) if name in ("on_abort", "fault", "main")]
    assert ours == ["on_abort", "fault", "main"]
    fault = thread["frames"][functions(thread).index("fault")]
    assert fault["line"] == marked_line("run_cases.c", "fault")


def test_signals_that_are_survived_leave_no_trace(cases):
    assert unspool("run", cases, "survive").stderr == ""
    assert not dumps()


@pytest.mark.parametrize("case", ["survive-then-raise", "survive-then-raise-deeper"])
def test_a_survived_fault_is_not_blamed_for_a_later_signal(cases, case):
    dump = crash(cases, case)
    assert (dump.code, dump.address) == (SI_TKILL, 0)


# Where the dump goes


def test_output_replaces_a_file_and_its_permissions(cases):
    old = Path("it's here.dmp")
    old.write_text("older")
    old.chmod(0o644)
    done = unspool("run", "--output", old, cases, "fault", status=139)
    assert dumps() == [old]
    assert old.stat().st_mode & 0o777 == 0o600
    assert shlex.split(done.stderr.split("run: ")[1]) == ["unspool", "walk", str(old)]


def test_a_process_cannot_steer_its_dump_or_the_terminal(cases):
    Path("spool").mkdir()
    done = unspool("run", "--output", "spool", cases, "hostile-name", status=139)
    (path,) = Path("spool").iterdir()
    assert re.fullmatch(r"\w[\w.-]+", path.name)
    assert "\33" not in done.stderr


@pytest.mark.parametrize("output", ["missing/x.dmp", "missing/", "pipe", "link"])
def test_a_bad_output_is_refused_before_the_command_runs(output):
    os.mkfifo("pipe")
    os.symlink("elsewhere", "link")
    done = unspool("run", "--output", output, "echo", "ran", status=1)
    assert done.stdout == ""
    assert output.split("/")[0] in done.stderr


def test_a_dump_that_cannot_be_written_leaves_nothing_behind(cases):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    done = unspool("run", cases, "fault", status=139, preexec_fn=limit_files)
    assert re.search("there is no minidump: .*File too large", done.stderr)
    assert not dumps()


@pytest.mark.parametrize("words", [[], ["--annotate", "bare", "true"], ["--annotate==x", "true"]])
def test_misuse(words):
    assert "--help" in unspool("run", *words, status=2).stderr


def test_a_command_that_cannot_start():
    assert "no such command" in unspool("run", "no-such-program", status=127).stderr
    Path("text").touch()
    assert "cannot run ./text: Permission denied" in unspool("run", "./text", status=126).stderr


# Invisibility


def test_streams_and_status_pass_through():
    done = unspool("run", "sh", "-c", "cat; echo aside >&2; exit 7", input="through", status=7)
    assert (done.stdout, done.stderr) == ("through", "aside\n")


def test_signal_settings_and_descriptors_are_inherited():
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    for command in ["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]:
        plain = run(*command, preexec_fn=prepare).stdout
        assert unspool("run", *command, preexec_fn=prepare).stdout == plain


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_to_the_supervisor_ends_both(cases, number):
    with job(cases, "report-signals") as (supervisor, _):
        supervisor.send_signal(number)
        assert supervisor.stdout.read() == ""
        assert supervisor.wait() == -number
    assert not dumps()


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGRTMIN])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_handled_signal_arrives_once(cases, send, number):
    with job(cases, "report-signals") as (supervisor, _):
        for _ in range(20):
            send(supervisor.pid, number)
            assert int(supervisor.stdout.readline()) == number
            assert echoes(supervisor)
            eventually(lambda: is_idle(supervisor.pid))
        supervisor.stdin.close()
        assert supervisor.stdout.read() == ""


def is_idle(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return "State:\tS" in status and re.search(r"ShdPnd:\t0+\n", status)


def test_sigquit_snapshots_a_hung_program(cases):
    with job(cases, "report-signals") as (supervisor, _):
        supervisor.send_signal(signal.SIGQUIT)
        assert supervisor.wait() == 128 + signal.SIGQUIT
    assert Minidump(*dumps()).signal == signal.SIGQUIT


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_the_job_stops_and_continues(cases, send):
    with job(cases, "report-signals") as (supervisor, _):
        for _ in range(3):
            send(supervisor.pid, signal.SIGTSTP)
            assert stop_signal(supervisor) == signal.SIGTSTP
            send(supervisor.pid, signal.SIGCONT)
            assert echoes(supervisor)


def test_the_command_can_be_stopped_continued_and_killed_by_its_own_pid(cases):
    with job(cases, "report-signals") as (supervisor, pid):
        os.kill(pid, signal.SIGSTOP)
        assert stop_signal(supervisor) == signal.SIGSTOP
        os.kill(pid, signal.SIGCONT)
        assert echoes(supervisor)
        os.kill(pid, signal.SIGSTOP)
        assert stop_signal(supervisor) == signal.SIGSTOP
        os.kill(pid, signal.SIGKILL)
        assert supervisor.wait(60) == -signal.SIGKILL


def test_ctrl_c_on_a_terminal(cases):
    controller, terminal = pty.openpty()

    def take_terminal():
        reset_signals()
        os.login_tty(terminal)

    command = [UNSPOOL, "run", cases, "report-signals"]
    with subprocess.Popen(command, preexec_fn=take_terminal) as supervisor:
        os.close(terminal)
        assert int(os.read(controller, 100))
        os.write(controller, b"\3")
        with suppress(subprocess.TimeoutExpired):
            supervisor.wait(60)
        supervisor.kill()
    os.close(controller)
    assert supervisor.returncode == -signal.SIGINT


def test_a_pipe_closes_when_the_command_closes_it():
    with job("sh", "-c", "echo $$; exec >&-; read line") as (supervisor, _):
        assert supervisor.stdout.read() == ""
        assert supervisor.poll() is None
