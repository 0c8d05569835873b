"""What the server does for a browser: cookies, the first link, the UI's files and source links."""

import gzip
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urljoin

import pytest
from access_kit import ROLES, every_route
from daemon import Server
from server_kit import ANONYMOUS, CRASHES, json_snapshot, problem, sql
from triage_kit import call, deeds

pytest_plugins = ["server_fixtures"]

SESSION = "/api/v1/session"
LINKS = "/api/v1/source-links"


def try_sign_in(server, headers=None, **proof):
    headers = ANONYMOUS | {"Origin": server.url} | (headers or {})
    return server.request("POST", SESSION, json.dumps(proof), headers)


def sign_in(server, headers=None, **proof):
    """Returns the headers that a browser then sends from one of the server's pages."""
    reply = try_sign_in(server, headers, **(proof or {"token": server.token}))
    assert reply.status == 201, reply.body
    cookie = reply.headers["Set-Cookie"].split(";")[0]
    return ANONYMOUS | {"Origin": server.url, "Cookie": cookie} | (headers or {})


def who(server, headers):
    return call(server, "GET", SESSION, headers=headers)


def invitation(server):
    link = (server.data / "sign-in-link").read_text()
    return re.fullmatch(r"(\S+)/#sign-in=(\w+)\n", link).groups()


def test_a_token_is_exchanged_for_a_cookie_that_is_not_the_token(server):
    assert who(server, ANONYMOUS) == {"name": None, "role": None, "may": []}
    token = server.issue("triage", "support")["token"]
    reply = try_sign_in(server, token=f"\ufeff {token}\r\n")
    cookie, *attributes = reply.headers["Set-Cookie"].split("; ")
    assert attributes == ["Max-Age=2592000", "HttpOnly", "SameSite=Strict"]
    name, secret = cookie.split("=")
    assert name == f"unspool-{server.port}"
    headers = ANONYMOUS | {"Cookie": f"theme=dark; x{name}=1; {cookie}; last"}
    assert who(server, headers) == reply.json()
    assert (reply.json()["name"], reply.json()["may"]) == ("support", ["read", "triage"])
    guards = server.request("GET", f"{CRASHES}/0123abcd", headers=headers).headers
    assert "no-store" in guards["Cache-Control"]
    assert guards["Cross-Origin-Resource-Policy"] == "same-origin"

    problem(server.request("GET", CRASHES, headers={"Authorization": f"Bearer {secret}"}), 401)
    problem(server.request("GET", CRASHES, headers=ANONYMOUS | {"Cookie": f"{name}={token}"}), 401)
    problem(try_sign_in(server, invitation=secret), 401)
    held = b"".join(path.read_bytes() for path in server.data.glob("catalog.db*"))
    assert secret.encode() not in held + server.log.encode()


def test_only_a_token_that_can_read_signs_in(server):
    for role in "submit", "symbols":
        assert "cannot read" in problem(try_sign_in(server, token=server.issue(role)["token"]), 403)
    assert "not known" in problem(try_sign_in(server, token=server.token[:-1]), 401)
    assert "either" in problem(try_sign_in(server), 400)
    assert "either" in problem(try_sign_in(server, token=server.token, invitation="x"), 400)


@pytest.mark.parametrize("role", sorted(ROLES - {"submit", "symbols"}))
def test_a_cookie_opens_what_its_token_does_and_only_to_our_own_pages(server, role):
    own = sign_in(server, token=server.issue(role)["token"])
    for method, path, welcome in every_route():
        if path in ("/healthz", "/readyz"):  # which look at no cookie
            continue
        for foreign in (
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": server.url[:-1]},
            {"Origin": "null"},
            {"Origin": None, "Sec-Fetch-Site": "same-site"},
            *([] if method == "GET" else [{"Origin": None}]),
        ):
            assert "own pages" in problem(server.request(method, path, None, own | foreign), 403)
        if path != SESSION:
            status = server.request(method, path, headers=own).status
            assert status != 401
            assert (status == 403) == (role not in welcome), (method, path)


def test_another_site_cannot_sign_a_browser_in(server):
    for origin in "https://evil.example", None:
        reply = try_sign_in(server, {"Origin": origin}, token=server.token)
        assert "own pages" in problem(reply, 403)
        assert "Set-Cookie" not in reply.headers


def test_behind_a_proxy_the_public_origin_is_ours_and_the_cookie_secure(tmp_path):
    with Server(tmp_path, "--public-url", "https://example.com/crashes") as server:
        assert invitation(server)[0] == "https://example.com/crashes"
        reply = try_sign_in(server, {"Origin": "https://example.com"}, token=server.token)
        assert reply.headers["Set-Cookie"].endswith("; Secure")
        for origin in "http://example.com", "https://example.co", "https://example.com:8443":
            headers = {"Origin": origin, "Host": "example.com"}
            problem(try_sign_in(server, headers, token=server.token), 403)
        assert who(server, sign_in(server))["server"]["url"] == "https://example.com/crashes"


def test_a_session_outlasts_a_restart_and_nothing_else(server):
    host = {"Host": "crashes.example", "Origin": "http://crashes.example"}
    token = server.issue("read", value="k" * 16)["token"]
    left, revoked, expired = (
        sign_in(server, host, token=each) for each in (token, token, server.token)
    )
    server.stop()
    server.start()
    assert [who(server, each)["role"] for each in (left, revoked, expired)] == [
        "read",
        "read",
        "admin",
    ]

    assert "Max-Age=0" in server.request("DELETE", SESSION, headers=left).headers["Set-Cookie"]
    assert [who(server, each)["role"] for each in (left, revoked)] == [None, "read"]
    call(server, "DELETE", "/api/v1/tokens/a-read")
    server.issue("admin", "a-read", value="k" * 16)
    sql(server, "UPDATE sessions SET expires = ? WHERE token = 'admin'", int(1000 * time.time()))
    for each in left, revoked, expired:
        assert "session has ended" in problem(server.request("GET", CRASHES, headers=each), 401)


def test_a_token_has_a_bounded_number_of_sessions(server):
    first = sign_in(server)
    later = int(1000 * time.time()) + 30 * 86_400_000
    sql(
        server,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 999)"
        " INSERT INTO sessions SELECT CAST(CAST(i AS TEXT) AS BYTEA), 0, 'admin', ? + i FROM n",
        later,
    )
    last = sign_in(server)
    assert sql(server, "SELECT count(*) FROM sessions") == [(1000,)]
    assert (who(server, first)["name"], who(server, last)["name"]) == (None, "admin")


def test_the_first_start_offers_a_link_that_works_once(server):
    url, code = invitation(server)
    assert url == server.url
    assert server.token not in server.log
    as_cookie = ANONYMOUS | {"Cookie": f"unspool-{server.port}={code}"}
    assert who(server, as_cookie)["name"] is None
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: try_sign_in(server, invitation=code), range(8)))
    assert sorted(reply.status for reply in replies) == [201] + 7 * [401]
    server.stop()
    server.start()
    assert who(server, None)["name"] == "admin"
    assert "sign-in" not in server.log


def test_a_link_is_offered_at_each_start_until_the_server_is_in_use(server):
    def restart():
        server.stop()
        assert server.start().request("GET", "/healthz").status == 200
        return (server.data / "sign-in-link").exists()

    assert restart()
    server.issue("read")
    assert not restart()
    call(server, "DELETE", "/api/v1/tokens/a-read")
    server.request("POST", CRASHES, json_snapshot())
    assert not restart()


def test_without_auth_nobody_signs_in(tmp_path):
    with Server(tmp_path, "--no-auth") as server:
        assert "administer" in who(server, ANONYMOUS)["may"]
        assert "sign-in" not in server.log


def test_a_cookie_that_has_ended_does_not_lose_a_crash(tmp_path):
    with Server(tmp_path, "--open-submit") as server:
        stale = ANONYMOUS | {"Cookie": f"unspool-{server.port}=gone"}
        assert server.request("POST", "/submit", json_snapshot(), stale).status == 200


@pytest.mark.parametrize("path", ["/", "/search?q=a/b", "/search/", "/groups/12", "/crashes/ab/"])
def test_every_page_finds_its_files_under_any_prefix(server, path):
    page = server.request("GET", path, headers=ANONYMOUS)
    policy = page.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none';")
    assert not re.search(r"unsafe|\*|data:|http", policy)
    base = re.search('<base href="(.*?)"', page.body.decode())[1]
    assert urljoin(f"https://example.com/prefix{path}", base) == "https://example.com/prefix/"


def test_the_files_are_small_and_kept_only_under_their_own_fingerprint(server):
    page = server.request("GET", "/", headers=ANONYMOUS).body
    files = re.findall(r'"(assets/.*?)"', page.decode())
    assert len(files) == 3
    total = len(page)
    for file in files:
        plain = server.request("GET", f"/{file}", headers=ANONYMOUS)
        packed = server.request("GET", f"/{file}", headers={"Accept-Encoding": "br, gzip"})
        assert gzip.decompress(packed.body) == plain.body
        assert "immutable" in packed.headers["Cache-Control"]
        assert server.request("GET", f"/{file}0").headers["Cache-Control"] == "no-cache"
        total += len(packed.body)
    assert total < 150_000
    problem(server.request("GET", "/assets/..%2fadmin-token"), 404)
    assert "/submit" in problem(server.request("POST", "/", json_snapshot()), 405)


def test_source_links_are_replaced_whole_or_not_at_all(server):
    good = {"product": None, "prefix": "", "url": "https://git.example/{file}#L{line}"}
    other = {"product": "Shop", "prefix": "/src", "url": "http://git.example?f={file}"}
    items = [{"url": f" {good['url']}\n", "product": ""}, other]
    assert call(server, "PUT", LINKS, items=items)["items"] == [good, other]
    for bad, cause in (
        ([{"url": "javascript:alert('{file}')"}], "http://"),
        ([{"url": "https://git.example/blob"}], "where the file goes"),
        ([{"url": "https://{host}/{file}"}], "spelt out"),
        ([{"url": "https://git.example{file}"}], "spelt out"),
        ([good | {"prefx": "/src"}], "no member 'prefx'"),
        ([good, 7], "where the file goes"),
        (101 * [good], "at most 100"),
        (None, "a list"),
    ):
        assert cause in call(server, "PUT", LINKS, 400, items=bad)["detail"]
    assert call(server, "GET", LINKS)["items"] == [good, other]
    assert call(server, "PUT", LINKS, items=[])["total"] == 0
    assert deeds(server) == 2 * [("set_source_links", None)]
