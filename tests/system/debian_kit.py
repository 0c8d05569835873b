"""A bare Debian 12 in a folder, and what any installation of Unspool has to do. It takes root."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from daemon import PATIENCE, eventually
from harness import ROOT, compile_program, run
from stacks import SIMPLE, assert_starts_with

LONG = 1800  # seconds, for what installs or builds
LOADED_ON_FIRST_USE = re.compile(r'"(lib\w+\.so\.\d+)"')
URL = "http://127.0.0.1:7878"


def mirror():
    """Where this machine's apt gets Debian 12."""
    query = "--format", "$(REPO_URI)", "Origin: Debian", "Codename: bookworm"
    found = run("apt-get", "indextargets", *query).stdout.split()
    assert found, "apt knows no mirror of Debian 12: run apt-get update"
    return found[0]


class Debian:
    def __init__(self, root):
        self.root = root
        self.variables = {"DEBIAN_FRONTEND": "noninteractive"}

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def share_trust(self):
        """Where registries are reached through a proxy, its certificate has to come along."""
        if certificates := os.environ.get("NODE_EXTRA_CA_CERTS"):
            inside = "/etc/host-certificates.pem"
            shutil.copy(certificates, self.path(inside))
            self.variables |= {"NODE_EXTRA_CA_CERTS": inside, "PIP_CERT": inside}

    def container(self, *options):
        alone = "--register=no", "--keep-unit", "--link-journal=no"  # the host may have no systemd
        return ["systemd-nspawn", "--quiet", "--directory", self.root, *alone, *options]

    def command(self, script, *options, user="root"):
        variables = (f"--setenv={name}={value}" for name, value in self.variables.items())
        how = "--pipe", "--as-pid2", "--resolv-conf=replace-host", f"--user={user}"
        return self.container(*how, *variables, *options, "sh", "-ec", script)

    def shell(self, script, *options, user="root"):
        """Runs a script, by default with the host's network, and returns what it printed."""
        command = self.command(script, *options, user=user)
        return run(*command, stdin=subprocess.DEVNULL, timeout=LONG).stdout

    @contextlib.contextmanager
    def booted(self):
        """Starts its systemd, with no network but loopback. Yields a function like `run`."""
        # Unlike a machine, a container has no Landlock unless it is asked for.
        landlock = "landlock_create_ruleset landlock_add_rule landlock_restrict_self"
        how = "--private-network", "--console=passive", f"--system-call-filter={landlock}"
        command = self.container("--boot", *how)
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as container:
            try:
                init = eventually(lambda: init_of(container))

                def inside(*words, **options):
                    env = {"PATH": "/usr/local/bin:/usr/bin:/usr/sbin", "HOME": "/root"}
                    return run("nsenter", "--all", "--target", init, *words, env=env, **options)

                ask = "systemctl", "is-system-running"
                eventually(lambda: inside(*ask, status=None).stdout in ("running\n", "degraded\n"))
                yield inside
            finally:
                container.send_signal(signal.SIGTERM)  # which shuts it down
                container.wait(2 * PATIENCE)


def init_of(container):
    assert container.poll() is None, "systemd-nspawn did not start"
    for child in Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text().split():
        with contextlib.suppress(OSError):
            if Path(f"/proc/{child}/comm").read_text() == "systemd\n":
                return child
    return None


@contextlib.contextmanager
def bare_debian(root):
    assert os.geteuid() == 0, "debootstrap takes root"
    try:
        run("debootstrap", "--variant=minbase", "bookworm", root, mirror(), timeout=LONG)
        system = Debian(root)
        system.share_trust()
        yield system
    finally:
        run("rm", "-rf", "--one-file-system", root)


def check_a_crash_gets_its_backtrace(inside, token, folder):
    """`folder` holds simple.c's program, and simple.tar.xz, which only libarchive can open."""
    dump, server = "/tmp/simple.dmp", ("--server", URL, "--token", token)
    inside("unspool", "run", "--output", dump, "--", f"{folder}/simple", status=128 + 11)
    walked = inside("unspool", "walk", "--json", "--cache", "/tmp/cache", dump).stdout
    assert_starts_with(json.loads(walked)["crashing_thread"], SIMPLE)

    upload = (
        "--header",
        f"Authorization: Bearer {token}",
        "--data-binary",
        f"@{folder}/simple.tar.xz",
    )
    inside("curl", "--fail", *upload, f"{URL}/api/v1/symbols?name=simple.tar.xz")
    submitted = inside("unspool", "submit", "--json", *server, dump).stdout
    assert_starts_with(json.loads(submitted)["crashing_thread"], SIMPLE)


def check_the_web_ui_is_served(inside):
    page = inside("curl", "--fail", f"{URL}/").stdout
    (script,) = re.findall(r'<script type="module" src="(.*?)"', page)
    assert "api/v1" in inside("curl", "--fail", f"{URL}/{script}").stdout


def wait_until_it_serves(inside):
    eventually(lambda: inside("curl", "--fail", f"{URL}/healthz", status=None).returncode == 0)


def build_sample(folder):
    """Fills the folder that check_a_crash_gets_its_backtrace takes."""
    folder.mkdir()
    compile_program(folder / "simple", "simple.c")
    run("tar", "-cJf", "simple.tar.xz", "simple", cwd=folder)
    return folder


def libraries_loaded_on_first_use():
    sources = (
        path for room in ("base", "packages", "store") for path in (ROOT / room).rglob("*.c")
    )
    return {name for path in sources for name in LOADED_ON_FIRST_USE.findall(path.read_text())}
