"""Reads the compose files, and gives their services a network without an engine. It takes root."""

import contextlib
import json
import os
import signal
import subprocess

from conda_kit import installed
from harness import ROOT, run

COMPOSE_VERSION = "5.5.1"
DOCKER = ROOT / "docker"
SECRETS = {"DATABASE_PASSWORD": "of-the-database", "S3_SECRET_KEY": "of-the-bucket"}
HOSTS = "localhost", "postgres", "s3", "node1", "node2"


def compose(name, secrets=SECRETS, **options):
    program = installed("docker-compose", COMPOSE_VERSION) / "bin" / "docker-compose"
    files = "--env-file", os.devnull, "--file", DOCKER / name
    return run(program, *files, "config", "--format", "json", env=secrets, **options)


def services_of(name):
    done = compose(name)
    assert done.stderr == ""
    return json.loads(done.stdout)["services"]


@contextlib.contextmanager
def running(*command, last_signal=signal.SIGKILL, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.send_signal(last_signal)


@contextlib.contextmanager
def own_network(folder):
    """Yields the words that run a command where ports are free, and HOSTS are on loopback."""
    lines = (f"127.0.0.{number} {name}\n" for number, name in enumerate(HOSTS, 1))
    (folder / "hosts").write_text("".join(lines))
    script = f"ip link set lo up; mount --bind {folder}/hosts /etc/hosts; echo; exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running("unshare", "--net", "--mount", "sh", "-ec", script, **pipes) as holder:
        assert holder.stdout.readline(), "cannot make a network namespace"
        yield "nsenter", "--net", "--mount", "--target", holder.pid
