"""Serving held files to debuggers, by the debuginfod protocol."""

import hashlib
import os
import re
import shutil
from pathlib import Path
from urllib.parse import quote, unquote

import pytest
from daemon import Server
from harness import compile_program, crash_to_minidump, run, unspool, walk
from server_kit import ANONYMOUS, SYMBOLS, download, files_in, problem, settle, submit, workers
from serving_kit import build_layers, build_with_dwz, delete, describe, fetch, url_with
from snapshots import build_id, crash_to_core
from stacks import LAYERS, SHAPES, assert_starts_with, places

pytest_plugins = ["server_fixtures"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return describe(compile_program(tmp_path_factory.mktemp("served") / "simple", "simple.c"))


def route(program, part):
    return f"/buildid/{program.build_id}/{part}"


def stored_section(path, name):
    listing = run("readelf", "--section-headers", "--wide", path).stdout
    found = re.search(rf"\] {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", listing)
    offset, size = (int(number, 16) for number in found.groups())
    return path.read_bytes()[offset : offset + size]


def test_each_part_comes_from_the_file_that_has_it(server, program):
    server.upload(program.debug)
    assert "upload the binary" in problem(server.request("GET", route(program, "executable")), 404)
    server.upload(program.stripped)
    for part, path in ("debuginfo", program.debug), ("executable", program.stripped):
        reply = server.request("GET", route(program, part))
        assert (reply.status, reply.body) == (200, path.read_bytes())
        assert reply.headers["X-DEBUGINFOD-SIZE"] == str(path.stat().st_size)
        assert reply.headers["X-DEBUGINFOD-FILE"] == path.name
        assert reply.headers["Content-Type"] == "application/octet-stream"
        assert fetch(server, f"/buildid/{program.build_id.upper()}/{part}") == reply.body
    for name, path in (".debug_line", program.debug), (".text", program.stripped):
        reply = server.request("GET", route(program, f"section/{name}"))
        assert reply.body == stored_section(path, name)
        assert reply.headers["X-DEBUGINFOD-SIZE"] == str(len(reply.body))
    for name in ".bss", ".absent", ".zdebug_line":
        assert "section" in problem(server.request("GET", route(program, f"section/{name}")), 404)


def test_the_best_file_is_served_for_as_long_as_it_is_held(server, program, tmp_path):
    named, names_only, cut = tmp_path / "named", tmp_path / "names-only", tmp_path / "cut"
    run("strip", "--strip-debug", "-o", named, program.binary)
    run("objcopy", "--only-keep-debug", named, names_only)
    cut.write_bytes(program.binary.read_bytes()[:-100])
    for path in program.stripped, named, cut:
        server.upload(path)
    assert fetch(server, route(program, "executable")) == named.read_bytes()
    # Another server may have the real thing, and a client takes whichever answers first.
    assert "debug file" in problem(server.request("GET", route(program, "debuginfo")), 404)
    server.upload(names_only)
    assert fetch(server, route(program, "debuginfo")) == names_only.read_bytes()
    whole = server.upload(program.binary)
    for part in "executable", "debuginfo":
        assert fetch(server, route(program, part)) == program.binary.read_bytes()
    debug = server.upload(program.debug)
    assert fetch(server, route(program, "debuginfo")) == program.debug.read_bytes()
    delete(server, debug)
    delete(server, whole)
    assert fetch(server, route(program, "debuginfo")) == names_only.read_bytes()


def test_an_original_that_has_been_cut_is_not_served(server, program):
    server.upload(program.binary)
    (original,) = files_in(server, "symbols")
    original.write_bytes(original.read_bytes()[:-1])
    for part in "executable", "debuginfo":
        problem(server.request("GET", route(program, part)), 404)
    assert "upload that file again" in server.log


@pytest.mark.parametrize(
    ("method", "name"), [("zlib", ".debug_info"), ("zlib-gnu", ".zdebug_info")]
)
def test_a_compressed_section_is_sent_as_it_is_stored(server, program, tmp_path, method, name):
    packed = tmp_path / "packed"
    run("objcopy", f"--compress-debug-sections={method}", program.debug, packed)
    server.upload(packed)
    assert fetch(server, route(program, f"section/{name}")) == stored_section(packed, name)
    assert fetch(server, route(program, "debuginfo")) == packed.read_bytes()


def test_what_is_not_held_is_a_404_that_needs_no_worker(server, program, tmp_path):
    for wanted in program.build_id, "ab", "%27%20OR%201", "f" * 5000, "%00":
        for part in "debuginfo", "executable", "section/.text", "source/usr/../src/simple.c":
            problem(server.request("GET", f"/buildid/{wanted}/{part}"), 404)
    assert workers(server) == []

    unspool("tables", program.binary, "--emit", "sym", "--output", tmp_path / "simple.sym")
    server.upload(tmp_path / "simple.sym")
    assert "no ELF file" in problem(server.request("GET", route(program, "debuginfo")), 404)
    server.upload(program.binary)
    problem(server.request("GET", f"/buildid/{program.build_id[:32]}/debuginfo"), 404)
    problem(server.request("GET", route(program, "source/" + "deep/" * 40 + "simple.c")), 404)
    for original in files_in(server, "symbols"):
        original.unlink()
    problem(server.request("GET", route(program, "debuginfo")), 404)


def test_head_and_the_size_limit(server, program):
    server.upload(program.debug)
    path, size = route(program, "debuginfo"), program.debug.stat().st_size
    reply = server.request("HEAD", path)
    assert (reply.status, reply.body, reply.headers["Content-Length"]) == (200, b"", str(size))
    for limit, status in (size, 200), (size - 1, 406), ("0", 200), ("many", 200), (10**30, 200):
        headers = {"X-DEBUGINFOD-MAXSIZE": str(limit)}
        assert server.request("GET", path, headers=headers).status == status
    fetch(server, route(program, "section/.debug_line"), {"X-DEBUGINFOD-MAXSIZE": str(size - 1)})


def test_a_name_stays_text_in_its_header(server, program):
    name = "bin/caf\u00e9 100%\r\nSet-Cookie: a=b"
    sent = server.request("POST", f"{SYMBOLS}?name={quote(name)}", program.binary.read_bytes())
    reply = server.request("GET", route(program, "executable"))
    assert re.fullmatch(r"[!-~]+", reply.headers["X-DEBUGINFOD-FILE"])
    assert unquote(reply.headers["X-DEBUGINFOD-FILE"]) == sent.json()["items"][0]["name"]
    assert "Set-Cookie" not in reply.headers


def test_a_large_file_streams(server, program, tmp_path):
    def peak_memory():
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10

    filler, large = tmp_path / "filler", tmp_path / "large"
    filler.write_bytes(os.urandom(1 << 20) * 48)
    run("objcopy", f"--add-section=.filler={filler}", program.binary, large)
    server.upload(large)
    before = peak_memory()
    for part, path in ("executable", large), ("section/.filler", filler):
        served = hashlib.sha1(fetch(server, route(program, part))).digest()
        assert served == hashlib.sha1(path.read_bytes()).digest()
    assert peak_memory() - before < 24 << 20


def test_one_server_is_the_upstream_of_another(server, tmp_path):
    shapes, common = build_with_dwz(tmp_path / "build")
    dump = crash_to_minidump(tmp_path / "dump", shapes.binary)
    expected = places(walk(dump, shapes.binary, common)["crashing_thread"])[: len(SHAPES)]
    for path in shapes.stripped, shapes.debug, common:
        server.upload(path)
    assert fetch(server, f"/buildid/{build_id(common).hex()}/debuginfo") == common.read_bytes()
    problem(server.request("GET", f"/buildid/{build_id(common).hex()}/executable"), 404)
    problem(server.request("GET", f"/a/0/a.sym?code_id={build_id(common).hex()}"), 404)

    upstream = url_with(server, server.issue("read")["token"])
    with Server(tmp_path / "second", "--debuginfod", upstream) as second:
        crash = submit(second, dump.read_bytes())
        settle(second)
        assert_starts_with(second.crash(crash)["crashing_thread"], expected)
        assert second.log.count("fetched") == 3


def client_environment(cache, url, **more):
    """A miss is remembered in the cache, so each try needs a new one."""
    assert not cache.exists()
    names = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": cache, "PATH": os.environ["PATH"]}
    return names | more


@pytest.mark.large
def test_debuginfod_find(server, program, tmp_path):
    caches = (tmp_path / f"cache{n}" for n in range(100))
    token = server.issue("read")["token"]

    def find(kind, *more, url=url_with(server, token), **names):  # noqa: B008
        environment = client_environment(next(caches), url, **names)
        done = run("debuginfod-find", kind, program.build_id, *more, env=environment, status=None)
        return Path(done.stdout.strip()).read_bytes() if done.returncode == 0 else done.stderr

    server.upload(program.stripped)
    server.upload(program.debug)
    assert find("executable") == program.stripped.read_bytes()
    assert find("debuginfo") == program.debug.read_bytes()
    assert find("section", ".debug_line") == stored_section(program.debug, ".debug_line")
    assert "No such file" in find("source", "/src/simple.c")
    assert "too large" in find("debuginfo", DEBUGINFOD_MAXSIZE="100")

    assert "failed" in find("debuginfo", url=server.url)
    assert "failed" in find("debuginfo", url=url_with(server, server.issue("submit")["token"]))
    assert find("debuginfo", url=server.url.replace("//", f"//{token}@")) == find("debuginfo")
    (headers := tmp_path / "headers").write_text(f"Authorization: Bearer {token}\n")
    assert find("debuginfo", url=server.url, DEBUGINFOD_HEADERS_FILE=headers) == find("debuginfo")
    problem(server.request("GET", route(program, "debuginfo"), headers=ANONYMOUS), 401)


def debug_downloaded_core(server, folder, program, *held):
    """Returns gdb's (function, file, line) for each frame, once nothing is left on the machine."""
    core = crash_to_core(folder / "crash", program.binary)
    for path in held:
        server.upload(path)
    (downloaded := folder / "core").write_bytes(download(server, submit(server, core.read_bytes())))
    shutil.rmtree(program.binary.parent)
    environment = client_environment(
        folder / "cache", url_with(server, server.issue("read")["token"])
    )
    # At a terminal, gdb asks this as a question.
    options = ("-batch", "-nx", "-iex", "set debuginfod enabled on", "-ex", "backtrace")
    done = run("gdb", *options, "--core", downloaded, env=environment)
    frames = re.findall(r"^#(\d+) +(?:0x\w+ in )?(\S+) \(.*?([^/ ]+):(\d+)$", done.stdout, re.M)
    by_number = {number: (name, file, int(line)) for number, name, file, line in frames}
    return list(by_number.values()), done.stdout + done.stderr


@pytest.mark.large
@pytest.mark.parametrize("flags", [[], ["-no-pie"]])
def test_gdb_opens_a_downloaded_core(server, tmp_path, flags):
    program, library = build_layers(tmp_path / "build", *flags)
    held = (program.stripped, program.debug, library.binary)
    frames, said = debug_downloaded_core(server, tmp_path, program, *held)
    assert frames[: len(LAYERS)] == [place[:3] for place in LAYERS], said


@pytest.mark.large
def test_gdb_is_given_a_dwz_file(server, tmp_path):
    shapes, common = build_with_dwz(tmp_path / "build")
    wanted = build_id(common).hex()
    held = (shapes.stripped, shapes.debug, common)
    frames, said = debug_downloaded_core(server, tmp_path, shapes, *held)
    assert [frame[1:] for frame in frames] == [place[1:3] for place in SHAPES], said
    assert frames[0][0] == "table::Row<int>::parse"
    assert (tmp_path / "cache" / wanted / "debuginfo").stat().st_size > 0
