"""The limits on what is inside an upload, as the server applies them, to compressed ones too.

Those on an upload's own size are tested with its route, and the head's in test_server_http.py.
"""

import base64
import gzip
import io
import json
import struct
import tarfile

import pytest
from daemon import Server
from harness import run
from package_kit import nested, tar, zipped
from server_kit import (
    CRASHES,
    SYMBOLS,
    UNWIND,
    download,
    dump_part,
    files_in,
    form,
    json_snapshot,
    problem,
    submit,
    total,
)
from sym_kit import sym_text
from wire_kit import Wire, peak_mib, post_head

pytest_plugins = ["server_fixtures"]

MIB = 1 << 20
GZIP = {"Content-Encoding": "gzip"}
CODE, STACK = 0x400000, 0x7000_0000


def zeros(mib):
    return gzip.compress(bytes(MIB)) * mib


def report_of(server, snapshot):
    crash_id = submit(server, gzip.compress(snapshot, 1))
    server.crash(crash_id)
    text = server.request("GET", f"{CRASHES}/{crash_id}").body
    assert len(text) <= 32 * MIB
    return json.loads(text)


def deep_threads(count, depth):
    """They share one chain of frame pointers, and the last has crashed."""
    chain = b"".join(struct.pack("<QQ", STACK + 16 * (n + 1), CODE + 16) for n in range(depth))
    registers = {"rip": CODE + 8, "rsp": STACK, "rbp": STACK}
    return json_snapshot(
        threads=[
            {"id": n, "registers": registers, "crashed": n == count - 1} for n in range(count)
        ],
        modules=[{"path": "loop", "base": CODE, "size": 4096}],
        memory=[{"address": STACK, "base64": base64.b64encode(chain).decode()}],
    )


def walked(thread):
    return thread["frame_count"] + thread["frames_omitted"]


@pytest.mark.parametrize(
    ("route", "limit", "flag"),
    [("/submit", 4 << 30, "--max-crash-size"), (SYMBOLS, 16 << 30, "--max-symbol-size")],
)
def test_the_default_sizes(server, route, limit, flag):
    def ask(size):
        lines = b"Expect: 100-continue", f"Authorization: Bearer {server.token}".encode()
        with Wire(server) as wire:
            wire.send(post_head(size, *lines).replace(b"/submit", route.encode()))
            return wire.reply()

    assert ask(limit).status == 100
    assert flag in problem(ask(limit + 1), 413)


def test_a_bomb_is_stopped_at_the_limit_however_it_is_packed(tmp_path, simple):
    (plain := tmp_path / "plain").write_bytes(simple.dump + bytes(3 * MIB))
    squeezed = run("zstd", "-c", plain, text=False).stdout
    with Server(tmp_path / "data", "--max-crash-size", "2M", "--max-symbol-size", "2M") as server:
        for route, flag in (CRASHES, "--max-crash-size"), (SYMBOLS, "--max-symbol-size"):
            assert flag in problem(server.request("POST", route, zeros(1000), GZIP), 413)
        twice = gzip.compress(gzip.compress(plain.read_bytes()))
        for route in CRASHES, UNWIND:
            for body, headers in (squeezed, {}), (twice, GZIP), form(dump_part(squeezed)):
                reply = server.request("POST", route, body, headers)
                assert "--max-crash-size" in problem(reply, 413)
        assert total(server) == 0
        crash = server.crash(submit(server, squeezed))  # a reporter is not kept waiting to be told
        assert crash["state"] == "failed" and "--max-crash-size" in json.dumps(crash)


def test_gzip_that_yields_nothing_cannot_go_on_for_ever(tmp_path):
    with Server(tmp_path, "--max-crash-size", "1M") as server:
        reply = server.request("POST", "/submit", iter([gzip.compress(b"") * 100_000]), GZIP)
        assert "--max-crash-size" in problem(reply, 413)


@pytest.mark.large
def test_a_json_snapshot_may_be_64_mib(server):
    fits = json_snapshot().ljust(64 * MIB)
    assert server.request("POST", UNWIND, gzip.compress(fits, 1)).status == 200
    for headers in {}, GZIP:
        reply = server.request("POST", UNWIND, gzip.compress(fits + b" ", 1), headers)
        assert "64 MiB" in problem(reply, 413)


def test_an_archive_may_be_nested_3_deep(server, simple, tmp_path):
    def post(*packers):
        (folder := tmp_path / str(len(packers))).mkdir()
        package = nested(folder, simple.binary, *packers)
        return server.request("POST", f"{SYMBOLS}?name={package.name}", package.read_bytes())

    assert "nested more than 3 deep" in problem(post(tar, zipped, tar, zipped), 413)
    assert post(tar, zipped, tar).status == 201


@pytest.mark.large
def test_an_archive_may_have_100_000_entries(server, simple):
    with tarfile.open(fileobj=(last := io.BytesIO()), mode="w") as archive:
        archive.add(simple.binary, "app")

    def post(count):
        body = tarfile.TarInfo("empty").tobuf() * (count - 1) + last.getvalue()
        return server.request("POST", f"{SYMBOLS}?name=many.tgz", gzip.compress(body, 1))

    assert "more than 100000 entries" in problem(post(100_001), 413)
    assert post(100_000).status == 201


@pytest.mark.large
def test_threads_frames_and_the_report_are_cut_and_the_crashing_thread_is_not(server):
    report = report_of(server, deep_threads(40_000, 2000))
    crashed = report["crashing_thread"]
    assert (report["thread_count"], crashed["thread_id"], walked(crashed)) == (32_768, 39_999, 2001)
    assert (crashed["frame_count"], crashed["frames_omitted_at"]) == (896 + 128, 896)
    assert sum(walked(thread) for thread in report["threads"]) <= 4_000_000 + 32_768


@pytest.mark.large
def test_a_thread_is_walked_for_a_million_frames(server):
    crashed = report_of(server, deep_threads(1, 1_000_100))["crashing_thread"]
    assert (walked(crashed), crashed["stop_reason"]) == (1_000_000, "frame_limit")


@pytest.mark.large
def test_mappings_are_cut(server):
    modules = [{"path": "m", "base": 4096 * n, "size": 4096} for n in range(1, 262_146)]
    report = report_of(server, json_snapshot(modules=modules))
    assert any("262144" in warning for warning in report["warnings"]), report["warnings"]
    assert len(report["modules"]) <= 262_144


def test_names_are_cut_to_4_kib(server):
    symbols = sym_text(f"FUNC 0 100 0 {'f' * 9000}").encode()
    (item,) = server.request("POST", f"{SYMBOLS}?name=app.sym", symbols).json()["items"]
    # A build id's first 16 bytes, as a debug id orders them.
    guid = bytes.fromhex(item["debug_id"][:32])
    build_id = (guid[3::-1] + guid[5:3:-1] + guid[7:5:-1] + guid[8:]).hex()
    module = {"path": "p" * 9000, "base": 0x1000, "size": 4096, "build_id": build_id}
    frame = report_of(server, json_snapshot(modules=[module]))["crashing_thread"]["frames"][0]
    assert (frame["function"], frame["module"]) == ("f" * 4096, "p" * 4096)


def test_annotations_inside_a_snapshot_are_cut(server):
    annotations = {"big": "v" * 70_000} | {f"key{n}": "v" for n in range(1100)}
    report = report_of(server, json_snapshot(annotations=annotations))
    assert (len(report["annotations"]), len(report["annotations"]["big"])) == (1024, 65536)
    assert any("annotation" in warning for warning in report["warnings"])


@pytest.mark.large
def test_attachments_may_inflate_to_256_mib(server):
    parts = ("a", "vast", b"HERE"), ("b", "small", b"kept"), dump_part(json_snapshot())
    body, headers = form(*parts)
    start, end = map(gzip.compress, body.split(b"HERE"))
    crash = server.crash(submit(server, start + zeros(257) + end, headers | GZIP))
    assert [attachment["name"] for attachment in crash["attachments"]] == ["small"]
    assert download(server, crash["id"], "attachments/small") == b"kept"
    assert any("attachments were dropped" in warning for warning in crash["warnings"])
    assert files_in(server, "crashes") == [] and peak_mib(server) < 200
