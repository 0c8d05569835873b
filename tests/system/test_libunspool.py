"""The public library, as installed: its example, its exports, and each of its calls."""

import gzip
import json
import os
import re

import form_kit
import pytest
from dwarf_kit import symbol_addresses
from harness import (
    PROGRAMS,
    ROOT,
    compile_program,
    crash_to_minidump,
    documents,
    main_module,
    run,
    unspool,
    walk,
)
from install_kit import Stage
from stacks import LAYERS, SIMPLE, assert_starts_with, places

OK, CANNOT_READ, BAD_INPUT, NOT_FOUND = range(4)

# Programs have been linked against these, so none may go.
PROMISED = {
    f"unspool_{name}@@UNSPOOL_1"
    for name in ("add_symbols", "close", "error", "lookup", "open", "version", "walk")
}


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    return Stage(tmp_path_factory.mktemp("stage"))


@pytest.fixture(scope="module")
def session(stage):
    """Makes calls in one session, and returns the status and the text of each."""
    driver = stage.link_with_libunspool(stage.destination / "driver", PROGRAMS / "session_driver.c")

    def call(*calls):
        done = run(driver, *(word for words in calls for word in words))
        assert done.stderr == ""
        return [(int(line[0]), line[2:]) for line in done.stdout.splitlines()]

    return call


@pytest.fixture(scope="module")
def simple(tmp_path_factory):
    program = compile_program(tmp_path_factory.mktemp("simple") / "simple", "simple.c")
    return program, crash_to_minidump(program.with_suffix(".dmp"), program)


def crashed(answer):
    status, text = answer
    assert status == OK, text
    return json.loads(text)["crashing_thread"]


def test_the_example_prints_the_report_of_a_real_crash(stage, simple, tmp_path):
    program, dump = simple
    example = stage.link_with_libunspool(tmp_path / "example", ROOT / "demo" / "print_report.c")
    assert "[libunspool.so.1]" in run("readelf", "-d", example).stdout
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    report, expected = json.loads(run(example, dump, program, libc).stdout), walk(dump)
    assert_starts_with(report["crashing_thread"], SIMPLE)
    assert report["crashing_thread"]["stop_reason"] == "end_of_stack"
    assert report.keys() == expected.keys()
    assert report["crashing_thread"]["frames"][:3] == expected["crashing_thread"]["frames"][:3]
    assert "not a minidump" in run(example, program, status=1).stderr


def test_it_exports_what_its_header_declares_and_no_more(stage):
    listing = run("nm", "-D", "--defined-only", stage.prefix / "lib" / "libunspool.so").stdout
    exported = {line.split()[2] for line in listing.splitlines()} - {"UNSPOOL_1"}
    assert exported == PROMISED
    header = re.sub(r"/\*.*?\*/", "", (stage.prefix / "include/unspool.h").read_text(), flags=re.S)
    assert set(re.findall(r"(\w+)\(", header)) == {name.split("@")[0] for name in exported}


@pytest.mark.parametrize("language", ["c89", "c++98"])
def test_its_header_stands_alone(stage, language):
    options = "-x", language[:-2], f"-std={language}", "-pedantic-errors", "-fsyntax-only"
    assert run("gcc", *options, "-Wall", stage.prefix / "include" / "unspool.h").stderr == ""


def test_it_has_the_programs_version(stage, session):
    version = unspool("--version").stdout.split()[1]
    assert session(["version"]) == [(OK, version)]
    assert stage.pkg_config("--modversion", "libunspool", "libunspool-capture") == [version] * 2


@pytest.mark.parametrize(
    "form",
    [form_kit.debug_file_by_checksum, form_kit.dwz_of_a_debug_file, form_kit.dwp_of_a_debug_file],
)
def test_files_come_together_in_any_order_and_at_any_time(session, tmp_path, form):
    others = [("add", path) for path in form(tmp_path / "release")]
    binary = "add", tmp_path / "release" / "app"
    walking = "walk", form_kit.crash(tmp_path / "release")
    bare, _, stripped, *_, whole = session(walking, binary, walking, *others, walking)
    assert crashed(bare)["frames"][0]["missing_symbols"]
    assert crashed(stripped)["frames"][1]["unwound_by"] == "eh_frame"
    assert places(crashed(stripped))[: len(LAYERS)] != LAYERS
    assert_starts_with(crashed(whole), LAYERS)
    assert session(*others, binary, walking)[-1] == whole


def test_it_reads_breakpad_files_and_compressed_snapshots(session, simple, tmp_path):
    program, dump = simple
    unspool("tables", program, "--emit", "sym", "--output", tmp_path / "simple.sym")
    (tmp_path / "dump.gz").write_bytes(gzip.compress(dump.read_bytes()))
    _, answer = session(("add", tmp_path / "simple.sym"), ("walk", tmp_path / "dump.gz"))
    assert_starts_with(crashed(answer), SIMPLE)


def test_another_build_is_not_used(session, simple, tmp_path):
    other = compile_program(tmp_path / "simple", "simple.c", "-O1")
    _, answer = session(("add", other), ("walk", simple[1]))
    assert crashed(answer)["frames"][0]["function"] is None


def test_it_looks_up_by_path_or_by_either_id(session, simple):
    program, dump = simple
    module, offset = main_module(walk(dump)), hex(symbol_addresses(program)["load"])
    (expected,) = documents("lookup", program, offset)
    del expected["address"]
    assert expected["function"] == "load"
    names = program, module["code_id"], module["debug_id"].lower()
    _, *answers = session(("add", program), *(("lookup", name, offset) for name in names))
    assert [(status, json.loads(text)) for status, text in answers] == [(OK, expected)] * 3
    _, (status, text) = session(("add", program), ("lookup", program, "f" * 16))
    assert (status, json.loads(text)["function"]) == (OK, None)


def test_a_failure_says_why_and_leaves_the_session_usable(session, simple, tmp_path):
    program, dump = simple
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(dump.read_bytes()[:20])
    failures = {
        ("add", tmp_path / "absent"): (NOT_FOUND, "absent: cannot open the file"),
        ("add", program / "beneath"): (CANNOT_READ, "Not a directory"),
        ("add", tmp_path): (BAD_INPUT, "this is a folder"),
        ("add", tmp_path / "pipe"): (BAD_INPUT, "not a file"),
        ("add", dump): (BAD_INPUT, "minidump"),
        ("walk", tmp_path / "empty"): (BAD_INPUT, "empty"),
        ("walk", tmp_path / "cut"): (BAD_INPUT, "minidump"),
        ("lookup", "0123", "0"): (NOT_FOUND, "0123: no module"),
    }
    *answers, added, last = session(*failures, ("add", program), ("walk", dump))
    for (status, text), (expected, words) in zip(answers, failures.values(), strict=True):
        assert status == expected and words in text and not text.startswith("{"), text
    assert added == (OK, "")
    assert_starts_with(crashed(last), SIMPLE)
