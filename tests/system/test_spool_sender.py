"""`unspool submit --spool`: nothing is lost, and nothing is sent twice."""

import itertools
import json
import re
import subprocess
import threading
import uuid
from pathlib import Path

import pytest
from cli_kit import relay
from daemon import Server, eventually
from harness import UNSPOOL, documents, run, unspool
from search_kit import APP, LOAD, MAIN, PARSE
from server_kit import sql, total
from upstreams import ScriptedServer, unused_port

pytest_plugins = ["server_fixtures"]

SPOOL = Path("spool")
SUBMIT = "submit", "--spool", SPOOL
ONCE = *SUBMIT, "--retry-for", "0"


@pytest.fixture(autouse=True)
def empty_spool(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SPOOL.mkdir()


def put(*numbers, **annotations):
    for number in numbers:
        draft = SPOOL / ".draft"
        draft.write_bytes(APP.snapshot([PARSE, LOAD, MAIN], n=str(number), **annotations))
        draft.rename(SPOOL / f"{number}.dmp")


def left():
    return sorted(path.name for path in SPOOL.iterdir())


def receipt():
    return 201, {}, json.dumps({"id": str(uuid.uuid4()), "state": "processed"}).encode()


def names_sent(server):
    return [re.search(rb'filename="(.*?)"', body)[1].decode() for body in server.bodies]


def test_dumps_go_oldest_first_as_live_crashes_with_a_submit_token(remote):
    put(2, 3, 1)
    Path(SPOOL / ".being-written").write_text("MDMP")
    Path("secret").write_text("not a dump")
    Path(SPOOL / "0.dmp").symlink_to("../secret")
    token = remote.issue("submit")["token"]
    sent = documents(*SUBMIT, "--token", token, "--annotate", "site=lab")
    assert [each["path"] for each in sent] == ["spool/1.dmp", "spool/2.dmp", "spool/3.dmp"]
    stored = [remote.crash(each["id"])["annotations"] for each in sent]
    assert [(each["n"], each["site"]) for each in stored] == [(n, "lab") for n in "123"]
    assert sql(remote, "SELECT DISTINCT is_imported FROM submissions") == [(0,)]
    assert left() == [".being-written", "0.dmp"]
    again = unspool(*SUBMIT)
    assert again.stdout + again.stderr == ""


def test_a_refused_dump_stays_blocks_nothing_and_is_not_sent_again():
    put(1, padding="x" * 60000)
    (SPOOL / "2.dmp").write_text("plain text")
    (SPOOL / "3.dmp").write_text("MDMP")
    put(4)
    asked = []
    with Server("data", "--max-crash-size", "32K") as server, relay(server, asked.append) as url:
        reach = "--server", url, "--token", server.token
        done = unspool(*SUBMIT, *reach, status=1)
        assert re.findall(r"spool/(\d).dmp: refused", done.stderr) == ["1", "2", "3"]
        assert "spool/4.dmp" in done.stdout
        assert left() == [f"{n}.dmp{mark}" for n in "123" for mark in ("", ".refused")]
        assert "--max-crash-size" in (SPOOL / "1.dmp.refused").read_text()

        (SPOOL / "2.dmp").unlink()
        unspool(*SUBMIT, *reach)
        assert len(asked) == 4
        assert "2.dmp.refused" not in left()


def test_a_bad_token_stops_it_at_once(remote):
    put(1, 2)
    for token, words in ("wrong", "does not accept"), (remote.issue("read")["token"], "read"):
        done = unspool(*SUBMIT, "--retry-for", "forever", "--token", token, status=1)
        assert words in done.stderr
        assert "2 dumps stay in spool" in done.stderr
    assert left() == ["1.dmp", "2.dmp"]


@pytest.mark.parametrize(
    "answer",
    [
        (200, {}, b"<html>Welcome to the hotel</html>"),
        (200, {}, b'{"id": "guest", "state": "logged out"}'),
        (302, {"Location": "/login"}, receipt()[2]),
        (400, {}, b"<html>This port speaks HTTPS</html>"),
        (404, {}, b""),
    ],
    ids=["page", "json", "redirect", "proxy", "absent"],
)
def test_a_strangers_answer_changes_nothing(answer):
    put(1, 2)
    with ScriptedServer(lambda _: answer) as portal:
        assert "not Unspool's" in unspool(*ONCE, "--server", portal.url, status=1).stderr
    assert names_sent(portal) == ["1.dmp"]
    assert left() == ["1.dmp", "2.dmp"]


def test_a_server_that_is_down_costs_nothing():
    put(1)
    done = unspool(*ONCE, "--server", f"http://127.0.0.1:{unused_port()}", status=1)
    assert "cannot reach" in done.stderr
    assert left() == ["1.dmp"]


def test_it_tries_again_while_the_server_is_busy(remote):
    put(1, 2)
    answers = iter([(503, {})])
    with relay(remote, lambda _: next(answers, None)) as url:
        done = unspool(*SUBMIT, "--server", url)
    assert re.findall(r"\d\.dmp", done.stdout) == ["1.dmp", "2.dmp"]
    assert "not now (trying again)" in done.stderr
    assert (total(remote), left()) == (2, [])


def test_it_gives_up_rather_than_come_back_sooner_than_asked():
    put(1)
    with ScriptedServer(lambda _: (429, {"Retry-After": "600"}, b"")) as server:
        unspool(*SUBMIT, "--retry-for", "9m", "--server", server.url, status=1)
    assert names_sent(server) == ["1.dmp"]


def test_a_dump_that_breaks_the_server_does_not_hold_up_the_rest():
    put(1, 2)
    answers = iter([500, receipt()])
    with ScriptedServer(lambda _: next(answers)) as server:
        unspool(*ONCE, "--server", server.url, status=1)
    assert left() == ["1.dmp"]


def test_dumps_may_vanish_at_any_moment():
    put(1, 2, 3)

    def drop(_):
        for name in "1.dmp", "2.dmp":
            (SPOOL / name).unlink(missing_ok=True)
        return receipt()

    with ScriptedServer(drop) as server:
        assert unspool(*ONCE, "--server", server.url).stderr == ""
    assert (names_sent(server), left()) == (["1.dmp", "3.dmp"], [])


def test_the_dump_on_its_way_is_locked_against_writers_and_the_folder_is_not():
    put(1)
    seen = []

    def look(_):
        seen.extend(run("flock", "-n", path, "true", status=None) for path in paths)
        return receipt()

    paths = SPOOL / "1.dmp", SPOOL
    with ScriptedServer(look) as server:
        unspool(*ONCE, "--server", server.url)
    assert [each.returncode for each in seen] == [1, 0]


def test_a_second_sender_leaves_its_dump_to_the_first():
    put(1)
    has_begun, may_end = threading.Event(), threading.Event()

    def answer(_):
        has_begun.set()
        may_end.wait()
        return receipt()

    with ScriptedServer(answer) as server:
        command = *ONCE, "--server", server.url
        with subprocess.Popen([UNSPOOL, *command], stdout=subprocess.DEVNULL) as first:
            try:
                has_begun.wait()
                put(2)
                assert "another sender" in unspool(*command).stderr
            finally:
                may_end.set()
    assert (first.returncode, names_sent(server), left()) == (0, ["1.dmp", "2.dmp"], [])


@pytest.mark.soak
def test_a_sender_for_each_of_many_crashes():
    with ScriptedServer(lambda _: receipt()) as server:
        command = UNSPOOL, *ONCE, "--server", server.url
        numbers = itertools.count(1000)
        for _ in range(100):
            senders = []
            for number in itertools.islice(numbers, 5):
                put(number)
                senders.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))
            assert [sender.wait() for sender in senders] == [0] * 5
            assert left() == []
    assert sorted(names_sent(server)) == [f"{number}.dmp" for number in range(1000, 1500)]


def test_a_watcher_sends_what_comes_later():
    put(1)
    with ScriptedServer(lambda _: receipt()) as server:
        command = UNSPOOL, *SUBMIT, "--watch", "--server", server.url
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
            try:
                assert "1.dmp" in watcher.stdout.readline()
                put(2)
                assert "2.dmp" in watcher.stdout.readline()
                eventually(lambda: not left())
                assert watcher.poll() is None
            finally:
                watcher.kill()


@pytest.mark.parametrize(
    "words",
    [[*SUBMIT, "x.dmp"], [*SUBMIT, "--import"], [*SUBMIT, "--retry-for", "1week"],
     ["submit", "--watch", "x.dmp"], ["submit"]],
)  # fmt: skip
def test_misuse(words):
    assert "--help" in unspool(*words, status=2).stderr


def test_a_spool_is_not_there_until_the_first_crash():
    Path("file").touch()
    with ScriptedServer(lambda _: receipt()) as server:
        assert (
            "does not exist yet"
            in unspool("submit", "--spool", "later", "--server", server.url).stderr
        )
        done = unspool("submit", "--spool", "file", "--server", server.url, status=1)
    assert "cannot use file as a spool" in done.stderr
