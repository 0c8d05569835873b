"""`unspool tables` as a command: the functions without rules, and where --emit writes."""

import os
import resource
import shutil
import signal
import subprocess

import pytest
from emit_kit import emit, listing
from harness import UNSPOOL, compile_program, run, unspool
from targets import TARGETS

EMIT = ("--emit", "sframe")


@pytest.fixture(scope="module")
def unusual(tmp_path_factory):
    output = tmp_path_factory.mktemp("unusual") / "unusual"
    return compile_program(output, "unusual_rules.s", "-nostdlib", "-static")


@pytest.fixture
def program(tmp_path):
    return compile_program(tmp_path / "simple", "simple.c")


def test_missing_rules_are_listed_and_padding_is_not(unusual):
    gaps = listing(unusual, "--missing").items
    assert [(g["function"], g["end"] - g["start"], g["whole_function"]) for g in gaps] == [
        ("without_rules", 1, True),
        ("ruled_in_part", 1, False),
    ]
    text = unspool("tables", "--missing", unusual).stdout
    assert [line.split(maxsplit=1)[1] for line in text.splitlines()] == [
        "without_rules",
        "ruled_in_part  (in part)",
    ]
    assert unspool("tables", unusual).stdout.endswith(f"\n\nFunctions with no rules:\n{text}")
    assert all("cfa" in row for row in listing(unusual).items)


def test_code_without_a_name_is_listed_by_its_section(unusual, tmp_path):
    run("strip", "-o", tmp_path / "stripped", unusual)
    gaps = listing(tmp_path / "stripped", "--missing")
    assert {(gap["function"], gap["section"]) for gap in gaps.items} == {(None, ".text")}
    named = listing(unusual, "--missing").starts
    assert len(gaps.items) == len(named) and all(map(gaps.at, named))


@pytest.mark.large
@pytest.mark.parametrize("target", ["x86", "arm64", "ppc", "ppc64le", "s390x"])
def test_padding_is_known_on_other_cpus(target):
    assert len(listing(TARGETS[target].libraries / "libc.so.6", "--missing").items) < 40


def test_a_file_with_no_tables_lists_every_function(program):
    run("objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", program)
    done = unspool("tables", program, status=1)
    assert done.stdout.startswith("Functions with no rules:\n") and "  parse_row\n" in done.stdout
    assert "no unwind tables" in done.stderr
    assert unspool("tables", "--json", program, status=1).stdout == ""
    whole = {g["function"] for g in listing(program, "--missing").items if g["whole_function"]}
    assert whole >= {"parse_row", "load", "main"}
    assert unspool("tables", program, *EMIT, status=1).stdout == ""


def test_every_kind_of_output_gets_the_same_bytes(program, tmp_path):
    expected = emit(program, tmp_path / "table", "sframe").path.read_bytes()
    assert b"\xe2\xde\x02" in expected, "version 2 is the default"
    for options in (), ("--output", "-"), ("--output", "/dev/stdout"):
        assert unspool("tables", program, *EMIT, *options, text=False).stdout == expected
    (tmp_path / "old").write_text("old")
    (tmp_path / "link").symlink_to("old")
    unspool("tables", program, *EMIT, "--output", tmp_path / "link", umask=0o027)
    assert (tmp_path / "old").read_bytes() == expected
    assert (tmp_path / "old").stat().st_mode & 0o777 == 0o640


def emit_into(stdout, *arguments):
    command = [UNSPOOL, "tables", *EMIT, *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False)


def test_a_terminal_is_refused(program):
    ours, theirs = os.openpty()
    for options, status in ((), 2), (("--output", os.ttyname(theirs)), 1):
        done = emit_into(theirs, program, *options)
        assert (done.returncode, "not for a terminal" in done.stderr) == (status, True)
    os.close(ours)
    os.close(theirs)


def test_the_input_cannot_be_overwritten(program, tmp_path):
    before = program.read_bytes()
    (tmp_path / "soft").symlink_to(program)
    (tmp_path / "hard").hardlink_to(program)
    for name in program.name, "soft", "hard":
        done = unspool("tables", program, *EMIT, "--output", tmp_path / name, status=1)
        assert "would overwrite the input" in done.stderr
    with program.open("ab") as appending:
        assert emit_into(appending, program).returncode == 1
    assert program.read_bytes() == before


def test_a_failed_write_leaves_the_old_file_and_no_other(program, tmp_path):
    def allow_little():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    old = shutil.copy(program, tmp_path / "table")
    done = unspool("tables", program, *EMIT, "--output", old, status=1, preexec_fn=allow_little)
    assert f"cannot write {old}: File too large" in done.stderr
    assert (sorted(tmp_path.iterdir()), old.read_bytes()) == ([program, old], program.read_bytes())


def test_a_file_without_a_build_id_gets_a_warning(program, tmp_path):
    assert "build id" not in emit(program, tmp_path / "table", "debug-frame").report
    compile_program(program, "simple.c", "-Wl,--build-id=none")
    assert "has no build id" in emit(program, tmp_path / "table", "debug-frame").report


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--emit orc", "--emit takes sframe, debug-frame or sym"),
        ("--emit sframe --sframe-version 4", "takes 1, 2 or 3"),
        ("--emit debug-frame --sframe-version 2", "goes with --emit sframe"),
        ("--emit sframe --json", "takes no --json"),
        ("--emit sframe --at 10", "choose one"),
        ("--missing --at 10", "choose one"),
        ("--output table", "go with --emit"),
        ("--only orc", "--only takes"),
    ],
)
def test_misuse_is_explained(unusual, arguments, words):
    assert words in unspool("tables", unusual, *arguments.split(), status=2).stderr
