"""The spool and the sender, as crashing programs use them."""

import fcntl
import os
import re
import signal
import subprocess

import pytest
from capture_library_kit import build, dumps_in, limit_stack, preloaded, preloading, shared_library
from daemon import eventually
from harness import ROOT, UNSPOOL, functions, run, walk
from raw_minidump import Minidump

pytest_plugins = ["server_fixtures"]

SEGV = -signal.SIGSEGV


@pytest.fixture(scope="module")
def crashes(tmp_path_factory):
    return build(tmp_path_factory.mktemp("spool") / "crashes", "captured_crashes.c")


@pytest.fixture(scope="module")
def bad_disk(tmp_path_factory):
    output = tmp_path_factory.mktemp("spool") / "bad_disk.so"
    return f"{shared_library()} {build(output, 'bad_disk.c', '-shared', '-fPIC')}"


@pytest.fixture
def crash(tmp_path, crashes):
    def numbered(number, case="fault", **variables):
        variables["UNSPOOL_ANNOTATE_number"] = number
        outcome = preloaded(tmp_path, crashes, case, variables=variables, preexec_fn=limit_stack)
        assert outcome.status == SEGV
        return outcome

    return numbered


def held(spool):
    """Each dump's number, and how many it says were dropped."""
    annotations = (Minidump(dump).annotations for dump in dumps_in(spool))
    return [(int(each["number"]), int(each.get("spool_dropped", 0))) for each in annotations]


def test_a_full_spool_keeps_the_first_and_the_newest_and_counts_the_rest(tmp_path, crash):
    (tmp_path / "notes.txt").write_text("not ours")
    for number in range(12):
        crash(number, UNSPOOL_MAX_DUMPS=3)
    numbers, dropped = zip(*held(tmp_path), strict=True)
    assert (numbers, sum(dropped)) == ((0, 10, 11), 9)
    assert len(list(tmp_path.iterdir())) == 4


def test_what_was_sent_is_not_counted_again(tmp_path, crash):
    for number in range(4):
        crash(number, UNSPOOL_MAX_DUMPS=2)
    assert held(tmp_path) == [(0, 0), (3, 2)]
    dumps_in(tmp_path)[1].unlink()
    crash(4, UNSPOOL_MAX_DUMPS=2)
    assert held(tmp_path) == [(0, 0), (4, 0)]


def test_bytes_are_limited_too(tmp_path, crash):
    limit = crash(0).dump.stat().st_size * 7 // 2
    for number in range(1, 6):
        crash(number, UNSPOOL_MAX_BYTES=limit)
        assert sum(dump.stat().st_size for dump in dumps_in(tmp_path)) <= limit
    assert sum(1 + dropped for _, dropped in held(tmp_path)) == 6
    crash(6, UNSPOOL_MAX_BYTES="1K")
    assert held(tmp_path) == [(0, 0), (6, 5)]


def test_a_dump_that_is_being_sent_is_not_dropped(tmp_path, crash):
    for number in range(3):
        crash(number)
    with dumps_in(tmp_path)[1].open() as sending:
        fcntl.flock(sending, fcntl.LOCK_SH)
        crash(3, UNSPOOL_MAX_DUMPS=3)
    assert held(tmp_path) == [(0, 0), (1, 0), (3, 1)]


def test_many_crash_at_once_while_a_sender_deletes(tmp_path, crashes):
    environment = preloading(tmp_path, UNSPOOL_MAX_DUMPS=3)
    running = [subprocess.Popen([crashes, "fault"], env=environment) for _ in range(30)]
    accounted = 0
    while any(process.poll() is None for process in running) or dumps_in(tmp_path):
        for dump in dumps_in(tmp_path)[:1]:
            accounted += 1 + int(Minidump(dump).annotations.get("spool_dropped", 0))
            dump.unlink()
    assert (accounted, list(tmp_path.iterdir())) == (30, [])


def test_a_stuck_holder_of_the_lock_is_not_waited_for(tmp_path, crash):
    folder = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    crash(0)
    os.close(folder)
    assert held(tmp_path) == [(0, 0)]


def test_a_full_disk_keeps_the_first_and_the_newest(tmp_path, crash, bad_disk):
    disk = crash(0, LD_PRELOAD=bad_disk, DISK=1 << 30).dump.stat().st_size * 5 // 2
    for number in range(1, 5):
        crash(number, LD_PRELOAD=bad_disk, DISK=disk)
    assert held(tmp_path) == [(0, 0), (4, 3)]


@pytest.mark.parametrize("limit", ["DISK", "UNSPOOL_MAX_BYTES"])
def test_a_dump_that_is_too_large_is_cut_and_costs_no_other(tmp_path, crash, bad_disk, limit):
    for number in range(3):
        crash(number)
    crash(3, "overflow", LD_PRELOAD=bad_disk, **{"DISK": 1 << 30, limit: 800_000})
    assert held(tmp_path) == [(number, 0) for number in range(4)]
    report = walk(dumps_in(tmp_path)[-1])
    assert report["annotations"]["spool_cut"] == "true"
    assert functions(report["crashing_thread"])[:100] == ["recurse"] * 100


def test_nothing_is_dropped_for_a_dump_that_still_would_not_fit(tmp_path, crash, bad_disk):
    for number in range(3):
        crash(number)
    disk = sum(dump.stat().st_size for dump in dumps_in(tmp_path))
    crash(3, "crowd", LD_PRELOAD=bad_disk, DISK=disk, UNSPOOL_MAX_DUMPS=3)
    crash(4)
    assert held(tmp_path) == [(0, 0), (1, 0), (2, 0), (4, 1)]


@pytest.mark.parametrize("trouble", ["0", "faults", "hangs"], ids=["full", "faults", "hangs"])
def test_a_dump_that_fails_changes_no_status_and_is_counted(tmp_path, crash, bad_disk, trouble):
    outcome = crash(0, LD_PRELOAD=bad_disk, DISK=trouble, UNSPOOL_TIMEOUT=1)
    assert outcome.dumps == []
    complaint = f"unspool: cannot write a dump in {tmp_path} (errno 28)\n"
    assert outcome.stderr == (complaint if trouble == "0" else "")
    crash(1)
    assert held(tmp_path) == [(1, 1)]
    assert len(list(tmp_path.iterdir())) == 1


@pytest.fixture
def letterbox(tmp_path):
    """A sender outlives its program, so this is how a test waits for one."""
    os.mkfifo(tmp_path / "letterbox")
    return tmp_path / "letterbox"


def test_the_sender_gets_the_path_and_nothing_else_of_the_programs(tmp_path, crashes, letterbox):
    spool = tmp_path / "a 'b' \"c\" $(d); e"
    script = 'echo "$1"; echo "$KEPT"; ls /proc/self/fd; grep -E "Sig(Blk|Ign)" /proc/self/status'
    variables = {"UNSPOOL_SENDER": f"({script}) >{letterbox}", "KEPT": "token"}
    with open(crashes) as inherited:
        # This returns only once nobody holds the program's output, and the sender is still alive.
        outcome = preloaded(
            spool, crashes, "daemonized", variables=variables, pass_fds=[inherited.fileno()]
        )
        assert letterbox.read_text().splitlines()[0] == str(outcome.dump)
        outcome.dump.unlink()
        outcome = preloaded(
            spool, crashes, "fault", variables=variables, pass_fds=[inherited.fileno()]
        )
    path, kept, *descriptors, blocked, ignored = letterbox.read_text().splitlines()
    assert (path, kept, descriptors) == (str(outcome.dump), "token", ["0", "1", "2", "3"])
    assert int(blocked.split()[1], 16) == int(ignored.split()[1], 16) == 0


def test_a_sender_that_crashes_starts_no_other(tmp_path, crashes, letterbox):
    sender = f"echo started >>log; {crashes} fault; {crashes} fault; cat log >{letterbox}"
    preloaded(tmp_path, crashes, "fault", variables={"UNSPOOL_SENDER": sender})
    assert letterbox.read_text() == "started\n"
    assert len(dumps_in(tmp_path)) == 3


@pytest.mark.parametrize(
    "sender",
    [
        f"{UNSPOOL} submit --spool .",
        'curl -fsS --data-binary "@$1" "$UNSPOOL_URL/api/v1/crashes?key=$UNSPOOL_TOKEN" && rm "$1"',
    ],
    ids=["unspool", "curl"],
)
def test_a_crash_reaches_the_server(tmp_path, crashes, server, letterbox, sender):
    variables = {
        "UNSPOOL_SENDER": f"{sender}; echo $? >{letterbox}",
        "UNSPOOL_URL": server.url,
        "UNSPOOL_TOKEN": server.issue("submit")["token"],
        "UNSPOOL_ANNOTATE_version": "1.4",
    }
    preloaded(tmp_path / "spool", crashes, "fault", variables=variables)
    assert (letterbox.read_text(), dumps_in(tmp_path / "spool")) == ("0\n", [])
    (crash,) = eventually(lambda: server.request("GET", "/api/v1/crashes").json()["items"])
    assert server.crash(crash["id"])["annotations"]["version"] == "1.4"


def test_the_manuals_loop_gets_past_a_refused_dump_and_keeps_the_rest(tmp_path, crash, server):
    (loop,) = re.findall(
        r"```sh\n(.*?)```", (ROOT / "docs/libunspool-capture.md").read_text(), re.DOTALL
    )

    def send(key):
        variables = {"PATH": os.environ["PATH"], "UNSPOOL_URL": server.url, "KEY": key}
        run("sh", "-c", loop.replace("/var/spool/ledger", str(tmp_path)), env=variables)
        return len(dumps_in(tmp_path))

    crash(0).dump.write_text("no dump")
    crash(1)
    assert send("wrong") == 2
    assert send(server.issue("submit")["token"]) == 0
    eventually(lambda: server.request("GET", "/api/v1/crashes").json()["items"])
