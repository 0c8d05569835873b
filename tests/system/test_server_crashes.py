"""Crashes going in, by the native routes and by /submit, and coming out again."""

import gzip
import random
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from daemon import Server
from harness import marked_line
from server_kit import (
    CRASHES,
    NAMES,
    UNWIND,
    download,
    dump_part,
    files_in,
    form,
    json_snapshot,
    names,
    problem,
    submit,
    total,
)

pytest_plugins = ["server_fixtures"]

PNG = b"\x89PNG\r\n\x1a\n" + bytes(100)
LARGE = random.Random(1).randbytes(3 << 20)


def test_a_crash_comes_back_as_its_report(server, simple):
    server.upload(simple.binary)
    reply = server.request("POST", f"{CRASHES}?product=Demo&note=a+b%26%C3%A9%00%ff", simple.dump)
    assert reply.status == 201
    report = reply.json()
    frames = report["crashing_thread"]["frames"]
    assert names(report) == NAMES
    assert [f["line"] for f in frames[:3]] == [marked_line("simple.c", name) for name in NAMES]
    assert (report["state"], report["attachments"]) == ("processed", [])
    assert report["signature"].startswith("parse_row")
    assert report["annotations"]["note"] == "a b&é\ufffd\ufffd"
    assert uuid.UUID(report["id"]).version == 4

    for path in reply.headers["Location"], f"{CRASHES}/bp-{report['id'].upper()}":
        assert server.request("GET", path).json() == report
    assert download(server, report["id"]) == simple.dump
    (item,) = server.request("GET", CRASHES).json()["items"]
    assert (item["id"], item["signature"]) == (report["id"], report["signature"])
    assert item["product"] == "Demo"


def test_unwind_gives_the_report_and_stores_nothing(server, simple):
    server.upload(simple.binary)
    for body in simple.dump, gzip.compress(simple.dump), simple.dump + LARGE:
        reply = server.request("POST", f"{UNWIND}?version=2", body)
        assert reply.status == 200
        assert names(reply.json()) == NAMES
        assert reply.json()["annotations"]["version"] == "2"
    assert total(server) == 0
    assert files_in(server, "tmp") == files_in(server, "crashes") == []


def test_a_form_brings_annotations_and_attachments(server, simple):
    body, headers = form(
        ("prod", "Demo"),
        ("log", "logs/app é.log", b"first"),
        dump_part(simple.dump + LARGE),
        ("other", "app é.log", b""),
        ("heap", "../heap", LARGE),
        ("late", "yes"),
    )
    report = server.request("POST", CRASHES, body, headers).json()
    assert report["annotations"].items() >= {"product": "Demo", "late": "yes"}.items()
    assert report["attachments"] == [
        {"name": "app é.log", "size": 5},
        {"name": "app é.log.2", "size": 0},
        {"name": "heap", "size": len(LARGE)},
    ]
    assert download(server, report["id"]) == simple.dump + LARGE
    assert download(server, report["id"], "attachments/app%20%C3%A9.log") == b"first"
    assert download(server, report["id"], "attachments/app%20%C3%A9.log.2") == b""
    assert download(server, report["id"], "attachments/heap") == LARGE
    reply = server.request("GET", f"{CRASHES}/{report['id']}/attachments/snapshot")
    assert "no file 'snapshot'" in problem(reply, 404)


def test_a_snapshot_is_found_under_any_name(server, simple):
    body, headers = form(("a", "notes.txt", b"hello"), ("b", "b.bin", simple.dump))
    report = server.request("POST", CRASHES, body, headers).json()
    assert report["attachments"] == [{"name": "notes.txt", "size": 5}]
    assert download(server, report["id"]) == simple.dump


def test_the_application_outranks_the_echo_of_electron(server):
    fields = {"prod": "Electron", "ver": "30.0", "_productName": "Notes", "_version": "1.2"}
    body, headers = form(*fields.items(), dump_part(json_snapshot()))
    crash = server.crash(submit(server, body, headers, "?product=Electron&version=30.0"))
    assert (crash["annotations"]["product"], crash["annotations"]["version"]) == ("Notes", "1.2")


def test_excess_is_cut_and_the_crash_is_kept(server):
    fields = [(f"key{n}", "value") for n in range(1100)]
    files = [(f"file{n}", f"file{n}", b"x") for n in range(70)]
    body, headers = form(("big", "é" * 40000), *fields, *files, dump_part(json_snapshot()))
    crash = server.crash(submit(server, body, headers))
    assert crash["annotations"]["big"] == "é" * 32768
    assert len(crash["annotations"]) == 1024
    assert len(crash["attachments"]) == 64
    assert any("annotations were cut" in warning for warning in crash["warnings"])
    assert any("attachments were dropped" in warning for warning in crash["warnings"])


def test_the_same_content_is_a_resend_however_it_is_wrapped(server, simple):
    dump = simple.dump + LARGE
    first = server.request("POST", f"{CRASHES}?a=1&b=2", dump)
    again = server.request("POST", f"{CRASHES}?b=2&a=1", dump)
    assert (first.status, again.status) == (201, 200)
    assert again.json() == first.json()
    body, headers = form(("b", "2"), dump_part(dump), ("a", "1"))
    zipped = headers | {"Content-Encoding": "gzip"}
    assert submit(server, gzip.compress(body, 1), zipped) == first.json()["id"]
    assert total(server) == len(files_in(server, "crashes")) == 1


def test_crashes_that_differ_in_anything_are_not_merged(server):
    dump = dump_part(json_snapshot())
    forms = [
        [dump],
        [dump_part(json_snapshot(padding=1))],
        [dump, ("guid", "one")],
        [dump, ("guid", "two")],
        [dump, ("guido", "ne")],
        [dump, ("log", "log", b"one")],
        [dump, ("log", "log", b"two")],
        [dump, ("log", "other", b"two")],
        [dump_part(json_snapshot(padding=2), f"{uuid.UUID(int=0)}.dmp")],
        [dump_part(json_snapshot(padding=3), f"{uuid.UUID(int=0)}.dmp")],
    ]
    assert len({submit(server, *form(*parts)) for parts in forms}) == len(forms)


def test_a_report_id_marks_a_resend_within_its_product(server):
    def send(product, report_id, attempt):
        dump = dump_part(json_snapshot(), f"{report_id}.dmp")
        return submit(server, *form(("prod", product), ("attempt", attempt), dump))

    report_id = uuid.uuid4()
    first = send("Demo", report_id, "1")
    assert send("Demo", report_id, "2") == first
    assert send("Other", report_id, "1") != first
    assert send("Demo", uuid.uuid4(), "1") != first


@pytest.mark.parametrize("size", [0, 5000])
def test_a_half_written_dump_gives_up_its_report_id(server, simple, size):
    name = f"{uuid.uuid4()}.dmp"
    half = form(dump_part(simple.dump[:size], name))
    first = server.crash(submit(server, *half))["id"]
    assert download(server, submit(server, *form(dump_part(simple.dump, name)))) == simple.dump
    assert submit(server, *half) == first


def test_a_bare_copy_of_a_held_snapshot_is_a_resend(server, simple):
    first = submit(server, *form(("prod", "Demo"), dump_part(simple.dump, f"{uuid.uuid4()}.dmp")))
    reply = server.request("POST", CRASHES, simple.dump)
    assert (reply.status, reply.json()["id"]) == (200, first)


def test_nothing_called_snapshot_displaces_the_dump(server, simple):
    parts = [
        ("snapshot", "nightly"),
        ("snapshot", "screen.png", b"\x89PNG"),
        dump_part(simple.dump),
    ]
    crash = server.crash(submit(server, *form(*parts)))
    assert download(server, crash["id"]) == simple.dump
    assert (crash["annotations"]["snapshot"], crash["attachments"][0]["name"]) == (
        "nightly",
        "screen.png",
    )


@pytest.mark.parametrize("value", ["v", "\x01" * 65536], ids=["many", "large"])
def test_fields_cannot_crowd_out_parameters_or_swell_a_reply(server, value):
    body, headers = form(*((f"key{n}", value) for n in range(1100)), dump_part(b"no snapshot"))
    crash_id = server.crash(submit(server, body, headers, "?product=Mine"))["id"]
    reply = server.request("GET", f"{CRASHES}/{crash_id}")
    assert reply.json()["annotations"]["product"] == "Mine" and len(reply.body) < 32 << 20
    assert "annotations were cut" in reply.json()["warnings"][0]


def test_a_damaged_copy_does_not_shut_out_a_whole_one(server, simple):
    body, headers = form(dump_part(simple.dump, f"{uuid.uuid4()}.dmp"))
    submit(server, body[: len(body) // 2], headers)
    assert download(server, submit(server, body, headers)) == simple.dump


def test_resends_that_race_get_one_id(server, simple):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: server.request("POST", CRASHES, simple.dump), range(16)))
    assert len({reply.json()["id"] for reply in replies}) == total(server) == 1
    assert sum(reply.status != 200 for reply in replies) == 1


@pytest.mark.parametrize("route", [CRASHES, UNWIND])
def test_native_routes_refuse_what_is_no_snapshot(server, simple, route):
    def post(body, headers=None):
        return server.request("POST", route, body, headers)

    assert "PNG" in problem(post(PNG), 415)
    assert "PNG" in problem(post(gzip.compress(PNG + LARGE, 1)), 415)
    assert "empty" in problem(post(b""), 415)
    assert "/api/v1/symbols" in problem(post(simple.binary.read_bytes()), 415)
    assert "JSON" in problem(post(b'{"name": "package"}'), 415)
    assert "minidump" in problem(post(simple.dump[:40]), 422)
    assert "no snapshot" in problem(post(*form(("prod", "Demo"))), 400)
    body, headers = form(dump_part(simple.dump))
    assert "closing boundary" in problem(post(body[:-10], headers), 400)
    assert "boundary" in problem(post(body, {"Content-Type": "multipart/form-data"}), 400)
    assert total(server) == 0
    assert files_in(server, "tmp") == files_in(server, "crashes") == []


def test_a_refused_snapshot_leaves_no_trace(server):
    secret = "someone@example.com"
    problem(server.request("POST", f"{CRASHES}?product={secret}", b"{}"), 415)
    server.stop()
    assert not any(secret.encode() in path.read_bytes() for path in files_in(server, "."))


def test_submit_keeps_whatever_it_is_sent(server, simple):
    crash = server.crash(submit(server, *form(("prod", "Demo"), dump_part(PNG))))
    assert (crash["state"], crash["annotations"]) == ("failed", {"prod": "Demo"})
    assert "PNG" in crash["error"]
    assert download(server, crash["id"]) == PNG

    body, headers = form(dump_part(simple.dump))
    for sent, sent_headers, kept in [
        (b"", {}, b""),
        (b"not a form", headers, b"not a form"),
        (b"no boundary", {"Content-Type": "multipart/form-data"}, b"no boundary"),
        (b"not gzip", {"Content-Encoding": "gzip"}, b"not gzip"),
        (b"not undone", {"Content-Encoding": "br"}, b"not undone"),
    ]:
        assert download(server, submit(server, sent, sent_headers)) == kept

    cut = gzip.compress(body, 0)[:-40]
    crash = server.crash(submit(server, cut, headers | {"Content-Encoding": "gzip"}))
    assert crash["state"] == "processed"
    assert "the body's gzip stream ends early" in crash["warnings"]
    assert "the form ends without its closing boundary" in crash["warnings"]


def test_the_size_limit_holds_however_a_snapshot_is_wrapped(tmp_path):
    limit = 2 << 20
    fits = json_snapshot().ljust(limit)
    with Server(tmp_path, "--max-crash-size", "2M") as server:
        for route in CRASHES, UNWIND, "/submit":
            for body, headers in [
                (fits + b" ", {}),
                (iter([fits, b" "]), {}),
                (gzip.compress(fits + b" "), {"Content-Encoding": "gzip"}),
                form(dump_part(fits + b" ")),
                form(("file", "unnamed", fits + b" ")),
            ]:
                detail = problem(server.request("POST", route, body, headers), 413)
                assert "--max-crash-size" in detail and str(limit) in detail
        reply = server.request("POST", CRASHES, gzip.compress(fits + b" "))
        assert "--max-crash-size" in problem(reply, 413)
        assert total(server) == 0
        assert files_in(server, "tmp") == []
        assert server.request("POST", CRASHES, *form(dump_part(fits))).status == 201


def test_the_list_is_paged_newest_first(server):
    sent = [submit(server, json_snapshot(padding)) for padding in range(6)]
    pages = [server.request("GET", f"{CRASHES}?limit=3&q=").json()]
    submit(server, json_snapshot(padding=100))
    pages.append(server.request("GET", f"{CRASHES}?limit=3&cursor={pages[0]['next']}").json())
    assert [item["id"] for page in pages for item in page["items"]] == sent[::-1]
    assert [page["total"] for page in pages] == [6, 7]
    assert pages[1]["next"] is None


def test_mistakes_in_a_url_are_named(server):
    for query in "limit=0", "limit=1001", "limit=1x", "cursor=-1", "q=signal:":
        assert query.split("=")[0] in problem(server.request("GET", f"{CRASHES}?{query}"), 400)
    for rest in uuid.uuid4(), f"{uuid.uuid4()}/raw", "..%2Fadmin-token", "';--/attachments/a":
        assert "no crash has the id" in problem(server.request("GET", f"{CRASHES}/{rest}"), 404)
    assert "/submit" in problem(server.request("POST", "/upload", b"x"), 404)
    reply = server.request("PUT", CRASHES)
    problem(reply, 405)
    assert reply.headers["Allow"] == "POST, GET, HEAD"
