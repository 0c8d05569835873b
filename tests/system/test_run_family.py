"""`unspool run` with a command that has children, and with a server to send to."""

import json
import os
import re
import shutil
import signal
import threading
from pathlib import Path

import pytest
from cli_kit import relay
from daemon import eventually
from harness import UNSPOOL, compile_program, functions, run, unspool, walk
from raw_minidump import Minidump
from run_kit import children_of, dumps, echoes, function_at, job, status_of, stop_signal
from server_kit import total
from upstreams import unused_port

pytest_plugins = ["run_fixtures", "server_fixtures"]
pytestmark = pytest.mark.usefixtures("in_empty_folder")


def shell(script, *options, **settings):
    return unspool("run", *options, "--", "sh", "-c", script, **settings)


def told(script, *options, **settings):
    lines = shell(script, "--json", *options, **settings).stdout.splitlines()
    return [json.loads(line) for line in lines]


# Children


@pytest.mark.parametrize("how", ["fork", "vfork", "clone"])
def test_a_childs_crash_is_dumped_and_its_parent_sees_it_die(cases, how):
    done = unspool("run", cases, f"fault-in-{how}", status=signal.SIGSEGV)
    dump = Minidump(*dumps())
    assert function_at(dump, dump.crashed.pc) == "fault"
    assert done.stderr.count("cases crashed") == 1


def test_each_crash_in_a_pipeline_gets_a_dump(cases):
    crashes = told(f"{cases} threads | {cases} abort | cat; exit 7", "--output=x.dmp", status=7)
    assert [each["minidump"] for each in crashes] == ["x.dmp", "x.2.dmp"]
    assert {each["signal"] for each in crashes} == {"SIGSEGV", "SIGABRT"}
    assert all(Minidump(Path(each["minidump"])).pid == each["pid"] for each in crashes)


@pytest.mark.parametrize("count", [3, pytest.param(300, marks=pytest.mark.soak)])
def test_a_parallel_build(cases, count):
    ways = "churn", "all-at-once", "rekill"
    rules = [f"{n}:\n\t{cases} {ways[n % 3]}\n" for n in range(count)]
    Path("Makefile").write_text("".join(rules))
    unspool("run", "--max-dumps", count, "make", "-kj8", *range(count), status=2)
    assert [Minidump(path).address for path in dumps()] == [0x45] * count


def test_a_crash_loop_is_bounded_but_the_command_is_always_dumped(cases):
    script = f"for i in 1 2 3 4; do {cases} fault; done; exec {cases} abort"
    crashes = told(script, "--max-dumps", "2", status=134)
    assert [bool(each["minidump"]) for each in crashes] == [True, True, False, False, True]
    assert "--max-dumps" in crashes[2]["error"]
    assert len(dumps()) == 3


def test_a_command_that_is_killed_after_a_childs_crash(cases):
    shell(f"{cases} fault; kill -TERM $$", status=-signal.SIGTERM)
    assert len(dumps()) == 1


def test_no_follow(cases):
    done = shell(f"{cases} fault; grep Tracer /proc/self/status; :", "--no-follow")
    assert done.stdout.split() == ["TracerPid:", "0"]
    unspool("run", "--no-follow", cases, "fault-in-clone", status=signal.SIGSEGV)
    assert not dumps()


@pytest.mark.large
@pytest.mark.parametrize(("case", "function"), [("threads", "crash"), ("reraise", "main")])
def test_a_32_bit_child(tmp_path, case, function):
    program = tmp_path / "narrow"
    compile_program(program, "run_cases.c", "-static", compiler="i686-linux-gnu-gcc")
    shell(f"{program} {case}; :")
    report = walk(*dumps(), program)
    assert report["system_info"]["cpu_arch"] == "x86"
    assert report["crash_info"]["address"] == "0x00000045"
    assert functions(report["crashing_thread"])[:2] == ["fault", function]


@pytest.mark.parametrize("case", ["threads", "reraise"])
def test_the_first_process_of_a_container_crashes_as_it_would(cases, case):
    shell(f"unshare --map-root-user --pid --fork {cases} {case} || exit 3", status=3)
    first = Minidump(next(Path().glob("cases-*")))
    assert first.address == 0x45


# Children that outlive the command


def test_a_daemon_is_let_go_unharmed(cases):
    with job(cases, "daemonize") as (supervisor, pid):
        assert supervisor.wait() == 0
        assert status_of(pid, "TracerPid") == "0"
        supervisor.stdin.close()
        assert supervisor.stdout.read() == "unharmed\n"


def test_a_daemon_survives_the_supervisors_death(cases):
    with job("--wait", cases, "daemonize") as (supervisor, _):
        supervisor.kill()
        supervisor.wait()
        supervisor.stdin.close()
        assert supervisor.stdout.read() == "unharmed\n"


def test_a_daemon_is_waited_for_on_request(cases):
    with job("--wait", cases, "daemonize") as (supervisor, pid):
        eventually(lambda: not children_of(supervisor.pid))
        supervisor.stdin.write("\n")
        assert supervisor.wait() == 0
    assert Minidump(*dumps()).pid == pid


def test_a_signal_ends_the_waiting(cases):
    with job("--wait", cases, "daemonize") as (supervisor, _):
        eventually(lambda: not children_of(supervisor.pid))
        supervisor.terminate()
        assert supervisor.wait() == 0
        supervisor.stdin.close()
        assert supervisor.stdout.read() == "unharmed\n"


# Job control


def test_the_whole_job_stops_and_is_still_followed(cases):
    with job("sh", "-c", f"{cases} report-signals; :") as (supervisor, child):
        os.killpg(supervisor.pid, signal.SIGTSTP)
        assert stop_signal(supervisor) == signal.SIGTSTP
        os.killpg(supervisor.pid, signal.SIGCONT)
        assert echoes(supervisor)
        os.kill(child, signal.SIGABRT)
        assert supervisor.wait() == 0
    assert Minidump(*dumps()).pid == child


def test_a_child_that_runs_on_does_not_hang_on_a_stopped_supervisor(cases):
    with job("sh", "-c", f"{cases} report-signals; :") as (supervisor, child):
        os.kill(int(status_of(child, "PPid")), signal.SIGSTOP)
        assert stop_signal(supervisor) == signal.SIGSTOP
        os.kill(child, signal.SIGUSR1)
        assert int(supervisor.stdout.readline()) == signal.SIGUSR1


# Programs that cannot be traced


@pytest.mark.parametrize("ending", ["", "; :"], ids=["command", "child"])
def test_a_tracer_has_its_children_to_itself(cases, ending):
    start = "" if ending else "exec"
    done = shell(f"{start} {UNSPOOL} run --output inner.dmp {cases} fault{ending}", status=None)
    assert "wrote a minidump to inner.dmp" in done.stderr
    assert dumps() == [Path("inner.dmp")]
    done = shell(f"{start} gdb -batch -nx -readnever -ex run --args {cases} fault{ending}")
    assert "Program received signal SIGSEGV" in done.stdout


@pytest.mark.parametrize("sanitizer", ["address", "leak"])
def test_leak_sanitizer_works_in_a_child(sanitizer):
    Path("leak.c").write_text(
        "#include <stdlib.h>\nint main() { for (int i = 0; i < 9; i++) malloc(5); }"
    )
    run("gcc", "-w", "-fno-builtin", f"-fsanitize={sanitizer}", "-o", "leak", "leak.c")
    assert "detected memory leaks" in shell("./leak; :", env={"PATH": os.environ["PATH"]}).stderr


@pytest.mark.large
def test_a_set_user_id_child_gets_its_privileges():
    assert os.geteuid() == 0, "only root can make another user's program"
    program = shutil.copy("/usr/bin/env", "as-other")
    os.chown(program, 12345, -1)
    os.chmod(program, 0o4755)
    unprivileged = "setpriv", "--bounding-set=-sys_ptrace,-setuid"
    script = "sh", "-c", "A=1 ./as-other B=2 sh -pc 'id -u; echo $A$B'; :"
    plain = run(*unprivileged, *script).stdout
    assert run(*unprivileged, UNSPOOL, "run", *script).stdout == plain == "12345\n12\n"


# Sending


def test_a_crash_is_sent_and_its_link_printed(cases, remote):
    done = unspool("run", "--annotate", "version=1.4", cases, "fault", status=139)
    (crash_id,) = re.findall(rf"{remote.url}/crashes/(\S+)", done.stderr)
    assert remote.crash(crash_id)["annotations"]["version"] == "1.4"
    assert remote.request("GET", f"/crashes/{crash_id}").status == 200
    assert len(dumps()) == 1
    unspool("run", "--no-submit", cases, "fault", status=139)
    assert total(remote) == 1


def test_a_slow_server_holds_up_no_process(cases, remote):
    def wait_for_the_command(_):
        eventually(Path("finished").exists)

    with relay(remote, wait_for_the_command) as url:
        crashes = told(f"{cases} fault; {cases} abort; touch finished", "--server", url)
    assert [remote.crash(each["id"])["pid"] for each in crashes] == [
        each["pid"] for each in crashes
    ]
    assert [each["url"] for each in crashes] == [f"{url}/crashes/{each['id']}" for each in crashes]
    assert len(crashes) == 2


def test_a_signal_calls_off_the_sending(cases, remote):
    was_asked, may_answer = threading.Event(), threading.Event()

    def stall(_):
        was_asked.set()
        may_answer.wait()
        return 0, {}

    script = f"echo $$; exec {cases} fault"
    with (
        relay(remote, stall) as url,
        job("--json", "--server", url, "sh", "-c", script) as (supervisor, _),
    ):
        try:
            was_asked.wait()
            eventually(lambda: not children_of(supervisor.pid))
            supervisor.send_signal(signal.SIGINT)
            assert supervisor.wait() == 139
        finally:
            may_answer.set()
        assert "interrupted" in json.loads(supervisor.stdout.read())["submit_error"]
    assert len(dumps()) == 1


def test_a_dump_outlasts_a_server_that_is_down(cases):
    url = f"http://127.0.0.1:{unused_port()}"
    done = unspool("run", "--server", url, cases, "fault", status=139)
    (path,) = dumps()
    assert f"{path} was not sent: cannot reach" in done.stderr
    assert f"unspool submit --server {url} {path}\n" in done.stderr


def test_a_spool_is_emptied_once_the_server_is_back(cases, remote):
    down = f"http://127.0.0.1:{unused_port()}"
    (first,) = told(f"{cases} fault; :", "--spool", "var/spool", "--server", down)
    assert "cannot reach" in first["submit_error"]
    assert Minidump(Path(first["minidump"])).pid == first["pid"]
    later = told(f"{cases} abort & {cases} threads & {cases} fault; wait", "--spool", "var/spool")
    assert [remote.crash(each["id"])["pid"] for each in later] == [each["pid"] for each in later]
    assert (total(remote), os.listdir("var/spool"), dumps()) == (4, [], [])
