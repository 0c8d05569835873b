"""`unspool symbols`: what it sends, what it says, and labels."""

import os
import pty
import re
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from daemon import Server
from form_kit import FORMS, crash, debug_file, debug_file_by_checksum, dwz
from harness import PROGRAMS, UNSPOOL, compile_program, documents, main_module, run, unspool
from package_kit import environment, pack, windows_program, with_dump_syms
from server_kit import (
    SYMBOLS,
    files_in,
    is_named,
    lose_indexes,
    names,
    problem,
    settle,
    split,
    sql,
    submit,
)
from stacks import LAYERS, places
from upstreams import ScriptedServer

pytest_plugins = ["server_fixtures"]


def upload(*arguments, **options):
    return unspool("symbols", "upload", *arguments, **options)


def listed(*filters):
    return sorted(item["name"] for item in documents("symbols", "list", *filters))


@pytest.fixture
def relay(remote, monkeypatch):
    """Stands between the command and the server, and keeps the bodies that pass."""

    def forward(path):
        time.sleep(relay.delay)
        reply = remote.request("POST", path, relay.bodies[-1])
        return reply.status, {}, reply.body

    with ScriptedServer(forward) as relay:
        relay.delay = 0
        monkeypatch.setenv("UNSPOOL_URL", relay.url)
        yield relay


@pytest.mark.parametrize("form", FORMS)
def test_a_builds_folder_just_works(remote, form):
    built = Path("built").resolve()
    needed = {file.name for file in form(built)} | {"app"}
    run("gcc", "-g", "-c", PROGRAMS / "simple.c", "-o", built / "unlinked.o")
    run("ar", "rc", built / "libunlinked.a", built / "unlinked.o")
    (built / "Makefile").write_text("all:\n")
    done = upload("--require", "lines,inlines", "--require", "unwind-tables", built)
    assert done.stderr == ""
    said = [line for line in done.stdout.splitlines() if "--build-id" not in line]
    uploaded = {line.split()[1] for line in said if line.startswith("uploaded")}
    assert needed <= uploaded <= needed | {"twin", "app-layers_library.dwo"}
    assert "warning" not in done.stdout


def test_nothing_is_sent_twice(relay, simple, tmp_path):
    stripped, debug = split(simple.binary, tmp_path)
    package = pack("deb", tmp_path / "shipped", stripped)
    upload(package)
    assert [body for body in relay.bodies if body] == [stripped.read_bytes()]
    relay.bodies.clear()
    said = upload(package, shutil.copy(stripped, "renamed"), debug).stdout
    assert [body for body in relay.bodies if body] == [debug.read_bytes()]
    assert re.findall(r"^\w+", said, re.M) == ["already", "already", "uploaded"]
    assert "already held  renamed " in said


@pytest.mark.parametrize("harm", ["lost", "cut", "rotten"])
def test_a_file_is_sent_again_if_the_servers_copy_is_no_good(remote, simple, harm):
    upload(simple.binary)
    (original,), content = files_in(remote, "symbols"), simple.binary.read_bytes()
    original.write_bytes(bytes(len(content)) if harm == "rotten" else content[:100])
    if harm == "lost":
        original.unlink()
    if harm == "rotten":
        lose_indexes(remote)
    upload(simple.binary)
    assert original.read_bytes() == content


def test_require_goes_by_all_of_a_modules_files(remote, simple, tmp_path):
    stripped, debug = split(simple.binary, tmp_path)
    done = upload("--require", "lines", stripped, status=1)
    assert re.fullmatch(r"unspool: .*stripped: --require lines is not met.*\n", done.stderr)
    assert "compile with -g" in done.stdout
    assert listed() == ["stripped"]
    items = documents("symbols", "upload", "--require", "lines", stripped, debug)
    assert [(item["lacks"], item["advice"]) for item in items] == [(["inlines"], [])] * 2
    assert "compile with" not in upload("--require", "lines", stripped).stdout


def test_require_is_not_met_by_companions_alone(remote, tmp_path):
    assert "is not met" in upload("--require", "lines", *dwz(tmp_path / "built"), status=1).stderr


def test_a_folders_files_may_be_excluded(remote, simple):
    wanted = "app", "CMakeFiles/app.dir/3.c.out", "contests/kept"
    unwanted = "CMakeFiles/3.25.1/CompilerIdC/a.out", "meson-private/sanitycheckc.exe"
    for name in *wanted, *unwanted, "lib/tests/one", "lib/app_test":
        Path("built", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(simple.binary, Path("built", name))
    excluded = "--exclude", "tests", "--exclude", "*_test"
    items = documents("symbols", "upload", *excluded, "built")
    assert {item["path"] for item in items} == {f"built/{name}" for name in wanted}
    assert len(documents("symbols", "upload", *excluded, "built/lib/app_test")) == 1
    assert len(documents("symbols", "upload", *excluded, Path("built/lib/tests").resolve())) == 1
    for pattern in "tests/", "./built/lib/tests", "lib/t*":
        (item,) = documents("symbols", "upload", "--exclude", pattern, "built/lib/")
        assert item["path"].endswith("app_test")


def test_a_debug_file_of_another_build_is_called_that(remote, simple, tmp_path):
    stripped, _ = split(simple.binary, tmp_path)
    other = compile_program(tmp_path / "other", "simple.c", "-O0")
    Path("mixed").mkdir()
    upload(shutil.copy(stripped, "mixed/simple"))
    report = remote.crash(submit(remote, simple.dump))
    assert report["warnings"] == []

    run("objcopy", "--only-keep-debug", other, "mixed/simple.debug")
    said = upload("mixed").stdout
    (other_id,) = (i["code_id"] for i in documents("symbols", "list") if i["has_lines"])
    assert f"the simple.debug that is held has lines, but is of another build, {other_id}" in said
    report = remote.crash(report["id"], until=lambda report: report["warnings"])
    assert main_module(report)["other_build_id"] == other_id
    assert "the debug information for simple was not used" in report["warnings"][0]


def test_a_warning_that_a_later_package_answers_is_not_given(remote, tmp_path):
    (common,) = dwz(tmp_path / "built")
    assert "common" in upload(tmp_path / "built/twin").stdout.split("warning: ")[1]
    packages = [pack("zip", tmp_path / "shipped", f) for f in (tmp_path / "built/app", common)]
    assert "warning" not in upload(*packages).stdout


def test_a_package_may_come_through_a_pipe(remote, simple, tmp_path):
    package = pack("tar.gz", tmp_path / "shipped", simple.binary).read_bytes()
    (item,) = documents("symbols", "upload", "-", input=package, text=False)
    assert (item["name"], item["path"]) == ("simple", "/dev/stdin!/usr/bin/simple")


def test_a_package_with_no_symbols_is_a_failure_only_if_it_is_named(remote, simple, tmp_path):
    Path("notes").write_text("to do")
    package = pack("zip", tmp_path / "shipped", Path("notes"))
    assert "holds no binary" in upload(package, status=1).stderr
    shutil.copy(simple.binary, "shipped")
    assert upload("shipped").stderr == ""


def test_a_package_is_unpacked_within_a_limit(remote, simple, tmp_path):
    package = pack("xz", tmp_path / "shipped", simple.binary)
    assert "--max-symbol-size" in upload("--max-symbol-size=1K", package, status=1).stderr
    assert listed() == []


@pytest.mark.large
@pytest.mark.parametrize("converter", ["here", "there", "nowhere"])
def test_a_pdb_is_converted_by_whichever_side_can(tmp_path, converter):
    _, pdb = windows_program(tmp_path)
    here, there = (with_dump_syms() if converter == s else environment() for s in ("here", "there"))
    with Server(tmp_path / "data", env={"PATH": there["PATH"]}) as server:
        command = "--server", server.url, "--token", server.token, "--require=lines", pdb
        if converter == "nowhere":
            said = upload(*command, env=here, status=1).stderr
            assert "cargo install dump_syms" in said
            assert said.endswith(f"dump_syms --inlines {pdb} --output {pdb}.sym\n")
            return
        assert upload(*command, env=here).stdout.startswith("uploaded")
        said = upload(*command, env=here).stdout
        assert said.startswith("already held")
        assert "--inlines" not in said


def test_progress_is_shown_on_a_terminal_only(relay, simple):
    relay.delay = 1.2
    assert upload(simple.binary).stderr == ""
    ours, theirs = pty.openpty()
    command = [UNSPOOL, "symbols", "upload", simple.binary]
    shown = b""
    with subprocess.Popen(
        command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(theirs)
        with suppress(OSError):
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    assert b"[1/1] the server is indexing simple" in shown
    assert b"\r\33[Kalready held" in shown


@pytest.fixture
def releases(remote, simple, tmp_path):
    """Two versions of a product, which share a library."""
    for name, level in ("one", "-O0"), ("two", "-O1"), ("library", "-O3"):
        compile_program(tmp_path / name, "simple.c", level)
    upload("--product", "A & B", "--version", "1.0", "one", "library")
    upload("--product", "A & B", "--version", "2.0", "two", "library")
    upload(simple.binary)


def test_listing_by_label_and_id(releases):
    assert listed("--product", "A & B") == ["library", "one", "two"]
    assert listed("--version", "1.0") == ["library", "one"]
    assert listed("--product", "A", "--version", "1.0") == []
    (library,) = (item for item in documents("symbols", "list") if item["name"] == "library")
    assert library["labels"] == [{"product": "A & B", "version": v} for v in ("1.0", "2.0")]
    for kind in "code_id", "debug_id", "sha256":
        assert listed(library[kind].swapcase()) == ["library"]
    assert "A & B 1.0, A & B 2.0" in unspool("symbols", "list").stdout


def test_deleting_a_version_spares_what_another_needs(remote, releases):
    said = unspool("symbols", "delete", "--product", "A & B", "--version", "1.0").stdout
    assert re.fullmatch(r"deleted +one .*\nkept 1 .*\n", said)
    assert listed() == ["library", "simple", "two"]
    assert "no symbol file" in unspool("symbols", "delete", "--version", "1.0", status=1).stderr
    unspool("symbols", "delete", "--product", "A & B")
    assert listed() == ["simple"]
    assert [len(files_in(remote, name)) for name in ("symbols", "indexes")] == [1, 1]
    assert sql(remote, "SELECT * FROM loose_blobs") == []


@pytest.mark.parametrize("query", ["", "?product=A+%26+B&version=", "?version=1.0&prodcut=x"])
def test_a_slip_does_not_widen_a_deletion(remote, releases, query):
    problem(remote.request("DELETE", SYMBOLS + query), 400)
    assert len(listed()) == 4


def test_a_long_deletion(remote, simple):
    original = simple.binary.read_bytes()
    build_id = bytes.fromhex(remote.upload(simple.binary)["code_id"])
    for number in range(130):
        Path(f"copy{number}").write_bytes(original.replace(build_id, b"%-20d" % number))
    upload("--version", "nightly", *Path().glob("copy*"))
    assert len(documents("symbols", "delete", "--version", "nightly")) == 130
    assert listed() == ["simple"]


@pytest.mark.parametrize("form", [debug_file, debug_file_by_checksum, dwz])
def test_a_long_deletion_does_not_take_a_module_apart(remote, simple, form):
    built = Path("built").resolve()
    others = form(built)
    original = simple.binary.read_bytes()
    build_id = bytes.fromhex(remote.upload(simple.binary)["code_id"])
    for number in range(200):
        Path(f"copy{number}").write_bytes(original.replace(build_id, b"%-20d" % number))
    for files in [built / "app"], Path().glob("copy*"), others:
        upload("--version", "old", *files)
    report = remote.crash(submit(remote, crash(built).read_bytes()))
    assert places(report["crashing_thread"])[: len(LAYERS)] == LAYERS
    deleted = [item["name"] for item in documents("symbols", "delete", "--version", "old")]
    if form is not debug_file:
        assert deleted[-1] == others[0].name
    settle(remote)
    assert remote.crash(report["id"])["threads"] == report["threads"]


def test_deleting_one_file_leaves_a_module_of_the_others(remote, simple, tmp_path):
    _, debug = (remote.upload(file) for file in split(simple.binary, tmp_path))
    report = remote.crash(submit(remote, simple.dump))
    assert is_named(report)
    unspool("symbols", "delete", debug["sha256"])
    settle(remote)
    assert names(remote.crash(report["id"])) == [None] * 3
    assert len(files_in(remote, "indexes")) == 1


def test_reports_outlast_the_deletion_of_their_symbols(remote, simple, tmp_path):
    def used_libc():
        modules = remote.crash(old)["modules"]
        return next(m["loaded_symbols"] for m in modules if m["filename"] == "libc.so.6")

    ids = remote.upload(simple.binary)
    old = remote.crash(submit(remote, simple.dump))["id"]
    unspool("symbols", "delete", ids["code_id"])
    assert not is_named(remote.crash(submit(remote, simple.dump, query="?new=1")))

    # Even when there is another reason to redo them; that waits until the symbols are back.
    remote.upload(Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()))
    settle(remote)
    assert is_named(remote.crash(old))
    assert not used_libc()
    assert remote.crash(old)["lost_modules"] == [ids["debug_id"]]
    assert "until these are uploaded again\n  simple  " in unspool("show", old).stdout
    remote.upload(simple.binary)
    settle(remote)
    assert is_named(remote.crash(old))
    assert used_libc()
    assert "lost_modules" not in remote.crash(old)


@pytest.mark.parametrize(
    "words",
    [
        ["delete"],
        ["delete", ""],
        ["delete", "../crashes"],
        ["delete", "--product", "A", "--version", ""],
        ["list", "--require", "lines"],
        ["upload", "--require", "colour", "file"],
    ],
)
def test_misuse(words):
    assert "--help" in unspool("symbols", *words, status=2).stderr
