"""HTTP as it goes over the wire."""

import gzip
import os
import random
import signal
import socket
from contextlib import closing

import pytest
from daemon import Server, eventually
from server_kit import CRASHES, download, files_in, json_snapshot, problem, submit, total
from wire_kit import CHUNKED, HEALTH, POST, Wire, id_in, peak_mib, post_head

pytest_plugins = ["server_fixtures"]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("http"), "--open-submit") as server:
        yield server


def test_pipelined_requests_are_answered_in_order(shared):
    bodies = [b"body %d" % n for n in range(20)]
    with Wire(shared) as wire:
        wire.send(b"".join(post_head(len(body)) + body + b"\r\n" + HEALTH for body in bodies))
        wire.socket.shutdown(socket.SHUT_WR)
        for body in bodies:
            assert download(shared, id_in(wire.reply())) == body
            assert wire.reply().json() == {"status": "ok"}
        assert wire.is_closed()


def test_a_request_may_come_a_byte_at_a_time(shared):
    zipped = gzip.compress(b"two ") + gzip.compress(b"members")
    request = POST + b"Empty:\r\nContent-Encoding: gzip \r\nTransfer-Encoding: chunked\r\n\r\n"
    request += b"".join(b"%x;x=y\r\n%s\r\n" % (len(p), p) for p in (zipped[:9], zipped[9:]))
    with Wire(shared) as wire:
        for byte in request + b"0\r\nTrailer: ignored\r\n\r\n":
            wire.send(bytes([byte]))
        assert download(shared, id_in(wire.reply())) == b"two members"
        wire.send(HEALTH)
        assert wire.reply().status == 200


def test_head_has_the_length_and_no_body(shared):
    key = f"Authorization: Bearer {shared.token}"
    with Wire(shared) as wire:
        for size in 10, 2 << 20:
            path = f"{CRASHES}/{submit(shared, bytes(size))}/raw"
            wire.send(f"HEAD {path} HTTP/1.1\r\nHost: x\r\n{key}\r\n\r\n".encode() + HEALTH)
            assert wire.reply(has_body=False).headers["Content-Length"] == str(size)
            assert wire.reply().json() == {"status": "ok"}


def test_a_connection_closes_when_the_client_asks(shared):
    for request in b"GET /healthz HTTP/1.0\r\n\r\n", HEALTH[:-2] + b"Connection: close\r\n\r\n":
        with Wire(shared) as wire:
            wire.send(b"GET http://x/healthz HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
            assert wire.reply().headers["Connection"] == "keep-alive"
            wire.send(request)
            assert wire.reply().headers["Connection"] == "close"
            assert wire.is_closed()


def test_an_offer_to_upgrade_is_passed_over(shared):
    with Wire(shared) as wire:
        offer = b"Connection: Upgrade\r\nUpgrade: h2c"
        wire.send(post_head(7, offer) + b"upgrade" + HEALTH[:-2] + offer + b"\r\n\r\n" + HEALTH)
        assert download(shared, id_in(wire.reply())) == b"upgrade"
        assert [wire.reply().status, wire.reply().status] == [200, 200]


def test_a_body_is_asked_for_only_if_it_is_wanted(shared):
    expect = b"Expect: 100-continue"
    with Wire(shared) as wire:
        wire.send(post_head(4, expect))
        assert wire.reply().status == 100
        wire.send(b"body")
        assert wire.reply().status == 200
        wire.send(post_head(5 << 30, expect))
        assert "--max-crash-size" in problem(wire.reply(), 413)
        assert wire.is_closed()
    with Wire(shared) as wire:
        wire.send(post_head(4, expect).replace(b"/submit", b"/api/v1/symbols"))
        problem(wire.reply(), 401)


def test_a_refusal_reaches_a_client_that_reads_only_after_sending(shared):
    reply = shared.request("POST", "/api/v1/symbols", bytes(32 << 20), {"Authorization": None})
    problem(reply, 401)


def with_length(value):
    return POST + b"Content-Length:%s\r\n\r\n12345" % value


def with_coding(*values, version=b"1.1"):
    lines = b"".join(b"Transfer-Encoding:%s\r\n" % value for value in values)
    return POST.replace(b"1.1", version) + lines + b"\r\n0\r\n\r\n"


def with_chunk(size_line):
    return CHUNKED + size_line + b"a\r\n0\r\n\r\n"


BAD_REQUESTS = {
    "not HTTP": (400, b"\x16\x03\x01\x02\x00\x01\x00\x01"),
    "no version": (505, b"GET /healthz\r\n\r\n"),
    "version": (505, b"GET /healthz HTTP/2.0\r\nHost: x\r\n\r\n"),
    "other protocol": (400, b"GET /healthz RTSP/1.0\r\nHost: x\r\n\r\n"),
    "tab in the request line": (400, HEALTH.replace(b" /", b"\t/")),
    "tab in the target": (400, HEALTH.replace(b"/healthz", b"/healthz?a\tb")),
    "two spaces in the request line": (400, HEALTH.replace(b" /", b"  /")),
    "bare LF after the request line": (400, HEALTH.replace(b"\r\n", b"\n", 1)),
    "bare CR": (400, POST + b"A: b\rContent-Length: 0\r\n\r\n"),
    "bare LF": (400, POST + b"A: b\nContent-Length: 0\r\n\r\n"),
    "bare LF ends the head": (400, POST + b"\n"),
    "bare CR ends the head": (400, POST + b"\rX"),
    "NUL in a value": (400, POST + b"A: b\0c\r\n\r\n"),
    "folded header": (400, POST + b"A: b\r\n c\r\n\r\n"),
    "folded with a tab": (400, POST + b"Transfer-Encoding:\r\n\tchunked\r\n\r\n0\r\n\r\n"),
    "space before the first header": (400, HEALTH.replace(b"Host", b" Host")),
    "space before a colon": (400, POST + b"Content-Length : 0\r\n\r\n"),
    "space before the coding's colon": (400, CHUNKED.replace(b"g:", b"g :") + b"0\r\n\r\n"),
    "tab before a colon": (400, POST + b"Content-Length\t: 0\r\n\r\n"),
    "no colon": (400, POST + b"Content-Length\r\n\r\n"),
    "no name": (400, POST + b": 0\r\n\r\n"),
    "no host": (400, b"GET /healthz HTTP/1.1\r\n\r\n"),
    "two hosts": (400, POST + b"Host: other\r\n\r\n"),
    "one host twice": (400, POST + b"host: localhost\r\n\r\n"),
    "two lengths": (400, post_head(1, b"Content-Length: 2") + b"xx"),
    "one length twice": (400, post_head(2, b"Content-Length: 2") + b"xx"),
    "list of lengths": (400, with_length(b" 5, 5")),
    "negative length": (400, with_length(b" -1")),
    "signed length": (400, with_length(b" +5")),
    "hexadecimal length": (400, with_length(b" 0x5")),
    "spaced length": (400, with_length(b" 0 5")),
    "empty length": (400, with_length(b"")),
    "length past 64 bits": (400, with_length(b" %d" % (2**64 + 5))),
    "length of 64 bits": (413, with_length(b" %d" % (2**64 - 1))),
    "length and chunks": (400, post_head(5, b"Transfer-Encoding: chunked") + b"0\r\n\r\n"),
    "chunks and length": (400, with_coding(b" chunked\r\nContent-Length: 5")),
    "length and an empty coding": (400, post_head(5, b"Transfer-Encoding:") + b"0\r\n\r\n"),
    "length and identity": (400, post_head(5, b"Transfer-Encoding: identity") + b"0\r\n\r\n"),
    "two codings": (400, with_coding(b" chunked", b" chunked")),
    "chunks in HTTP/1.0": (400, with_coding(b" chunked", version=b"1.0")),
    "other coding": (501, with_coding(b" gzip, chunked")),
    "chunked twice": (400, with_coding(b" chunked, chunked")),
    "chunked first": (400, with_coding(b" chunked, identity")),
    "identity": (501, with_coding(b" identity")),
    "nearly chunked": (501, with_coding(b" xchunked")),
    "quoted coding": (501, with_coding(b' "chunked"')),
    "coding with a parameter": (501, with_coding(b" chunked;q=1")),
    "empty coding": (501, with_coding(b"")),
    "vertical tab in the coding": (400, with_coding(b"\vchunked")),
    "long chunk": (400, CHUNKED + b"1\r\nabc0\r\n\r\n"),
    "bare LF after a chunk": (400, CHUNKED + b"1\r\na\n0\r\n\r\n"),
    "chunk size": (400, with_chunk(b"g\r\n")),
    "no chunk size": (400, with_chunk(b"\r\n")),
    "signed chunk size": (400, with_chunk(b"+1\r\n")),
    "negative chunk size": (400, with_chunk(b"-1\r\n")),
    "prefixed chunk size": (400, with_chunk(b"0x1\r\n")),
    "space before a chunk size": (400, with_chunk(b" 1\r\n")),
    "space in a chunk size": (400, with_chunk(b"1 0\r\n")),
    "chunk size past 64 bits": (400, with_chunk(b"10000000000000001\r\n")),
    "bare LF after a chunk size": (400, with_chunk(b"1\n")),
    "bare CR after a chunk size": (400, with_chunk(b"1\rX")),
    "bare LF in an extension": (400, with_chunk(b"1;a\nb\r\n")),
    "line in a quoted extension": (400, with_chunk(b'1;a="\r\nb"\r\n')),
    "endless chunk size": (431, with_chunk(b"0" * 70000 + b"1\r\n")),
    "endless extension": (431, with_chunk(b"1;" + b"a" * 70000 + b"\r\n")),
    "endless extensions": (431, CHUNKED + (b"1;" + b"a" * 1000 + b"\r\na\r\n") * 100),
    "endless trailers": (431, CHUNKED + b"1\r\na\r\n0\r\n" + b"A: b\r\n" * 20000),
    "folded trailer": (400, CHUNKED + b"0\r\nA: b\r\n c\r\n\r\n"),
    "bare LF ends the trailers": (400, CHUNKED + b"0\r\n\n"),
    "length in a trailer": (400, CHUNKED + b"0\r\nContent-Length: 5\r\n\r\n"),
    "tunnel with a body": (501, b"CONNECT x:1 HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n"),
    "expectation": (417, post_head(0, b"Expect: miracles")),
}


@pytest.mark.parametrize("name", BAD_REQUESTS)
def test_bad_framing_is_refused_and_ends_the_connection(shared, name):
    status, request = BAD_REQUESTS[name]
    before = total(shared)
    with Wire(shared) as wire:
        wire.send(request + HEALTH)
        problem(wire.reply(), status)
        assert wire.is_closed()
    assert total(shared) == before


def test_a_body_may_come_in_any_number_of_tiny_chunks(shared):
    with Wire(shared) as wire:
        wire.send(CHUNKED + b"1\r\nt\r\n" * 100_000 + b"0\r\n\r\n")
        assert download(shared, id_in(wire.reply())) == b"t" * 100_000


def test_a_head_may_be_64_kib_and_no_more(shared):
    def head_of(size):
        return (HEALTH[:-2] + b"Padding: ").ljust(size - 4, b"x") + b"\r\n\r\n"

    with Wire(shared) as wire:
        wire.send(head_of(65536) + head_of(65537))
        assert wire.reply().status == 200
        assert "64 KiB" in problem(wire.reply(), 431)


def test_native_routes_refuse_a_damaged_encoding(shared):
    zipped = gzip.compress(json_snapshot())
    for body, encoding, status, words in [
        (zipped[:-4], "gzip", 400, "ends early"),
        (zipped[:-8] + bytes(8), "gzip", 400, "damaged"),
        (json_snapshot(), "gzip", 400, "not gzip"),
        (json_snapshot(), "br", 415, "use gzip"),
    ]:
        reply = shared.request("POST", CRASHES, body, {"Content-Encoding": encoding})
        assert words in problem(reply, status)


def test_a_large_body_does_not_pass_through_memory(tmp_path):
    block = random.Random(1).randbytes(1 << 20)
    # AddressSanitizer would otherwise hold on to each piece after it is freed.
    env = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=4"}
    with Server(tmp_path, env=env) as server:
        assert download(server, submit(server, block * 2)) == block * 2
        before = peak_mib(server)
        assert download(server, submit(server, iter([block] * 128))) == block * 128
        assert peak_mib(server) - before < 64
    for path in files_in(server, "crashes"):
        path.unlink()


def test_a_client_that_leaves_leaves_nothing(server):
    key = f"Authorization: Bearer {server.token}".encode()
    with Wire(server) as wire:
        wire.send(post_head(8 << 20, key) + bytes(2 << 20))
        eventually(lambda: files_in(server, "tmp"))
    eventually(lambda: not files_in(server, "tmp"))
    assert total(server) == 0

    path = f"{CRASHES}/{submit(server, bytes(16 << 20))}/raw".encode()
    with Wire(server) as wire:
        wire.send(b"GET %s HTTP/1.1\r\nHost: x\r\n%s\r\n\r\n" % (path, key))
        assert wire.reply(has_body=False).status == 200
    server.stop()  # which would wait for a download that still held on


def test_a_stalled_connection_is_closed(tmp_path):
    with (
        Server(tmp_path, "--open-submit", "--stall-timeout", 1) as server,
        Wire(server) as silent,
        Wire(server) as in_head,
        Wire(server) as in_body,
    ):
        in_head.send(POST)
        in_body.send(post_head(10) + b"half")
        assert silent.is_closed()
        for wire in in_head, in_body:
            assert "--stall-timeout" in problem(wire.reply(), 408)
            assert wire.is_closed()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_what_is_in_flight_finish(tmp_path, number):
    snapshot = json_snapshot()
    head = post_head(len(snapshot), b"Expect: 100-continue").replace(b"/submit", CRASHES.encode())
    with Server(tmp_path, "--no-auth") as server:
        with Wire(server) as idle, Wire(server) as busy:
            idle.send(HEALTH)
            busy.send(head)
            assert (idle.reply().status, busy.reply().status) == (200, 100)
            server.process.send_signal(number)
            assert idle.is_closed()
            with pytest.raises(ConnectionRefusedError), closing(server.connect()):
                pass
            busy.send(snapshot)
            reply = busy.reply()
        assert (reply.status, reply.headers["Connection"]) == (201, "close")
        server.wait()
        assert download(server.start(), reply.json()["id"]) == snapshot
