"""Real PostgreSQL and S3 servers on loopback, which keep their ports and data across a restart.

`with` starts one, and afterwards ends it and removes its data. None outlives the tests' process.
"""

import hashlib
import http.client
import itertools
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import sigv4
from conda_kit import installed
from harness import run

HOST = "127.0.0.1"
SEAWEEDFS = "4.18"
START_SECONDS = 90

# The kernel signals a child when the thread that made it ends, so one lasting thread makes all.
PARENT = ThreadPoolExecutor(1)


class Server:
    """A process with a folder and ports of its own."""

    last_signal = signal.SIGKILL

    def __init__(self):
        # Not under pytest's folder, which no other user can enter.
        self.folder = Path(tempfile.mkdtemp(prefix=f"unspool-{type(self).__name__.lower()}-"))
        self.remove_folder = weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self.as_owner = {"cwd": self.folder}
        self.reservations = []
        self.process = None
        (self.folder / "log").touch()

    def reserve_port(self):
        """A socket that never listens refuses connections, and keeps the port from others."""
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        self.reservations.append(holder)
        return holder.getsockname()[1]

    @property
    def pid(self):
        return self.process.pid

    @property
    def log(self):
        """The text of every run so far."""
        return (self.folder / "log").read_text(errors="replace")

    def launch(self, command, is_ready, env=None):
        assert not self.process, "it is running already"
        with open(self.folder / "log", "ab") as log:
            self.process = PARENT.submit(
                subprocess.Popen,
                ["setpriv", "--pdeathsig", self.last_signal.name, *map(str, command)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=env,
                **self.as_owner,
            ).result()
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.end(self.last_signal)
                raise AssertionError(f"{command[0]} did not start:\n{self.log[-4000:]}")
            time.sleep(0.02)
        return self

    def end(self, how):
        if self.process:
            self.process.send_signal(how)
            self.process.send_signal(signal.SIGCONT)  # a test may have frozen it
            self.process.wait(60)
            self.process = None

    def close(self):
        self.end(self.last_signal)
        for holder in self.reservations:
            holder.close()
        self.remove_folder()

    def __enter__(self):
        return self if self.process else self.start()

    def __exit__(self, *_):
        self.close()


def postgres_programs():
    found = list(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    assert found, "this test needs PostgreSQL: install Debian's postgresql"
    return max(found, key=lambda path: float(path.parts[-3])).parent


class Postgres(Server):
    """Settings are those of postgresql.conf, and may be changed in `settings` between runs."""

    last_signal = signal.SIGQUIT  # unlike SIGKILL, this frees its shared memory
    user = "unspool"

    def __init__(self, **settings):
        super().__init__()
        self.programs = postgres_programs()
        self.port = self.reserve_port()
        self.data = self.folder / "data"
        self.numbers = itertools.count(1)
        self.spares = []  # the URLs of databases that are empty again
        # No test cuts the power, so nothing that was written is lost without fsync.
        self.settings = {"fsync": "off", "shared_buffers": "32MB"} | settings
        if os.geteuid() == 0:
            owner = pwd.getpwnam("postgres")
            os.chown(self.folder, owner.pw_uid, owner.pw_gid)
            self.as_owner |= {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}

    def start(self):
        if not self.data.exists():
            options = ("--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")
            run(self.programs / "initdb", *options, "-U", self.user, self.data, **self.as_owner)
        place = {"listen_addresses": HOST, "port": self.port, "unix_socket_directories": ""}
        options = [f"--{name}={value}" for name, value in (self.settings | place).items()]
        return self.launch([self.programs / "postgres", "-D", self.data, *options], self.is_ready)

    def is_ready(self):
        try:
            words = (self.data / "postmaster.pid").read_text().split()
        except FileNotFoundError:
            return False
        return words[:1] == [str(self.pid)] and words[-1] == "ready"

    def stop(self, mode="fast"):
        self.end({"fast": signal.SIGINT, "immediate": signal.SIGQUIT}[mode])

    def url(self, name):
        return f"postgresql://{self.user}@{HOST}:{self.port}/{name}"

    def sql(self, statement, database="postgres"):
        """What psql prints: a line a row, with | between columns. Takes a name or a URL."""
        url = self.url(database.rpartition("/")[2])
        options = ("--no-psqlrc", "--quiet", "--no-align", "--tuples-only")
        return run(self.programs / "psql", *options, "-c", statement, url).stdout.rstrip("\n")

    def create_database(self, name=None):
        name = name or f"test_{next(self.numbers)}"
        self.sql(f'CREATE DATABASE "{name}"')
        return self.url(name)


class Seaweed(Server):
    """SeaweedFS, as an S3 server."""

    key_id, secret, region = "test-key", "test/secret+of-seaweed", "us-east-1"

    def __init__(self):
        super().__init__()
        self.weed = installed("seaweedfs", SEAWEEDFS) / "bin" / "weed"
        self.ports = {
            f"{part}.{kind}": self.reserve_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("port", "port.grpc")
        }
        self.port = self.ports["s3.port"]
        self.endpoint = f"http://{HOST}:{self.port}"
        self.env = {
            "AWS_ACCESS_KEY_ID": self.key_id,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": self.region,
            "AWS_ENDPOINT_URL": self.endpoint,
        }
        identity = {
            "name": "tests",
            "credentials": [{"accessKey": self.key_id, "secretKey": self.secret}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        (self.folder / "data").mkdir()

    def start(self, writable=True):
        """It serves reads after 3 s, but holds back every write until it is 15 s old."""
        options = self.ports | {
            "dir": "data",
            "ip": HOST,
            "ip.bind": HOST,
            "master.telemetry": "false",
            "master.peers": "none",  # so that it waits for no election
            "master.volumeSizeLimitMB": 256,
            "volume.max": 1000,  # each bucket takes volumes of its own
            "volume.minFreeSpace": 0,
            "filer.localSocket": self.folder / "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.localSocket": self.folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [self.weed, "server", *(f"-{name}={value}" for name, value in options.items())]
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1",
        }
        self.launch(command, self.is_readable, env)
        if writable:
            self.wait_until_writable()
        return self

    def is_readable(self):
        """It answers before it has found its volumes. The very first write is not held back."""
        try:
            if self.request("HEAD", "readiness", "first", status=None)[0] == 404:
                self.request("PUT", "readiness", status=None)
                self.request("PUT", "readiness", "first", body=b"x", status=None)
            return self.request("GET", "readiness", "first", status=None) == (200, b"x")
        except (OSError, http.client.HTTPException):
            return False

    def wait_until_writable(self):
        self.put("readiness", "later", b"x")

    def end(self, how):
        super().end(how)
        for name, port in self.ports.items():  # no option moves these
            Path(f"/tmp/seaweedfs-{name.split('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

    def kill(self):
        self.end(signal.SIGKILL)

    def request(self, method, bucket, key="", query=(), body=b"", status=200):
        """The status and the body. Checks the status, unless that is None."""
        target = quote(f"/{bucket}/{key}" if key else f"/{bucket}")
        target += f"?{urlencode(query, quote_via=quote)}" if query else ""
        headers = {
            "host": f"{HOST}:{self.port}",
            "x-amz-content-sha256": hashlib.sha256(body).hexdigest(),
            "x-amz-date": time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()),
        }
        headers["authorization"] = sigv4.authorization(
            method, target, headers, self.key_id, self.secret, self.region
        )
        connection = http.client.HTTPConnection(HOST, self.port, timeout=60)
        try:
            connection.request(method, target, body, headers)
            reply = connection.getresponse()
            answer = reply.status, reply.read()
        finally:
            connection.close()
        assert status in (None, reply.status), f"{method} {target} gave {answer}"
        return answer

    def create_bucket(self, name):
        self.request("PUT", name)
        return name

    def put(self, bucket, key, data):
        self.request("PUT", bucket, key, body=data)

    def get(self, bucket, key):
        """None if there is no such object."""
        status, body = self.request("GET", bucket, key, status=None)
        assert status in (200, 404), body
        return body if status == 200 else None

    def delete(self, bucket, key):
        self.request("DELETE", bucket, key, status=204)

    def keys(self, bucket, prefix=""):
        found, query = [], {"list-type": 2, "prefix": prefix}
        while True:
            page = ElementTree.fromstring(self.request("GET", bucket, query=query)[1])
            found += [key.text for key in page.findall("{*}Contents/{*}Key")]
            if page.findtext("{*}IsTruncated") != "true":
                return sorted(found)
            query["continuation-token"] = page.findtext("{*}NextContinuationToken")

    def size(self, bucket, key):
        page = self.request("GET", bucket, query={"list-type": 2, "prefix": key})[1]
        return int(ElementTree.fromstring(page).findtext("{*}Contents/{*}Size"))

    def begin_upload(self, bucket, key):
        """Leaves a multipart upload unfinished, as a killed process does."""
        self.request("POST", bucket, key, {"uploads": ""})

    def uploads(self, bucket):
        """The key of each unfinished multipart upload."""
        page = ElementTree.fromstring(self.request("GET", bucket, query={"uploads": ""})[1])
        return sorted(key.text for key in page.findall("{*}Upload/{*}Key"))
