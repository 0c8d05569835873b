"""`unspool symbols`, `submit` and `show`, against a real server."""

import gzip
import http.server
import json
import os
import re
import shutil
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import (
    UNSPOOL,
    compile_program,
    crash_to_minidump,
    documents,
    marked_line,
    run,
    unspool,
)

pytest_plugins = ["server_fixtures"]

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("remote") / "simple", "simple.c")


@pytest.fixture(scope="module")
def dump(program):
    return crash_to_minidump(program.with_suffix(".dmp"), program)


@pytest.fixture
def server(remote):
    return remote


def test_symbols_are_uploaded_once_and_listed(server, program):
    assert "holds no symbols" in unspool("symbols", "list").stderr
    first = unspool("symbols", "upload", program).stdout
    assert re.fullmatch(r"uploaded +simple +[0-9a-f]{40} .*unwind tables, names, lines\n", first)
    assert unspool("symbols", "upload", program).stdout.startswith("already held")
    (held,) = documents("symbols", "list")
    assert (held["name"], held["size"]) == ("simple", program.stat().st_size)
    assert held["code_id"] in unspool("symbols", "list").stdout


def test_an_upload_says_what_a_file_lacks(server, program):
    run("strip", "-o", "stripped", program)
    assert "unwind tables; no names or lines" in unspool("symbols", "upload", "stripped").stdout


def test_a_long_list_is_read_to_its_end(server, program):
    original = program.read_bytes()
    build_id = bytes.fromhex(server.upload(program)["code_id"])
    for number in range(120):
        Path(f"copy{number}").write_bytes(original.replace(build_id, b"%-20d" % number))
    unspool("symbols", "upload", *Path().glob("copy*"))
    assert server.request("GET", "/api/v1/symbols").json()["next"]
    assert len({held["name"] for held in documents("symbols", "list")}) == 121


def test_a_name_stays_text(server, program):
    name = "a&name=b #%41?\33[2J é"
    shutil.copy(program, name)
    assert "\33" not in unspool("symbols", "upload", name).stdout
    assert documents("symbols", "list")[0]["name"] == name


def test_a_folder_gives_up_only_the_right_kind(server, program, dump):
    Path("mixed/deep").mkdir(parents=True)
    shutil.copy(program, "mixed/deep")
    shutil.copy(dump, "mixed")
    second = crash_to_minidump(Path("second.dmp"), program)
    Path("mixed/deep/packed.gz").write_bytes(gzip.compress(second.read_bytes()))
    Path("mixed/simple.gz").write_bytes(gzip.compress(program.read_bytes()))
    Path("mixed/notes.gz").write_bytes(gzip.compress(b"private"))
    Path("mixed/settings.json").write_text('{"password": "private"}')
    Path("mixed/empty").touch()
    os.mkfifo("mixed/pipe")

    assert [held["name"] for held in documents("symbols", "upload", "mixed")] == ["simple"]
    done = unspool("submit", "mixed")
    assert done.stderr == ""
    listed = re.findall(rf"^{UUID}  (\S+)  \S", done.stdout, re.M)
    assert listed == ["mixed/deep/packed.gz", "mixed/simple.dmp"]
    assert unspool("submit", "mixed").stdout.count("(already held)") == 2
    again = [(crash["path"], crash["already_held"]) for crash in documents("submit", "mixed")]
    assert again == [(path, True) for path in listed]


@pytest.mark.parametrize("command", [["symbols", "upload"], ["submit"]])
def test_a_folder_with_nothing_to_send_is_a_failure(server, command):
    Path("bare").mkdir()
    assert "found no" in unspool(*command, "bare", status=1).stderr


@pytest.mark.parametrize("command", [["symbols", "upload"], ["submit"]])
def test_a_bad_file_does_not_stop_the_rest(server, program, dump, command):
    Path("picture").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(100))
    good = dump if command == ["submit"] else program
    done = unspool(*command, "absent", "picture", good, status=1)
    assert re.fullmatch(r"unspool: absent: No such.*\nunspool: picture: .*PNG.*\n", done.stderr)
    assert good.name in done.stdout


def test_submit_and_show_print_the_backtrace(server, program, dump):
    server.upload(program)
    place = f"simple.c:{marked_line('simple.c', 'parse_row')}"
    (stored,) = documents("submit", dump)
    report = server.crash(stored["id"])
    assert place in unspool("submit", dump).stdout
    for pasted in report["id"], f"bp-{report['id']}", f"CrashID=bp-{report['id']}\n":
        assert place in unspool("show", pasted).stdout
    assert documents("show", report["id"]) == [report]


def test_annotations_and_attachments_are_stored(server, dump):
    annotations = {"version": "1.0", "key": "a&b=c", 'say "é"': "two\r\nlines", "snapshot": ""}
    Path("app.log").write_text("last words")
    options = [f"--annotate={key}={value}" for key, value in annotations.items()]
    (stored,) = documents("submit", *options, "--attach", "app.log", dump)
    report = server.crash(stored["id"])
    assert annotations.items() <= report["annotations"].items()
    assert [attachment["name"] for attachment in report["attachments"]] == ["app.log"]
    assert server.request("GET", f"/api/v1/crashes/{report['id']}/raw").body == dump.read_bytes()


def test_the_text_ends_with_the_last_breadcrumbs(server, dump):
    crumbs = [
        {"timestamp": 1769860800 + n, "category": "ui", "message": f"step {n}"} for n in range(12)
    ]
    crumbs[-1]["message"] += "\x1b[2J"
    printed = unspool(
        "submit", f"--annotate=sentry={json.dumps({'breadcrumbs': crumbs})}", dump
    ).stdout
    assert re.findall(r"2026-01-31T12:00:\d\d  ui  step (\d+)", printed) == [
        str(n) for n in range(2, 12)
    ]
    assert "\x1b" not in printed


@pytest.mark.parametrize("attachment", ["absent", "data"])
def test_nothing_is_sent_without_its_attachment(server, dump, attachment):
    assert attachment in unspool("submit", "--attach", attachment, dump, status=1).stderr
    assert server.request("GET", "/api/v1/crashes").json()["total"] == 0


def test_standard_input_may_be_a_pipe(server, program, dump):
    (held,) = documents("symbols", "upload", "-", input=program.read_bytes(), text=False)
    assert held["size"] == program.stat().st_size
    (stored,) = documents("submit", "-", input=dump.read_bytes(), text=False)
    assert server.crash(stored["id"])["state"] == "processed"


def test_an_unknown_crash(server):
    absent = "00000000-0000-4000-8000-000000000000"
    detail = server.request("GET", f"/api/v1/crashes/{absent}").json()["detail"]
    assert unspool("show", absent, status=1).stderr == f"unspool: {detail}\n"


@pytest.mark.parametrize(("token", "said"), [("", "needs a token"), ("wrong", "does not accept")])
def test_a_token_problem_is_told_once(server, dump, token, said):
    (line,) = unspool("submit", "--token", token, dump, dump, status=1).stderr.splitlines()
    assert said in line
    assert "UNSPOOL_TOKEN" in line


def test_a_refused_connection_is_told_once(dump):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # ours, and not listening
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        (line,) = unspool("submit", "--server", url, dump, dump, status=1).stderr.splitlines()
    assert f"cannot reach {url}" in line
    assert "start unspoold" in line


@contextmanager
def other_server(status, body):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Location", "/moved")
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as other:
        threading.Thread(target=other.handle_request, daemon=True).start()
        yield f"http://127.0.0.1:{other.server_port}/"


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (200, b"<html>", "(HTTP 200) that is not Unspool's"),
        (302, b"", "(HTTP 302) that is not Unspool's"),
        (503, b'{"detail": "full\\u001b[2J"}', "unspool: full\\x1b[2J\n"),
    ],
)
def test_answers_from_something_else(status, body, said):
    with other_server(status, body) as url:
        assert said in unspool("symbols", "list", "--server", url, status=1).stderr


@pytest.mark.parametrize(
    "words",
    [
        ["symbols"],
        ["symbols", "upload"],
        ["symbols", "list", "more"],
        ["symbols", "polish"],
        ["symbols", "list", "--server", "127.0.0.1"],
        ["symbols", "list", "--token", "a\r\nX-Injected: 1"],
        ["submit", "--annotate", "bare", "file"],
        ["show", "../symbols"],
        ["show", "CrashID=bp-"],
    ],
)
def test_misuse(server, words):
    assert "--help" in unspool(*words, status=2).stderr


def test_libcurl_is_not_loaded_at_start():
    assert "curl" not in run("ldd", UNSPOOL).stdout
