"""Breakpad's sym_upload: its requests, byte for byte, and its patterns for reading the replies."""

import http.client
import io
import re
import tarfile

import pytest
from daemon import Reply, Server, eventually
from harness import run, unspool
from server_kit import (
    ANONYMOUS,
    CRASHES,
    NAMES,
    files_in,
    form,
    is_named,
    names,
    problem,
    split,
    sql,
)
from staging_kit import held, let_time_pass, revoke, staged, wait_until_clear

pytest_plugins = ["server_fixtures"]


@pytest.fixture(scope="module")
def sym(simple):
    return unspool("tables", simple.binary, "--emit", "sym", text=False).stdout


def debug_id(sym):
    return sym.split()[3].decode()


def read_reply(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return Reply(response.status, response.headers, response.read())


def matched(reply, member):
    """What the tool's pattern finds for a member, or None."""
    found = re.search(f'"{member}": "([^"]+)"', reply.body.decode())
    return found and found[1]


class Tool:
    """Speaks the second protocol."""

    def __init__(self, server, token=None):
        self.server = server
        self.token = token or server.issue("symbols")
        self.query = f"?key={self.token['token']}"

    def head(self, request, *headers):
        lines = [f"{request} HTTP/1.1", f"Host: 127.0.0.1:{self.server.port}", "Accept: */*"]
        return "\r\n".join([*lines, *headers, "", ""]).encode()

    def send(self, request):
        with self.server.connect() as connection:
            connection.sendall(request)
            return read_reply(connection)

    def check(self, module):
        return self.send(self.head(f"GET /v1/symbols/simple/{module}:checkStatus{self.query}"))

    def try_to_create(self):
        headers = "Content-Length: 0", "Content-Type: application/x-www-form-urlencoded"
        return self.send(self.head(f"POST /v1/uploads:create{self.query}", *headers))

    def create(self):
        reply = self.try_to_create()
        url, self.key = matched(reply, "uploadUrl"), matched(reply, "uploadKey")
        assert url.startswith(f"{self.server.url}/")
        self.path = url.removeprefix(self.server.url)
        return self

    def put_request(self, content):
        head = self.head(f"PUT {self.path}", "Transfer-Encoding: chunked")
        return head + b"%x\r\n%s\r\n0\r\n\r\n" % (len(content), content)

    def put(self, content):
        return self.send(self.put_request(content))

    def complete(self, module="0", kind="BREAKPAD"):
        body = (
            f'{{ symbol_id: {{debug_file: "simple", debug_id: "{module}" }}, '
            f'symbol_upload_type: "{kind}" }}'
        )
        headers = "Content-Type: application/son", f"Content-Length: {len(body)}"
        request = f"POST /v1/uploads/{self.key}:complete{self.query}"
        return self.send(self.head(request, *headers) + body.encode())

    def upload(self, content, module="0", kind="BREAKPAD"):
        assert matched(self.check(module), "status") == "MISSING"
        assert self.create().put(content).status == 200
        return self.complete(module, kind)


def post_form(server, sym, *more, query=""):
    body, headers = form(
        ("code_file", "simple"),
        ("cpu", "x86_64"),
        ("debug_file", "simple"),
        ("debug_identifier", "0"),
        ("os", "Linux"),
        *more,
        ("symbol_file", "tmp1234", sym),
    )
    return server.request(
        "POST", f"/symupload{query}", body, headers | (ANONYMOUS if query else {})
    )


def unnamed_crash(server, simple):
    report = server.crash(server.request("POST", CRASHES, simple.dump).json()["id"])
    assert names(report) != NAMES
    return report["id"]


def test_v1_names_an_earlier_crash(server, simple, sym):
    crash = unnamed_crash(server, simple)
    query = f"?key={server.issue('symbols')['token']}&product=Demo"
    reply = post_form(server, sym, ("version", "1.2"), query=query)
    assert (reply.status, matched(reply, "result")) == (200, "OK")
    server.crash(crash, is_named)
    (item,) = held(server)
    assert (item["name"], item["debug_id"]) == ("simple.sym", debug_id(sym))
    assert item["labels"] == [{"product": "Demo", "version": "1.2"}]
    again = post_form(server, sym, query=query)
    assert (again.status, matched(again, "result")) == (200, "DUPLICATE_DATA")


def test_v1_takes_a_form_from_curl(server, sym, tmp_path):
    path = tmp_path / "app.sym"
    path.write_bytes(sym)
    url = f"{server.url}/symupload?key={server.issue('symbols')['token']}"
    run("curl", "--fail", "-F", f"symbol_file=@{path}", url)
    assert [(item["name"], item["size"]) for item in held(server)] == [("app.sym", len(sym))]


def test_v1_refuses_what_is_wrong_and_says_why(server, sym):
    assert "a PNG image" in problem(post_form(server, b"\x89PNG\r\n"), 415)
    assert re.search("simple.sym was refused: .*a PNG image", server.log)
    assert "version" in problem(post_form(server, sym, ("version", "1" * 256)), 400)
    assert "twice" in problem(post_form(server, sym, ("symbol_file", "a", sym)), 400)
    assert "symbol_file" in problem(server.request("POST", "/symupload", *form(("os", "x"))), 400)
    assert "form" in problem(server.request("POST", "/symupload", sym), 415)
    body, headers = form(("symbol_file", "a.sym", sym))
    assert "boundary" in problem(server.request("POST", "/symupload", body[:-200], headers), 400)
    assert not held(server) + staged(server)


def test_v2_names_an_earlier_crash(server, simple, sym):
    crash = unnamed_crash(server, simple)
    tool = Tool(server)
    assert matched(tool.upload(sym, debug_id(sym)), "result") == "OK"
    server.crash(crash, is_named)
    assert matched(tool.upload(sym, debug_id(sym)), "result") == "DUPLICATE_DATA"
    assert [(item["name"], item["form"]) for item in held(server)] == [("simple.sym", "breakpad")]
    wait_until_clear(server)


def test_a_held_file_does_not_keep_out_others_with_its_id(server, simple, sym, tmp_path):
    tool = Tool(server)
    assert matched(tool.upload(sym, debug_id(sym)), "result") == "OK"
    for path, kind in zip(split(simple.binary, tmp_path), ("ELF", "DEBUG_ONLY"), strict=True):
        assert matched(tool.upload(path.read_bytes(), debug_id(sym), kind), "result") == "OK"
    assert [item["name"] for item in held(server)] == ["simple", "simple", "simple.sym"]
    report = server.request("POST", CRASHES, simple.dump).json()
    assert is_named(report)
    assert report["crashing_thread"]["frames"][1]["unwound_by"] == "eh_frame"


@pytest.mark.parametrize(
    "body",
    [
        '{ symbol_id: {debug_file: "My App", debug_id: "0" }, metadata: {product_name: "Demo"},'
        'symbol_upload_type: "BREAKPAD", use_async_processing: true }',
        '{\n  "metadata" : {\n    "product_name" : "Demo"\n  },\n  "symbol_id" : {\n'
        '    "debug_file" : "My App"\n  },\n  "symbol_upload_type" : "BREAKPAD"\n}',
        '{"symbolId":{"debugFile":"My App"},"metadata":{"productName":"Demo"}}',
    ],
    ids=["windows", "macos", "protobuf"],
)
def test_the_last_step_in_other_clients_spellings(server, sym, body):
    tool = Tool(server).create()
    tool.put(sym)
    reply = server.request("POST", f"/v1/uploads/{tool.key}:complete{tool.query}", body, ANONYMOUS)
    assert matched(reply, "result") == "OK"
    (item,) = held(server)
    assert (item["name"], item["labels"][0]["product"]) == ("My App.sym", "Demo")


def test_a_bad_file_gives_no_result_and_names_its_cause(server, simple):
    tool = Tool(server)
    reply = tool.upload(simple.dump)
    assert "a minidump" in problem(reply, 415)
    assert not matched(reply, "result")
    assert not held(server)
    wait_until_clear(server)


def test_a_package_with_a_bad_member_is_no_success(server, sym):
    package = io.BytesIO()
    with tarfile.open(fileobj=package, mode="w") as tar:
        for name, content in ("good.sym", sym), ('"result": "OK".sym', b"MODULE \n"):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    reply = Tool(server).upload(package.getvalue())
    assert "only part" in problem(reply, 422)
    assert not matched(reply, "result")
    assert [item["name"] for item in held(server)] == ["good.sym"]


def test_a_ticket_is_used_once_and_completed_once(server, sym):
    tool = Tool(server).create()
    assert "was not sent" in problem(tool.complete(), 404)
    assert tool.put(sym).status == 200
    assert "begin again" in problem(tool.put(b"other"), 404)
    assert matched(tool.complete(), "result") == "OK"
    problem(tool.complete(), 404)
    problem(tool.put(sym), 404)
    assert held(server)[0]["size"] == len(sym)


def test_a_ticket_is_neither_stored_nor_logged(server, sym):
    tool = Tool(server).create()
    tool.put(sym)
    tool.put(sym)
    assert len(tool.key) >= 32
    assert tool.key != Tool(server, tool.token).create().key
    assert tool.key not in server.log
    for path in files_in(server, ""):
        assert tool.key.encode() not in bytes(path) + path.read_bytes()


def test_only_its_own_token_completes_a_ticket(server, sym):
    tool = Tool(server).create()
    tool.put(sym)
    other = Tool(server, server.issue("symbols", "other"))
    other.key = tool.key
    problem(other.complete(), 404)
    assert matched(tool.complete(), "result") == "OK"


def test_a_ticket_dies_with_its_token(server, sym):
    unused = Tool(server).create()
    filled, midway = (Tool(server, unused.token).create() for _ in range(2))
    filled.put(sym)
    with server.connect() as connection:
        request = midway.put_request(sym)
        connection.sendall(request[:-100])
        eventually(lambda: len(sql(server, "SELECT 1 FROM upload_tickets WHERE is_used = 1")) == 2)
        revoke(server, unused.token)
        heir = Tool(server)  # of the same name
        connection.sendall(request[-100:])
        problem(read_reply(connection), 404)
    problem(unused.put(sym), 404)
    problem(filled.complete(), 401)
    heir.key = filled.key
    problem(heir.complete(), 404)
    assert not held(server)
    let_time_pass(server)
    wait_until_clear(server)


def test_an_upload_goes_on_after_a_kill(server, simple, sym):
    tool = Tool(server).create()
    server.kill()
    server.start()
    assert tool.put(sym).status == 200
    server.kill()
    server.start()
    assert matched(tool.complete(), "result") == "OK"
    assert is_named(server.request("POST", CRASHES, simple.dump).json())
    wait_until_clear(server)


def test_abandoned_uploads_expire(server, sym):
    unused = Tool(server).create()
    filled = Tool(server, unused.token).create()
    filled.put(sym)
    assert files_in(server, "staged")
    let_time_pass(server)
    problem(unused.put(sym), 404)
    problem(filled.complete(), 404)
    wait_until_clear(server)


def test_a_token_has_only_so_many_tickets(server):
    tool = Tool(server).create()
    sql(
        server,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9999)"
        " INSERT INTO upload_tickets SELECT i, token, 0, expires FROM n, upload_tickets",
    )
    assert "10000 uploads" in problem(tool.try_to_create(), 503)
    Tool(server, server.issue("symbols", "other")).create()


def test_both_protocols_keep_to_the_size_limit(tmp_path, sym):
    with Server(tmp_path / "data", "--max-symbol-size", len(sym)) as server:
        tool = Tool(server)
        assert "--max-symbol-size" in problem(post_form(server, sym + b"\n"), 413)
        assert "--max-symbol-size" in problem(tool.create().put(sym + b"\n"), 413)
        assert post_form(server, sym).status == 200
        assert tool.upload(sym).status == 200


def test_the_url_is_the_public_one(tmp_path):
    with Server(tmp_path / "data", "--public-url", "https://crashes.example/in") as server:
        url = matched(Tool(server).try_to_create(), "uploadUrl")
        assert url.startswith("https://crashes.example/in/v1/uploads/")


def test_v2_needs_no_key_with_no_auth(tmp_path, sym):
    with Server(tmp_path / "data", "--no-auth") as server:
        tool = Tool(server)
        tool.query = ""
        assert matched(tool.upload(sym), "result") == "OK"
