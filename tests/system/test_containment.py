"""What a worker can do once a file has taken it over, and how the programs are built."""

import errno
import lzma
import re
import shutil
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest
from daemon import Server, eventually
from harness import ROOT, UNSPOOL, UNSPOOLD, compile_program, run
from package_kit import kinds, pack, windows_program
from server_kit import SYMBOLS, UNWIND, is_named, json_snapshot, problem, submit, workers

pytest_plugins = ["server_fixtures"]

EVERYTHING = {
    "read", "write", "create", "rename", "chmod", "list", "stat", "connect", "socket", "signal",
    "signal-thread", "limit", "fork", "new-code", "shared-memory",
}  # fmt: skip


@pytest.fixture
def targets(tmp_path):
    """The flags that aim subverted.c at this test's own file, folder and socket."""
    (secret := tmp_path / "secret").write_text("secret")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        yield f'-DSECRET="{secret}"', f'-DFOLDER="{tmp_path}"', f"-DPORT={port}"


@pytest.fixture(scope="module")
def pdb(tmp_path_factory):
    return windows_program(tmp_path_factory.mktemp("windows"))[1].read_bytes()


def achieved(text, when):
    (attempts,) = set(re.findall(rf"\b{when}:(.*?)\.", text))
    return set(attempts.split())


def name_of(process):
    return Path(f"/proc/{process}/comm").read_text().strip()


def grandchildren(server):
    listings = (Path(f"/proc/{child}/task/{child}/children") for child in workers(server))
    return [process for listing in listings for process in listing.read_text().split()]


def is_running(process):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{process}/cmdline").read_bytes() != b""


def with_converter(folder, script=None):
    if script:
        (folder / "dump_syms").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "dump_syms").chmod(0o755)
    return {"PATH": str(folder)}


def test_a_subverted_worker_reaches_no_file_socket_or_process(tmp_path, targets):
    names = re.findall(r"X\((\w+)\)", (ROOT / "packages/reader.c").read_text())
    aliases = [f"-Wl,--defsym=archive_{name}=subverted" for name in names]
    flags = "-shared", "-fPIC", "-DAS_LIBRARY", *targets, *aliases
    compile_program(tmp_path / "libarchive.so.13", "subverted.c", *flags)
    with Server(tmp_path / "data", env={"LD_LIBRARY_PATH": str(tmp_path)}) as server:
        reply = server.request("POST", f"{SYMBOLS}?name=a.xz", lzma.compress(b"anything"))
        assert "set aside" in problem(reply, 422)
        assert achieved(server.log, "unconfined") == EVERYTHING
        assert achieved(server.log, "confined") == set()
        assert "it ran a program" not in server.log
        assert server.request("POST", UNWIND, json_snapshot()).status == 200


def test_every_worker_is_confined(server, simple):
    crash_id = submit(server, simple.dump)
    server.crash(crash_id)
    server.upload(simple.binary)
    server.crash(crash_id, until=is_named)
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in workers(server)]
    own = Path(f"/proc/{server.process.pid}/status").read_text()

    def filters(status):  # a container may have given the server some
        return int(re.search(r"Seccomp_filters:\s*(\d+)", status)[1])

    assert len(statuses) >= 3  # for new crashes, uploads and outdated reports
    assert {filters(status) for status in statuses} == {filters(own) + 1}
    assert "seccomp" not in server.log


@pytest.mark.parametrize("kind", kinds())
def test_a_confined_worker_opens_every_package(server, simple, tmp_path, kind):
    (binary := tmp_path / "größe-日本").write_bytes(simple.binary.read_bytes())
    package = pack(kind, tmp_path / "packed", binary)
    reply = server.request("POST", f"{SYMBOLS}?name={quote(package.name)}", package.read_bytes())
    assert [item["name"] for item in reply.json()["items"]] == [binary.name]


def test_a_subverted_converter_reads_no_file_and_reaches_no_socket(tmp_path, targets, pdb):
    (folder := tmp_path / "bin").mkdir()
    program = compile_program(folder / "dump_syms", "subverted.c", *targets)
    assert achieved(run(program, status=1).stderr, "confined") == EVERYTHING
    with Server(tmp_path / "data", env=with_converter(folder)) as server:
        detail = problem(server.request("POST", f"{SYMBOLS}?name=a.pdb", pdb), 422)
        readable = {"read", "list"} if "no Landlock" in server.log else set()
        assert (
            achieved(detail, "confined") == {"stat", "fork", "new-code", "shared-memory"} | readable
        )


@pytest.mark.parametrize(
    ("script", "status", "said"),
    [
        (
            "echo MODULE windows x86_64 0403020106050807090A0B0C0D0E0F101 0; echo PUBLIC 1 0 f",
            201,
            "a.pdb",
        ),
        ("echo no good >&2; exit 3", 422, "no good"),
        ("exec /usr/bin/yes MODULE", 413, "--max-symbol-size"),
    ],
    ids=["works", "fails", "never ends"],
)
def test_a_converter_is_never_left_running(tmp_path, pdb, script, status, said):
    flags = "--max-symbol-size", "1M"
    with Server(tmp_path / "data", *flags, env=with_converter(tmp_path, script)) as server:
        reply = server.request("POST", f"{SYMBOLS}?name=a.pdb", pdb)
        assert (reply.status, said in reply.body.decode()) == (status, True), reply.body
        assert set(map(name_of, workers(server))) == {"unspool-worker"}


def test_a_converter_that_its_confinement_stops_is_the_servers_trouble(tmp_path, pdb):
    (folder := tmp_path / "bin").mkdir()
    elsewhere = shutil.copy("/bin/true", tmp_path)
    with Server(tmp_path / "data", env=with_converter(folder, f"exec {elsewhere}")) as server:
        reply = server.request("POST", f"{SYMBOLS}?name=a.pdb", pdb)
        assert "no Landlock" in server.log or "it is confined" in problem(reply, 503)


def test_a_stop_does_not_wait_for_a_converter_that_never_exits(tmp_path, pdb):
    script = "exec >&-; /usr/bin/sleep 1000; :"
    with Server(tmp_path / "data", env=with_converter(tmp_path, script)) as server:
        head = f"POST {SYMBOLS}?name=a.pdb HTTP/1.1\r\nHost: x\r\nContent-Length: {len(pdb)}\r\n"
        with server.connect() as client:
            client.sendall(f"{head}Authorization: Bearer {server.token}\r\n\r\n".encode() + pdb)
            (sleeper,) = eventually(lambda: grandchildren(server))
            server.process.terminate()
            eventually(lambda: "stopping" in server.log)
            server.stop()
        eventually(lambda: not is_running(sleeper))


@pytest.mark.parametrize(
    ("feature", "failure"),
    [("seccomp", errno.EINVAL), ("seccomp", errno.EPERM), ("Landlock", errno.ENOSYS)],
)
def test_a_kernel_that_cannot_confine_is_named_at_start(tmp_path, feature, failure):
    launcher = compile_program(tmp_path / "old_kernel", "old_kernel.c", "-lseccomp")
    command = launcher, str(failure), feature.lower(), UNSPOOLD
    with Server(tmp_path / "data", command=command, env=with_converter(tmp_path, ":")) as server:
        assert f"offers no {feature}" in server.log.split("listening on")[0]
        assert server.request("POST", UNWIND, json_snapshot()).status == 200


@pytest.mark.parametrize("program", [UNSPOOL, UNSPOOLD], ids=lambda program: program.name)
def test_the_programs_are_hardened(program):
    told = run("readelf", "--wide", "--dynamic", "--segments", "--dyn-syms", program).stdout
    assert re.search(r"\(FLAGS_1\).* NOW PIE", told)
    assert "GNU_RELRO" in told and "TEXTREL" not in told
    assert re.search(r"GNU_STACK.* RW ", told) and " RWE " not in told
    assert "__stack_chk_fail" in told
    assert "__vsnprintf_chk" in told or "__asan_init" in told
