"""`unspool capture`: a live process does not notice, and a core may come by any way."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from daemon import eventually
from harness import UNSPOOL, functions, run, unspool, walk
from raw_minidump import Minidump
from run_kit import children_of, dumps, echoes, job, started, status_of
from snapshots import crash_to_core

pytest_plugins = ["run_fixtures", "server_fixtures"]
pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture(scope="module")
def core(cases, tmp_path_factory):
    return crash_to_core(tmp_path_factory.mktemp("core") / "crash", cases, "fault")


def capture(pid, *symbols):
    done = unspool("capture", pid, "--output", "hung.dmp")
    assert done.stderr == ""
    return walk("hung.dmp", *symbols)


def threads_of(pid):
    return sorted(int(name) for name in os.listdir(f"/proc/{pid}/task"))


def test_a_hung_process_is_dumped_and_runs_on(cases):
    with started(cases, "report-among-threads") as (process, pid):
        told = json.loads(unspool("capture", "--json", "--annotate", "why=hang", pid).stdout)
        ids = threads_of(pid)
        assert echoes(process)
        assert [status_of(each, "TracerPid") for each in ids] == ["0"] * 4
    assert (told["program"], told["pid"], told["signal"]) == ("cases", pid, None)
    assert dumps() == [Path(told["minidump"])]
    report = walk(told["minidump"], cases)
    assert [thread["thread_id"] for thread in report["threads"]] == ids
    assert report["threads"][1]["thread_name"] == "reader"
    assert "main" in functions(report["threads"][0])
    assert all("idle" in functions(thread) for thread in report["threads"][1:])
    assert report["annotations"]["why"] == "hang"
    assert "SIG" not in report["crash_info"]["type"]


def test_a_thread_that_is_named_comes_first_and_no_dump_replaces_another(cases):
    with started(cases, "report-among-threads") as (_, pid):
        thread = threads_of(pid)[2]
        for _ in range(3):
            assert "unspool walk cases-" in unspool("capture", thread).stdout
    assert len(dumps()) == 3
    report = walk(dumps()[0])
    assert (report["pid"], report["crashing_thread"]["thread_id"]) == (pid, thread)


def test_threads_that_come_and_go(cases):
    with started(cases, "report-amid-churn") as (process, pid):
        for _ in range(5):
            stacks = [functions(thread) for thread in capture(pid, cases)["threads"]]
            assert 5 <= len(stacks) <= 9
        assert echoes(process)


def test_a_stopped_process_stays_stopped_with_its_signals_pending(cases):
    with started(cases, "report-signals") as (process, pid):
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, pid, os.WSTOPPED)
        process.send_signal(signal.SIGUSR1)
        assert "main" in functions(capture(pid, cases)["threads"][0])
        eventually(lambda: status_of(pid, "State") == "T")
        assert int(status_of(pid, "ShdPnd"), 16) == 1 << signal.SIGUSR1 - 1
        process.send_signal(signal.SIGCONT)
        assert int(process.stdout.readline()) == signal.SIGUSR1


@pytest.mark.parametrize("times", [20, pytest.param(2000, marks=pytest.mark.soak)])
def test_no_signal_is_lost(cases, times):
    with started(cases, "count-signals") as (process, pid):
        for _ in range(times):
            unspool("capture", pid, "--output", "busy.dmp")
        assert process.poll() is None


@pytest.mark.soak
def test_a_process_that_execs_meanwhile_hangs_nobody(cases):
    with subprocess.Popen([cases, "exec-for-ever"]) as process:
        try:
            words = "capture", process.pid, "--output", "x.dmp"
            tries = [unspool(*words, status=None) for _ in range(500)]
            assert {each.returncode for each in tries} in ({0}, {0, 1})
            assert not any("permission" in each.stderr for each in tries)
            assert process.poll() is None
        finally:
            process.kill()


def test_a_thread_asleep_in_the_kernel_still_shows_where(cases):
    with started(cases, "report-beside-stuck-thread") as (process, pid):
        _, stuck = capture(pid, cases)["threads"]
        assert status_of(stuck["thread_id"], "State") == "D"
        assert "clone" in stuck["frames"][0]["function"]
        assert echoes(process)


def test_killing_it_midway_leaves_the_process_running(cases):
    with started(cases, "report-beside-stuck-thread") as (process, pid):
        with subprocess.Popen([UNSPOOL, "capture", str(pid)], stdout=subprocess.DEVNULL) as tool:
            eventually(lambda: status_of(pid, "State") == "t" or tool.poll() is not None)
            tool.kill()
        assert echoes(process)


def test_a_process_whose_main_thread_has_ended(cases):
    with started(cases, "report-without-main") as (process, pid):
        eventually(lambda: status_of(pid, "State") == "Z")
        (thread,) = capture(pid, cases)["threads"]
        assert "report_after" in functions(thread)
        assert echoes(process)


def test_a_process_in_a_container(cases):
    Path("private").mkdir()
    script = f"mount -t tmpfs none private && cp {cases} private/app && exec private/app $0"
    contain = "unshare", "--map-root-user", "--pid", "--mount-proc", "--kill-child"
    with started(*contain, "sh", "-c", script, "report-signals") as (process, inner_pid):
        assert inner_pid == 1
        (pid,) = children_of(process.pid)
        report = capture(pid, cases)
    assert report["modules"][0]["filename"] == "app"
    assert "main" in functions(report["threads"][0])


def test_what_cannot_be_captured_is_explained(cases):
    def refusal(pid, *prefix):
        return run(*prefix, UNSPOOL, "capture", pid, status=1).stderr

    assert "there is no process 2147483647" in refusal(2**31 - 1)
    with job(cases, "report-signals") as (supervisor, pid):
        assert f"already traced by unspool ({supervisor.pid})" in refusal(pid)
    with started(cases, "report-signals") as (process, pid):
        assert "no permission to trace" in refusal(pid, "unshare", "--user")
        process.kill()
        eventually(lambda: status_of(pid, "State") == "Z")
        assert "has ended" in refusal(pid)
    assert not dumps()


def test_a_core_named_like_a_number(cases, core):
    shutil.copy(core, "2147483647")
    assert "write ./2147483647" in unspool("capture", "2147483647", status=1).stderr
    told = json.loads(unspool("capture", "--json", "./2147483647").stdout)
    assert (told["program"], told["signal"]) == ("cases", "SIGSEGV")
    assert functions(walk(told["minidump"], cases)["crashing_thread"])[0] == "fault"


def test_what_is_no_core_is_refused_and_no_core_is_replaced(core):
    shutil.copy(core, "core")
    assert "the core itself" in unspool("capture", "core", "--output", "./core", status=1).stderr
    assert Path("core").read_bytes() == core.read_bytes()
    assert "standard input: " in unspool("capture", "-", input="text", status=1).stderr
    assert "cannot open missing" in unspool("capture", "missing", status=1).stderr
    assert not dumps()


def test_as_the_kernels_core_handler(core, remote):
    """It has a pipe and nothing else. The second time, the server knows the crash."""
    bare = "import os, sys; os.closerange(1, 3); os.execve(sys.argv[1], sys.argv[1:], {})"
    reach = "--server", remote.url, "--token", remote.issue("submit")["token"]
    for place in "--spool", "--output":
        command = UNSPOOL, "capture", "-", place, Path(place[2:]).resolve(), *reach
        command += "--annotate", f"place={place}"
        run(sys.executable, "-c", bare, *command, input=core.read_bytes(), text=False, cwd="/")
    (crash,) = remote.request("GET", "/api/v1/crashes").json()["items"]
    assert remote.crash(crash["id"])["annotations"]["place"] == "--spool"
    assert remote.crash(str(Minidump(Path("output")).report_id))["id"] == crash["id"]
    assert os.listdir("spool") == []


def test_a_dump_that_is_not_sent_is_a_failure_unless_it_is_spooled(cases, remote):
    with started(cases, "report-signals") as (_, pid):
        unspool("capture", pid, "--token", "wrong", status=1)
        unspool("capture", pid, "--token", "wrong", "--spool", "spool")
    assert len(dumps()) == len(list(Path("spool").iterdir())) == 1
