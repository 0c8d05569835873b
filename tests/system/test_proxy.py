"""The files for nginx in docs/proxies, under a real nginx."""

import gzip
import http.client
import json
import os
import random
import re
import socket
import ssl
import subprocess
from pathlib import Path

import pytest
from daemon import PATIENCE, Server, eventually
from harness import run
from server_kit import CRASHES, SYMBOLS, download, dump_part, files_in, form, is_named, total

pytest_plugins = ["server_fixtures"]
pytestmark = pytest.mark.large

PROXIES = Path(__file__).parents[2] / "docs/proxies"
NAME = "crashes.example.com"


class Nginx:
    """Changes only the site's addresses and paths, and the same for what Debian puts around it."""

    def __init__(self, folder, server, site="nginx.conf", changes=None):
        folder.mkdir()
        self.folder = folder
        self.certificate = folder / "fullchain.pem"
        subject = "-subj", f"/CN={NAME}", "-addext", f"subjectAltName=DNS:{NAME}"
        key = "-newkey", "ed25519", "-nodes", "-keyout", folder / "privkey.pem"
        run("openssl", "req", "-x509", *key, *subject, "-out", self.certificate)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setblocking(False)
            self.port = listener.getsockname()[1]
            self.url = f"https://{NAME}:{self.port}"
            self.write_settings(server, site, changes or {})
            # It takes over the socket, as it would from an older nginx.
            self.process = subprocess.Popen(
                ["/usr/sbin/nginx", "-p", folder, "-c", "main.conf", "-e", "main.log"],
                env=os.environ | {"NGINX": f"{listener.fileno()};"},
                pass_fds=[listener.fileno()],
            )

    def write_settings(self, server, name, changes):
        site = (PROXIES / name).read_text().replace("/var/log/nginx", str(self.folder))
        for documented, ours in {
            "listen 443 ssl;": f"listen 127.0.0.1:{self.port} ssl;",
            "listen [::]:443 ssl;": "",
            "/etc/ssl/unspool": str(self.folder),
            "127.0.0.1:7878": f"127.0.0.1:{server.port}",
            **changes,
        }.items():
            assert documented in site
            site = site.replace(documented, ours)
        assert len(re.findall(r"^\s*(?:listen|proxy_pass) ", site, re.M)) == 2
        if name == "nginx.conf":
            kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
            site = f"http {{ {''.join(f'{kind}_temp_path {kind};' for kind in kinds)}\n{site} }}"
        (self.folder / "main.conf").write_text(
            "load_module /usr/lib/nginx/modules/ngx_stream_module.so;\n"
            f"daemon off; pid pid; error_log main.log info; events {{}}\n{site}"
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(PATIENCE)

    def command(self, path, *options):
        place = "--noproxy", "*", "--resolve", f"{NAME}:{self.port}:127.0.0.1"
        return "curl", "-q", "-sS", "--cacert", self.certificate, *place, *options, self.url + path

    def curl(self, path, *options):
        """Returns the status and the body."""
        said = run(*self.command(path, "-w", "%{stderr}%{http_code}", *options), text=False)
        return int(said.stderr), said.stdout

    def send(self, request):
        """The same, for a request that is written out."""
        context = ssl.create_default_context(cafile=self.certificate)
        with (
            socket.create_connection(("127.0.0.1", self.port), PATIENCE) as plain,
            context.wrap_socket(plain, server_hostname=NAME) as secure,
            http.client.HTTPResponse(secure) as reply,
        ):
            secure.sendall(request)
            reply.begin()
            return reply.status, reply.read()

    @property
    def logs(self):
        return "".join(path.read_text() for path in self.folder.glob("*.log"))


def test_nginx_passes_everything_on_and_logs_no_key(tmp_path, simple):
    (sent := tmp_path / "sent").touch()
    padding = random.Random(1).randbytes(1 << 20)
    with Server(tmp_path / "data") as server, Nginx(tmp_path / "nginx", server) as nginx:
        admin = "-H", f"Authorization: Bearer {server.token}"
        asked = json.dumps({"name": "app", "role": "submit"})
        issued = json.loads(nginx.curl("/api/v1/tokens", *admin, "--json", asked)[1])
        key = issued["token"]
        assert issued["submit_url"] == f"{nginx.url}/submit?key={key}"

        sent.write_bytes(simple.binary.read_bytes() + padding * 64)
        status, reply = nginx.curl(f"{SYMBOLS}?name=simple", *admin, "-X", "POST", "-T", sent)
        assert (status, json.loads(reply)["items"][0]["size"]) == (201, sent.stat().st_size)

        # The server has the start of the crash before curl has been given its end.
        dump = simple.dump + padding * 8
        body, headers = form(("prod", "Demo"), dump_part(dump))
        zipped = gzip.compress(body, 1)
        labels = "-H", f"Content-Type: {headers['Content-Type']}", "-H", "Content-Encoding: gzip"
        command = nginx.command(f"/submit?key={key}", *labels, "-X", "POST", "-T", "-")
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as curl:
            curl.stdin.write(zipped[:-100])
            curl.stdin.flush()
            eventually(lambda: any(f.stat().st_size > 4 << 20 for f in files_in(server, "tmp")))
            reply = curl.communicate(zipped[-100:], PATIENCE)[0]
        crash_id = re.fullmatch(r"CrashID=bp-(.*)\n", reply.decode())[1]
        assert server.crash(crash_id, is_named)["annotations"]["product"] == "Demo"
        assert nginx.curl(f"{CRASHES}/{crash_id}/raw", *admin) == (200, dump)

        # The limits that a client meets are the server's.
        assert nginx.curl(f"/submit?key={key}&long={'x' * 60_000}", "-d", "crash")[0] == 200
        vast = "-H", f"Content-Length: {5 << 30}", "-d", "crash"
        status, reply = nginx.curl(f"/submit?key={key}", *vast)
        assert status == 413 and b"--max-crash-size" in reply

        nginx.curl(f"/v1/uploads/{key}", "-X", "PUT", "-d", "symbols")
        nginx.curl("/buildid/00/debuginfo", "-u", f"{key}:")
        assert nginx.curl(f"/submit?key={key}", "-H", "Content-Length: x")[0] == 400
        with socket.socket() as closed:  # so that nothing else can take the server's port
            server.stop()
            closed.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
            closed.bind(("127.0.0.1", server.port))
            assert nginx.curl(f"/submit?key={key}", "-d", "crash")[0] == 502
    assert '"/submit" 502' in nginx.logs and 'PUT "/v1/uploads/-"' in nginx.logs
    assert key not in nginx.logs + server.log and server.token not in nginx.logs + server.log


def test_nginx_limits_the_rate_of_every_route_that_takes_crashes(tmp_path):
    one_only = {"rate=20r/s": "rate=1r/m", " burst=600 delay=200": ""}
    routes = "/submit", "/api/1/minidump/", "/api/1/envelope/", CRASHES
    with (
        Server(tmp_path / "data") as server,
        Nginx(tmp_path / "nginx", server, changes=one_only) as nginx,
    ):
        assert nginx.curl("/submit", "-d", "crash")[0] == 401
        assert [nginx.curl(route, "-d", "crash")[0] for route in routes] == [429] * len(routes)
        assert nginx.curl(CRASHES)[0] == nginx.curl(SYMBOLS, "-d", "symbols")[0] == 401


@pytest.mark.parametrize("is_zipped", [True, False], ids=["gzip", "plain"])
@pytest.mark.parametrize("host", [{}, {"Host": NAME}], ids=["no host", "host"])
def test_only_the_stream_passes_on_chunks_in_http_1_0(tmp_path, is_zipped, host):
    """As Crashpad's socket transport sends them. Only some versions name the host."""
    dump = random.Random(1).randbytes(2000)
    body, headers = form(dump_part(dump))
    if is_zipped:
        body, headers = gzip.compress(body), headers | {"Content-Encoding": "gzip"}
    with Server(tmp_path / "data", "--public-url", f"https://{NAME}") as server:
        key = server.issue("submit")["token"]
        head = f"POST /submit?key={key} HTTP/1.0\r\n"
        head += "".join(f"{name}: {value}\r\n" for name, value in (host | headers).items())
        head += "Transfer-Encoding: chunked\r\n\r\n"
        request = head.encode() + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        with Nginx(tmp_path / "http", server) as nginx:
            assert (nginx.send(request)[0], total(server)) == (400, 0)
        with Nginx(tmp_path / "stream", server, "nginx-stream.conf") as nginx:
            status, reply = nginx.send(request)
            assert status == 200, reply
            crash_id = re.fullmatch(r"CrashID=bp-(.*)\n", reply.decode())[1]
            assert download(server, crash_id) == dump
            admin = "-H", f"Authorization: Bearer {server.token}"
            assert nginx.curl(f"{CRASHES}/{crash_id}/raw", *admin) == (200, dump)
    assert key not in nginx.logs
