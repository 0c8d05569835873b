"""Unspool on a bare Debian 12, from its packages and from a clone, and under a real systemd."""

import contextlib
import fcntl
import json
import os
import re
import shutil

import pytest
import readme_kit
from debian_kit import (
    LONG,
    URL,
    bare_debian,
    build_sample,
    check_a_crash_gets_its_backtrace,
    check_the_web_ui_is_served,
    libraries_loaded_on_first_use,
    wait_until_it_serves,
)
from harness import ROOT, run
from install_kit import PREFIX, Stage, without_make
from stacks import SIMPLE, assert_starts_with

pytestmark = pytest.mark.soak

PDB_MAGIC = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"
# In place of dump_syms. Its module has a function only if Landlock hides the data folder from it.
CONVERTER = """#!/bin/sh
echo MODULE windows x86_64 0403020106050807090A0B0C0D0E0F101 a.pdb
read -r token </var/lib/unspool/admin-token || echo PUBLIC 1000 0 main
"""


@contextlib.contextmanager
def turn_at(name, tmp_path_factory):
    """Yields a path that xdist's workers share, and keeps the others waiting meanwhile."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with open(shared / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield shared / name


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """The folder that `make deb` fills."""
    with turn_at("packages", tmp_path_factory) as build:
        if not any(build.glob("deb/*.changes")):
            run("make", "deb", f"BUILD={build}", cwd=ROOT, env=without_make(), timeout=LONG)
    return build / "deb"


@pytest.fixture
def debian(tmp_path_factory):
    """One at a time, as their containers would share a control group."""
    with turn_at("debian", tmp_path_factory) as root, bare_debian(root) as system:
        build_sample(system.path("/srv/sample"))
        system.path("/srv/sample/a.pdb").write_bytes(PDB_MAGIC + bytes(4096))
        system.path("/usr/local/bin/dump_syms").write_text(CONVERTER)
        system.path("/usr/local/bin/dump_syms").chmod(0o755)
        yield system


def test_lintian_has_no_error_or_warning(packages, record_property):
    (changes,) = packages.glob("*.changes")
    done = run("lintian", "--fail-on", "error,warning", changes, timeout=LONG, status=None)
    assert (done.returncode, done.stdout) == (0, "")
    (package,) = packages.glob("unspool_*.deb")
    record_property("unspool.deb", f"{package.stat().st_size / 1e6:.1f} MB")


def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path, record_property):
    unit = Stage(tmp_path).prefix / "lib/systemd/system/unspoold.service"
    unit.write_text(unit.read_text().replace(f"={PREFIX}", f"={tmp_path}{PREFIX}"))
    assert run("systemd-analyze", "verify", "--man=no", unit).stderr == ""
    verdict = run("systemd-analyze", "security", "--offline=yes", "--threshold=15", unit).stdout
    record_property("exposure", re.search(r"exposure level for \S+ (\S+ \w+)", verdict)[1])


def properties_of_the_service(inside):
    lines = inside("systemctl", "show", "unspoold").stdout.splitlines()
    return dict(line.split("=", 1) for line in lines)


def check_workers_confine_themselves(inside, server):
    def filters(pid):
        status = inside("cat", f"/proc/{pid}/status").stdout
        return int(re.search(r"Seccomp_filters:\s+(\d+)", status)[1])

    workers = inside("sh", "-c", f"cat /proc/{server}/task/*/children").stdout.split()
    assert workers and filters(server) > filters(1)
    assert {filters(worker) for worker in workers} == {filters(server) + 1}
    niceness = {inside("cat", f"/proc/{pid}/stat").stdout.split()[18] for pid in workers}
    assert len(niceness) > 1, "the worker that indexes does not give way"


def check_a_converter_runs_confined(inside, token):
    upload = "--header", f"Authorization: Bearer {token}", "--data-binary", "@/srv/sample/a.pdb"
    reply = inside("curl", "--fail-with-body", *upload, f"{URL}/api/v1/symbols?name=a.pdb").stdout
    assert json.loads(reply)["items"][0]["has_names"]


def check_the_service(inside):
    """Starts it, puts it to work and restarts it. It is left running."""
    inside("systemctl", "enable", "--now", "unspoold")
    wait_until_it_serves(inside)
    token = inside("cat", "/var/lib/unspool/admin-token").stdout.strip()
    check_a_crash_gets_its_backtrace(inside, token, "/srv/sample")
    check_the_web_ui_is_served(inside)
    server = properties_of_the_service(inside)["MainPID"]
    assert inside("stat", "-c", "%U", f"/proc/{server}").stdout == "unspool\n"
    check_workers_confine_themselves(inside, server)
    check_a_converter_runs_confined(inside, token)

    inside("install", "-d", "-o", "unspool", "-m", "700", "/var/backups/unspool")
    backup = "unspoold", "backup", "/var/backups/unspool", "--data", "/var/lib/unspool"
    inside("env", "--chdir=/root", "runuser", "-u", "unspool", "--", *backup)
    inside("test", "-f", "/var/backups/unspool/catalog.db")

    inside("systemctl", "stop", "unspoold")
    assert properties_of_the_service(inside)["Result"] == "success"
    assert not re.search("warning|error", inside("journalctl", "-u", "unspoold").stdout, re.I)
    inside("runuser", "-u", "unspool", "--", "unspoold", "check", "--data", "/var/lib/unspool")
    inside("systemctl", "start", "unspoold")
    wait_until_it_serves(inside)
    found = inside("unspool", "search", "--json", "--server", URL, "--token", token).stdout
    assert json.loads(found)["signature"] == "parse_row"


def check_the_libraries(inside):
    flags = inside("pkg-config", "--cflags", "--libs", "libunspool").stdout.split()
    (example,) = inside("find", "/usr", "-name", "print_report.c").stdout.split()
    inside("gcc", example, "-o", "/tmp/example", *flags)
    preloading = "LD_PRELOAD=libunspool-capture.so", "UNSPOOL_SPOOL=/tmp/spool"
    inside("env", *preloading, "/srv/sample/simple", status=None)
    report = inside("sh", "-c", "/tmp/example /tmp/spool/*.dmp /srv/sample/simple").stdout
    assert_starts_with(json.loads(report)["crashing_thread"], SIMPLE)


def test_the_packages_install_serve_upgrade_and_leave(packages, debian):
    shutil.copytree(packages, debian.path("/srv/packages"))
    install = "apt-get install -y --no-install-recommends"
    known = debian.shell(f"{install} /srv/packages/unspool_*.deb; ldconfig -p")
    wanted = libraries_loaded_on_first_use()
    assert wanted and all(f"\t{name} " in known for name in wanted)
    debian.shell(f"{install} /srv/packages/lib*.deb curl gcc libc6-dev pkgconf systemd")
    debian.path("/etc/unspool").mkdir()
    debian.path("/etc/unspool/environment").write_text("UNSPOOL_OPEN_SUBMIT=1\n")

    with debian.booted() as inside:
        assert properties_of_the_service(inside)["ActiveState"] == "inactive"
        check_the_service(inside)
        check_the_libraries(inside)
        inside("curl", "--fail", "-F", "upload_file_minidump=@/tmp/simple.dmp", f"{URL}/submit")

        before = properties_of_the_service(inside)["MainPID"]
        inside("sh", "-c", "dpkg --install /srv/packages/unspool_*.deb")
        assert properties_of_the_service(inside)["MainPID"] not in (before, "0")
        inside("dpkg", "--purge", "unspool")
        assert properties_of_the_service(inside)["ActiveState"] == "inactive"
        inside("test", "-f", "/var/lib/unspool/catalog.db")


def test_a_newcomer_follows_the_readme(debian):
    """It clones the last commit, so what has not been committed is not tested."""
    run("git", "clone", "--bare", "--no-local", ROOT, debian.path("/srv/unspool.git"))
    debian.shell("""
        apt-get install -y --no-install-recommends git make sudo
        useradd --create-home ann
        echo 'ann ALL=NOPASSWD: ALL' >/etc/sudoers.d/ann
        chown -R ann /srv/unspool.git
        rm -r /var/lib/apt/lists/*
    """)
    debian.shell("cd; git clone file:///srv/unspool.git", user="ann")
    few_tests = "export TESTS=tests/system/test_end_to_end.py"
    shown = debian.shell(f"cd ~/unspool; {few_tests}\n{readme_kit.SETTING_UP}", user="ann")
    assert re.search(r"in_euros \(inlined\) +ledger.c:\d+", shown)
    assert re.search(r"^[1-9]\d* passed, 0 failed$", shown, re.M)
    # Its server takes the default port, which on the host may be somebody else's.
    using = f"cd ~/unspool\n{readme_kit.script()}"
    readme_kit.check_transcript(debian.shell(using, "--private-network", user="ann"))
    assert debian.shell("cd ~/unspool; git status --short; cd; rm -rf unspool", user="ann") == ""
    debian.shell("apt-get install -y --no-install-recommends systemd")

    with debian.booted() as inside:
        inside("systemd-sysusers")
        check_the_service(inside)
        check_the_libraries(inside)
