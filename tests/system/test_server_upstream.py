"""Fetching what crashes lack from debuginfod and from Breakpad symbol servers."""

import base64
import gzip
import shutil
import threading
import time

import pytest
from daemon import Server, eventually
from harness import UNSPOOLD, compile_program, crash_to_minidump, main_module, run, unspool, walk
from server_kit import (
    NAMES,
    SYMBOLS,
    UNWIND,
    catalog_bytes,
    crash_simple,
    files_in,
    is_named,
    json_snapshot,
    names,
    settle,
    split,
    sql,
    submit,
    total,
)
from stacks import SHAPES, assert_starts_with, places
from upstreams import ScriptedServer, debuginfod, unused_port

pytest_plugins = ["server_fixtures"]


def held(server):
    return {item["name"]: item for item in server.request("GET", SYMBOLS).json()["items"]}


def made_up_crash(*modules):
    """A thread in each of some modules, which are given as (path, build id)."""
    bases = [0x10000 * (n + 1) for n in range(len(modules))]
    return json_snapshot(
        threads=[
            {"id": base, "crashed": base == bases[0], "registers": {"rip": base, "rsp": 0x8000}}
            for base in bases
        ],
        modules=[
            {"path": path, "build_id": build_id, "base": base, "size": 0x1000}
            for base, (path, build_id) in zip(bases, modules, strict=True)
        ],
    )


def strangers(numbers):
    return made_up_crash(*((f"/lib/lib{n}.so", f"{n + 1:02x}" * 20) for n in numbers))


def asked_ids(upstream):
    return sorted({path.split("/")[2] for path in upstream.asked})


def test_debuginfod_gives_a_binary_its_debug_file_and_their_common_file(tmp_path):
    served = tmp_path / "served"
    served.mkdir()
    binary, sibling = (
        compile_program(tmp_path / name, "shapes.cpp", level, compiler="g++")
        for name, level in (("shapes", "-O2"), ("sibling", "-O1"))
    )
    dump = crash_to_minidump(tmp_path / "dump", binary)
    plain = places(walk(dump)["crashing_thread"])[: len(SHAPES) + 1]
    run("dwz", "-m", served / "common", "-M", "/nowhere/common", binary, sibling)
    split(binary, served)

    with debuginfod(served) as url, Server(tmp_path / "data", "--debuginfod", url) as server:
        crashes = [submit(server, dump.read_bytes(), query=f"?n={n}") for n in range(5)]
        settle(server)
        for crash in crashes:
            thread = server.crash(crash)["crashing_thread"]
            assert_starts_with(thread, plain)
            assert thread["frames"][1]["unwound_by"] == "eh_frame"
        files = held(server)
        assert set(files) == {"shapes", "shapes.debug", "shapes.dwz"}
        assert {(f["upstream"], *f["warnings"]) for f in files.values()} == {(url,)}
        assert server.log.count("fetched") == 3


def test_only_what_is_lacked_is_fetched(tmp_path, simple):
    stripped, debug = split(simple.binary, tmp_path)
    with (
        ScriptedServer(lambda path: files.get(path, 404)) as upstream,
        Server(tmp_path / "data", "--debuginfod", upstream.url + "/") as server,
    ):
        build_id = server.upload(stripped)["code_id"]
        files = {f"/buildid/{build_id}/debuginfo": debug.read_bytes()}
        server.crash(submit(server, simple.dump), until=is_named)
        settle(server)
        assert [path for path in upstream.asked if build_id in path] == list(files)


def test_a_symbol_server_is_asked_when_debuginfod_has_nothing(tmp_path, simple):
    sym = unspool("tables", "--emit", "sym", simple.binary, text=False).stdout
    debug_id = sym.split()[3].decode()
    files = {
        f"/symbols/simple/{debug_id}/simple.sym": (302, {"Location": "/bucket/1"}, b""),
        "/bucket/1": (200, {"Content-Encoding": "gzip"}, gzip.compress(sym)),
    }
    with ScriptedServer(lambda path: files.get(path, 404)) as upstream:
        secret = upstream.url.replace("//", "//reader:hunter2@")
        env = {"UNSPOOL_SYMBOL_SERVER": f"{secret}/other  {secret}/symbols"}
        with Server(tmp_path, "--debuginfod", secret, env=env) as server:
            report = server.crash(submit(server, simple.dump), until=is_named)
            assert report["crashing_thread"]["frames"][1]["unwound_by"] == "breakpad"
            assert held(server)["simple.sym"]["upstream"] == f"{upstream.url}/symbols"
            settle(server)
        assert upstream.credentials == {"Basic " + base64.b64encode(b"reader:hunter2").decode()}
        assert "hunter2" not in server.log
        assert b"hunter2" not in catalog_bytes(server)


def test_crashes_do_not_wait_and_share_one_fetch(tmp_path, simple):
    release = threading.Event()

    def answer(path):
        release.wait()
        return simple.binary.read_bytes() if path == wanted else 404

    with (
        ScriptedServer(answer) as upstream,
        Server(tmp_path, "--debuginfod", upstream.url) as server,
    ):
        try:
            first = server.request("POST", UNWIND, simple.dump).json()
            assert names(first) != NAMES
            wanted = f"/buildid/{main_module(first)['code_id']}/executable"
            eventually(lambda: wanted in upstream.asked)
            crashes = [submit(server, simple.dump, query=f"?n={n}") for n in range(10)]
            assert not any(is_named(server.crash(crash)) for crash in crashes)
        finally:
            release.set()
        settle(server)
        assert all(is_named(server.crash(crash)) for crash in crashes)
        assert len(upstream.asked) == len(set(upstream.asked))


def test_a_miss_is_remembered_for_a_time_and_for_those_servers(tmp_path):
    def times_asked(server, n):
        submit(server, strangers([0]), query=f"?n={n}")
        settle(server)
        return upstream.asked.count(f"/buildid/{'01' * 20}/debuginfo")

    with ScriptedServer(lambda _: 404) as upstream:
        with Server(tmp_path, "--debuginfod", upstream.url) as server:
            assert [times_asked(server, n) for n in (1, 2)] == [1, 1]
            server.stop()
            assert times_asked(server.start(), 3) == 1
            sql(server, "UPDATE fetches SET expires = expires - 3600 * 1000")
            assert times_asked(server, 4) == 2
            assert "cannot use" not in server.log
        more = "--symbol-server", upstream.url
        with Server(tmp_path, "--debuginfod", upstream.url, *more) as server:
            assert times_asked(server, 5) == 3


def test_one_crash_asks_for_only_so_many_modules(tmp_path):
    with (
        ScriptedServer(lambda _: 404) as upstream,
        Server(tmp_path, "--debuginfod", upstream.url, "--fetches-per-crash", 3) as server,
    ):
        submit(server, strangers(range(40)))
        settle(server)
        assert asked_ids(upstream) == ["01" * 20, "02" * 20, "03" * 20]
        sql(server, "UPDATE last_run SET version = 'older'")  # so that it is processed again
        server.stop()
        settle(server.start())
        assert len(asked_ids(upstream)) == 3


def test_past_the_cap_for_a_minute_fetches_wait(tmp_path):
    def waiting():
        return sql(server, "SELECT count(*) FROM jobs WHERE lease > 0")[0][0]

    with (
        ScriptedServer(lambda _: 404) as upstream,
        Server(tmp_path, "--debuginfod", upstream.url, "--fetches-per-minute", 4) as server,
    ):
        server.crash(submit(server, strangers(range(7))))
        eventually(lambda: waiting() == total_jobs(server) == 3)
        server.stop()
        assert len(asked_ids(upstream)) == 4
        sql(server, "UPDATE fetches SET started = started - 60000 WHERE started > 0")
        settle(server.start())
        assert len(asked_ids(upstream)) == 7


def total_jobs(server):
    return sql(server, "SELECT count(*) FROM jobs")[0][0]


def test_names_and_ids_cannot_steer_a_request(tmp_path):
    crash = made_up_crash(
        ("/lib/..", "01" * 20),
        ("/lib/line\nbreak", "02" * 20),
        ("/lib/" + "x" * 300, "03" * 20),
        ("/lib/zero.so", "00" * 20),
        ("/lib/a b?c#%2e.so", "04" * 20),
        ("C:\\app\\Game.PDB", "05" * 20),
    )
    with (
        ScriptedServer(lambda _: 404) as upstream,
        Server(tmp_path, "--symbol-server", upstream.url) as server,
    ):
        submit(server, crash)
        settle(server)
        name = "a%20b%3Fc%23%252e.so"
        assert sorted(upstream.asked) == [
            f"/Game.PDB/{'05' * 16}0/Game.sym",
            f"/{name}/{'04' * 16}0/{name}.sym",
        ]


@pytest.mark.parametrize("fault", ["another build", "a web page", "too large"])
def test_a_wrong_answer_is_not_kept(tmp_path, simple, fault):
    body, said = {
        "another build": (crash_simple(tmp_path, "other", "-O0").binary.read_bytes(), "another"),
        "a web page": (b"<html>Please log in</html>", "looks like"),
        "too large": (simple.binary.read_bytes() + bytes(1 << 20), "--max-symbol-size"),
    }[fault]
    with (
        ScriptedServer(lambda _: body) as upstream,
        Server(tmp_path / "data", "--debuginfod", upstream.url, "--max-symbol-size=1M") as server,
    ):
        submit(server, simple.dump)
        settle(server)
        assert said in server.log
        assert (total(server, SYMBOLS), files_in(server, "tmp")) == (0, [])


@pytest.mark.parametrize("fault", ["busy", "cut short", "silent"])
def test_a_failure_is_tried_again(tmp_path, simple, fault):
    content = simple.binary.read_bytes()
    over = threading.Event()

    def answer(path):
        if upstream.asked.count(path) > 1 or path.endswith("debuginfo"):
            return content
        if fault == "silent":
            over.wait()
        return (200, {"Content-Length": len(content)}, content[:-100]) if fault != "busy" else 503

    with (
        ScriptedServer(answer) as upstream,
        Server(tmp_path, "--debuginfod", upstream.url, "--fetch-timeout", 1) as server,
    ):
        try:
            server.crash(submit(server, simple.dump), until=is_named)
        finally:
            over.set()
        assert [item["size"] for item in held(server).values()] == [len(content)]
        assert "cannot use" in server.log


def test_a_server_that_is_down_does_not_hide_the_next(tmp_path, simple):
    served = tmp_path / "served"
    served.mkdir()
    shutil.copy(simple.binary, served)
    down = f"http://127.0.0.1:{unused_port()}"
    with (
        debuginfod(served) as url,
        Server(tmp_path / "data", "--debuginfod", down, "--debuginfod", url) as server,
    ):
        server.crash(submit(server, simple.dump), until=is_named)


def test_a_server_that_hangs_is_not_waited_for_again_and_again(tmp_path):
    over = threading.Event()
    with (
        ScriptedServer(lambda _: over.wait() and 404) as hung,
        ScriptedServer(lambda _: 404) as well,
    ):
        urls = "--debuginfod", f"{hung.url} {well.url}"
        try:
            with Server(tmp_path, *urls, "--fetch-timeout", 2) as server:
                submit(server, strangers(range(12)))
                eventually(lambda: len(asked_ids(well)) == 12)
                assert len(hung.asked) < 6
        finally:
            over.set()


def test_a_server_that_fails_for_some_modules_is_still_asked_for_the_rest(tmp_path):
    with (
        ScriptedServer(lambda _: time.sleep(0.1) or 503) as upstream,
        Server(tmp_path, "--debuginfod", upstream.url) as server,
    ):
        submit(server, strangers(range(12)))
        eventually(lambda: len(asked_ids(upstream)) == 12)


def test_stopping_does_not_wait_for_a_fetch_and_does_not_forget_it(tmp_path):
    over = threading.Event()
    with ScriptedServer(lambda _: over.wait() and 404) as upstream:
        try:
            with Server(tmp_path, "--debuginfod", upstream.url, "--fetch-timeout", 3600) as server:
                submit(server, strangers([0]))
                eventually(lambda: upstream.asked)
        finally:
            over.set()
        with server:
            settle(server)
        assert len(upstream.asked) == 3


@pytest.mark.parametrize("url", ["localhost:8002", "file:///etc", "http://a/?key=secret"])
def test_what_is_no_servers_url(tmp_path, url):
    said = run(UNSPOOLD, "--data", tmp_path, "--debuginfod", url, status=2).stderr
    assert "--debuginfod takes a URL" in said
    assert "secret" not in said


def test_a_password_with_a_slash_is_not_taken_for_a_path(tmp_path):
    url = "http://user:top/secret@127.0.0.1:1"
    said = run(UNSPOOLD, "--data", tmp_path, "--symbol-server", url, status=2).stderr
    assert "%2F" in said
    assert "secret" not in said
