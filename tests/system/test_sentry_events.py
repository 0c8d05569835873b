"""Native Sentry events, which have addresses and image ids but no dump."""

import json
import uuid

import pytest
from harness import functions, marked_line, walk
from made_up import BASE, Program
from sentry_kit import (
    SCOPE_ANNOTATIONS,
    WALKER,
    SelfWalked,
    attachment,
    crumb,
    dump_item,
    envelope,
    item,
    messages,
    send,
)
from server_kit import download, submit, total

pytest_plugins = ["server_fixtures"]

SIGNATURE = "next_cell"


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    return SelfWalked.make(tmp_path_factory.mktemp("walked"))


def walk_event(folder, event, *symbols):
    (folder / "event.json").write_text(json.dumps(event))
    return walk(folder / "event.json", *symbols)


def places(report):
    wanted = "module", "module_offset", "function", "file", "line", "inlines"
    return [[frame[key] for key in wanted] for frame in report["crashing_thread"]["frames"]]


def test_an_event_is_stored_redone_and_grouped_with_its_minidump(server, walked):
    event = walked.event(timestamp="2026-01-31T13:00:00.5+01:00", breadcrumbs=[crumb(2), crumb(1)])
    crash_id = send(server, envelope(item("event", event), attachment("app.log", b"hello")))
    dump_id = submit(server, walked.dump, query="?product=notes")
    bare = server.crash(crash_id)
    assert bare["signature"].startswith("walker+0x")
    assert bare["signature"].split(" | ")[0] == server.crash(dump_id)["signature"].split(" | ")[0]

    server.upload(walked.binary)
    report, of_dump = (
        server.crash(each, lambda crash: crash["signature"] == SIGNATURE)
        for each in (crash_id, dump_id)
    )
    assert places(report)[:2] == places(of_dump)[:2]
    first, second, *_ = report["crashing_thread"]["frames"]
    assert first["inlines"][0]["line"] == marked_line(WALKER, "next_cell")
    assert (second["function"], second["line"]) == ("main", marked_line(WALKER, "main"))
    assert {frame["unwound_by"] for frame in report["crashing_thread"]["frames"]} == {"context"}
    assert report["crashing_thread"]["stop_reason"] == "end_of_stack"
    assert report["crash_info"] == {"type": "SIGSEGV", "address": None, "crashing_thread": 0}
    assert report["crashed_at"] == "2026-01-31T12:00:00Z"
    assert report["annotations"].items() >= (SCOPE_ANNOTATIONS | {"install_id": "42"}).items()
    assert messages(report) == ["step 1", "step 2"]
    assert report["warnings"] == []
    assert json.loads(download(server, crash_id)) == event
    assert report["attachments"] == [{"name": "app.log", "size": 5}]
    (group,) = server.request("GET", "/api/v1/groups").json()["items"]
    assert (group["signature"], group["count"]) == (SIGNATURE, 2)


def test_a_resent_event_gets_its_first_id(server, walked):
    event_id = uuid.uuid4()
    first = send(server, envelope(item("event", walked.event()), event_id=event_id.hex))
    server.crash(first)
    again = envelope(item("event", walked.event(level="fatal")), event_id=str(event_id))
    assert send(server, again) == first
    other = envelope(item("event", walked.event()), event_id=uuid.uuid4().hex)
    assert send(server, other) != first
    assert total(server) == 2


def test_a_dump_is_no_resend_of_its_event(server, walked):
    event_id, event = uuid.uuid4().hex, item("event", walked.event())
    first = send(server, envelope(event, event_id=event_id))
    second = send(server, envelope(event, dump_item(walked.dump), event_id=event_id))
    assert first != second and download(server, second) == walked.dump

    event_id = uuid.uuid4().hex
    first = send(server, envelope(event, dump_item(walked.dump), event_id=event_id))
    assert send(server, envelope(event, event_id=event_id)) == first


@pytest.mark.parametrize(
    ("indent", "padding"), [(None, 0), (None, 20000), (1, 0)], ids=["short", "long", "indented"]
)
def test_an_event_with_no_envelope_is_processed(server, walked, indent, padding):
    server.upload(walked.binary)
    body = json.dumps(walked.event(padding="x" * padding), indent=indent).encode()
    report = server.crash(send(server, body))
    assert (report["signature"], report["warnings"]) == (SIGNATURE, [])
    assert download(server, report["id"]) == body


def test_a_large_event_is_read_from_its_file(server, walked):
    server.upload(walked.binary)
    event = {"padding": "x" * (2 << 20)} | walked.event()
    assert server.crash(send(server, envelope(item("event", event))))["signature"] == SIGNATURE
    report = server.crash(send(server, envelope(item("event", event), dump_item(walked.dump))))
    assert (report["signature"], report["annotations"]["product"]) == (SIGNATURE, "notes")


def test_the_event_stands_in_for_a_dump_that_cannot_be_read(server, walked):
    server.upload(walked.binary)
    crash_id = send(server, envelope(item("event", walked.event()), dump_item(b"")))
    report = server.crash(crash_id)
    assert report["signature"] == SIGNATURE
    assert "the dump cannot be read: this looks like an empty file" in report["warnings"][0]


@pytest.mark.parametrize("registers", [True, False], ids=["registers", "none"])
def test_the_reporters_own_frames_are_left_out(tmp_path, walked, registers):
    event = walked.event(walked.trace(from_handler=True, registers=registers))
    report = walk_event(tmp_path, event, walked.binary)
    assert places(report) == places(walk_event(tmp_path, walked.event(), walked.binary))
    assert (report["signature"], report["system_info"]["cpu_arch"]) == (SIGNATURE, "amd64")


def test_a_reporters_frame_is_known_however_long_its_name(tmp_path):
    names = [f"sentry_glue::{verb}({'std::vector<int>, ' * 20}int)" for verb in ("send", "report")]
    program = Program("app", [*names, "main"])
    (tmp_path / "app.sym").write_bytes(program.symbols())
    frames = [{"instruction_addr": BASE + program.offsets[name] + 16} for name in ("main", *names)]
    image = {"type": "elf", "code_file": "app", "code_id": program.code_id, "image_addr": BASE}
    event = {
        "platform": "native",
        "exception": {"values": [{"type": "Error", "stacktrace": {"frames": frames}}]},
        "debug_meta": {"images": [image | {"image_size": 4096}]},
    }
    report = walk_event(tmp_path, event, tmp_path / "app.sym")
    assert functions(report["threads"][0]) == ["main"]


def test_a_program_at_a_fixed_address_with_no_build_id_in_the_event(tmp_path):
    walked = SelfWalked.make(tmp_path, "-no-pie")
    for image in walked.images:
        del image["code_id"], image["image_size"]
    assert walk_event(tmp_path, walked.event(), walked.binary)["signature"] == SIGNATURE


def test_threads_and_how_their_frames_were_found(tmp_path, walked):
    trace = walked.trace()
    trace["frames"][-2]["trust"] = "fp"
    trace["frames"].insert(0, {"function": "has no address"})
    threads = [
        {"id": 7, "name": "idle", "stacktrace": {"frames": [{"instruction_addr": 4096}]}},
        {"id": "8", "name": "main", "crashed": True},
        {"id": 9, "name": "has no frames"},
    ]
    report = walk_event(tmp_path, walked.event(trace, threads={"values": threads}), walked.binary)
    assert [(t["thread_id"], t["thread_name"]) for t in report["threads"]] == [
        (7, "idle"),
        (8, "main"),
    ]
    assert report["crash_info"]["crashing_thread"] == 1
    assert report["crashing_thread"]["frames"][1]["unwound_by"] == "frame_pointer"
    assert report["threads"][0]["stop_reason"] == "memory_missing"


def test_addresses_that_are_adjusted_relative_or_repeated_for_inlines(tmp_path, walked):
    expected = walk_event(tmp_path, walked.event(), walked.binary)
    frames = [
        {"instruction_addr": frame["module_offset"], "addr_mode": "rel:0", "function": name}
        for frame in expected["crashing_thread"]["frames"][:2]
        for name in [*(inline["function"] for inline in frame["inlines"]), frame["function"]]
    ]
    trace = {"frames": frames[::-1], "instruction_addr_adjustment": "none"}
    assert places(walk_event(tmp_path, walked.event(trace), walked.binary)) == places(expected)[:2]


def test_a_deep_stack_keeps_both_ends(tmp_path, walked):
    trace = walked.trace()
    depth = len(trace["frames"]) + 5000
    trace["frames"][-1:-1] = [trace["frames"][-2]] * 5000
    thread = walk_event(tmp_path, walked.event(trace), walked.binary)["crashing_thread"]
    assert (thread["frame_count"], thread["frames_omitted"]) == (1024, depth - 1024)
    assert (functions(thread)[0], functions(thread)[-1]) == ("sum_row", "_start")


@pytest.mark.parametrize(
    ("image", "number", "expected"),
    [
        (
            {"type": "pe", "arch": "x86_64", "code_id": "5AB380779000", "debug_id": "{}-1a"},
            0xC0000005,
            ["Windows NT", "amd64", "EXCEPTION_ACCESS_VIOLATION", "5ab380779000", "{}1a"],
        ),
        ({"type": "macho", "debug_id": "{}"}, 10, ["Mac OS X", None, "SIGBUS", "{1}", "{}0"]),
    ],
    ids=["windows", "macos"],
)
def test_other_systems(tmp_path, image, number, expected):
    guid = uuid.uuid4()
    image = image | {"debug_id": image["debug_id"].format(guid), "code_file": "app"}
    exception = {
        "type": "SIGBUS",
        "mechanism": {"meta": {"signal": {"number": number}}},
        "stacktrace": {"frames": [{"instruction_addr": "0x10020"}]},
    }
    images = [image | {"image_addr": "0x10000", "image_size": 4096}]
    report = walk_event(tmp_path, {"exception": [exception], "debug_meta": {"images": images}})
    system, (module,) = report["system_info"], report["modules"]
    found = [system["os"], system["cpu_arch"], report["crash_info"]["type"]]
    assert [*found, module["code_id"], module["debug_id"]] == [
        text and text.format(guid.hex.upper(), guid.hex) for text in expected
    ]
    assert (report["signature"], report["crash_info"]["address"]) == ("app+0x20", None)


def test_odd_values_cost_only_themselves(server, walked):
    server.upload(walked.binary)
    deep = json.loads("[" * 60 + "]" * 60)
    odd = {"extra": {"huge": 2**64 - 1, "deep": deep}, "user": 5, "tags": [["a", "b"], 3, []]}
    odd |= {"breadcrumbs": {"values": [7, {"timestamp": 1e300, "data": 1}]}, "threads": [1, None]}
    report = server.crash(send(server, envelope(item("event", walked.event(**odd)))))
    assert (report["signature"], report["annotations"]["a"]) == (SIGNATURE, "b")
    assert [(each["timestamp"], each["data"]) for each in report["breadcrumbs"]] == [(None, None)]

    broken = walked.event({"frames": [{"instruction_addr": "nowhere"}]})
    crash = server.crash(send(server, envelope(item("event", broken))))
    assert crash["state"] == "failed" and "no stack trace" in crash["error"]
