"""Serving Breakpad files, held or written, in the layout of Breakpad's symbol servers."""

import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from select import select
from urllib.parse import urljoin, urlsplit

import pytest
from daemon import PATIENCE, Server, eventually
from foreign_minidump import WINDOWS, Dump, Module
from harness import PEERS, compile_program, crash_to_minidump, run, unspool
from server_kit import ANONYMOUS, files_in, problem, settle, submit, workers
from serving_kit import build_layers, delete, describe, fetch, url_with
from stacks import LAYERS, SIMPLE, assert_starts_with, places
from sym_kit import DEBUG_ID, write_sym

pytest_plugins = ["server_fixtures"]

PDB_ID = DEBUG_ID[:-1] + "1a"
WINDOWS_HEAD = {"system": "windows", "debug_id": PDB_ID, "name": "My App.pdb"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return describe(compile_program(tmp_path_factory.mktemp("served") / "simple", "simple.c"))


def route(debug_id, name="simple"):
    return f"/{name}/{debug_id}/{name}.sym"


def emitted(binary):
    return unspool("tables", binary, "--derived", "--emit", "sym", text=False).stdout


def spares(server):
    return files_in(server, "spare")


def test_an_elf_upload_is_served_by_id_under_any_name(server, program):
    problem(server.request("GET", route(program.debug_id)), 404)
    server.upload(program.binary)
    expected = emitted(program.binary)
    assert expected.startswith(f"MODULE Linux x86_64 {program.debug_id} simple\n".encode())
    for path in (
        route(program.debug_id),
        route(program.debug_id.lower(), "renamed"),
        route(program.debug_id) + f"?code_file=simple&code_id={program.build_id.upper()}",
        route(program.debug_id) + f"?code_file=simple&code_id={program.build_id[:32]}",
        route(program.debug_id) + "?code_file=&code_id=",
        route("0" * 33) + f"?code_id={program.build_id}",
    ):
        assert fetch(server, path) == expected
    reply = server.request("HEAD", route(program.debug_id))
    assert (reply.status, reply.headers["Content-Length"]) == (200, str(len(expected)))
    other_build = f"?code_id={program.build_id[:32]}{'0' * 8}"
    problem(server.request("GET", route(program.debug_id) + other_build), 404)
    problem(server.request("GET", route(program.debug_id[:-1] + "1")), 404)
    problem(server.request("GET", route(program.debug_id), headers=ANONYMOUS), 401)


def test_the_written_file_follows_the_index(server, program):
    path = route(program.debug_id)
    stripped = server.upload(program.stripped)
    with ThreadPoolExecutor(8) as pool:
        (poor,) = set(pool.map(lambda _: fetch(server, path), range(16)))
    assert b"STACK CFI" in poor
    assert b"parse_row" not in poor
    (kept,) = spares(server)
    written = kept.stat().st_mtime_ns
    assert (fetch(server, path), kept.stat().st_mtime_ns) == (poor, written)

    debug = server.upload(program.debug)
    assert spares(server) == []
    assert fetch(server, path).split(b"\n")[1:] == emitted(program.binary).split(b"\n")[1:]
    delete(server, debug)
    assert fetch(server, path) == poor
    eventually(lambda: spares(server) == [kept])
    delete(server, stripped)
    problem(server.request("GET", path), 404)
    assert spares(server) == files_in(server, "tmp") == []


def test_a_lost_or_damaged_cache_is_made_again(server, program):
    server.upload(program.binary)
    path = route(program.debug_id)
    expected = fetch(server, path)
    shutil.rmtree(server.data / "spare")
    shutil.rmtree(server.data / "indexes")
    assert fetch(server, path) == expected

    server.stop()
    (spare,), (index,) = spares(server), files_in(server, "indexes")
    spare.write_bytes(b"")  # as a power cut may leave it
    index.write_bytes(index.read_bytes()[:-1] + b"xx")
    assert fetch(server.start(), path) == expected
    assert "is damaged" in server.log


@pytest.mark.folder
def test_nothing_is_written_into_the_reserve_of_disk(tmp_path, program):
    sym = write_sym(tmp_path / "app.sym", "FUNC 1000 10 0 start")
    with Server(tmp_path / "data") as server:
        server.upload(program.binary)
        server.upload(sym)
    with Server(tmp_path / "data", "--disk-reserve", "1000T") as server:
        assert "--disk-reserve" in problem(server.request("GET", route(program.debug_id)), 503)
        assert spares(server) == files_in(server, "tmp") == []
        assert fetch(server, route(DEBUG_ID)) == sym.read_bytes()
        fetch(server, f"/buildid/{program.build_id}/debuginfo")

        (server.data / "spare" / f"{'0' * 64}.sym").write_bytes(b"written while there was room")
        assert server.request("POST", "/submit", b"a crash").status == 503
        assert spares(server) == []


def test_an_uploaded_sym_is_served_as_it_came(server, tmp_path):
    body = "FILE 0 a.c\nFUNC 1000 10 8 start\n1000 10 7 0\nSTACK WIN 0 1000 10 1 0 8 0 4 0 0 0"
    whole = write_sym(tmp_path / "whole.sym", body, "x86", **WINDOWS_HEAD)
    server.upload(whole)
    server.upload(write_sym(tmp_path / "poor.sym", "PUBLIC 1000 0 start", "x86", **WINDOWS_HEAD))
    for debug_id in PDB_ID, PDB_ID.lower(), PDB_ID.upper():
        assert fetch(server, f"/My%20App.pdb/{debug_id}/My%20App.sym") == whole.read_bytes()
    strange = write_sym(tmp_path / "strange.sym", "FUNC 1000 10 0 start", "vax")
    server.upload(strange)
    assert fetch(server, route(DEBUG_ID)) == strange.read_bytes()
    assert spares(server) == []


def upload_windows_pair(server, folder):
    """What dump_syms makes of a 64-bit program, and of its PDB."""
    tables = "STACK CFI INIT 1000 10 .cfa: $rsp 8 + .ra: .cfa -8 + ^"
    lines = "FILE 0 a.c\nFUNC 1000 10 0 start\n1000 10 7 0"
    exe = f"INFO CODE_ID 5AB380779000 app.exe\n{tables}"
    for name, body in ("exe.sym", exe), ("pdb.sym", lines):
        server.upload(write_sym(folder / name, body, **WINDOWS_HEAD))
    return exe, lines


def test_two_files_of_one_module_are_merged(server, tmp_path):
    exe, lines = upload_windows_pair(server, tmp_path)
    merged = fetch(server, route(PDB_ID)).decode().splitlines()
    assert merged[:2] == [f"MODULE windows x86_64 {PDB_ID} My App.pdb", exe.splitlines()[0]]
    assert merged[2:5] == lines.splitlines()
    assert merged[5].startswith("STACK CFI INIT 1000 10 .cfa: $rsp 8 +")


def test_a_code_id_leads_to_the_debug_id(server, program, tmp_path):
    def follow(path):
        reply = server.request("GET", path)
        assert reply.status == 302, reply.body
        return urlsplit(urljoin(server.url + path, reply.headers["Location"])).path

    upload_windows_pair(server, tmp_path)
    server.upload(program.binary)
    assert follow("/APP.EXE/5AB380779000/APP.sym") == f"/My%20App.pdb/{PDB_ID}/My%20App.sym"
    problem(server.request("GET", "/other.exe/5AB380779000/other.sym"), 404)
    assert follow(route(program.build_id.upper(), "a%0D%0Ab")) == route(
        program.debug_id, "a%0D%0Ab"
    )

    key = server.issue("symbols")["token"]
    assert fetch(server, f"{route(program.build_id)}?key={key}", ANONYMOUS).startswith(b"MODULE")


def test_one_server_is_the_upstream_of_another(server, program, tmp_path):
    dump = crash_to_minidump(tmp_path / "dump", program.binary)
    server.upload(program.binary)
    upstream = url_with(server, server.issue("read")["token"])
    with Server(tmp_path / "second", "--symbol-server", upstream) as second:
        crash = submit(second, dump.read_bytes())
        settle(second)
        thread = second.crash(crash)["crashing_thread"]
        assert_starts_with(thread, SIMPLE)
        assert thread["frames"][1]["unwound_by"] == "breakpad"


def stackwalk(server, folder, dump):
    url = url_with(server, server.issue("read")["token"])
    (folder := folder / "stackwalk").mkdir()
    caches = ("--symbols-cache", folder, "--symbols-tmp", folder)
    done = run(PEERS / "minidump-stackwalk", "--json", "--symbols-url", url, *caches, dump, env={})
    return json.loads(done.stdout)


def outline(thread):
    frames = [frame | {"inlines": frame["inlines"] or []} for frame in thread["frames"]]
    return places({"frames": frames}), [(f["offset"], f["module"], f["trust"]) for f in frames]


@pytest.mark.large
@pytest.mark.parametrize("form", ["elf", "sym", "both"])
def test_minidump_stackwalk_gets_the_stacks_that_are_reported(server, tmp_path, form):
    program, library = build_layers(tmp_path / "build")
    dump = crash_to_minidump(tmp_path / "dump", program.binary)
    libc = tmp_path / "build" / "libc.so.6"
    shutil.copy(run("gcc", "-print-file-name=libc.so.6").stdout.strip(), libc)
    server.upload(libc)
    if form == "elf":
        for path in program.stripped, program.debug, library.binary:
            server.upload(path)
    else:
        for path in program.binary, library.binary:
            sym = tmp_path / f"{path.name}.sym"
            run(PEERS / "dump_syms", "--inlines", "--output", sym, path)
            server.upload(sym)
    if form == "both":
        server.upload(program.stripped)
    shutil.rmtree(tmp_path / "build")

    ours = server.crash(submit(server, dump.read_bytes()))
    assert_starts_with(ours["crashing_thread"], LAYERS)
    theirs = stackwalk(server, tmp_path, dump)
    for thread in theirs["threads"] if form == "sym" else []:
        # dump_syms does not mark where a stack ends, so the peer goes on guessing.
        while thread["frames"][-1]["trust"] != "cfi":
            thread["frames"].pop()
    assert list(map(outline, theirs["threads"])) == list(map(outline, ours["threads"]))


@pytest.mark.large
def test_minidump_stackwalk_finds_a_module_by_its_code_id(server, tmp_path):
    exe = (
        "INFO CODE_ID 5AB3807710000 app.exe\nSTACK CFI INIT 100 10 .cfa: $rsp 8 + .ra: .cfa -8 + ^"
    )
    for name, body in ("exe", exe), ("pdb", "FILE 0 a.c\nFUNC 100 10 0 start\n100 10 7 0"):
        server.upload(write_sym(tmp_path / f"{name}.sym", body, **WINDOWS_HEAD))
    dump = Dump(WINDOWS, modules=[Module("C:\\app.exe", time=0x5AB38077)]).write(tmp_path / "dump")
    frame = stackwalk(server, tmp_path, dump)["crashing_thread"]["frames"][0]
    assert (frame["function"], frame["file"], frame["line"]) == ("start", "a.c", 7)


def test_waiting_for_symbols_holds_up_no_crash(program, tmp_path):
    def send(path):
        connection = HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE)
        connection.request("GET", path, headers={"Authorization": f"Bearer {server.token}"})
        return stack.enter_context(closing(connection))

    dump = crash_to_minidump(tmp_path / "dump", program.binary).read_bytes()
    paths = [route(program.debug_id), f"/buildid/{program.build_id}/debuginfo"]
    with Server(tmp_path / "data", "--workers", "1") as server, ExitStack() as stack:
        server.upload(program.binary)
        others = set(workers(server))
        expected = [fetch(server, path) for path in paths]
        shutil.rmtree(server.data / "spare")
        stopped = set(workers(server)) - others
        assert len(stopped) == len(paths)
        for worker in stopped:
            os.kill(worker, signal.SIGSTOP)

        waiting = [send(path) for path in paths * 32]  # more than the server has threads
        assert_starts_with(server.crash(submit(server, dump))["crashing_thread"], SIMPLE)
        server.upload(write_sym(tmp_path / "app.sym", "FUNC 1000 10 0 start"))
        assert select([c.sock for c in waiting[1::2]], [], [], 0)[0] == []
        for worker in stopped:
            os.kill(worker, signal.SIGKILL)  # and so what it was doing is tried again
        assert [connection.getresponse().read() for connection in waiting] == expected * 32
