"""`sentry-cli debug-files upload`: the real client, and then its protocol step by step."""

import gzip
import hashlib
import json
import os
import random
import shutil

import pytest
from daemon import Server, eventually
from harness import ROOT, run, unspool
from server_kit import (
    CRASHES,
    NAMES,
    SYMBOLS,
    files_in,
    form,
    is_named,
    names,
    problem,
    split,
    sql,
)
from staging_kit import held, let_time_pass, staged, wait_until_clear

pytest_plugins = ["server_fixtures"]

SENTRY_CLI = ROOT / "build" / "venv" / "bin" / "sentry-cli"
CHUNKS = "/api/0/organizations/acme/chunk-upload/"
ASSEMBLE = "/api/0/projects/acme/demo/files/difs/assemble/"
MIB = 1 << 20


@pytest.fixture
def sentry_cli(server, tmp_path):
    """Uploads to the server, and returns all that the client printed."""
    token = server.issue("symbols")["token"]

    def upload(*arguments, status=0, token=token):
        settings = {
            "HOME": str(tmp_path),
            "SENTRY_DISABLE_UPDATE_CHECK": "true",
            "SENTRY_URL": server.url,
            "SENTRY_AUTH_TOKEN": token,
        }
        command = SENTRY_CLI, "debug-files", "upload", "-o", "acme", "-p", "demo", *arguments
        done = run(*command, status=status, env=settings, cwd=tmp_path)
        return done.stdout + done.stderr

    return upload


@pytest.mark.large
def test_the_client_can_try_its_settings_out(server, tmp_path):
    settings = {"HOME": str(tmp_path), "SENTRY_DISABLE_UPDATE_CHECK": "true"}
    command = SENTRY_CLI, "--url", server.url, "--auth-token"
    token = server.issue("symbols")["token"]
    assert "project:write" in run(*command, token, "info", env=settings, cwd=tmp_path).stdout
    run(*command, "0" * 32, "info", status=1, env=settings, cwd=tmp_path)


@pytest.mark.large
def test_the_client_waits_for_files_that_then_name_a_crash(server, sentry_cli, simple, tmp_path):
    crash = server.crash(server.request("POST", CRASHES, simple.dump).json()["id"])
    assert names(crash) != NAMES
    files = split(simple.binary, tmp_path)
    said = sentry_cli("--wait", *files)
    items = held(server)
    assert {item["sha256"] for item in items} == {
        hashlib.sha256(path.read_bytes()).hexdigest() for path in files
    }
    for item in items:
        assert f"OK {item['debug_id'][:8].lower()}-" in said
        assert f"({item['name']}; {item['arch']})" in said
        assert item["labels"] == [{"product": "demo", "version": None}]
    server.crash(crash["id"], is_named)
    wait_until_clear(server)
    assert "Nothing to upload" in sentry_cli("--wait", *files)


@pytest.mark.large
def test_a_file_of_several_chunks_is_taken_after_the_client_has_gone(
    server, sentry_cli, simple, tmp_path
):
    padding, padded = tmp_path / "padding", tmp_path / "padded"
    padding.write_bytes(random.Random(1).randbytes(9 * MIB) + bytes(26 * MIB))  # two chunks alike
    run("objcopy", "--add-section", f".padding={padding}", simple.binary, padded)
    sentry_cli(padded)
    (item,) = eventually(lambda: held(server))
    assert item["sha256"] == hashlib.sha256(padded.read_bytes()).hexdigest()
    assert is_named(server.request("POST", CRASHES, simple.dump).json())
    wait_until_clear(server)


@pytest.mark.large
def test_the_client_sends_breakpad_files_and_their_id_is_found(
    server, sentry_cli, simple, tmp_path
):
    path = tmp_path / "simple.sym"
    path.write_text(unspool("tables", simple.binary, "--emit", "sym").stdout)
    sentry_cli("--wait", "--require-all", "--id", path.read_text().split()[3], path)
    assert is_named(server.request("POST", CRASHES, simple.dump).json())


@pytest.mark.large
def test_sources_fail_no_build(server, sentry_cli, simple):
    said = sentry_cli("--wait", "--include-sources", simple.binary)
    assert "not stored: this is a source bundle" in said
    assert [item["form"] for item in held(server)] == ["elf"]


@pytest.mark.large
def test_the_client_shows_why_a_file_was_refused(server, sentry_cli, simple, tmp_path):
    first = server.upload(simple.binary)
    sql(
        server,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 63)"
        " INSERT INTO symbol_files (module, sha256, blob_key, name, size, uploaded,"
        " has_unwind_tables, has_names, has_lines)"
        " SELECT module, i, blob_key, name, size, uploaded, 0, 0, 0 FROM n, symbol_files",
    )
    said = sentry_cli("--wait", split(simple.binary, tmp_path)[1], status=1)
    assert "ERROR stripped.debug" in said
    assert "64 files with this id are held" in said
    assert {item["name"] for item in held(server)} == {first["name"]}


@pytest.mark.large
def test_the_client_shows_why_it_was_turned_away(server, sentry_cli, simple):
    said = sentry_cli(simple.binary, token=server.issue("submit")["token"], status=1)
    assert "has the role submit" in said


def sha1(content):
    return hashlib.sha1(content).hexdigest()


def cut(content, count=3):
    size = -(-len(content) // count)
    return [content[at : at + size] for at in range(0, len(content), size)]


def post_parts(server, *parts, headers=None):
    body, own_headers = form(*parts)
    return server.request("POST", CHUNKS, body, own_headers | (headers or {}))


def send(server, *chunks):
    reply = post_parts(server, *(("file", sha1(chunk), chunk) for chunk in chunks))
    assert reply.status == 200, reply.body


def wish(chunks, name="simple", whole=None):
    return {sha1(whole or b"".join(chunks)): {"name": name, "chunks": list(map(sha1, chunks))}}


def ask(server, *arguments, **named):
    reply = server.request("POST", ASSEMBLE, json.dumps(wish(*arguments, **named)))
    assert reply.status == 200, reply.body
    assert reply.headers["Content-Type"] == "application/json"
    (answer,) = reply.json().values()
    return answer


def outcome(server, *arguments, **named):
    def probe():
        answer = ask(server, *arguments, **named)
        return answer["state"] != "assembling" and answer

    return eventually(probe)


def deliver(server, content, **named):
    send(server, *cut(content))
    return outcome(server, cut(content), **named)


@pytest.fixture
def chunks(simple):
    return cut(simple.binary.read_bytes())


def test_assembly_starts_with_the_first_call_that_has_every_chunk(server, simple, chunks):
    first, second, third = chunks
    assert ask(server, chunks)["missingChunks"] == list(map(sha1, chunks))
    packed = "file_gzip", sha1(third), gzip.compress(third)
    assert post_parts(server, ("file", sha1(first), first), packed).status == 200
    answer = ask(server, chunks)
    assert (answer["state"], answer["missingChunks"]) == ("not_found", [sha1(second)])
    send(server, second, second, first)
    assert ask(server, chunks)["state"] == "assembling"
    (item,) = eventually(lambda: held(server))
    wait_until_clear(server)
    answer = ask(server, chunks)
    assert (answer["state"], answer["missingChunks"]) == ("ok", [])
    assert answer["dif"]["debugId"] == item["debug_id"]
    assert answer["dif"]["data"]["features"] == ["debug", "symtab", "unwind"]
    assert is_named(server.request("POST", CRASHES, simple.dump).json())


def test_the_rules_give_an_absolute_url_that_takes_chunks(server):
    rules = server.request("GET", CHUNKS).json()
    chunk = random.Random(1).randbytes(rules["chunkSize"])
    count = rules["maxRequestSize"] // rules["chunkSize"]
    body, headers = form(*[("file_gzip", sha1(chunk), gzip.compress(chunk, 1))] * count)
    assert rules["url"].startswith(f"{server.url}/")
    assert (
        server.request("POST", rules["url"].removeprefix(server.url), body, headers).status == 200
    )
    assert [path.read_bytes() for path in files_in(server, "staged")] == [chunk]


def test_a_file_that_came_another_way_is_not_sent_again(server, simple, chunks):
    server.request("POST", f"{SYMBOLS}?version=1", simple.binary.read_bytes())
    assert ask(server, chunks)["state"] == "ok"
    assert not staged(server)
    assert server.request("DELETE", f"{SYMBOLS}?version=1").json()["kept"] == 1


def test_a_file_that_was_deleted_or_lost_is_asked_for_again(server, simple, chunks):
    content = simple.binary.read_bytes()
    assert deliver(server, content)["state"] == "ok"
    wait_until_clear(server)
    assert server.request("DELETE", f"{SYMBOLS}?product=demo").status == 200
    assert ask(server, chunks)["state"] == "not_found"
    assert deliver(server, content)["state"] == "ok"
    wait_until_clear(server)
    (original,) = files_in(server, "symbols")
    original.unlink()
    assert ask(server, chunks)["state"] == "not_found"
    assert deliver(server, content)["state"] == "ok"
    assert original.read_bytes() == content


def test_a_compressed_file_is_known_by_what_was_sent(server, simple):
    assert deliver(server, gzip.compress(simple.binary.read_bytes()))["state"] == "ok"
    assert held(server)[0]["size"] == simple.binary.stat().st_size


def test_a_chunk_stays_while_another_file_wants_it(server, chunks):
    longer = [*chunks, b"tail"]
    ask(server, longer)
    send(server, *chunks)
    assert outcome(server, chunks)["state"] == "ok"
    eventually(lambda: sql(server, "SELECT min(expires) > 2 FROM staged_files") == [(1,)])
    assert ask(server, longer)["missingChunks"] == [sha1(b"tail")]
    send(server, b"tail")
    assert outcome(server, longer)["state"] == "ok"
    wait_until_clear(server)


def test_a_lost_chunk_is_asked_for_again(server, chunks):
    send(server, chunks[0])
    files_in(server, "staged")[0].unlink()
    send(server, *chunks[1:])
    assert outcome(server, chunks)["missingChunks"] == [sha1(chunks[0])]
    send(server, chunks[0])
    assert outcome(server, chunks)["state"] == "ok"


def test_a_wrong_list_of_chunks_does_not_spoil_the_right_one(server, chunks):
    send(server, *chunks)
    ask(server, [*chunks, b"keeps the others staged"])
    answer = outcome(server, chunks[::-1], whole=b"".join(chunks))
    assert answer["state"] == "error"
    assert "in order" in answer["detail"]
    assert not held(server)
    assert outcome(server, chunks)["state"] == "ok"


def test_a_bad_file_is_an_error_for_a_while(server):
    content = b"\x7fELF, or so it says"
    answer = deliver(server, content)
    assert answer["state"] == "error"
    assert "a damaged ELF file" in answer["detail"]
    assert "a damaged ELF file" in server.log
    eventually(lambda: not files_in(server, "staged"))
    assert ask(server, cut(content)) == answer
    let_time_pass(server)
    wait_until_clear(server)
    assert ask(server, cut(content))["state"] == "not_found"


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("app", b"SYSB\2\0\0\0PK\3\4", "a source bundle"),
        ("app.wasm", b"\0asm\1\0\0\0", "a WebAssembly module"),
        ("/proguard/1.txt", b"a.B -> c:\n", "a ProGuard mapping"),
    ],
)
def test_kinds_that_are_of_no_use_are_passed_over(server, name, content, kind):
    answer = deliver(server, content, name=name)
    assert (answer["state"], answer["dif"]["objectName"]) == ("ok", name)
    assert f"not stored: this is {kind}" in answer["detail"]
    assert not held(server)


def test_a_file_that_needs_a_converter_is_an_error(tmp_path):
    with Server(tmp_path / "data", env={"PATH": str(tmp_path)}) as server:
        answer = deliver(server, b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0", name="app.pdb")
        assert answer["state"] == "error"
        assert "dump_syms" in answer["detail"]


@pytest.mark.folder
def test_an_assembly_survives_a_kill_however_long_ago(server, simple, chunks):
    send(server, *chunks)
    stalling = files_in(server, "staged")[0]
    content = stalling.read_bytes()
    stalling.unlink()
    os.mkfifo(stalling)  # the job cannot get past opening it
    assert ask(server, chunks)["state"] == "assembling"
    eventually(lambda: sql(server, "SELECT 1 FROM jobs WHERE kind = 'assemble' AND lease > 0"))
    server.kill()
    stalling.unlink()
    stalling.write_bytes(content)
    sql(server, "UPDATE staged_files SET expires = 2")
    server.start()
    eventually(lambda: held(server))
    assert is_named(server.request("POST", CRASHES, simple.dump).json())
    wait_until_clear(server)


def test_a_kill_while_chunks_arrive_leaves_nothing(server):
    chunk = random.Random(1).randbytes(MIB)
    body, headers = form(("file", sha1(chunk), chunk), ("file", sha1(chunk[1:]), chunk[1:]))
    headers |= {"Host": "localhost", "Content-Length": len(body)}
    headers["Authorization"] = f"Bearer {server.token}"
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with server.connect() as connection:
        connection.sendall(f"POST {CHUNKS} HTTP/1.1\r\n{head}\r\n".encode() + body[:-100])
        eventually(lambda: len(files_in(server, "tmp")) == 2)
        server.kill()
    server.start()
    assert not staged(server)


def test_abandoned_chunks_expire(server, chunks):
    ask(server, chunks)
    send(server, *chunks[:2], b"wanted by nothing")
    let_time_pass(server, ["staged_files"])
    eventually(lambda: len(files_in(server, "staged")) == 2)
    let_time_pass(server)
    wait_until_clear(server)


def test_bad_chunks_are_refused_and_none_is_kept(server):
    good = "file", sha1(b"good"), b"good"
    bomb, full = bytes(8 * MIB + 1), bytes(8 * MIB)
    for parts, status, words in [
        ([("file", sha1(b"one"), b"other")], 400, sha1(b"other")),
        ([("file_gzip", sha1(b"one"), b"one")], 400, "not gzip"),
        ([("file_gzip", sha1(b"one"), gzip.compress(b"one")[:-4])], 400, "ends early"),
        ([("file", "../name", b"one")], 400, "SHA-1"),
        ([("file_brotli", sha1(b"one"), b"one")], 400, "file_gzip"),
        ([("file_gzip", sha1(bomb), gzip.compress(bomb))], 413, "a chunk may be"),
        ([("file_gzip", sha1(full), gzip.compress(full))] * 4, 413, "a request's chunks"),
        ([good] * 16, 413, "16 chunks"),
    ]:
        assert words in problem(post_parts(server, good, *parts), status)
    body, headers = form(good)
    assert "boundary" in problem(server.request("POST", CHUNKS, body[:-8], headers), 400)
    assert "form" in problem(server.request("POST", CHUNKS, b"good"), 415)
    assert not staged(server)


def test_bad_lists_are_refused(server):
    key = sha1(b"")
    for asked, status, words in [
        ([], 400, "object"),
        ({"nonsense": {"chunks": [key]}}, 400, "each key"),
        ({key: 1}, 400, "chunks must be"),
        ({key: {"chunks": []}}, 400, "chunks must be"),
        ({key: {"chunks": [7]}}, 400, "each chunk"),
        ({key: {"chunks": [key], "name": "n" * 256}}, 400, "name"),
        ({key: {"chunks": [key] * 7000}}, 413, "--max-symbol-size"),
    ]:
        assert words in problem(server.request("POST", ASSEMBLE, json.dumps(asked)), status)
    assert server.request("POST", ASSEMBLE, "{}").json() == {}
    assert not staged(server)


def test_many_files_are_answered_each_under_its_own_key(server, simple, chunks):
    server.upload(simple.binary)
    asked = {}
    for number in range(1500):
        asked |= wish(chunks if number == 1000 else [b"%d" % number])
    answers = server.request("POST", ASSEMBLE, json.dumps(asked)).json()
    assert answers.pop(sha1(b"".join(chunks)))["state"] == "ok"
    assert len(answers) == 1499
    assert all(answer["missingChunks"] == [key] for key, answer in answers.items())
    let_time_pass(server)
    wait_until_clear(server)


def test_the_size_limit_holds_for_the_whole_file(tmp_path, chunks):
    size = sum(map(len, chunks))
    with Server(tmp_path / "data", "--max-symbol-size", size) as server:
        assert server.request("GET", CHUNKS).json()["maxFileSize"] == size
        send(server, *chunks, b"!")
        assert outcome(server, [*chunks, b"!"])["state"] == "error"
        assert "--max-symbol-size" in ask(server, [*chunks, b"!"])["detail"]
        assert not held(server)


def test_the_disk_reserve_holds(server, chunks, tmp_path):
    send(server, *chunks)
    server.stop()
    server.flags = ["--disk-reserve", str(shutil.disk_usage(tmp_path).total)]
    server.start()
    assert "--disk-reserve" in problem(post_parts(server, ("file", sha1(b"a"), b"a")), 503)
    answer = outcome(server, chunks)
    assert answer["state"] == "error"
    assert "--disk-reserve" in answer["detail"]
    eventually(lambda: not files_in(server, "staged"))


def test_a_token_can_stage_only_so_much(server):
    send(server, b"first")
    ask(server, [b"first", b"never"])
    sql(server, "UPDATE staged_files SET size = ?", 64 << 30)
    sql(server, "UPDATE assemblies SET chunk_count = 200000")
    more = "file", sha1(b"more"), b"more"
    assert "unfinished uploads" in problem(post_parts(server, more), 503)
    reply = server.request("POST", ASSEMBLE, json.dumps(wish([b"more"])))
    assert "200000 chunks" in problem(reply, 503)
    assert len(files_in(server, "staged")) == 1
    other = {"Authorization": f"Bearer {server.issue('symbols')['token']}"}
    assert post_parts(server, more, headers=other).status == 200
