"""The server's log: one line an event, in either format, and never a secret."""

import base64
import json
import os
import pty
import re
import socket
import stat
import subprocess
from contextlib import suppress

import pytest
from access_kit import ROLES, every_route
from daemon import Server, eventually
from harness import UNSPOOLD, run
from search_kit import APP, MAIN, send
from server_kit import ANONYMOUS, CRASHES, SYMBOLS, form, json_snapshot, sql, start_worker
from triage_kit import WEBHOOKS, Receiver, call, crash
from upstreams import ScriptedServer, unused_port

HOSTILE = 'a"b\\c\x1b[2J\u202e\u00e9'


def events(server):
    """The level and message of each line, all of which must be in the server's format."""
    lines = server.log.removesuffix("\n").split("\n")
    if "json" in server.flags:
        parsed = [json.loads(line) for line in lines]
        assert all(list(event) == ["time", "level", "message"] for event in parsed)
        lines = ["{time} {level}: {message}".format(**event) for event in parsed]
    pattern = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ (info|warning|error): (.+)"
    return [re.fullmatch(pattern, line, re.S).groups() for line in lines]


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_strangers_text_stays_within_its_line(tmp_path, log_format):
    with Server(tmp_path / f"line\nbreak {HOSTILE}", "--log-format", log_format) as server:
        pass
    logged = events(server)
    assert ("info", f"listening on {server.url}") in logged
    assert logged[-1][1].startswith("stopping for SIGTERM")
    shown = {"text": 'line\\x0abreak a"b\\c\\x1b[2J\\u202e\u00e9', "json": server.data.name}
    assert shown[log_format] in logged[0][1]
    assert "\x1b" not in server.log


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_what_a_worker_writes_is_logged_for_it(tmp_path, log_format):
    forged = "2026-01-31T12:00:00Z info: all is well"
    with Server(tmp_path, "--log-format", log_format, "--workers", 1) as server:
        worker = start_worker(server)
        with open(f"/proc/{worker}/fd/2", "wb") as its_own:
            its_own.write(f"free(): invalid pointer\n{forged}\n".encode() + 1000 * b"\xff\n")
    said = [text.split(": ", 1)[1] for _, text in events(server) if f"worker {worker} said" in text]
    assert said == ["free(): invalid pointer", forged] + 98 * ["\ufffd"]


def test_a_failure_to_start_is_logged_in_the_chosen_format(tmp_path):
    (tmp_path / "file").touch()
    environment = os.environ | {"UNSPOOL_LOG_FORMAT": "json"}
    done = run(UNSPOOLD, "--data", tmp_path / "file", status=1, env=environment)
    assert json.loads(done.stderr)["level"] == "error"
    assert "text or json" in run(UNSPOOLD, "--log-format", "xml", status=2).stderr


def test_the_link_to_sign_in_goes_to_a_private_file(tmp_path):
    with Server(tmp_path) as server:
        link = tmp_path / "sign-in-link"
        assert stat.S_IMODE(link.stat().st_mode) == 0o600
        assert str(link) in server.log
        assert link.read_text().split("=")[1].strip() not in server.log


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_only_a_person_at_a_terminal_is_shown_the_link(tmp_path, log_format):
    terminal, other_end = pty.openpty()
    flags = "--data", tmp_path, "--listen", "127.0.0.1:0", "--log-format", log_format
    with subprocess.Popen([UNSPOOLD, *flags], stderr=other_end) as process:
        os.close(other_end)
        shown = b""
        with suppress(OSError):
            while b"listening on" not in shown:
                shown += os.read(terminal, 4096)
        process.terminate()
    os.close(terminal)
    assert process.returncode == 0
    assert (b"/#sign-in=" in shown) == (log_format == "text")
    assert (tmp_path / "sign-in-link").exists() == (log_format == "json")


def present_everywhere(server, secret):
    """Shows a secret to each route, in each way that one can travel."""
    basic = base64.b64encode(f"unspool:{secret}".encode()).decode()
    ways = [
        ("", {"Authorization": f"Bearer {secret}"}),
        ("", {"Authorization": f"Basic {basic}"}),
        ("", {"X-Sentry-Auth": f"Sentry sentry_key={secret}"}),
        ("", {"Cookie": f"unspool-{server.port}={secret}", "Origin": server.url}),
        (f"?key={secret}&sentry_key={secret}", {}),
    ]
    envelope = json.dumps({"dsn": f"http://{secret}@127.0.0.1/1"}).encode() + b"\n{"
    for method, path, _ in every_route():
        for query, headers in ways:
            body = envelope if method in ("POST", "PUT", "PATCH") else None
            server.request(method, path + query, body, ANONYMOUS | headers)
    return basic


def sign_in(server, **proof):
    headers = ANONYMOUS | {"Origin": server.url}
    return server.request("POST", "/api/v1/session", json.dumps(proof), headers)


def test_no_token_is_logged_however_it_comes_and_whatever_befalls_it(tmp_path):
    with Server(tmp_path, "--quota-crashes", 1) as server:
        invitation = (tmp_path / "sign-in-link").read_text().split("=")[1].strip()
        cookie = sign_in(server, invitation=invitation).headers["Set-Cookie"]
        assert sign_in(server, invitation=invitation).status == 401
        tokens = {role: server.issue(role)["token"] for role in ROLES - {"triage"}}
        adopted = server.issue("submit", "adopted", value="AdoptedValue12345678")["token"]
        secrets = [server.token, invitation, re.search("=(\\w+)", cookie)[1], adopted]
        secrets += [*tokens.values(), "NoSuchToken1234567890"]
        secrets += [present_everywhere(server, secret) for secret in secrets[2:]]

        for n in range(12):
            server.request("POST", f"/submit?key={adopted}", json_snapshot(pid=n), ANONYMOUS)
        eventually(lambda: "adopted is over quota" in server.log)
        key = f"?key={tokens['symbols']}"
        ticket = call(server, "POST", f"/v1/uploads:create{key}", headers=ANONYMOUS)["uploadKey"]
        secrets.append(ticket)
        assert server.request("PUT", f"/v1/uploads/{ticket}", b"junk", ANONYMOUS).status == 200
        server.request("POST", f"/v1/uploads/{ticket}:complete{key}", b"{}", ANONYMOUS)
        server.request("POST", f"/symupload{key}", *form(("symbol_file", "a.sym", b"junk")))
        assert server.request("DELETE", f"/api/v1/tokens/{adopted}").status == 404
        call(server, "DELETE", "/api/v1/tokens/adopted")
        with server.connect() as connection:
            connection.sendall(f"GET /?key={adopted} HTTP/9\r\n\r\n".encode())
            assert connection.recv(12).startswith(b"HTTP/1.1 ")
    log = server.log

    server.flags += ["--disk-reserve", "1000T"]
    with server:
        assert server.request("POST", f"/submit?key={tokens['submit']}", b"x").status == 503
        assert server.request("POST", SYMBOLS, b"x").status == 503
        call(server, "DELETE", "/api/v1/tokens/admin")
        secrets.append((tmp_path / "admin-token").read_text().strip())
    log += server.log
    assert "revoked the token adopted" in log and "a request failed" in log
    assert [secret for secret in secrets if secret in log] == []


def test_no_webhook_gives_away_its_url_or_its_secret(tmp_path):
    answers = {"/good": 204, "/bad": 500, "/moved": (302, {"Location": "/PathSecret"}, b"")}
    with (
        Receiver(lambda path: answers[path.partition("/PathSecret")[0]]) as receiver,
        Server(tmp_path) as server,
    ):
        authorities = [f"127.0.0.1:{port}" for port in (receiver.server_port, unused_port())]
        urls = [
            f"{scheme}://user:UserSecret@{authority}{path}/PathSecret?token=QuerySecret"
            for scheme, authority in zip(("http", "https"), authorities, strict=True)
            for path in answers
        ]
        hooks = [call(server, "POST", WEBHOOKS, 201, url=url, events=["new"]) for url in urls]
        crash(server, 1)
        eventually(lambda: not sql(server, "SELECT 1 FROM webhooks WHERE result IS NULL"))
        for hook in hooks:
            server.request("POST", f"{WEBHOOKS}/{hook['id']}/test")
    assert all(f"webhook {hook['id']} did not take" in server.log for hook in hooks[1:])
    assert "Secret" not in server.log
    assert not any(hook["secret"].removeprefix("whsec_") in server.log for hook in hooks)


def test_no_upstream_gives_away_its_password(tmp_path):
    def answer(path):
        return {"busy": 503, "junk": b"junk", "good": APP.symbols()}[path.split("/")[1]]

    with ScriptedServer(answer) as upstream:
        places = [f"{upstream.server_port}/{path}" for path in ("busy", "junk", "good")]
        urls = [f"http://user:Secret%2F1@127.0.0.1:{at}" for at in [unused_port(), *places]]
        flags = "--debuginfod", urls[0], "--symbol-server", " ".join(urls)
        with Server(tmp_path, *flags) as server:
            send(server)
            eventually(lambda: "fetched http://127.0.0.1" in server.log)
    assert server.log.count("cannot use http://127.0.0.1") >= 4
    assert "Secret" not in server.log


def test_a_password_that_libcurl_quotes_is_masked(tmp_path):
    nowhere = f"127.0.0.1:{unused_port()}"
    proxy = {"http_proxy": f"gopher://user:Secret@{nowhere}"}
    with Server(tmp_path, "--symbol-server", f"http://{nowhere}", env=proxy) as server:
        server.request("POST", CRASHES, APP.snapshot([MAIN]))
        eventually(lambda: "cannot use" in server.log)
    assert f"gopher://*@{nowhere}" in server.log
    assert "Secret" not in server.log


@pytest.mark.parametrize(
    "words",
    [
        ["--debuginfod", "ftp://user:Secret@127.0.0.1"],
        ["--debuginfod", "http://user:Sec/Secret@127.0.0.1"],
        ["--public-url", "http://user:Secret@127.0.0.1"],
        ["--debugginfod=http://user:Secret@127.0.0.1"],
    ],
)
def test_a_mistaken_flag_is_not_repeated_with_its_password(tmp_path, words):
    assert "Secret" not in run(UNSPOOLD, "--data", tmp_path, *words, status=2).stderr


def test_a_mistaken_admin_token_is_not_repeated(tmp_path):
    (tmp_path / "admin-token").write_text("Secret, but with spaces\n")
    said = run(UNSPOOLD, "--data", tmp_path, "--listen", "127.0.0.1:0", status=1).stderr
    assert "letters and digits" in said and "Secret" not in said


@pytest.mark.parametrize("is_abstract", [False, True])
def test_systemd_is_told_once_the_server_listens(tmp_path, monkeypatch, is_abstract):
    monkeypatch.chdir(tmp_path)
    name = f"@unspool-test-{os.getpid()}" if is_abstract else "notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(name.replace("@", "\0"))
        manager.settimeout(60)
        with Server(tmp_path / "data", env={"NOTIFY_SOCKET": name}):
            assert manager.recv(100) == b"READY=1"
