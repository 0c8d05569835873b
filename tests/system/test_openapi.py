"""The API's description, against the route table and against what the server really says."""

import hashlib
import io
import json
import re
import sys
import tarfile
from pathlib import Path

import pytest
from daemon import Server
from harness import run
from server_kit import (
    ANONYMOUS,
    CRASHES,
    SYMBOLS,
    UNWIND,
    dump_part,
    form,
    json_snapshot,
    route_table,
    submit,
)
from triage_kit import Receiver

pytest_plugins = ["server_fixtures"]


def description(server):
    return server.request("GET", "/api/v1/openapi.json", headers=ANONYMOUS).json()


def closed(node):
    """Makes a member that is not described an error. Users' copy leaves room for later ones."""
    if isinstance(node, list):
        return list(map(closed, node))
    if not isinstance(node, dict):
        return node
    return ({"additionalProperties": False} if "properties" in node else {}) | {
        key: closed(value) for key, value in node.items()
    }


def test_it_covers_every_native_route_and_no_other(server):
    described = {
        (method.upper(), re.sub(r"\{\w+\}", "*", path))
        for path, operations in description(server)["paths"].items()
        for method in operations
    }
    native = "/api/v1/", "/healthz", "/readyz", "/metrics"
    assert described == {route for route in route_table() if route[1].startswith(native)}


def test_it_names_the_server_that_it_describes(tmp_path):
    with Server(tmp_path, "--public-url", "https://example.com/crashes") as server:
        assert description(server)["servers"] == [{"url": "https://example.com/crashes"}]


def package(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in members:
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def check_triage(check):
    for name in "groups", "timeline", "symbols/missing":
        check("GET", f"/api/v1/{name}", query={"q": "since:1d -colour:red"})
    check("GET", "/api/v1/fields")
    check("GET", "/api/v1/breakdown", query={"by": "os"})
    check("GET", "/api/v1/compare", query={"from": "0", "to": "(other)"})

    group = "/api/v1/groups/{id}"
    check("PATCH", group, json.dumps({"status": "resolved", "fixed_in": "2"}), id=1)
    check("POST", f"{group}/notes", json.dumps({"text": "a note"}), id=1)
    check("POST", f"{group}/merge", json.dumps({"groups": [2]}), id=1)
    check("GET", group, id=1)
    check("POST", f"{group}/unmerge", "{}", id=1)
    check("GET", f"{group}/history", id=1)

    with Receiver() as receiver:
        check("POST", "/api/v1/webhooks", json.dumps({"url": receiver.url}))
        check("POST", "/api/v1/webhooks/{id}/test", id=1)
        check("GET", "/api/v1/webhooks")
        check("DELETE", "/api/v1/webhooks/{id}", id=1)

    check("POST", "/api/v1/delete", json.dumps({"q": "*", "dry_run": True}))
    check("POST", "/api/v1/delete", json.dumps({"q": "colour:red"}))
    job = check("POST", "/api/v1/reprocess", json.dumps({"dry_run": True})).json()["id"]
    check("GET", "/api/v1/jobs/{id}", id=job)
    check("POST", "/api/v1/jobs/{id}/cancel", id=job)


@pytest.mark.large
def test_real_answers_have_the_described_members_and_no_others(tmp_path, simple):
    import schemathesis

    with Server(tmp_path, "--quota-crashes", 1, "--quota-versions", 1) as server:
        schema = schemathesis.openapi.from_dict(closed(description(server)))
        answered = set()

        def check(method, path, body=None, query=None, **captures):
            operation = schema[path][method]
            case = operation.Case(path_parameters=captures, query=query)
            auth = {"Authorization": f"Bearer {server.token}", "Origin": server.url}
            response = case.call(base_url=server.url, headers=auth, data=body)
            assert response.status_code < 300, response.text
            operation.validate_response(response)
            answered.add(operation.label)
            return response

        binary = simple.binary.read_bytes()
        members = package(("simple", binary), ("cut", binary[:100]))
        check("POST", SYMBOLS, members, {"version": "1"})
        check("POST", f"{SYMBOLS}/{{id}}", id=hashlib.sha256(binary).hexdigest())
        check("GET", SYMBOLS, query={"limit": 1})
        check("POST", UNWIND, simple.dump)
        check("POST", CRASHES, simple.dump)
        for role in "submit", "symbols":
            check("POST", "/api/v1/tokens", json.dumps({"name": role, "role": role}))
        key = server.issue("submit", product="Shop")["token"]
        event = {"release": "shop@1", "breadcrumbs": [{"timestamp": 1769860800, "message": "hi"}]}
        ids = [
            submit(server, json_snapshot(), ANONYMOUS, f"?key={key}&version={n}") for n in range(12)
        ]
        ids.append(submit(server, *form(dump_part(b"junk"), ("log", "log", b"text"))))
        ids.append(submit(server, *form(dump_part(simple.dump), ("sentry", json.dumps(event)))))
        assert {server.crash(i)["state"] for i in ids} == {"processed", "dropped", "failed"}
        check("GET", f"{CRASHES}/{{id}}/raw", id=ids[0])
        check("GET", f"{CRASHES}/{{id}}/attachments/{{name}}", id=ids[-2], name="log")
        for crash_id in ids:
            check("GET", f"{CRASHES}/{{id}}", id=crash_id)
        check_triage(check)
        check("PUT", f"{SYMBOLS}/{{id}}/pin", id=hashlib.sha256(binary).hexdigest())
        check("DELETE", f"{SYMBOLS}/{{id}}/pin", id=hashlib.sha256(binary).hexdigest())
        check("DELETE", f"{CRASHES}/{{id}}", id=ids[-1])
        for name in "crashes", "usage", "tokens", "history", "jobs", "openapi.json":
            check("GET", f"/api/v1/{name}")
        check("GET", "/healthz")
        check("GET", "/readyz")
        check("GET", "/metrics")
        check("POST", "/api/v1/session", json.dumps({"token": server.token}))
        check("GET", "/api/v1/session")
        check("DELETE", "/api/v1/session")
        links = {"items": [{"url": "https://git.example/{file}"}]}
        check("PUT", "/api/v1/source-links", json.dumps(links))
        check("GET", "/api/v1/source-links")
        check("DELETE", "/api/v1/tokens/{name}", name="submit")
        check("DELETE", SYMBOLS, query={"version": "1"})
        check("DELETE", f"{SYMBOLS}/{{id}}", id=hashlib.sha256(binary).hexdigest())
        assert answered == {result.ok().label for result in schema.get_all_operations()}


def schemathesis_run(server, folder, *options, **changes):
    (folder / "openapi.json").write_text(json.dumps(closed(description(server)) | changes))
    program = Path(sys.executable).with_name("schemathesis")
    config = "--config-file", Path(__file__).with_name("schemathesis.toml")
    fixed = "--url", server.url, "--max-examples", "50", "--seed", "1"
    command = program, *config, "run", "openapi.json", *fixed, *options
    result = run(*command, status=None, cwd=folder, timeout=500)
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    assert int(re.search(r"(\d+) generated", result.stdout)[1]) > 100


@pytest.mark.large
def test_schemathesis_finds_no_mismatch(server, simple, tmp_path):
    server.upload(simple.binary)
    server.crash(submit(server, *form(dump_part(simple.dump), ("log", "log", b"text"))))
    header = f"Authorization: Bearer {server.token}"
    # With a webhook at a generated URL, the server would post to somebody's host.
    left_out = "--exclude-operation-id-regex", "revokeToken|addWebhook"
    schemathesis_run(server, tmp_path, "-H", header, *left_out)


@pytest.mark.large
def test_schemathesis_finds_no_mismatch_in_revoking(tmp_path):
    """Apart, and without a token of its own, which it would revoke."""
    with Server(tmp_path / "data", "--no-auth") as server:
        schemathesis_run(server, tmp_path, "--include-path-regex", "tokens", security=[])
