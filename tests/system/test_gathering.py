"""How `walk` and `lookup` find all the files of a module, and keep up with changes to them."""

import json
import shutil

import pytest
from form_kit import (
    FORMS,
    build,
    crash,
    debug_file,
    debug_file_by_checksum,
    dwo,
    dwp,
    dwz_of_a_debug_file,
    split_off,
)
from harness import crash_to_minidump, run, unspool, walk
from package_kit import pack
from snapshots import build_id
from stacks import LAYERS, methods, places


def is_right(dump, *symbols):
    return places(walk(dump, *symbols)["crashing_thread"])[: len(LAYERS)] == LAYERS


def move(path, folder, name=None):
    folder.mkdir(exist_ok=True)
    return path.rename(folder / (name or path.name))


@pytest.mark.parametrize("form", FORMS)
def test_files_are_found_where_they_lie_or_where_they_are_given(tmp_path, form):
    built, given = tmp_path / "built", tmp_path / "given"
    files, dump = form(built), crash(built)
    assert is_right(dump)

    # A build's folder may be moved as a whole, and its binary reached through a link.
    moved = built.rename(tmp_path / "moved")
    (link := tmp_path / "link").symlink_to(moved / "app")
    assert is_right(dump, link)

    files = [move(moved / file.name, given, f"renamed-{n}") for n, file in enumerate(files)]
    assert not is_right(dump, link)
    assert is_right(dump, link, given)

    # Each in a package of its own. Whatever goes, changes or comes back, the cache follows.
    shipped = tmp_path / "shipped"
    pack("deb", shipped, moved / "app")
    packages = [pack("zip", shipped, file) for file in files]
    assert is_right(dump, shipped)
    for package in packages:
        contents = package.read_bytes()
        package.unlink()
        assert not is_right(dump, shipped)
        package.write_bytes(contents)
        assert is_right(dump, shipped)


@pytest.mark.parametrize("form", [debug_file, debug_file_by_checksum])
def test_a_debug_file_in_the_debug_folder_under_the_binarys_own_name(tmp_path, form):
    built = tmp_path / "built"
    debug = move(form(built)[0], built / ".debug", "app")
    run("objcopy", "-R.gnu_debuglink", built / "app")
    run("objcopy", f"--add-gnu-debuglink={debug}", built / "app")
    assert is_right(crash(built))


@pytest.mark.parametrize("form", [debug_file, debug_file_by_checksum])
def test_a_debug_file_of_another_build_is_not_used(tmp_path, form):
    built = tmp_path / "built"
    (debug,), dump = form(built), crash(built)
    right = debug.read_bytes()
    assert is_right(dump)
    flags = ["-Wl,--build-id=none"] * (form is debug_file_by_checksum)
    debug.write_bytes(split_off(build(tmp_path / "other", "-O1", *flags))[0].read_bytes())
    assert walk(dump, debug)["crashing_thread"]["frames"][0]["function"] is None
    for report in (walk(dump, debug), walk(dump)) if form is debug_file else ():
        assert "the debug information for app was not used" in report["warnings"][0]
    debug.write_bytes(right)
    assert is_right(dump)


@pytest.mark.parametrize("dropped", ["STACK ", ("STACK ", "INFO CODE_ID")])
def test_a_sym_file_joins_its_binary_even_without_a_build_id(tmp_path, dropped):
    program, written = build(tmp_path / "built"), tmp_path / "app.sym"
    unspool("tables", program, "--emit", "sym", "--output", written)
    run("strip", program)
    dump = crash(program.parent)
    lines = written.read_text().splitlines(keepends=True)
    written.write_text("".join(line for line in lines if not line.startswith(dropped)))
    for symbols in (written, pack("gz", tmp_path / "shipped", written)):
        thread = walk(dump, symbols)["crashing_thread"]
        assert places(thread)[: len(LAYERS)] == LAYERS
        assert methods(thread)[1] == "eh_frame"


def test_a_path_that_a_member_names_is_not_followed(tmp_path):
    built = tmp_path / "built"
    dwo(built)
    dump = crash(built)
    program = move(built / "app", tmp_path / "away")
    assert is_right(dump, program)
    assert not is_right(dump, pack("tar", tmp_path / "shipped", program))


def test_a_second_walk_writes_nothing(tmp_path):
    built, cache = tmp_path / "built", tmp_path / "cache"
    dwz_of_a_debug_file(built)
    dump = crash(built)

    def after_walking():
        report = unspool("walk", "--json", "--cache", cache, "--symbols", built, dump).stdout
        return report, {(path.name, path.stat().st_ino) for path in cache.iterdir()}

    first = after_walking()
    assert after_walking() == first
    for note in cache.glob("*.links"):
        note.write_bytes(note.read_bytes()[:-1] + b"\x01")
    assert after_walking()[0] == first[0]


def test_a_file_that_changes_is_looked_at_again(tmp_path):
    built, cache = tmp_path / "built", tmp_path / "cache"
    dwz_of_a_debug_file(built)
    dump = crash(built)

    def top_frame():
        report = unspool("walk", "--json", "--cache", cache, "--symbols", built, dump).stdout
        return json.loads(report)["crashing_thread"]["frames"][0]

    assert top_frame()["line"]
    for path in built.iterdir():
        if path != dump and path.is_file():
            path.write_bytes(bytes(path.stat().st_size))
    assert top_frame()["line"] is None


def test_lookup_finds_companions(tmp_path):
    built, given = tmp_path / "built", tmp_path / "given"
    (package,), dump = dwp(built), crash(built)
    address = walk(dump)["crashing_thread"]["frames"][0]["module_offset"]

    def inlines(*options):
        return len(json.loads(unspool("lookup", "--json", *options, address).stdout)["inlines"])

    assert inlines(built / "app") == 2
    package = move(package, given)
    assert inlines(built / "app") == 0
    assert inlines("--symbols", given, built / "app") == 2
    assert "only serves a binary" in unspool("lookup", package, address, status=1).stderr


def test_a_symbol_file_that_cannot_be_used_is_warned_of(tmp_path):
    built = tmp_path / "built"
    program, dump = build(built), crash(built)
    (built / "stump").write_bytes(program.read_bytes()[:40])
    (built / "app.sym").write_text("MODULE Linux x86_64\n")
    said = unspool("walk", "--symbols", built, dump).stderr.splitlines()
    assert [line.split(": ")[1] for line in said] == [str(built / "app.sym"), str(built / "stump")]
    assert is_right(dump, built)


@pytest.mark.parametrize("where", ["in place", "given", "packed"])
def test_the_right_name_with_the_wrong_id(tmp_path, where):
    built = tmp_path / "built"
    right = move(build(built), tmp_path / "right")
    dump = crash_to_minidump(tmp_path / "crash.dmp", shutil.copy(right, built))
    (built / "app").unlink()
    wrong = build(built if where == "in place" else tmp_path / "wrong", "-O1")
    symbols = {"in place": [], "given": [wrong], "packed": [pack("xz", tmp_path / "xz", wrong)]}
    (warning,) = walk(dump, *symbols[where])["warnings"]
    assert "app" in warning and build_id(wrong).hex() in warning
    assert walk(dump, right, *symbols[where])["warnings"] == []
