"""Runs a real unspoold on loopback, and talks HTTP to it."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import UNSPOOLD

PATIENCE = 60  # seconds; only a failing test ever waits this long


def eventually(probe):
    """Calls `probe` until it returns something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return result


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class Server:
    """`with Server(folder, *flags) as server:` starts it, and at the end checks a clean exit.

    Given a `store` of shared_store.py, it is one of that store's nodes.
    """

    store_for = None  # while set, it gives each data folder a shared store: see back_ends.py

    def __init__(self, data, *flags, env=None, command=(UNSPOOLD,), store=None):
        self.data = Path(data)
        self.store = store or (Server.store_for and Server.store_for(self.data))
        self.flags = [str(flag) for flag in flags]
        self.env = env or {}
        self.command = command
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, failure, *_):
        if self.process and failure:
            self.kill()
            print(self.log)
        elif self.process:
            self.stop()

    def launch(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("UNSPOOL_")}
        # A worker can open no file, so sanitizers have to report in the log.
        for name in filter(lambda name: name.endswith("SAN_OPTIONS"), inherited):
            inherited[name] += ":log_path=stderr"
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it outlives the process)
        self.process = subprocess.Popen(
            [*self.command, "--data", self.data, "--listen", "127.0.0.1:0", *self.flags],
            stdin=subprocess.DEVNULL,
            stderr=self._log,
            env=inherited | self.env | (self.store.env if self.store else {}),
        )
        self.url, port = eventually(self._announcement).groups()
        self.port = int(port)

    def start(self):
        """Starts it, or starts it again. The port is a new one each time."""
        self.launch()
        token_file = self.data / "admin-token"
        if self.store and not token_file.exists():
            token_file = self.store.token_file
        self.token = token_file.read_text().strip()
        if self.store:
            self.store.token_file = token_file
        return self

    def _announcement(self):
        assert self.process.poll() is None, f"unspoold did not start: {self.log}"
        return re.search(r'listening on (http://\S+:(\d+))(?:"\})?\n', self.log)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.wait()

    def wait(self):
        """Waits for an exit that has been asked for, and checks that it is a clean one."""
        try:
            status = self.process.wait(PATIENCE)
        finally:
            self.kill()
        assert status == 0, f"unspoold exited with {status}: {self.log}"

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process = None
        # A worker shares the log, and its findings do not show in the server's status.
        assert not re.search("Sanitizer|runtime error", self.log), self.log

    @property
    def log(self):
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def connect(self):
        """A bare connection, for tests that write their own HTTP."""
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def request(self, method, path, body=None, headers=None):
        """Sends the admin token, unless `headers` replaces Authorization or sets it to None."""
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, path, body, {k: v for k, v in headers.items() if v})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def issue(self, role, name=None, **members):
        """Makes a token, and returns all that the server says of it."""
        asked = {"name": name or f"a-{role}", "role": role} | members
        reply = self.request("POST", "/api/v1/tokens", json.dumps(asked))
        assert reply.status == 201, reply.body
        return reply.json()

    def upload(self, path):
        """Uploads a symbol file that the server does not hold yet, and returns its item."""
        reply = self.request("POST", f"/api/v1/symbols?name={path.name}", path.read_bytes())
        assert reply.status == 201, reply.body
        return reply.json()["items"][0]

    def crash(self, crash_id, until=lambda crash: crash["state"] != "queued"):
        """Reads a crash, once it has left the queue or meets another condition."""

        def probe():
            reply = self.request("GET", f"/api/v1/crashes/{crash_id}")
            assert reply.status == 200, reply.body
            return until(reply.json()) and reply.json()

        return eventually(probe)
