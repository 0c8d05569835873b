"""Tokens, and the flags that do without them."""

import uuid

import pytest
from daemon import Server
from harness import UNSPOOLD, run
from server_kit import (
    ANONYMOUS,
    CRASHES,
    SYMBOLS,
    UNWIND,
    files_in,
    json_snapshot,
    problem,
    submit,
)

pytest_plugins = ["server_fixtures"]

CRASH = f"{CRASHES}/{uuid.uuid4()}"
READERS = {"read", "triage"}
# The roles that may use each route, besides admin.
ROUTES = {
    ("POST", SYMBOLS): {"symbols"},
    ("GET", SYMBOLS): {"symbols"} | READERS,
    ("POST", f"{SYMBOLS}/{'0' * 64}"): {"symbols"},
    ("DELETE", SYMBOLS): set(),
    ("DELETE", f"{SYMBOLS}/{'0' * 64}"): set(),
    ("POST", CRASHES): {"submit"},
    ("GET", CRASHES): READERS,
    ("GET", CRASH): READERS,
    ("GET", f"{CRASH}/raw"): set(),
    ("GET", f"{CRASH}/attachments/log"): set(),
    ("POST", UNWIND): READERS,
    ("POST", "/submit"): {"submit"},
}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def add_token(server, role):
    return server.issue(role)["token"]


def test_every_route_but_health_needs_a_token(server):
    assert server.request("GET", "/healthz", headers=ANONYMOUS).status == 200
    for method, path in ROUTES:
        for headers in ANONYMOUS, bearer(server.token[:-1]), {"Authorization": server.token}:
            reply = server.request(method, path, headers=headers)
            assert "admin-token" in problem(reply, 401)
            assert reply.headers["WWW-Authenticate"] == "Bearer"
        reply = server.request(method, f"{path}?key={server.token}", headers=ANONYMOUS)
        assert "URL" in problem(reply, 401)


@pytest.mark.parametrize("role", ["submit", "symbols", "read", "triage"])
def test_a_role_opens_its_own_routes(server, role):
    token = add_token(server, role)
    for (method, path), roles in ROUTES.items():
        status = server.request(method, path, headers=bearer(token)).status
        assert (status == 403) == (role not in roles), path
        assert status != 401
        in_url = server.request(method, f"{path}?key={token}", headers=ANONYMOUS).status
        assert in_url == (401 if role in READERS else status), path


def test_tokens_are_kept_secret(server):
    key = add_token(server, "submit")
    crash = server.crash(submit(server, json_snapshot(), ANONYMOUS, f"?key={key}"))
    assert "key" not in crash["annotations"]
    assert server.token.isalnum()
    assert all(path.stat().st_mode & 0o777 == 0o600 for path in files_in(server, "."))
    server.stop()
    for token in server.token, key:
        assert token not in server.log
        assert token.encode() not in (server.data / "catalog.db").read_bytes()


def test_the_admin_token_lasts_until_its_file_is_removed(server):
    first = server.token
    assert "admin-token" in server.log
    server.stop()
    assert server.start().token == first
    server.stop()
    (server.data / "admin-token").unlink()
    assert server.start().request("GET", CRASHES).status == 200
    problem(server.request("GET", CRASHES, headers=bearer(first)), 401)


def test_open_submit_takes_crashes_and_tells_nothing(tmp_path):
    with Server(tmp_path, env={"UNSPOOL_OPEN_SUBMIT": "1"}) as server:
        submit(server, b"crash", ANONYMOUS, "?key=stale")
        reply = server.request("POST", CRASHES, json_snapshot(), ANONYMOUS)
        assert (reply.status, set(reply.json())) == (201, {"id", "state", "received"})
        for (method, path), roles in ROUTES.items():
            if "submit" not in roles:
                problem(server.request(method, path, headers=ANONYMOUS), 401)


def test_no_auth_serves_only_this_machines_own_names(tmp_path):
    with Server(tmp_path, "--no-auth") as server:

        def get(**headers):
            return server.request("GET", CRASHES, headers=ANONYMOUS | headers)

        for host in "localhost", "LOCALHOST:1", "127.0.0.1:80", "[::1]:7878":
            assert get(Host=host).status == 200
        assert get(Origin=server.url).status == 200
        for host in "example.com", "127.0.0.1.example.com", "localhost.example.com:80":
            assert "Host" in problem(get(Host=host), 403)
        for origin in "http://example.com", "null", "http://127.0.0.1:1":
            assert "Origin" in problem(get(Origin=origin), 403)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--no-auth", "--listen", "0.0.0.0:0"], "only on loopback"),
        (["--listen", "7878"], "HOST:PORT"),
        (["--listen", "127.0.0.1:70000"], "65535"),
        (["--max-crash-size", "4X"], "512M"),
        (["--max-symbol-size", "99999999999T"], "512M"),
        (["--workers", "0"], "--workers"),
    ],
)
def test_a_mistaken_flag_starts_nothing(tmp_path, flags, words):
    assert words in run(UNSPOOLD, "--data", tmp_path / "data", *flags, status=2).stderr
    assert not (tmp_path / "data").exists()
