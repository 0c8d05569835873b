"""Runs the CLI on a terminal, and against a server that is told when to be busy."""

import fcntl
import http.server
import os
import pty
import struct
import subprocess
import termios
import threading
from contextlib import contextmanager, suppress

from harness import UNSPOOL


def on_terminal(*arguments, columns=80):
    """Returns all that the terminal was sent."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    shown = b""
    with subprocess.Popen([UNSPOOL, *arguments], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with suppress(OSError):
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")


@contextmanager
def relay(server, interfere):
    """Yields a URL that leads to the server, unless `interfere` gives a status and headers for a
    request's path. A status of 0 hangs up."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if refusal := interfere(self.path):
                (status, headers), content = refusal, b'{"detail": "not now"}'
            else:
                reply = server.request(self.command, self.path, body, dict(self.headers))
                status, headers, content = reply.status, {}, reply.body
            if status:
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

        def do_GET(self):
            self.answer()

        def do_POST(self):
            self.answer()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as front:
        threading.Thread(target=front.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{front.server_port}"
        finally:
            front.shutdown()
