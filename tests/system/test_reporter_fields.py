"""The fields that Electron, Breakpad and Firefox send to /submit."""

import gzip
import json
import re
import uuid

import pytest
from harness import run, unspool
from sentry_kit import key_of
from server_kit import (
    ANONYMOUS,
    CRASHES,
    download,
    dump_part,
    form,
    json_snapshot,
    sql,
    submit,
    total,
)
from wire_kit import HEALTH, Wire, id_in

pytest_plugins = ["server_fixtures"]


def labels(crash):
    return [crash.get(key) for key in ("product", "version", "install_id")]


def test_electron(server, simple):
    fields = {"prod": "Electron", "ver": "30.0", "_productName": "Notes", "_version": "1.2"}
    fields |= {"guid": "device-1", "process_type": "renderer", "a%22b%0D%0A%25": "odd"}
    body, headers = form(*fields.items(), dump_part(simple.dump))
    echo = "product=Electron&version=30.0&guid=device-1"
    found = server.crash(submit(server, body, headers, f"?{echo}"))["annotations"]
    assert labels(found) == ["Notes", "1.2", "device-1"]
    assert (found["ver"], found["process_type"], found['a"b\r\n%']) == ("30.0", "renderer", "odd")
    chosen = server.crash(submit(server, body, headers, f"?product=Mine&{echo}"))["annotations"]
    assert labels(chosen) == ["Mine", "1.2", "device-1"]


def test_a_value_that_was_sent_in_pieces_is_joined(server, simple):
    text = ("é" * 1000).encode()
    pieces = [text[start : start + 127] for start in range(0, len(text), 127)]
    fields = [(f"long__{n}", f"<{n}>") for n in range(len(pieces), 0, -1)]
    fields += [("lone__1", "a"), ("gap__1", "a"), ("gap__2", "b"), ("gap__4", "d")]
    fields += [(f"huge__{n}", "x" * 40000) for n in (1, 2)]
    body, headers = form(*fields, dump_part(simple.dump))
    for n, piece in enumerate(pieces, 1):
        body = body.replace(f"\r\n<{n}>\r\n".encode(), b"\r\n" + piece + b"\r\n", 1)
    crash = server.crash(submit(server, body, headers))
    assert crash["annotations"] == {
        "product": "simple",
        "long": "é" * 1000,
        "lone__1": "a",
        "gap": "ab",
        "gap__4": "d",
        "huge": "x" * 65536,
    }
    assert "annotations were cut" in crash["warnings"][0]


def test_annotations_inside_the_dump_count(server, simple, tmp_path):
    inside = "_productName=Notes", "_version=1.2", "a__1=x", "a__2=y", "sentry[environment]=test"
    flags = [word for pair in inside for word in ("--annotate", pair)]
    unspool(
        "run", "--no-submit", "--output", tmp_path / "dump", *flags, "--", simple.binary, status=139
    )
    body, headers = form(("prod", "Electron"), dump_part((tmp_path / "dump").read_bytes()))
    found = server.crash(submit(server, body, headers, "?product=Electron"))["annotations"]
    assert [found[key] for key in ("product", "version", "a", "environment")] == [
        "Notes",
        "1.2",
        "xy",
        "test",
    ]


def test_breakpad_by_way_of_curl(server, simple, tmp_path):
    dump = tmp_path / f"{uuid.uuid4()}.dmp"
    dump.write_bytes(simple.dump)
    url = server.issue("submit")["submit_url"]
    command = "curl", "-sSf", "-Fprod=Demo", "-Fver=1.0", f"-Fupload_file_minidump=@{dump}", url
    reply = run(*command).stdout
    assert run(*command, "-Fcomments=second try").stdout == reply
    found = server.crash(reply.removeprefix("CrashID=").strip())["annotations"]
    assert found == {"product": "Demo", "version": "1.0", "prod": "Demo", "ver": "1.0"}


def test_crashpads_own_http_client_sends_chunks_in_http_1_0(server, simple):
    body, headers = form(dump_part(simple.dump))
    head = f"POST /submit HTTP/1.0\r\nContent-Type: {headers['Content-Type']}\r\n"
    head += f"Authorization: Bearer {server.token}\r\nTransfer-Encoding: chunked\r\n"
    chunks = b"\r\n%08x\r\n%s\r\n00000000\r\n\r\n" % (len(body), body)
    with Wire(server) as wire:
        wire.send(head.encode() + chunks + HEALTH)
        assert download(server, id_in(wire.reply())) == simple.dump
        assert wire.is_closed()
    with Wire(server) as wire:
        wire.send(head.encode() + b"Connection: keep-alive\r\n" + chunks)
        assert wire.reply().status == 400
    assert total(server) == 1


def test_a_form_that_a_proxy_emptied_says_so(server):
    _, headers = form()
    crash = server.crash(submit(server, b"", headers, "?product=Demo"))
    assert crash["state"] == "failed"
    assert re.search("the body was empty.*proxy.*HTTP/1.0", crash["error"])


def test_submit_may_end_in_a_slash(server, simple):
    assert download(server, submit(server, simple.dump, query="/?product=Demo")) == simple.dump


@pytest.mark.parametrize(("count", "size"), [(70, 65000), (1100, 1)], ids=["large", "many"])
def test_labels_are_taken_after_too_many_other_fields(server, simple, count, size):
    filler = [(f"f{n}", "x" * size) for n in range(count)]
    filler += [(f"g{n}", "x" * (1 << n)) for n in range(15, -1, -1)]
    late = ("prod", "Demo"), ("ver", "1.0"), ("guid", "device-1")
    crash = server.crash(submit(server, *form(*filler, *late, dump_part(simple.dump))))
    assert labels(crash["annotations"]) == ["Demo", "1.0", "device-1"]
    assert "annotations were cut" in crash["warnings"][0]


def test_a_token_is_left_out_of_annotations(server):
    token = server.issue("submit")
    server.issue("symbols", value="S" * 20)
    key, url = key_of(token), token["submit_url"]
    inside = {"url": url, "dsn": token["dsn"], "page": "https://shop.example/?key=product12345"}
    extra = json.dumps({"ProductName": "Firefox", "ServerURL": url, "Copy": url})
    parts = ("extra", extra), ("key", "S" * 20), dump_part(json_snapshot(annotations=inside))
    body, headers = form(*parts)
    found = server.crash(submit(server, body, headers | ANONYMOUS, f"?key={key}"))["annotations"]
    assert key not in str([found, sql(server, "SELECT annotations FROM submissions")])
    assert found["url"] == found["Copy"] == url.replace(key, "*" * len(key))
    assert found["page"] == inside["page"] and "key" not in found

    plain = server.crash(submit(server, *form(("key", "C minor"), dump_part(json_snapshot()))))
    assert plain["annotations"]["key"] == "C minor"


@pytest.mark.parametrize("filename", ["extra.json", "blob", "extra", None])
def test_firefoxs_extra_is_read_and_stored_as_it_was_sent(server, simple, filename):
    text = '{"ProductName": "Firefox", "Version": "140.0"}'
    part = ("extra", filename, text.encode()) if filename else ("extra", text)
    crash = server.crash(submit(server, *form(part, dump_part(simple.dump))))
    assert labels(crash["annotations"]) == ["Firefox", "140.0", None]
    assert [each["name"] for each in crash["attachments"]] == [filename] * bool(filename)


def test_anyone_elses_extra_is_an_attachment_like_another(server, simple):
    parts = ("extra", "notes.txt", b"text"), ("extra", "extra.json", b'{"version": 3}')
    crash = server.crash(submit(server, *form(("ver", "1.0"), *parts, dump_part(simple.dump))))
    assert labels(crash["annotations"]) == ["simple", "1.0", None]
    assert [each["name"] for each in crash["attachments"]] == ["extra.json", "notes.txt"]

    snapshot = json_snapshot()
    crash = server.crash(submit(server, *form(("file", "blob", snapshot))))
    assert crash["state"] == "processed" and download(server, crash["id"]) == snapshot


def test_firefox(server, simple):
    extra = {"ProductName": "Firefox", "Version": "140.0", "StartupCrash": True, "Notes": None}
    extra |= {"TelemetryEnvironment": {"build": 1}, "ServerURL": "https://example.com/?key=k"}
    report_id, other = uuid.uuid4(), simple.dump + b"\0"
    body, headers = form(
        ("extra", "blob", json.dumps(extra).encode()),
        ("upload_file_minidump_browser", f"{report_id}-browser.dmp", other),
        dump_part(simple.dump, f"{report_id}.dmp"),
        ("memory_report", "memory.json.gz", gzip.compress(b"{}")),
    )
    reply = server.request("POST", "/submit", body, headers)
    assert reply.status == 200 and reply.headers["Content-Length"] == str(len(reply.body))
    crash = server.crash(re.fullmatch(rb"CrashID=(bp-[-0-9a-f]{36})\n", reply.body)[1].decode())
    assert crash["annotations"] == {
        "product": "Firefox",
        "version": "140.0",
        "ProductName": "Firefox",
        "Version": "140.0",
        "StartupCrash": "true",
        "TelemetryEnvironment": '{"build":1}',
    }
    assert download(server, crash["id"]) == simple.dump
    assert download(server, crash["id"], f"attachments/{report_id}-browser.dmp") == other
    assert gzip.decompress(download(server, crash["id"], "attachments/memory.json.gz")) == b"{}"


def test_firefox_with_no_dump_or_a_damaged_extra(server, simple):
    extra = "extra", "extra.json", b'{"ProductName": "Firefox", "Version": "140.0", "Notes": "cu'
    crash = server.crash(submit(server, *form(extra)))
    assert crash["state"] == "failed" and download(server, crash["id"]) == extra[2]
    assert labels(server.request("GET", CRASHES).json()["items"][0]) == ["Firefox", "140.0", None]

    crash = server.crash(submit(server, *form(extra, dump_part(simple.dump))))
    assert labels(crash["annotations"]) == ["Firefox", "140.0", None]
    assert "cut short" in crash["warnings"][0]
