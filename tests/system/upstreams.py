"""Servers that symbols are fetched from: elfutils' debuginfod, and one that a test scripts."""

import http.server
import re
import socket
import subprocess
import threading
import urllib.request
from contextlib import contextmanager, suppress

from daemon import eventually
from harness import compile_program


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def debuginfod(folder, *options):
    """Serves the files and packages in a folder, and yields its URL once it has scanned them."""
    port = unused_port()
    url = f"http://127.0.0.1:{port}"

    def has_scanned():
        assert process.poll() is None, "debuginfod did not start"
        with suppress(OSError), urllib.request.urlopen(f"{url}/metrics") as reply:
            text = reply.read().decode()
            done = 'thread_work_total{role="traverse"} 1' in text
            return done and not re.search(r'(_pending|_busy)\{role="scan"\} [^0]', text)

    shim = compile_program(folder.parent / "shim.so", "bind_loopback.c", "-shared", "-D_GNU_SOURCE")
    command = ["env", f"LD_PRELOAD={shim}", "debuginfod", "-F", "-d:memory:", "-t0", "-g0"]
    command += [f"-p{port}", *options, folder]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(has_scanned)
            yield url
        finally:
            process.kill()


class ScriptedServer(http.server.ThreadingHTTPServer):
    """`answer(path)` gives a body, a status, or (status, headers, body). Paths are in `asked`."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), ScriptedHandler)
        self.answer = answer
        self.asked, self.bodies = [], []
        self.credentials = set()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class ScriptedHandler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.do_GET()

    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.credentials.add(self.headers["Authorization"])
        answer = self.server.answer(self.path)
        if not isinstance(answer, tuple):
            answer = (answer, {}, b"") if isinstance(answer, int) else (200, {}, answer)
        status, headers, body = answer
        with suppress(OSError):
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
