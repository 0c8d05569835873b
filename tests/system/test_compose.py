"""The compose file for two nodes. With no engine, each service is a process with its settings."""

import contextlib
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from compose_kit import SECRETS, compose, own_network, running, services_of
from conda_kit import installed
from daemon import PATIENCE, eventually
from harness import UNSPOOLD, compile_program, crash_to_minidump, run
from stacks import SIMPLE, assert_starts_with

pytestmark = pytest.mark.soak

CLUSTER = "compose.cluster.yaml"
S3_AND_ITS_GRPC = {"*:8333", "*:18333"}


def program_of(service, name):
    """In place of a service's image, the same version from conda-forge."""
    return installed(*service["image"].rpartition("/")[2].split(":")) / "bin" / name


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.services = services_of(CLUSTER)
        self.network = stack.enter_context(own_network(folder))

    def run(self, *words, **options):
        return run(*self.network, *words, **options)

    def start(self, name, *words, **options):
        (self.folder / name).mkdir(exist_ok=True)
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder / name)}
        env |= self.services[name]["environment"]
        with open(self.folder / f"{name}.log", "w") as log:
            process = running(*self.network, *words, env=env, stderr=log, **options)
            return self.stack.enter_context(process)

    def wait_for(self, *check):
        eventually(lambda: self.run(*check, status=None).returncode == 0)

    def start_s3(self):
        s3 = self.services["s3"]
        words = [word.replace("=/data", f"={self.folder}/s3") for word in s3["command"]]
        self.start("s3", program_of(s3, "weed"), *words)

    def make_bucket(self, secret=SECRETS["S3_SECRET_KEY"], status=0):
        words = self.services["bucket"]["entrypoint"] + self.services["bucket"]["command"]
        self.run(*(word.replace(SECRETS["S3_SECRET_KEY"], secret) for word in words), status=status)

    def start_postgres(self):
        """As its image does, it makes a user with a password, and a database of the same name."""
        service = self.services["postgres"]
        programs = Path("/usr/lib/postgresql", service["image"].split(":")[1], "bin")
        # Not under pytest's folder, which no other user can enter.
        home = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        shutil.chown(home, "postgres")
        (home / "password").write_text(service["environment"]["POSTGRES_PASSWORD"])
        user = service["environment"]["POSTGRES_USER"]
        owner = "setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"
        how = "--auth=scram-sha-256", "--auth-local=trust", "--encoding=UTF8", "--locale=C.UTF-8"
        who = f"--username={user}", f"--pwfile={home}/password"
        self.run(*owner, programs / "initdb", *how, *who, home / "data")
        server = programs / "postgres", "-D", home / "data", "-k", home, "-h", "*"
        self.start("postgres", *owner, *server, last_signal=signal.SIGQUIT)
        self.wait_for(*service["healthcheck"]["test"][1:])
        self.run(programs / "createdb", f"--host={home}", f"--username={user}", user)

    def start_node(self, name):
        node = self.start(name, UNSPOOLD, "--data", self.folder / name, "--listen", f"{name}:7878")
        self.wait_for("curl", "--fail", f"http://{name}:7878/healthz")
        return node

    def start_proxy(self):
        """Returns the words of a curl that trusts it."""
        proxy = self.services["proxy"]
        settings = proxy["volumes"][0]["source"]
        self.start("proxy", program_of(proxy, "caddy"), "run", "--config", settings)
        authority = self.folder / "proxy/.local/share/caddy/pki/authorities/local/root.crt"
        return "curl", "--cacert", authority


@pytest.fixture
def cluster(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Cluster(tmp_path, stack)


def test_it_has_no_default_secrets_and_publishes_only_its_proxy():
    for missing in SECRETS:
        others = {name: value for name, value in SECRETS.items() if name != missing}
        done = compose(CLUSTER, others, status=None)
        assert done.returncode != 0 and missing in done.stderr
    assert [name for name, each in services_of(CLUSTER).items() if "ports" in each] == ["proxy"]


def test_the_bucket_is_made_once_and_is_closed_to_strangers(cluster):
    cluster.start_s3()
    cluster.make_bucket()
    cluster.make_bucket()
    cluster.make_bucket(secret="wrong", status=22)
    assert "AccessDenied" in cluster.run("curl", "http://s3:8333/unspool").stdout
    addresses = {line.split()[3] for line in cluster.run("ss", "-Hltn").stdout.splitlines()}
    assert {each for each in addresses if not each.startswith("127.0.0.1:")} == S3_AND_ITS_GRPC


def test_the_proxy_leaves_out_a_node_that_is_not_ready_and_logs_no_key(cluster, tmp_path):
    """Each node is a file server here, so that a file says whether it is ready."""
    for name in "node1", "node2":
        files = "-m", "http.server", "--bind", name, "--directory", tmp_path / name, 7878
        cluster.start(name, sys.executable, *files)
        (tmp_path / name / "readyz").touch()
        (tmp_path / name / "name").write_text(f"{name}\n")
    asking = *cluster.start_proxy(), *["https://localhost/name?key=a-secret"] * 20

    def answering():
        return set(cluster.run(*asking, status=None).stdout.split())

    eventually(lambda: answering() == {"node1", "node2"})
    (tmp_path / "node1" / "readyz").unlink()
    eventually(lambda: answering() == {"node2"})
    logged = (tmp_path / "proxy.log").read_text()
    assert '"/name"' in logged and "a-secret" not in logged


def test_crashes_get_their_backtraces_over_tls_after_a_node_is_killed(cluster, tmp_path):
    cluster.start_s3()
    cluster.start_postgres()
    cluster.make_bucket()
    first = cluster.start_node("node1")
    cluster.start_node("node2")
    token = (tmp_path / "node1" / "admin-token").read_text().strip()
    curl = *cluster.start_proxy(), "--fail-with-body", "--header", f"Authorization: Bearer {token}"
    cluster.wait_for(*curl, "https://localhost/readyz")

    program = compile_program(tmp_path / "simple", "simple.c")
    dump = crash_to_minidump(tmp_path / "simple.dmp", program)
    cluster.run(
        *curl, "--data-binary", f"@{program}", "http://node1:7878/api/v1/symbols?name=simple"
    )
    first.kill()
    first.wait(PATIENCE)
    for number in range(10):
        url = f"https://localhost/api/v1/crashes?number={number}"
        sent = json.loads(cluster.run(*curl, "--data-binary", f"@{dump}", url).stdout)
        reading = *curl, f"https://localhost/api/v1/crashes/{sent['id']}"
        eventually(lambda reading=reading: '"processed"' in cluster.run(*reading).stdout)
        assert_starts_with(json.loads(cluster.run(*reading).stdout)["crashing_thread"], SIMPLE)
