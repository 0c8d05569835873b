"""Tokens, and the flags that do without them."""

import base64
import itertools
import re

import pytest
from access_kit import ROLES, WELCOME, every_route
from daemon import Server
from harness import UNSPOOLD, run
from server_kit import (
    ANONYMOUS,
    CRASHES,
    catalog_bytes,
    files_in,
    json_snapshot,
    problem,
    route_table,
    submit,
)

pytest_plugins = ["server_fixtures"]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def basic(token):
    return {"Authorization": "Basic " + base64.b64encode(f"unspool:{token}".encode()).decode()}


def refusal(server, method, path, headers=ANONYMOUS):
    """401 or 403, or None if the request got past the door."""
    headers = headers | {"Origin": server.url} if path.startswith("/api/v1/session") else headers
    status = server.request(method, path, headers=headers).status
    assert status != 405
    if method == "GET":
        assert server.request("HEAD", path, headers=headers).status == status, path
    return status if status in (401, 403) else None


def test_every_route_with_every_role_in_every_place(server):
    assert {" ".join(route) for route in route_table()} == set(WELCOME)
    tokens = {role: server.issue(role)["token"] for role in ROLES}
    for (method, path, welcome), (role, token) in itertools.product(every_route(), tokens.items()):
        as_bearer = None if role in welcome else 403
        as_stranger = None if None in welcome else 401
        in_url = as_bearer if role in ("submit", "symbols") else as_stranger
        in_basic = as_bearer if re.search(r"^/buildid|^/symbolicate|\.sym$", path) else as_stranger
        sentry = ANONYMOUS | {"X-Sentry-Auth": f"Sentry sentry_version=7, sentry_key={token}"}
        for query, headers, expected in (
            ("", bearer(token), as_bearer),
            (f"?key={token}", ANONYMOUS, in_url),
            (f"?sentry_key={token}", ANONYMOUS, in_url),
            ("", sentry, in_url),
            ("", basic(token), in_basic),
        ):
            assert refusal(server, method, path + query, headers) == expected, (role, path, headers)


def test_a_closed_route_says_how_to_get_a_token(server):
    for method, path, welcome in every_route():
        for headers in ANONYMOUS, bearer(server.token[:-1]), {"Authorization": server.token}:
            reply = server.request(method, path, headers=headers)
            if None in welcome:
                assert reply.status != 401
            else:
                assert "admin-token" in problem(reply, 401)
                assert reply.headers["WWW-Authenticate"] == "Bearer"
    reply = server.request("GET", f"{CRASHES}?key={server.token}", headers=ANONYMOUS)
    assert "URL" in problem(reply, 401)


def test_the_grant_to_download_opens_dumps_and_attachments_alone(server):
    headers = bearer(server.issue("read", download=True)["token"])
    for method, path, welcome in every_route():
        is_open = "read" in welcome or path.endswith(("/raw", "/attachments/1"))
        assert refusal(server, method, path, headers) == (None if is_open else 403), path


def test_tokens_are_kept_secret(server):
    key = server.issue("submit")["token"]
    for query in f"?key={key}", f"?sentry_key={key}&key={key}":
        crash = server.crash(submit(server, json_snapshot(len(query)), ANONYMOUS, query))
        assert key not in str(crash)
    problem(server.request("DELETE", f"/api/v1/tokens/{key}"), 404)
    assert key.encode() not in server.request("GET", "/api/v1/tokens").body
    assert server.token.isalnum()
    assert all(path.stat().st_mode & 0o777 == 0o600 for path in files_in(server, "."))
    server.stop()
    for token in server.token, key:
        assert token not in server.log
        assert token.encode() not in catalog_bytes(server)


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
        for method, path, welcome in every_route():
            assert refusal(server, method, path) == (None if "submit" in welcome else 401), path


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
