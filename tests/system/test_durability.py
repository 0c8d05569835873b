"""Nothing that was acknowledged is lost: not to a kill, a power cut, or a disk that fails."""

import errno
import itertools
import os
import random
import re
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from daemon import Server, eventually
from disk_kit import (
    FOR_EVER,
    SYNC_ENDED,
    SYNCING,
    SYNCING_THE_CATALOG,
    THEN_WRITING,
    WRITING,
    Disk,
    WatchedServer,
    torn,
)
from harness import UNSPOOLD, compile_program
from server_kit import CRASHES, download, files_in, problem, settle, sql, submit, total
from traffic import KINDS, Traffic, Unanswered, audit, crash_of


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    output = tmp_path_factory.mktemp("disk") / "watched_disk.so"
    return compile_program(output, "watched_disk.c", "-shared", "-fPIC")


def kill_while_starting(server, luck):
    command = [UNSPOOLD, "--data", server.data, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as starting:
        time.sleep(luck.uniform(0, 0.03))
        starting.kill()


@pytest.mark.parametrize("kills", [20, pytest.param(200, marks=pytest.mark.soak)])
def test_kills_at_random_moments(tmp_path, kills, record_property):
    traffic, luck, server = Traffic(), random.Random(kills), Server(tmp_path)
    for _ in range(kills):
        if luck.random() < 0.2:
            kill_while_starting(server, luck)
        server.start()
        with traffic.flowing(server):
            goal = len(traffic.promises) + luck.randrange(10)  # however busy the machine is
            eventually(lambda goal=goal: len(traffic.promises) >= goal)
            time.sleep(luck.uniform(0, 0.15))
            server.kill()
    with server:
        traffic.run(server, 1)
        crashes, files = audit(server, traffic.promises.values())
    assert traffic.refusals == []
    record_property("acknowledged", len(traffic.promises))
    record_property("held", f"{crashes} crashes and {files} symbol files")


def audit_after_cut(disk, image, promises, *survivors):
    with disk.revive(image, *survivors) as revived:
        audit(revived, promises)
    shutil.rmtree(image)


def cut_at_answers(server, traffic, image, count):
    """Cuts the power as some answers are about to leave. Each cut is tried with all that was
    not synced lost, and with some of it."""
    disk, luck = Disk(server), random.Random(count)
    said = sorted((disk.first_said(p.words), p.number) for p in traffic.promises.values())
    for last in sorted({*luck.sample(range(len(said)), min(count, len(said))), len(said) - 1}):
        disk.run_to(said[last][0])
        promises = [traffic.promises[number] for _, number in said[: last + 1]]
        audit_after_cut(disk, image, promises)
        audit_after_cut(disk, image, promises, lambda changes: torn(changes, luck))


def test_the_journal_misses_nothing(tmp_path, library):
    with WatchedServer(tmp_path, library) as server:
        Traffic().run(server, 30)
    disk = Disk(server)
    disk.run_to(len(disk.events))
    image = Server(disk.write_image(tmp_path / "image", lambda changes: changes))
    for part in ("catalog.db", "admin-token", "crashes", "symbols"):
        real, replayed = (
            [f for f in files_in(s, ".") if part in str(f.relative_to(s.data))]
            for s in (server, image)
        )
        assert real and [f.read_bytes() for f in real] == [f.read_bytes() for f in replayed]


@pytest.mark.parametrize("kind", sorted(set(KINDS)))
def test_a_power_cut_as_an_answer_leaves(tmp_path, library, kind):
    traffic = Traffic()
    with WatchedServer(tmp_path, library) as server:
        traffic.send(server, KINDS.index(kind))
    cut_at_answers(server, traffic, tmp_path / "image", 1)


@pytest.mark.parametrize(
    ("requests", "cuts"), [(40, 3), pytest.param(400, 50, marks=pytest.mark.soak)]
)
def test_power_cuts_under_load(tmp_path, library, requests, cuts):
    traffic = Traffic()
    with WatchedServer(tmp_path, library) as server:
        traffic.run(server, requests)
    cut_at_answers(server, traffic, tmp_path / "image", cuts)


@pytest.mark.parametrize("stride", [12, pytest.param(1, marks=pytest.mark.soak)])
def test_a_power_cut_at_every_step_of_a_life(tmp_path, library, stride):
    """From the first start, through a crash, its symbols and its deletion, to the stop."""
    traffic, luck = Traffic(), random.Random(stride)
    with WatchedServer(tmp_path, library) as server:
        traffic.send(server, number := KINDS.index("form"))
        traffic.send(server, KINDS.index("symbols"))
        settle(server)
        assert server.request("DELETE", f"{CRASHES}/{traffic.promises[number].words}").status == 200
    disk = Disk(server)
    ends = [position for position, (kind, *_) in enumerate(disk.events) if kind == SYNC_ENDED]
    for position in ends[::stride]:
        disk.run_to(position)
        audit_after_cut(disk, tmp_path / "image", [], lambda changes: torn(changes, luck))


def test_a_power_cut_brings_back_nothing_that_was_deleted_or_revoked(tmp_path, library):
    traffic = Traffic()
    with WatchedServer(tmp_path, library) as server:
        traffic.send(server, number := KINDS.index("blob"))
        token = server.issue("read")
        for route in (f"{CRASHES}/{traffic.promises[number].words}", "/api/v1/tokens/a-read"):
            assert server.request("DELETE", route).status == 200
            disk = Disk(server)
            disk.run_to(disk.last_said())
            with Server(disk.write_image(tmp_path / route[-6:])) as revived:
                assert audit(revived, []) == (0, 0)
                reply = revived.request(
                    "GET", CRASHES, None, {"Authorization": f"Bearer {token['token']}"}
                )
                assert reply.status == (401 if "tokens" in route else 200)


FAULTS = {
    "full": (WRITING, errno.ENOSPC),
    "write": (WRITING, errno.EIO),
    "sync": (SYNCING, errno.EIO),
}


@pytest.mark.parametrize("times", [1, FOR_EVER], ids=["once", "until mended"])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_write_and_sync_fails_in_turn(tmp_path, library, fault, times):
    traffic, (operations, cause) = Traffic(), FAULTS[fault]
    with WatchedServer(tmp_path, library) as server:
        traffic.send(server, 0)
        first, rounds = traffic.promises[0].words, itertools.count(len(KINDS), len(KINDS))
        for kind in ("raw", "form", "symbols"):
            for step in itertools.count():
                number = next(rounds) + KINDS.index(kind)
                server.break_disk(operations, cause, after=step, times=times)
                with suppress(Unanswered):
                    traffic.send(server, number)
                assert download(server, first) == crash_of(0)[0] and total(server) > 0
                has_failed = server.mend_disk()
                traffic.send(server, number)
                settle(server)
                if not has_failed:
                    break
        assert traffic.refusals or times == 1
        for refusal in traffic.refusals:
            assert os.strerror(cause) in problem(refusal, 503)
        audit(server, traffic.promises.values())
    cut_at_answers(server, traffic, tmp_path / "image", 0)


def test_a_commit_that_failed_at_its_sync_comes_back_whole_or_not_at_all(tmp_path, library):
    """The disk dies at that sync, but the pages are in the log, where the next start finds them."""
    for step in itertools.count():
        traffic, server = Traffic(), WatchedServer(tmp_path / str(step), library).start()
        server.break_disk(SYNCING | THEN_WRITING, errno.EIO, after=step)
        with suppress(Unanswered):
            traffic.send(server, KINDS.index("blob"))
        server.kill()
        with Server(server.data) as revived:
            audit(revived, traffic.promises.values())
        if not traffic.refusals:
            break


@pytest.mark.parametrize("requests", [150, pytest.param(1500, marks=pytest.mark.soak)])
def test_a_disk_that_fails_now_and_then_under_load(tmp_path, library, requests):
    traffic, luck = Traffic(), random.Random(requests)
    with WatchedServer(tmp_path, library) as server:
        with traffic.flowing(server):
            while len(traffic.promises) < requests:
                server.break_disk(
                    *luck.choice([*FAULTS.values()]), luck.randrange(20), luck.randrange(1, 9)
                )
                eventually(lambda: server.failures)
            server.mend_disk()
        traffic.run(server, 1)
        audit(server, traffic.promises.values())
    cut_at_answers(server, traffic, tmp_path / "image", requests // 100)


@pytest.mark.large
@pytest.mark.parametrize("step", range(3))
def test_a_sync_that_fails_while_the_log_is_moved_into_the_catalog(tmp_path, library, step):
    """SQLite goes on to reuse the log, and then has no other copy of those pages."""
    noise, sent = random.Random(step), {}

    def send():
        dump = noise.randbytes(900_000)  # which is about the most that goes into the catalog
        sent[submit(server, dump)] = dump

    with WatchedServer(tmp_path, library) as server:
        server.break_disk(SYNCING_THE_CATALOG, errno.EIO, after=step, times=1)
        while not server.failures:
            send()
        for _ in range(25):
            send()
        disk = Disk(server)
    disk.run_to(disk.last_said())
    with Server(disk.write_image(tmp_path / "image")) as revived:
        assert sql(revived, "PRAGMA integrity_check") == [("ok",)]
        assert all(download(revived, crash_id) == dump for crash_id, dump in sent.items())


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 24 MiB, and the command that starts a server where it is mounted."""
    script = f"mount -t tmpfs -o size=24m small {tmp_path} && echo && exec cat"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline(), "this needs user namespaces"
        enter = "nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"
        yield Path(f"/proc/{holder.pid}/root{tmp_path}"), (*enter, UNSPOOLD)


def fill(path):
    with open(path, "ab", buffering=0) as file, pytest.raises(OSError, match="No space"):
        while True:
            file.write(bytes(65536))


@pytest.mark.large
@pytest.mark.parametrize("reserve", ["0", "4M"])
def test_a_disk_that_is_filled_under_load(small_disk, tmp_path_factory, reserve):
    (disk, command), traffic = small_disk, Traffic()
    with Server(disk / "data", "--disk-reserve", reserve, command=command) as server:
        for _ in range(3):
            traffic.run(server, 12)
            with traffic.flowing(server):  # which goes on searching
                refused = len(traffic.refusals)
                eventually(
                    lambda goal=refused + 30: fill(disk / "other") or len(traffic.refusals) > goal
                )
                assert download(server, traffic.promises[0].words) == crash_of(0)[0]
            (disk / "other").unlink()
        traffic.run(server, 12)
        for refusal in traffic.refusals:
            assert re.search("disk is full|No space left", problem(refusal, 503))
        eventually(lambda: total(server, f"{CRASHES}?q=state:queued") == 0)
        server.stop()
        copy = shutil.copytree(server.data, tmp_path_factory.mktemp("copy") / "data")
    with Server(copy) as outside:  # where the test's own SQLite can see it
        audit(outside, traffic.promises.values())
