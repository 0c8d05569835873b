"""For tests that write their own HTTP."""

import http.client
import re
import socket
from pathlib import Path

from daemon import Reply

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
POST = b"POST /submit HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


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


def peak_mib(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10
