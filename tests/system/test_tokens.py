"""Making, pinning and revoking tokens, through the CLI and the API."""

import json
import re
import uuid

import pytest
from daemon import Server
from harness import run, unspool
from server_kit import (
    ANONYMOUS,
    CRASHES,
    dump_part,
    form,
    json_snapshot,
    problem,
    submit,
    total,
)

pytest_plugins = ["server_fixtures"]

TOKENS = "/api/v1/tokens"


def create(*arguments):
    """What `token create` prints, by label."""
    printed = unspool("token", "create", *arguments).stdout
    return dict(re.findall(r"^(\S.{18}) (\S+)$", printed, re.MULTILINE))


def test_create_prints_a_url_and_a_dsn_that_work(remote, simple, tmp_path):
    lines = {label.strip(): text for label, text in create("shop", "--role", "submit").items()}
    key = lines["Token"]
    assert lines["Sentry DSN"] == f"http://{key}@127.0.0.1:{remote.port}/1"
    (tmp_path / "a.dmp").write_bytes(simple.dump)
    reply = run("curl", "-sf", "-F", "upload_file_minidump=@a.dmp", lines["Crashpad, Breakpad"])
    assert remote.crash(reply.stdout.strip().removeprefix("CrashID="))["state"] == "processed"


def test_the_urls_are_the_public_ones(tmp_path):
    with Server(tmp_path, "--public-url", "https://crashes.example.com/unspool/") as server:
        token = server.issue("submit", value="0123456789abcdef")
        assert token["dsn"] == "https://0123456789abcdef@crashes.example.com/unspool/1"
        assert token["submit_url"] == f"{token['url']}/submit?key=0123456789abcdef"
        for role in "read", "admin":
            assert not {"dsn", "submit_url", "sym_upload_url"} & set(server.issue(role))


def test_a_shipped_key_is_adopted_listed_and_revoked(remote):
    key = uuid.uuid4().hex
    create("old-app", "--role", "submit", "--product", "Shop", "--value", key)
    submit(remote, json_snapshot(), ANONYMOUS, f"?sentry_key={key}")
    listed = unspool("token", "list").stdout
    assert re.search(r"^admin +admin .*\nold-app +submit .* for Shop$", listed, re.MULTILINE)
    names = [json.loads(t)["name"] for t in unspool("token", "list", "--json").stdout.splitlines()]
    assert names == ["admin", "old-app"]
    assert "revoked" in unspool("token", "revoke", "old-app").stdout
    assert "revoked" in problem(remote.request("POST", f"/submit?key={key}", b"", ANONYMOUS), 401)
    assert "no token" in unspool("token", "revoke", "old-app", status=1).stderr


def test_revoking_stops_an_upload_that_is_under_way(server):
    key, body = server.issue("submit")["token"], json_snapshot()
    with server.connect() as connection:
        connection.sendall(
            f"POST /submit?key={key} HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n"
            "Expect: 100-continue\r\n\r\n".encode()
        )
        assert connection.recv(99).startswith(b"HTTP/1.1 100")
        assert server.request("DELETE", f"{TOKENS}/a-submit").status == 200
        connection.sendall(body)
        assert connection.recv(99).startswith(b"HTTP/1.1 401")
    assert total(server) == 0


def test_revoking_the_admin_token_replaces_it(remote):
    old = remote.token
    assert "admin-token" in unspool("token", "revoke", "admin").stderr
    problem(remote.request("GET", TOKENS), 401)
    remote.stop()
    assert remote.start().token != old
    assert total(remote, TOKENS) == 1


def test_a_pin_outranks_whatever_a_crash_claims(server, simple):
    query = f"?key={server.issue('submit', product='Shop')['token']}"
    for body, headers, more in (
        (simple.dump, {}, ""),
        (simple.dump, {}, "&product=Bank"),
        (*form(dump_part(simple.dump), ("prod", "Bank"), ("_productName", "Bank")), ""),
        (json_snapshot(annotations={"product": "Bank"}), {}, ""),
    ):
        crash = server.crash(submit(server, body, ANONYMOUS | headers, query + more))
        assert crash["annotations"]["product"] == "Shop"
    server.crash(submit(server, b"no snapshot", ANONYMOUS, query + "&product=Bank"))
    for route in CRASHES, "/api/v1/groups":
        assert {item["product"] for item in server.request("GET", route).json()["items"]} == {
            "Shop"
        }


def test_a_pinned_token_cannot_ask_after_another_products_crashes(server, simple):
    sent = form(dump_part(simple.dump, f"{uuid.uuid4()}.dmp"), ("prod", "Bank"))
    theirs = submit(server, *sent)
    query = f"?key={server.issue('submit', product='Shop')['token']}"
    ours = submit(server, sent[0], ANONYMOUS | sent[1], query)
    assert theirs != ours == submit(server, sent[0], ANONYMOUS | sent[1], query)
    assert submit(server, simple.dump, ANONYMOUS, query) != theirs


def test_a_pinned_tokens_bare_snapshot_is_a_resend(server, simple):
    query = f"?key={server.issue('submit', product='Shop')['token']}"
    body, headers = form(dump_part(simple.dump), ("ver", "1"))
    first = submit(server, body, ANONYMOUS | headers, query)
    assert submit(server, simple.dump, ANONYMOUS, query) == first


def test_a_role_given_twice_is_refused(server):
    asked = '{"name": "app", "role": "submit", "role": "admin"}'
    assert "duplicate" in problem(server.request("POST", TOKENS, asked), 400)


def test_a_refusal_names_the_role_that_would_do(server):
    headers = {"Authorization": f"Bearer {server.issue('submit')['token']}"}
    assert "has the role read" in problem(server.request("GET", CRASHES, headers=headers), 403)


@pytest.mark.parametrize(
    ("members", "status", "words"),
    [
        ({"name": "admin"}, 409, "already"),
        ({"name": "a b"}, 400, "letters"),
        ({"name": "\x1b[2J"}, 400, "letters"),
        ({"name": ""}, 400, "letters"),
        ({"role": "root"}, 400, "triage"),
        ({"role": "read", "product": "Shop"}, 400, "only a submit token"),
        ({"product": ""}, 400, "1 to 64"),
        ({"product": "é" * 65}, 400, "1 to 64"),
        ({"prodcut": "Shop"}, 400, "prodcut"),
        ({"download": True}, 400, "can read"),
        ({"value": "short"}, 400, "from 8"),
        ({"role": "admin", "value": "shortish"}, 400, "from 16"),
        ({"value": "has spaces in it, too"}, 400, "letters and digits"),
    ],
)
def test_a_mistaken_token_is_not_made(server, members, status, words):
    asked = json.dumps({"name": "app", "role": "submit"} | members)
    assert words in problem(server.request("POST", TOKENS, asked), status)
    assert total(server, TOKENS) == 1


def test_one_value_cannot_be_two_tokens(remote):
    arguments = "token", "create", "app", "--role", "submit", "--value", remote.token
    assert "another token" in unspool(*arguments, status=1).stderr


@pytest.mark.parametrize(
    "arguments", ["make a", "create", "create a", "create a b --role read", "revoke", "list a"]
)
def test_the_command_is_misused(arguments):
    assert "expect" in unspool("token", *arguments.split(), status=2).stderr
