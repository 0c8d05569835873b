"""Mishaps that must cost a server under a mixed load nothing but the thing itself."""

import random
import shutil
import signal
from contextlib import suppress

import pytest
from daemon import Server, eventually
from frail_kit import FrailServer
from harness import UNSPOOLD, run
from server_kit import CRASHES, UNWIND, download, files_in, json_snapshot, names, sql, submit
from traffic import (
    CRASHES_A_PROGRAM,
    KINDS,
    STACK,
    Traffic,
    audit,
    crash_of,
    program_of,
    request_of,
)


@pytest.mark.parametrize(
    ("harm", "cause"), [(signal.SIGKILL, "died of signal 9"), (signal.SIGSTOP, "stalled for 3 s")]
)
def test_a_dump_that_is_the_end_of_its_workers_is_set_aside(tmp_path, harm, cause):
    traffic, size = Traffic(), 54_321
    poison = json_snapshot(note="x" * size)
    with FrailServer(tmp_path, "--workers", 2, "--worker-timeout", 3) as server:
        server.poison(size, harm)
        crash_id = submit(server, poison)
        traffic.run(server, 50)
        crash = server.crash(crash_id)
        assert crash["state"] == "failed" and download(server, crash_id) == poison
        assert "set aside after 2 tries" in crash["error"] and cause in crash["error"]
        traffic.run(server, 20)
        assert server.request("DELETE", f"{CRASHES}/{crash_id}").status == 200
        audit(server, traffic.promises.values())
    assert traffic.refusals == []


def spoil(path, luck):
    with suppress(FileNotFoundError), open(path, "r+b") as file:
        size, harm = len(file.read()), luck.choice(["delete", "cut", "flip"])
        if harm == "delete" or size == 0:
            path.unlink()
        elif harm == "cut":
            file.truncate(luck.randrange(size))
        else:
            file.seek(luck.randrange(size))
            file.write(luck.randbytes(8))


@pytest.mark.parametrize("rounds", [3, pytest.param(30, marks=pytest.mark.soak)])
def test_indexes_are_damaged_and_deleted(tmp_path, rounds):
    traffic, luck = Traffic(), random.Random(rounds)
    with Server(tmp_path) as server:
        traffic.run(server, 3 * CRASHES_A_PROGRAM)
        with traffic.flowing(server):
            for _ in range(rounds):
                for index in files_in(server, "indexes"):
                    spoil(index, luck)
                # A worker trusts for a moment what it has already checked.
                for number in (0, CRASHES_A_PROGRAM):
                    snapshot = program_of(number).snapshot(STACK)
                    assert names(server.request("POST", UNWIND, snapshot).json()) == STACK
        audit(server, traffic.promises.values())
    assert traffic.refusals == []


def test_an_outage_does_not_lengthen_the_wait_for_an_index(tmp_path):
    with Server(tmp_path, "--worker-timeout", 3600) as server:  # which tells a lease from a delay
        assert server.request("POST", *request_of(KINDS.index("symbols"))).status == 201
        server.crash(submit(server, crash_of(0)[0]))
    shutil.rmtree(tmp_path / "indexes")
    sql(
        server,
        "INSERT INTO jobs (kind, subject, lane, created, due) VALUES ('process', 1, 0, 1, 1)",
    )
    with server:
        while jobs := sql(server, "SELECT due / 1000 - unixepoch() FROM jobs"):
            assert not any(20 < delay < 60 for (delay,) in jobs)
        assert len(files_in(server, "indexes")) == 1


def test_a_second_server_is_refused_and_a_signal_ends_the_first_in_good_order(tmp_path):
    traffic, server = Traffic(), Server(tmp_path)
    for _ in range(5):
        with traffic.flowing(server.start()):
            goal = len(traffic.promises) + 20
            second = run(UNSPOOLD, "--data", tmp_path, "--listen", "127.0.0.1:0", status=1)
            assert "another unspoold" in second.stderr
            eventually(lambda goal=goal: len(traffic.promises) >= goal)
            server.stop()
    with server:
        crashes, files = audit(server, traffic.promises.values())
    # Whatever it took in, it also answered.
    assert crashes + files <= len(traffic.promises) and traffic.refusals == []
