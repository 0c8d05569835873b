"""The limits on what is inside an upload, as the server applies them, to compressed ones too.

Those on an upload's own size are tested with its route, the head's in test_server_http.py, and
those that the CLI shares in test_limits.py.
"""

import gzip
import io
import json
import tarfile
import time

import pytest
from cost_kit import Cost, capped_server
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
from wire_kit import POST, Wire, post_head

pytest_plugins = ["server_fixtures"]

MIB = 1 << 20
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture
def server(tmp_path):
    with capped_server(tmp_path, Cost(seconds=10, mib=100), Cost(seconds=10, mib=300)) as running:
        yield running


def zeros(mib):
    return gzip.compress(bytes(MIB)) * mib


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


def with_attachment_of_256_mib(server, more, *others):
    body, headers = form(("a", "vast", b"HERE" + bytes(more)), *others, dump_part(json_snapshot()))
    start, end = map(gzip.compress, body.split(b"HERE"))
    return server.crash(submit(server, start + zeros(256) + end, headers | GZIP))


@pytest.mark.large
def test_attachments_may_inflate_to_256_mib(server):
    crash = with_attachment_of_256_mib(server, 1, ("b", "small", b"kept"))
    assert [attachment["name"] for attachment in crash["attachments"]] == ["small"]
    assert download(server, crash["id"], "attachments/small") == b"kept"
    assert any("attachments were dropped" in warning for warning in crash["warnings"])
    assert files_in(server, "crashes") == []
    crash = with_attachment_of_256_mib(server, 0)
    assert crash["attachments"] == [{"name": "vast", "size": 256 * MIB}]


@pytest.mark.parametrize("count", [64, 65])
def test_a_crash_may_have_64_attachments(server, count):
    files = ((f"a{n}", f"{n}.log", b"x") for n in range(count))
    crash = server.crash(submit(server, *form(*files, dump_part(json_snapshot()))))
    assert len(crash["attachments"]) == 64
    assert any("attachments were dropped" in text for text in crash["warnings"]) == (count > 64)


def test_a_symbol_file_may_inflate_to_the_limit_exactly(tmp_path):
    fits = sym_text("FUNC 0 10 0 f").encode().ljust(2 * MIB, b"\n")
    with Server(tmp_path, "--max-symbol-size", "2M") as server:
        for headers in {}, GZIP:
            reply = server.request("POST", SYMBOLS, gzip.compress(fits + b"\n"), headers)
            assert "--max-symbol-size" in problem(reply, 413)
        assert server.request("POST", SYMBOLS, gzip.compress(fits)).status == 201


@pytest.mark.soak
def test_a_connection_may_stall_for_60_seconds(server):
    with Wire(server) as wire:
        wire.socket.settimeout(600)
        started = time.monotonic()
        wire.send(POST)
        assert "--stall-timeout" in problem(wire.reply(), 408)
        assert time.monotonic() - started > 59
