"""Breakpad symbol files: each record, damage, and merging with a module's other files."""

import json
import random

import pytest
from foreign_minidump import MACOS, Dump, Module, rsds
from harness import compile_program, crash_to_minidump, run, unspool, walk
from stacks import SIMPLE, assert_starts_with, methods, places
from sym_kit import APP, DEBUG_ID, look_up, sym_text, write_sym
from table_kit import Rules

WHOLE = """
    INFO CODE_ID 0102030405060708090A0B0C0D0E0F1011121314
    INFO GENERATOR by hand
    FILE 7 src/a b.c
    FILE 4000000000 row.h
    INLINE_ORIGIN 0 next(int, char)
    INLINE_ORIGIN 9 peek
    FUNC m 1000 40 0 load(char const*) const
    INLINE 0 31 7 0 1010 10 1030 8
    INLINE 1 12 4000000000 9 1018 8
    1000 10 30 7
    1010 8 11 4000000000
    1018 8 5 4000000000
    1020 10 32 7
    1030 8 13 4000000000
    FUNC 1100 10 0 main
    1100 10 50 7
    PUBLIC 1080 0 helper
    PUBLIC m 1200 0 last
    STACK CFI INIT 1000 40 .cfa: $rsp 8 + .ra: .cfa -8 + ^
    STACK CFI 1001 .cfa: $rsp 16 + $rbp: .cfa -16 + ^
    STACK WIN 0 1100 10 0 0 0 0 0 0 0 0
"""
LOAD = "load(char const*) const src/a b.c"
ANSWERS = {
    0xFFF: "None",
    0x1000: f"{LOAD}:30",
    0x1017: f"next(int, char) row.h:11 < {LOAD}:31",
    0x1018: f"peek row.h:5 < next(int, char) row.h:12 < {LOAD}:31",
    0x1020: f"{LOAD}:32",
    0x1030: f"next(int, char) row.h:13 < {LOAD}:31",
    0x103F: "load(char const*) const",
    0x1040: "None",
    0x10FF: "helper",
    0x1100: "main src/a b.c:50",
    0x1110: "None",
    0x9000: "last",
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "app.sym"


def answers(path):
    found, complaints = look_up(path, *ANSWERS)
    return dict(zip(ANSWERS, found, strict=True)), complaints


@pytest.mark.parametrize(
    "spell",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace("\nFUNC", "\n\nFUNC").replace("CFI 1001", "CFI    1001"),
        lambda text: text + text,
    ],
    ids=["plain", "crlf", "bom", "no last newline", "spaces", "twice"],
)
def test_every_record(path, spell):
    path.write_bytes(spell(sym_text(WHOLE)).encode())
    assert answers(path) == (ANSWERS, "")
    assert [rule for _, _, rule in Rules(path).brief()] == [
        "rsp+8 rip=[cfa-8]",
        "rsp+16 rbp=[cfa-16] rip=[cfa-8]",
        "(rsp+0 arguments+0 plus 8 plus) rip=[cfa-8]",
    ]


@pytest.mark.parametrize("cause", ["UTF-16", "CR alone"])
def test_a_spelling_that_is_not_read_is_named_even_in_a_folder(path, cause):
    text = sym_text(WHOLE)
    path.write_bytes(
        text.encode("utf-16") if cause == "UTF-16" else text.replace("\n", "\r").encode()
    )
    assert cause in unspool("lookup", path.parent, "0", status=1).stderr


@pytest.mark.parametrize("record", ["FILE", "FUNC"])
def test_a_file_that_ends_early_in_a_sound_line_is_warned_of(path, record):
    text = sym_text(WHOLE)
    path.write_text(text[: text.index("\n", text.rindex(f"\n{record} ") + 1) - 1])
    assert "ends in the middle of a line" in answers(path)[1]


def test_records_may_come_in_any_order(path):
    lines = [line for line in WHOLE.strip().splitlines() if "STACK" not in line]
    random.Random(1).shuffle(lines)
    assert answers(write_sym(path, "\n".join(map(str.strip, lines)))) == (ANSWERS, "")


def test_an_inlined_range_may_lie_across_two_parents(path):
    body = """
        INLINE_ORIGIN 1 first
        INLINE_ORIGIN 2 second
        INLINE_ORIGIN 3 inner
        FILE 0 f
        FUNC 10 20 0 outer
        INLINE 0 1 0 1 10 10
        INLINE 0 2 0 2 20 10
        INLINE 1 3 0 3 18 10
        10 20 4 0
    """
    assert look_up(write_sym(path, body), 0x1F, 0x20)[0] == [
        "inner f:4 < first f:3 < outer f:1",
        "inner f:4 < second f:3 < outer f:2",
    ]


def test_the_first_form_of_inlined_calls(path):
    body = "FILE 0 f\nINLINE_ORIGIN 1 0 inner\nFUNC 10 8 0 outer\nINLINE 0 2 1 10 8\n10 8 4 0"
    assert look_up(write_sym(path, body), 0x10)[0] == ["inner f:4 < outer None:2"]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("_BaseProcessStart@4", None),
        ("?run@Task@@QAEXXZ", None),
        ("thunk for @escaping () -> ()", None),
        ("-[NSApplication run]", None),
        ("<T as core::Any>::type_id", None),
        ("_ZN5table4loadEl", "table::load(long)"),
        ("memcpy@@GLIBC_2.14", "memcpy"),
        ("std::rt::start::h0123456789abcdef", "std::rt::start"),
        ("<name omitted>", "None"),
        ("<.plt ELF section in app>", "None"),
    ],
)
def test_names(path, written, shown):
    write_sym(path, f"PUBLIC 8 0 before\nPUBLIC 10 0 {written}")
    assert look_up(path, 0x18)[0] == [shown or written]


@pytest.mark.parametrize(
    "damaged",
    [
        "FUNC 1200",
        "FUNC 1z00 10 0 name",
        "PUBLIC 10000000000000000 0 too far",
        "FILE x name",
        "1000 10 30",
        "1000 10 30 7 7",
        "INLINE 0 1 7 0",
        "INLINE_ORIGIN",
        "STACK CFI INIT 2000",
        "STACK CFI INIT 2000 8 .cfa: + .ra: 1 2",
        "STACK WIN 4 2000 8 0 0 0 0 0 0 1 $eip =",
        "STACK",
        "FUNC 2000 8 0 a\0b",
        "\xff" * 100_000,
    ],
    ids=lambda line: ascii(line[:24]),
)
def test_a_damaged_line_costs_only_itself(path, damaged):
    path.write_bytes(sym_text(WHOLE).replace("\n1018 8", f"\n{damaged}" * 3 + "\n1018 8").encode())
    found, complaints = answers(path)
    assert found == ANSWERS
    (complaint,) = complaints.splitlines()
    assert "damaged lines (3, from line 13 on)" in complaint


def test_the_amendments_of_a_damaged_rule_go_to_no_other(path):
    body = """
        STACK CFI INIT 10 10 .cfa: $rsp 8 + .ra: .cfa -8 + ^
        STACK CFI INIT 2? 10 .cfa: $rsp 8 + .ra: .cfa -8 + ^
        STACK CFI 21 .cfa: $rsp 16 +
    """
    rules = Rules(write_sym(path, body))
    assert rules.brief() == [(0x10, 0x20, "rsp+8 rip=[cfa-8]")]
    assert "(1, from line 3 on)" in rules.complaints


def test_one_function_cannot_expand_beyond_reason(path):
    saved = " ".join(f"x{n}: sp ^ {'sp ^ + ' * 14}" for n in range(29))
    amendments = "".join(f"STACK CFI {n:x} .cfa: sp {n} +\n" for n in range(1, 2000))
    body = f"STACK CFI INIT 0 8000 .cfa: sp .ra: x30 {saved}\n{amendments}"
    rules = Rules(write_sym(path, body, "arm64"))
    assert "cut short" in rules.complaints
    assert 0 < len(rules.rows) < 1500


def test_a_second_module_is_left_out(path):
    path.write_text(sym_text(WHOLE) + sym_text("FUNC 1040 8 0 stranger", debug_id="1" * 33))
    found, complaints = answers(path)
    assert (found, "a second module" in complaints) == (ANSWERS, True)


@pytest.mark.parametrize(
    ("head", "cause"),
    [
        ("MODULE Linux x86_64\n", "does not start with"),
        ("MODULE Linux x86_64 12345-6789 app\n", "does not start with"),
        (f"MODULE Linux x86_64 {DEBUG_ID[:20]}", "copied whole"),
        (f"MODULE Linux x86_64 {'0' * 33} app\n", "all zeros"),
    ],
)
def test_a_file_with_no_id_is_refused(path, head, cause):
    path.write_text(head)
    assert cause in unspool("lookup", path, "0", status=1).stderr


@pytest.mark.parametrize(
    ("cpu", "debug_id", "name"),
    [
        ("x86_64h", DEBUG_ID.lower(), "main"),
        ("x86_64", DEBUG_ID[:32], "main"),
        ("x86_64", DEBUG_ID + "000", "main"),
        ("unknown", DEBUG_ID, "main"),
        ("arm64", DEBUG_ID, None),
        ("x86_64", DEBUG_ID[:32] + "1", None),
    ],
)
def test_a_module_is_matched_by_its_id(tmp_path, path, cpu, debug_id, name):
    write_sym(path, "FUNC 100 8 0 main", cpu, "mac", debug_id)
    dump = Dump(MACOS, modules=[Module("app", rsds(b"app"))], calls=(APP + 0x100,))
    report = walk(dump.write(tmp_path / "crash.dmp"), path)
    assert report["crashing_thread"]["frames"][0]["function"] == name


def test_a_module_with_no_id_is_never_matched_by_name(tmp_path, path):
    write_sym(path, "FUNC 100 ff00 0 main", system="mac")
    report = walk(Dump(MACOS).write(tmp_path / "crash.dmp"), path)
    assert report["crashing_thread"]["frames"][0]["function"] is None


def test_tables_lists_what_has_no_rules_and_emits_nothing(tmp_path, path):
    write_sym(path, "FUNC 100 8 0 bare\nSTACK CFI INIT 10 8 .cfa: $rsp 8 + .ra: .cfa -8 + ^")
    (gap,) = unspool("tables", "--missing", "--json", path).stdout.splitlines()
    assert json.loads(gap)["function"] == "bare"
    done = unspool("tables", path, "--emit", "sframe", "--output", tmp_path / "out", status=1)
    assert "needs an ELF file" in done.stderr


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    """A crash, and its program in many forms."""
    folder = tmp_path_factory.mktemp("forms")
    program = compile_program(folder / "program", "simple.c")
    crash_to_minidump(folder / "crash.dmp", program)
    program = program.rename(folder / "whole")
    run("strip", "-o", folder / "stripped", program)
    text = unspool("tables", program, "--emit", "sym").stdout
    lines = text.splitlines(keepends=True)
    funcs = [line.split(" ", 4) for line in lines if line.startswith("FUNC")]
    texts = {
        "rich": text,
        "old": "".join(line for line in lines if "CODE_ID" not in line),
        "publics": "".join(lines[:2] + [f"PUBLIC {f[1]} 0 poor_{f[4]}" for f in funcs]),
        "rules": "".join(line for line in lines if line.startswith(("MODULE", "INFO", "STACK"))),
        "cut": text[: text.index("STACK CFI") + 12],
        "lying": text.replace(" parse_row\n", " wrong\n").replace("simple.c", "wrong.c"),
    }
    for name, contents in texts.items():
        (folder / name).write_text(contents)
    return folder


@pytest.mark.parametrize(
    ("names", "table"),
    [
        ("rich", "breakpad"),
        ("old", "breakpad"),
        ("publics rich", "breakpad"),
        ("cut rich", "breakpad"),
        ("old publics", "breakpad"),
        ("stripped rich", "eh_frame"),
        ("stripped old", "eh_frame"),
        ("whole lying publics", "eh_frame"),
    ],
)
def test_a_poorer_file_never_displaces_a_better(forms, names, table):
    report = walk(forms / "crash.dmp", *(forms / name for name in names.split()))
    assert_starts_with(report["crashing_thread"], SIMPLE)
    assert (methods(report["crashing_thread"])[1], report["warnings"]) == (table, [])
    assert report["crashing_thread"]["stop_reason"] == "end_of_stack"


def test_files_make_up_for_each_other(forms):
    thread = walk(forms / "crash.dmp", forms / "publics", forms / "rules")["crashing_thread"]
    assert [place[0] for place in places(thread)[:2]] == ["poor_parse_row", "poor_load"]
    assert methods(thread)[1] == "breakpad"
