"""Sentry's routes for minidumps and envelopes."""

import gzip
import json
import os
import random
import signal
import uuid
import zlib

import pytest
from daemon import Server, eventually
from harness import ROOT, run, unspool
from sentry_kit import (
    ENVELOPE,
    MINIDUMP,
    SCOPE,
    SCOPE_ANNOTATIONS,
    SelfWalked,
    attachment,
    crumb,
    dump_item,
    envelope,
    item,
    key_of,
    messages,
    not_stored,
    pack,
    send,
)
from server_kit import (
    ANONYMOUS,
    CRASHES,
    UNWIND,
    download,
    dump_part,
    files_in,
    form,
    is_named,
    problem,
    sql,
    start_worker,
    total,
)

pytest_plugins = ["server_fixtures"]

GZIP = {"Content-Encoding": "gzip"}


def post_minidump(server, body, headers=None, query=""):
    reply = server.request("POST", MINIDUMP + query, body, headers)
    assert reply.status == 200, reply.body
    return server.crash(reply.body.decode().removeprefix("CrashID=").strip())


def scope_parts(event=b"", first=b"", second=b""):
    names = "__sentry-event", "__sentry-breadcrumb1", "__sentry-breadcrumb2"
    return [(name, name, data) for name, data in zip(names, (event, first, second), strict=True)]


def test_the_crashpad_backend_sends_its_scope_as_message_pack(server, simple):
    newer = pack(crumb(3, data={"status": 200, "ratio": 0.5, "ok": True, "less": -1}))
    older = pack(crumb(1, category="ui", level="info", type="user")) + pack(crumb(2))
    parts = [("guid", "device-1"), *scope_parts(pack(SCOPE), newer, older), dump_part(simple.dump)]
    crash_id = post_minidump(server, *form(*parts))["id"]
    server.upload(simple.binary)
    report = server.crash(crash_id, is_named)  # so this is a report that was redone

    assert report["annotations"] == SCOPE_ANNOTATIONS | dict.fromkeys(
        ["guid", "install_id"], "device-1"
    )
    assert messages(report) == ["step 1", "step 2", "step 3"]
    assert report["breadcrumbs"][0] == {
        "timestamp": "2026-01-31T12:00:01.250000Z",
        "type": "user",
        "category": "ui",
        "level": "info",
        "message": "step 1",
        "data": None,
    }
    assert report["breadcrumbs"][2]["data"] == {"status": 200, "ratio": 0.5, "ok": True, "less": -1}
    unstored = server.request("POST", UNWIND, *form(*parts)).json()
    assert unstored["annotations"] == report["annotations"]

    empty = post_minidump(server, *form(*scope_parts(), dump_part(simple.dump)))
    assert empty["warnings"] == [] and "breadcrumbs" not in empty


def test_curl_sends_fields_or_a_bare_dump(server, simple, tmp_path):
    (tmp_path / "crash.dmp").write_bytes(simple.dump)
    url = f"{server.url}{MINIDUMP}?sentry_key={key_of(server.issue('submit'))}"

    def curl(*words):
        reply = run("curl", "-sSf", *words, url, cwd=tmp_path).stdout
        return server.crash(reply.removeprefix("CrashID=").strip())["annotations"]

    bare = curl("-H", "Content-Type: application/x-dmp", "--data-binary", "@crash.dmp")
    assert bare == {"product": "simple"}
    dump = "-F", "upload_file_minidump=@crash.dmp"
    text = json.dumps(SCOPE)
    assert curl(*dump, "--form-string", f"sentry={text}").items() >= SCOPE_ANNOTATIONS.items()
    pieces = "--form-string", f"sentry__2={text[40:]}", "--form-string", f"sentry__1={text[:40]}"
    assert curl(*dump, *pieces, "-F", "a=b").items() >= SCOPE_ANNOTATIONS.items()
    fields = "sentry[release]=@acme/app@2.0", "sentry[tags][mode]=safe", "sentry[user][id]=7"
    assert curl(*dump, *(word for field in fields for word in ("--form-string", field))) == {
        "product": "@acme/app",
        "version": "2.0",
        "install_id": "7",
        "release": "@acme/app@2.0",
        "mode": "safe",
        "user.id": "7",
    }
    assert curl(*dump, "-F", "sentry[release]=abc123")["version"] == "abc123"


@pytest.mark.parametrize(
    "damage",
    [b"\xc1", b"\xdd\xff\xff\xff\xff", b"\x91" * 5000, b"\xdb\x7f\xff\xff\xffab", b"\x80" * 300000],
    ids=["reserved", "huge array", "deep", "long string", "many"],
)
def test_damaged_message_pack_costs_only_itself(server, simple, damage):
    first = pack(crumb(1, message="caf\udce9", data={"nan": float("nan"), 5: "no key"}))
    parts = scope_parts(damage, first + damage[:5000], damage)
    report = post_minidump(server, *form(*parts, dump_part(simple.dump)))
    assert report["state"] == "processed"
    assert any("__sentry-breadcrumb2 was read only as far" in text for text in report["warnings"])
    if len(damage) <= 5000:
        (kept,) = report["breadcrumbs"]
        assert (kept["message"], kept["data"]) == ("caf\ufffd", {"nan": None})


def test_breadcrumbs_and_annotations_keep_to_the_limits(server, simple):
    event = SCOPE | {"tags": {f"tag{n}": "v" for n in range(5000)}, "dist": "é" * 40000}
    event["breadcrumbs"] = [crumb(n) for n in reversed(range(1200))]
    report = server.crash(send(server, envelope(item("event", event), dump_item(simple.dump))))
    assert messages(report) == [f"step {n}" for n in range(200, 1200)]
    assert len(report["annotations"]) == 1024 and report["annotations"]["dist"] == "é" * 32768
    assert report["annotations"]["user.id"] == "42" and len(report["warnings"]) == 3

    large = b"".join(pack(crumb(n, message="m" * 9000, data={"k": "d" * 9000})) for n in range(200))
    parts = scope_parts(b" " * (9 << 20), large)
    report = post_minidump(server, *form(*parts, dump_part(simple.dump)))
    assert 100 < len(report["breadcrumbs"]) < 128
    last = report["breadcrumbs"][-1]
    assert (last["timestamp"][14:19], len(last["message"]), last["data"]) == ("03:19", 8192, None)
    assert "__sentry-event was not read, as it is over 8 MiB" in report["warnings"]


@pytest.mark.parametrize("way", ["plain", "gzip", "deflate", "bytewise"])
def test_an_envelope_with_a_dump(server, simple, way):
    server.upload(simple.binary)
    log = b'line\n{"type":"attachment","length":1}\n\xff'
    body = envelope(
        item("session", {"status": "crashed"}, counted=False),
        attachment("C:\\logs\\app.log", log),
        attachment("empty", b""),
        dump_item(simple.dump),
        item("event", SCOPE | {"breadcrumbs": {"values": [crumb(1)]}}, counted=False),
    )
    sent = {
        "plain": body + b"\n",
        "gzip": gzip.compress(body),
        "deflate": zlib.compress(body),
        "bytewise": iter([*(body[n : n + 1] for n in range(400)), body[400:]]),
    }
    encoding = {"Content-Encoding": way} if way in ("gzip", "deflate") else {}
    report = server.crash(send(server, sent[way], encoding))
    assert is_named(report) and report["warnings"] == []
    assert report["annotations"].items() >= SCOPE_ANNOTATIONS.items()
    assert messages(report) == ["step 1"]
    assert [each["name"] for each in report["attachments"]] == [
        "__sentry-event",
        "app.log",
        "empty",
    ]
    assert download(server, report["id"]) == simple.dump
    assert download(server, report["id"], "attachments/app.log") == log
    assert eventually(lambda: not_stored(server)) == {"session": 1}


def test_one_id_is_one_crash_on_either_route(server, simple):
    report_id = uuid.uuid4()
    part = dump_part(simple.dump, f"{report_id}.dmp")
    first = post_minidump(server, *form(("prod", "notes"), part))["id"]
    body = envelope(item("event", SCOPE), dump_item(simple.dump), event_id=report_id.hex)
    assert send(server, body) == first and total(server) == 1


def test_other_items_are_counted_and_let_go(server):
    quoted = {"message": json.dumps({"instruction_addr": 1, "image_addr": 1, "debug_id": 1})}
    for body in [
        envelope(item("session", {}), item("session", {}), item("log", {"items": []})),
        envelope(item("event", SCOPE | quoted), attachment("screen.png", b"\x89PNG")),
        envelope(item("transaction", {}), item("made up", b"\0")),
        envelope(event_id=uuid.uuid4().hex, sent_at="2026-01-31T12:00:00Z"),
        b"",
    ]:
        assert send(server, body) is None
    counts = {"session": 2, "log": 1, "event": 1, "attachment": 1, "transaction": 1, "other": 1}
    eventually(lambda: not_stored(server) == counts | {"unreadable": 1})
    assert total(server) == 0 and files_in(server, "tmp") == []


def test_an_id_is_a_resend_only_within_its_product(server, simple):
    event_id = uuid.uuid4().hex

    def send_as(release):
        event = {"extra": {"release": "not@this"}, "message": 'a "{', "release": release}
        return send(
            server, envelope(item("event", event), dump_item(simple.dump), event_id=event_id)
        )

    first = send_as("@acmé/notes@1")
    assert send_as("@acmé/notes@2") == first != send_as("@acmé/mail@1")


def test_what_cannot_be_read_is_kept_with_the_reason(server, simple):
    dump, event = dump_item(simple.dump), json.dumps(SCOPE).encode()
    cut = event[: event.index(b"}") + 1]
    raw_deflate = zlib.compress(envelope(dump))[2:-4]
    for body, encoding, reason in [
        (b"not an envelope", "", "first line is not a JSON object"),
        (envelope(item("session", b"{}", length=1 << 30), dump), "", "in the middle of an item"),
        (envelope(item("session", b"{}", length=9), dump), "", "no item's header"),
        (envelope(item("event", event))[:-20], "", "in the middle of an item"),
        (envelope(item("event", cut, counted=False)), "", "event is not a whole JSON object"),
        (envelope(item("event", cut)), "", "event is not a whole JSON object"),
        (event, "", "JSON of another kind"),
        (b"\x1b squeezed", "br", "was not undone"),
        (raw_deflate, "deflate", "not gzip or zlib"),
    ]:
        crash = server.crash(send(server, body, {"Content-Encoding": encoding}))
        assert crash["state"] == "failed" and reason in crash["error"]
        assert download(server, crash["id"]) == body


def test_a_dump_that_is_bare_or_not_marked_is_processed(server, simple):
    server.upload(simple.binary)
    dump = simple.dump + b"\n" + envelope(dump_item(b"in its memory"), dsn="https://k@host/1")
    packed = gzip.compress(dump)
    for body, kept in [
        (iter([dump[:3], dump[3:]]), dump),
        (packed, packed),
        (envelope(attachment("crash.dmp", simple.dump)), simple.dump),
    ]:
        report = server.crash(send(server, body))
        assert is_named(report) and report["warnings"] == report["attachments"] == []
        assert download(server, report["id"]) == kept


def test_what_a_wrong_length_cuts_from_a_dump_is_kept_beside_it(server, simple):
    short = item("attachment", simple.dump, attachment_type="event.minidump", length=1000)
    crash_id = send(server, envelope(attachment("unparsed", b"its own"), short))
    assert download(server, crash_id) == simple.dump[:1000]
    assert download(server, crash_id, "attachments/unparsed.2").endswith(simple.dump[1000:])


def test_a_kept_envelope_holds_no_key(server):
    token = server.issue("submit")
    key = key_of(token)
    for padding in "", "x" * 20000:
        header = {"sdk": padding, "dsn": token["dsn"], "trace": {"public_key": key}}
        body = envelope(item("event", SCOPE), **header)[:-1]
        pieces = iter([body[n : n + 7] for n in range(0, len(body), 7)])
        expected = body
        for secret in token["dsn"], key:
            expected = expected.replace(secret.encode(), b"*" * len(secret))
        assert download(server, send(server, pieces, key=key)) == expected


def test_tags_do_not_pass_for_other_reporters_fields(server, simple):
    def annotations(**event):
        body = envelope(item("event", event), dump_item(simple.dump))
        return server.crash(send(server, body))["annotations"]

    names = "prod", "_productName", "ProductName", "ver", "_version", "Version", "guid"
    tags = dict.fromkeys(names, "tag") | {"ver": "1.0"}
    assert annotations(release="1.0", user={"id": "ada"}, tags=tags) == {
        "product": "simple",
        "version": "1.0",
        "install_id": "ada",
        "release": "1.0",
        "user.id": "ada",
    } | {f"tags.{name}": value for name, value in tags.items()}
    chosen = annotations(tags={"Version": "2", "version": "3", "product": "Mine"})
    assert chosen == {"product": "Mine", "version": "3", "tags.Version": "2"}


def test_an_envelope_is_named_where_a_snapshot_is_wanted(server, simple, tmp_path):
    path = tmp_path / "crash.envelope"
    settings = {"UNSPOOL_URL": server.url, "UNSPOOL_TOKEN": server.token}
    for header in {}, {"dsn": "https://k@host/1", "trace": "x" * 600}:
        path.write_bytes(envelope(dump_item(simple.dump), **header))
        for command in "walk", "submit":
            assert "a Sentry envelope" in unspool(command, path, status=1, env=settings).stderr


def test_a_damaged_envelope_keeps_its_dump_but_not_its_id(server, simple):
    event_id = uuid.uuid4().hex
    event, dump = item("event", SCOPE), dump_item(simple.dump)
    other = [attachment(name, b"so that it is no resend") for name in "abc"]
    whole = envelope(event, dump, event_id=event_id)
    for body, headers, warning in [
        (whole[:-9], {}, "ends in the middle of an item"),
        (gzip.compress(whole, 0)[:-30], GZIP, "gzip stream ends early"),
        (b"\n".join([b"{oops", event, dump]), {}, "first line is not a JSON object"),
        (envelope(b"x" * 99999, event, dump, other[0], event_id=event_id), {}, "no item's header"),
        (envelope(item("log", b"{}", length=-1), event, dump, other[1]), {}, "header"),
        (
            envelope(event, dump, other[2], *[item("log", b"")] * 3000),
            {},
            "the limit is 2,000 items",
        ),
    ]:
        report = server.crash(send(server, body, headers))
        assert any(warning in text for text in report["warnings"]), report["warnings"]
        assert (report["state"], report["annotations"]["product"]) == ("processed", "notes")
    assert server.crash(send(server, whole))["warnings"] == []

    report = server.crash(send(server, envelope(item("event", b'{"release": oops}'), dump)))
    assert "__sentry-event was not read: this is not valid JSON" in report["warnings"][0]


def test_no_change_to_an_envelope_is_refused_or_loses_a_worker(server, tmp_path):
    event = SelfWalked.make(tmp_path).event(breadcrumbs=[crumb(1)])
    sound = envelope(attachment("__sentry-breadcrumb1", pack(SCOPE)), item("event", event))
    chance, ids = random.Random(1), set()
    for _ in range(150):
        body = bytearray(sound)
        for _ in range(2):
            body[chance.randrange(len(body))] = chance.choice(b'\n"{}[]0129x-\xff\xdd')
        ids.add(send(server, bytes(body)))
    crashes = [server.crash(crash_id) for crash_id in ids - {None}]
    assert {crash["state"] for crash in crashes} == {"processed", "failed"}
    assert not any("worker" in crash.get("error", "") for crash in crashes)


def test_a_dump_that_cannot_be_read_is_kept_under_its_release(server):
    crash = server.crash(send(server, envelope(item("event", SCOPE), dump_item(b"MDMP"))))
    assert crash["state"] == "failed" and crash["error"]
    assert download(server, crash["id"]) == b"MDMP"
    assert crash["annotations"] == {"product": "notes", "version": "1.2.0+45", "install_id": "42"}
    (listed,) = server.request("GET", CRASHES).json()["items"]
    assert (listed["product"], listed["version"]) == ("notes", "1.2.0+45")


def test_the_reply_waits_for_no_worker(tmp_path, simple):
    with Server(tmp_path, "--workers", 1) as server:
        worker = start_worker(server)
        os.kill(worker, signal.SIGSTOP)
        crash_id = send(server, envelope(item("event", SCOPE), dump_item(simple.dump)))
        assert server.crash(crash_id, until=bool)["state"] == "queued"
        os.kill(worker, signal.SIGCONT)
        assert server.crash(crash_id)["annotations"]["product"] == "notes"


def test_a_cut_dump_that_is_still_queued_does_not_shut_out_the_whole(tmp_path, simple):
    def send_first(size, event_id):
        return send(server, envelope(dump_item(simple.dump[:size]), event_id=event_id))

    with Server(tmp_path, "--workers", 1) as server:
        worker = start_worker(server)
        os.kill(worker, signal.SIGSTOP)
        event_id = uuid.uuid4().hex
        cut, whole, late = (send_first(size, event_id) for size in (2000, None, 3000))
        os.kill(worker, signal.SIGCONT)
        assert cut != whole == late
        assert download(server, whole) == simple.dump
        server.crash(whole)
        assert send_first(4000, event_id) == whole


@pytest.mark.large
def test_an_event_too_large_to_read_is_kept(server):
    event = {"padding": "x" * (64 << 20)} | SCOPE
    crash = server.crash(send(server, gzip.compress(envelope(item("event", event)), 1), GZIP))
    assert crash["state"] == "failed" and "64 MiB" in crash["error"]


def test_limits_hold_for_what_an_envelope_inflates_to(tmp_path, simple):
    with Server(tmp_path, "--max-crash-size", "1M") as server:
        bomb = gzip.compress(envelope(dump_item(bytes(2 << 20))))
        assert "--max-crash-size" in problem(server.request("POST", ENVELOPE, bomb, GZIP), 413)

        logs = [attachment(f"{n}.log", b"text") for n in range(70)]
        crash_id = send(server, envelope(*logs, dump_item(simple.dump), item("event", SCOPE)))
        report = server.crash(crash_id)
        assert len(report["attachments"]) == 64 and report["annotations"]["product"] == "notes"
        assert "attachments were dropped" in report["warnings"][0]

        large = attachment("large", bytes(257 << 20))
        body = gzip.compress(envelope(large, dump_item(simple.dump + b"\0")), 1)
        report = server.crash(send(server, body, GZIP))
        assert report["attachments"] == [] and "256 MiB" in report["warnings"][0]


def test_keys_are_never_kept_and_a_pin_keeps_the_claim(server, simple):
    token = server.issue("submit", product="Pinned")
    key, dsn = key_of(token), token["dsn"]
    header = {"dsn": dsn, "trace": {"public_key": key}}
    body = envelope(item("event", SCOPE), dump_item(simple.dump), **header)
    problem(server.request("POST", ENVELOPE, body, ANONYMOUS), 401)
    ids = [send(server, body, key=key), send(server, body + b"\n" + envelope(**header), key=key)]
    ids.append(send(server, b"oops\n" + body + b"\n" + attachment("a", b""), key=key))
    body, headers = form(("sentry_key", "other"), ("dsn", dsn), dump_part(simple.dump))
    query = f"?sentry_key={key}&sentry_secret=hush&sentry_client=sentry.native/1"
    formed = post_minidump(server, body, headers | ANONYMOUS, query)
    assert formed["annotations"] == {"product": "Pinned", "sentry_client": "sentry.native/1"}

    for report in map(server.crash, ids):
        labels = report["annotations"]
        assert (labels["product"], labels["claimed_product"]) == ("Pinned", "notes")
        kept = [download(server, report["id"], "attachments/__sentry-event"), json.dumps(report)]
        assert key not in str(kept)
    assert key not in str(sql(server, "SELECT annotations, warnings FROM submissions"))
    assert key not in server.log


def test_keys_in_annotations_are_known_by_their_shape(server, simple):
    long, short = "0123456789abcdef" * 2, "abcd1234"
    secrets = [
        ("https://{}@h/project", long),
        ("https://{}@h/1", f"{long}:secret"),
        ("see https://{}@h:8000/under/42, please", short),
        *((f"https://h{route}?key={{}}", short) for route in ("/submit", MINIDUMP, ENVELOPE)),
        (f"https://h{CRASHES}?a=b&key={{}}", short),
    ]
    shown = {text.format(key): text.format("*" * len(key)) for text, key in secrets}
    for text in "ssh://operator@h/repo", "ssh://operator@h:22", "https://h/find?key=something":
        shown[text] = text
    tags = {f"tag{n}": text for n, text in enumerate(shown)}
    body = envelope(item("event", {"tags": tags}), dump_item(simple.dump))
    annotations = server.crash(send(server, body))["annotations"]
    assert {text: annotations[tag] for tag, text in tags.items()} == shown


@pytest.mark.large
def test_sentry_cli_sends_envelopes_and_events(server, tmp_path):
    walked = SelfWalked.make(tmp_path)
    server.upload(walked.binary)
    settings = {"SENTRY_DSN": server.issue("submit")["dsn"], "SENTRY_DISABLE_UPDATE_CHECK": "true"}

    def sentry_cli(*words):
        program = ROOT / "build" / "venv" / "bin" / "sentry-cli"
        run(program, *words, env=settings | {"HOME": str(tmp_path)}, cwd=tmp_path)

    event_id = str(uuid.uuid4())
    event = item("event", SCOPE | {"event_id": event_id, "user": {"id": "42"}})
    body = envelope(event, dump_item(walked.dump), attachment("app.log", b"hi"), event_id=event_id)
    (tmp_path / "crash.envelope").write_bytes(body)
    sentry_cli("send-envelope", "crash.envelope")
    sentry_cli("send-envelope", "--raw", "crash.envelope")
    assert total(server) == 1

    # Its own type for an event takes an ELF image under this older name.
    images = [
        image | {"type": "symbolic", "name": image["code_file"], "id": image["debug_id"]}
        for image in walked.images
    ]
    native = walked.event(user={"id": "42"}, contexts={}, debug_meta={"images": images})
    (tmp_path / "event.json").write_text(json.dumps(native))
    sentry_cli("send-event", "event.json")
    sentry_cli("send-event", "--message", "no crash")

    crashes = [server.crash(each["id"]) for each in server.request("GET", CRASHES).json()["items"]]
    assert [(crash["signature"], crash["annotations"]["version"]) for crash in crashes] == [
        ("next_cell", "1.2.0+45")
    ] * 2
    assert [crash["modules"][crash["main_module"]]["filename"] for crash in crashes] == [
        "walker"
    ] * 2
    assert download(server, crashes[1]["id"], "attachments/app.log") == b"hi"
    assert eventually(lambda: not_stored(server)) == {"event": 1}
