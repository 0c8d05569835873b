"""HTTP as it goes over the wire."""

import gzip
import http.client
import random
import re
import signal
import socket
from contextlib import closing
from pathlib import Path

import pytest
from daemon import Reply, Server, eventually
from server_kit import CRASHES, download, files_in, json_snapshot, problem, submit, total

pytest_plugins = ["server_fixtures"]

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
POST = b"POST /submit HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("http"), "--open-submit") as server:
        yield server


class Wire:
    def __init__(self, server):
        self.socket = server.connect()
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.input = self.socket.makefile("rb")
        self.send = self.socket.sendall

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.input.close()
        self.socket.close()

    def reply(self, has_body=True):
        status = int(self.input.readline().split()[1])
        headers = http.client.parse_headers(self.input)
        assert status == 100 or "Content-Length" in list(headers)  # in this very case
        size = int(headers["Content-Length"]) if has_body and status != 100 else 0
        return Reply(status, headers, self.input.read(size))

    def is_closed(self):
        return self.input.read() == b""


def post_head(size, *lines):
    return POST + b"".join(line + b"\r\n" for line in lines) + b"Content-Length: %d\r\n\r\n" % size


def id_in(reply):
    assert reply.status == 200, reply.body
    return reply.body.decode().removeprefix("CrashID=bp-").strip()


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


BAD_REQUESTS = {
    "not HTTP": (400, b"\x16\x03\x01\x02\x00\x01\x00\x01"),
    "bare CR": (400, POST + b"A: b\rContent-Length: 0\r\n\r\n"),
    "bare LF": (400, POST + b"A: b\nContent-Length: 0\r\n\r\n"),
    "folded header": (400, POST + b"A: b\r\n c\r\n\r\n"),
    "space in a name": (400, POST + b"Content-Length : 0\r\n\r\n"),
    "no host": (400, b"GET /healthz HTTP/1.1\r\n\r\n"),
    "two hosts": (400, POST + b"Host: other\r\n\r\n"),
    "two lengths": (400, post_head(1, b"Content-Length: 2") + b"xx"),
    "length and chunks": (400, post_head(5, b"Transfer-Encoding: chunked") + b"0\r\n\r\n"),
    "negative length": (400, POST + b"Content-Length: -1\r\n\r\n"),
    "long chunk": (400, CHUNKED + b"1\r\nabc0\r\n\r\n"),
    "chunk size": (400, CHUNKED + b"g\r\n"),
    "other coding": (501, POST + b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"),
    "expectation": (417, post_head(0, b"Expect: miracles")),
    "version": (505, b"GET /healthz HTTP/2.0\r\nHost: x\r\n\r\n"),
    "endless trailers": (431, CHUNKED + b"1\r\na\r\n0\r\n" + b"A: b\r\n" * 20000),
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
    def peak_mib():
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10

    block = random.Random(1).randbytes(1 << 20)
    with Server(tmp_path) as server:
        assert download(server, submit(server, block * 2)) == block * 2
        before = peak_mib()
        assert download(server, submit(server, iter([block] * 128))) == block * 128
        assert peak_mib() - before < 64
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
