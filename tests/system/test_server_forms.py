"""The forms that symbols come in, sent to the server: companions, Breakpad files and packages."""

import hashlib
import itertools
import shutil
import tarfile

import pytest
from daemon import Server
from foreign_minidump import WINDOWS, Dump, Module, rsds
from form_kit import FORMS, build, crash, dwo, dwz, dwz_of_a_debug_file, split_off
from harness import compile_program, crash_to_minidump, main_module, run, unspool, walk
from package_kit import (
    environment,
    kinds,
    mac_program,
    pack,
    universal,
    windows_program,
    with_dump_syms,
)
from server_kit import (
    SYMBOLS,
    UNWIND,
    crash_simple,
    files_in,
    is_named,
    lose_indexes,
    problem,
    settle,
    split,
    sql,
    submit,
    total,
)
from stacks import LAYERS, places
from sym_kit import write_sym

pytest_plugins = ["server_fixtures"]


def is_right(report):
    return places(report["crashing_thread"])[: len(LAYERS)] == LAYERS


def post(server, path):
    return server.request("POST", f"{SYMBOLS}?name={path.name}", path.read_bytes())


def breakpad_file(folder):
    program = build(folder)
    sym = folder / "app.sym"
    sym.write_bytes(unspool("tables", "--emit", "sym", program, text=False).stdout)
    run("strip", program)
    return [sym]


def breakpad_file_of_old(folder):
    """One that does not say its build id, with a debug file beside it."""
    (sym,) = breakpad_file(folder)
    lines = sym.read_bytes().splitlines()
    sym.write_bytes(b"".join(line + b"\r\n" for line in lines if not line.startswith(b"INFO")))
    return [sym, *split_off(build(folder))]


@pytest.mark.parametrize("form", [*FORMS, breakpad_file, breakpad_file_of_old])
def test_every_order_gives_the_same_index_and_mends_the_crash(tmp_path, form):
    built = tmp_path / "built"
    files = [*form(built), built / "app"]
    dump = crash(built).read_bytes()
    outcomes = set()
    for number, order in enumerate(itertools.permutations(files)):
        with Server(tmp_path / f"data{number}") as server:
            crash_id = submit(server, dump)
            for file in order:
                server.upload(file)
            assert is_right(server.request("POST", UNWIND, dump).json()), order
            settle(server)
            assert is_right(server.crash(crash_id)), order
            outcomes.add(tuple((f.name, f.read_bytes()) for f in files_in(server, "indexes")))
    assert len(outcomes) == 1


def test_a_module_may_have_more_companions_than_a_message_holds(server, tmp_path):
    sources = [tmp_path / f"unit{n}.c" for n in range(100)]
    for source in sources:
        source.write_text(f"int {source.stem}(int x) {{ return x; }}")
    built = tmp_path / "built"
    program = build(built, "-gsplit-dwarf", *sources)
    assert "dwo" in " ".join(server.upload(program)["warnings"])
    run("tar", "-cf", tmp_path / "dwo.tar", *(f.name for f in built.glob("*.dwo")), cwd=built)
    assert post(server, tmp_path / "dwo.tar").json()["total"] == 102
    assert is_right(server.request("POST", UNWIND, crash(built).read_bytes()).json())
    assert post(server, program).json()["items"][0]["warnings"] == []


def release(folder, version):
    """One with a .dwp, in which only one source file differs from the other releases'."""
    built = folder / "built"
    built.mkdir(exist_ok=True)
    (built / "version.c").write_text(f"int version_{version}(void) {{ return 0; }}")
    build(built, "-gsplit-dwarf", "-gdwarf-4", built / "version.c")
    run("dwp", "-e", built / "app", "-o", built / "app.dwp")
    return shutil.copytree(built, folder / str(version))


def test_a_releases_dwp_leaves_other_releases_alone(server, tmp_path):
    def indexes():
        settle(server)
        return {(path.name, path.stat().st_ino) for path in files_in(server, "indexes")}

    first, second, third = (release(tmp_path, version) for version in range(3))
    for file in first / "app.dwp", first / "app":
        server.upload(file)
    before = indexes()
    spare = server.upload(second / "app.dwp")
    assert server.upload(second / "app")["warnings"] == []
    assert before < indexes()

    # With no .dwp of its own, a release takes what it can from the others.
    (said,) = server.upload(third / "app")["warnings"]
    assert "version.dwo from the same build" in said
    assert is_right(server.request("POST", UNWIND, crash(third).read_bytes()).json())
    server.upload(third / "app.dwp")
    assert post(server, third / "app").json()["items"][0]["warnings"] == []

    before = indexes()
    server.request("DELETE", f"{SYMBOLS}/{spare['sha256']}")
    assert len(before - indexes()) == 1
    assert post(server, second / "app").json()["items"][0]["warnings"] == [said]


def test_an_upload_says_what_its_module_still_lacks(server, tmp_path):
    common, debug = dwz_of_a_debug_file(tmp_path)
    alone = server.upload(common)
    assert (alone["form"], alone["lacks"]) == ("dwz", [])
    assert "nothing that is held links to this" in alone["advice"][0]
    first = server.upload(debug)
    assert (first["lacks"], first["has_inlines"]) == (["unwind_tables"], True)
    assert "upload the binary" in first["advice"][0]
    second = server.upload(tmp_path / "app")
    assert (second["has_lines"], second["lacks"]) == (False, [])
    assert [item["advice"] for item in server.request("GET", SYMBOLS).json()["items"]] == [[]] * 3


@pytest.mark.parametrize("form", [dwz, dwo])
def test_a_lost_companion_costs_only_itself_until_it_is_back(server, tmp_path, form):
    built = tmp_path / "built"
    (companion,), dump = form(built), crash(built).read_bytes()
    server.upload(companion)
    (original,) = files_in(server, "symbols")
    server.upload(built / "app")
    original.unlink()
    lose_indexes(server)
    report = server.crash(submit(server, dump))
    assert report["crashing_thread"]["frames"][0]["function"] == "parse_row"
    assert not is_right(report)
    assert post(server, companion).status == 200
    server.crash(report["id"], until=is_right)


def test_a_renamed_file_matches_and_another_build_is_called_that(server, simple, tmp_path):
    crash_id = submit(server, simple.dump)
    assert main_module(server.crash(crash_id))["other_build_id"] is None
    wrong = server.upload(crash_simple(tmp_path, "simple", "-O0").binary)
    report = server.crash(crash_id, until=lambda crash: main_module(crash)["other_build_id"])
    assert (main_module(report)["other_build_id"], is_named(report)) == (wrong["code_id"], False)
    (said,) = report["warnings"]
    assert "simple was not used" in said
    assert wrong["code_id"] in said
    assert main_module(report)["code_id"] in said

    # Each night's build must not have every such report redone.
    settle(server)
    sql(server, "UPDATE crashes SET signature = 'untouched'")
    server.upload(crash_simple(tmp_path, "simple", "-O1").binary)
    settle(server)
    assert sql(server, "SELECT signature FROM crashes") == [("untouched",)]

    server.upload(shutil.copy(simple.binary, tmp_path / "renamed"))
    report = server.crash(crash_id, until=is_named)
    assert (main_module(report)["other_build_id"], report["warnings"]) == (None, [])


@pytest.mark.parametrize("where", ["server", "offline"])
def test_another_build_of_a_pdb_is_told_by_its_debug_id(server, tmp_path, where):
    dump = Dump(WINDOWS, modules=[Module("app.exe", rsds(b"app.pdb", 1))]).write(tmp_path / "dump")
    other = "AB" * 16 + "1"
    body = "INFO CODE_ID 5F3A11C24000 app.exe\nPUBLIC 100 0 main"
    sym = write_sym(tmp_path / "renamed", body, "x86_64", "windows", other, "app.pdb")
    server.upload(sym)
    report = walk(dump, sym)
    if where == "server":
        report = server.request("POST", UNWIND, dump.read_bytes()).json()
    (module,) = report["modules"]
    assert (module["other_build_id"], module["missing_symbols"]) == (other, True)
    assert f"is {other}, and the one that crashed has {module['debug_id']}" in report["warnings"][0]


@pytest.mark.parametrize("kind", kinds("gz", "xz", "tar.zst", "apk", "ddeb", "rpm", "three-deep"))
def test_only_a_packages_symbol_files_are_kept(server, simple, tmp_path, kind):
    package = pack(kind, tmp_path / "shipped", simple.binary)
    first, again = post(server, package), post(server, package)
    assert (first.status, again.status) == (201, 200)
    (item,) = first.json()["items"]
    assert (item["name"], item["already_held"]) == ("simple", False)
    assert item["path"].startswith(package.name)
    assert is_named(server.crash(submit(server, simple.dump)))
    assert [f.read_bytes() for f in files_in(server, "symbols")] == [simple.binary.read_bytes()]
    assert files_in(server, "tmp") == []


def test_a_bad_member_is_named_and_the_rest_are_kept(server, simple, tmp_path):
    (tmp_path / "cut").write_bytes(simple.binary.read_bytes()[:40])
    (tmp_path / "link").symlink_to(compile_program(tmp_path / "outside", "simple.c", "-O0"))
    stripped, debug = split(simple.binary, tmp_path)
    with tarfile.open(package := tmp_path / "mixed.tar", "w") as archive:
        archive.add(stripped, "../../escaped")
        archive.add(tmp_path / "cut", "bin/cut")
        archive.add(tmp_path / "link", "bin/link")
        archive.add(debug, "debug/escaped.debug")
    reply = post(server, package)
    assert reply.status == 201
    items = [(item["name"], item["lacks"]) for item in reply.json()["items"]]
    assert items == [("escaped", ["inlines"]), ("escaped.debug", ["inlines"])]
    (refused,) = reply.json()["refused"]
    assert refused["path"] == "mixed.tar!/bin/cut"
    assert "cut short" in refused["detail"]
    assert list(tmp_path.rglob("escaped*")) == []


def test_a_package_with_nothing_of_use_is_refused(tmp_path, simple):
    (notes := tmp_path / "notes").write_text("to do")
    (bomb := tmp_path / "bomb").write_bytes(simple.binary.read_bytes() + bytes(2 << 20))
    (cut := tmp_path / "cut.xz").write_bytes(pack("xz", tmp_path, simple.binary).read_bytes()[:999])
    with Server(tmp_path / "data", "--max-symbol-size", "1M") as server:
        assert "holds no binary" in problem(post(server, pack("zip", tmp_path / "a", notes)), 415)
        assert "--max-symbol-size" in problem(post(server, pack("zst", tmp_path, bomb)), 413)
        assert problem(post(server, cut), 422)
        assert [files_in(server, name) for name in ("tmp", "symbols", "indexes")] == [[], [], []]


def test_without_dump_syms_other_systems_files_are_refused_by_name(tmp_path):
    with Server(tmp_path / "data", env={"PATH": environment()["PATH"]}) as server:
        for file in *windows_program(tmp_path), mac_program(tmp_path / "app"):
            said = problem(post(server, file), 415)
            assert f"dump_syms --inlines {file.name} --output" in said


@pytest.mark.large
def test_with_dump_syms_they_are_converted_once(tmp_path):
    def claim(file):
        sha256 = hashlib.sha256(file.read_bytes()).hexdigest()
        return server.request("POST", f"{SYMBOLS}/{sha256}?name={file.name}")

    exe, pdb = windows_program(tmp_path)
    thin = [mac_program(tmp_path / cpu, cpu) for cpu in ("arm64", "x86_64")]
    fat = universal(tmp_path / "fat", *thin)
    with Server(tmp_path / "data", env={"PATH": with_dump_syms()["PATH"]}) as server:
        assert claim(pdb).status == 404
        of_pdb, of_exe = server.upload(pdb), server.upload(exe)
        assert (of_pdb["form"], of_pdb["has_lines"]) == ("breakpad", True)
        assert of_exe["debug_id"] == of_pdb["debug_id"]
        assert "lines" not in of_exe["lacks"]
        assert claim(pdb).json()["items"][0]["sha256"] == of_pdb["sha256"]

        slices = post(server, fat).json()["items"]
        assert [item["arch"] for item in slices] == ["arm64", "amd64"]
        assert claim(fat).json()["total"] == 2
        server.request("DELETE", f"{SYMBOLS}/{slices[0]['debug_id']}")
        assert claim(fat).status == 404


@pytest.mark.soak
@pytest.mark.parametrize("kind", [None, "tar.zst"])
def test_a_file_of_over_4_gib_streams(tmp_path, kind):
    program = compile_program(tmp_path / "simple", "simple.c")
    dump = crash_to_minidump(tmp_path / "dump", program)
    with program.open("ab") as file:
        file.truncate(size := (4 << 30) + 12345)
    with Server(tmp_path / "data", "--worker-memory", "64M") as server:
        if kind:
            run("tar", "-Scaf", package := tmp_path / f"huge.{kind}", "simple", cwd=tmp_path)
            route, auth = server.url + SYMBOLS, f"Authorization: Bearer {server.token}"
            run("curl", "-fsS", "-H", auth, "--data-binary", f"@{package}", route, timeout=900)
        else:
            access = "--server", server.url, "--token", server.token
            unspool("symbols", "upload", *access, program, timeout=900)
        assert total(server, SYMBOLS) == 1
        assert [file.stat().st_size for file in files_in(server, "symbols")] == [size]
        assert is_named(server.crash(submit(server, dump.read_bytes())))
    shutil.rmtree(tmp_path / "data")
