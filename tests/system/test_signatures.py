"""One bug, one group: real bugs, built in several ways and crashed. And what each is said to be."""

import codecs
import functools
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from cross_crashes import EVERY_TARGET, build_for, crash_on, symbols_for
from daemon import Server
from harness import (
    PROGRAMS,
    UNSPOOLD,
    compile_program,
    crash_to_minidump,
    documents,
    run,
    unspool,
    walk,
)
from server_kit import CRASHES, UNWIND, settle, submit
from snapshots import crash_to_core
from targets import TARGETS


@dataclass(frozen=True)
class Bug:
    signature: str
    kind: str
    message: str | None = None  # a part of it
    routes: int = 1


NULL, HEAP, THROWN = "null_dereference", "heap_corruption", "uncaught_exception"
OUT_OF_RANGE = "std::out_of_range: vector::_M_range_check"
BUGS = {
    "bugs.c": {
        "edit_row": Bug("store_cell", NULL, routes=2),
        "copy_header": Bug("copy_header", NULL),
        "copy_body": Bug("copy_body", NULL),
        "copy_footer": Bug("copy_footer", NULL),
        "measure_name": Bug("measure_name", NULL),
        "print_title": Bug("print_title", NULL),
        "sort_rows": Bug("compare_rows", NULL),
        "find_last": Bug("last_id", NULL, routes=2),
        "assert_width": Bug("check_width", "assertion", "`width < 100' failed", routes=2),
        "check_height": Bug("check_height", "assertion", "a table has rows"),
        "refuse_config": Bug("refuse_config", "abort"),
        "refuse_licence": Bug("refuse_licence", "abort"),
        "close_file": Bug("close_file", HEAP, "double free"),
        "close_socket": Bug("close_socket", HEAP, "invalid pointer"),
        "grow_table": Bug("grow_table", HEAP, "corrupted top size"),
        "read_line": Bug("read_line", "stack_smashing", "stack smashing detected"),
        "set_label": Bug("set_label", "buffer_overflow", "buffer overflow detected"),
        "watch_socket": Bug("watch_socket", "buffer_overflow", "terminated"),
        "list_folder": Bug("list_folder", NULL),
        "format_date": Bug("format_date", NULL),
        "average": Bug("average", "division_by_zero"),
        "notify": Bug("notify", "bad_jump"),
        "call_plugin": Bug("call_plugin", "bad_jump"),
        "capitalise": Bug("capitalise", "read_only_write"),
        "give_up": Bug("give_up", "illegal_instruction"),
        "recurse": Bug("descend (stack overflow)", "stack_overflow", routes=2),
        "parse": Bug(
            "parse_item | parse_list | parse_value (stack overflow)", "stack_overflow", routes=2
        ),
    },
    "bugs.cpp": {
        "open": Bug("core::open_account", THROWN, "invalid_argument: no account named bob", 2),
        "charge": Bug("core::charge", THROWN, "_error: over quota"),
        "pick_column": Bug("pick_column", THROWN, OUT_OF_RANGE),
        "pick_row": Bug("pick_row", THROWN, OUT_OF_RANGE),
        "append_row": Bug("append_row", NULL),
        "index_grid": Bug("core::Grid::operator()", NULL, routes=2),
        "sort_rows": Bug("sort_rows::{lambda}", NULL),
        "run_task": Bug("run_task::{lambda}", NULL),
        "start_worker": Bug("work", "abort"),
        "drop_shape": Bug("Shape::describe", "pure_virtual_call"),
    },
    "bugs.rs": {
        "row": Bug("bugs::Table::row", "panic", "the len is 3 but the index is 7, at ", routes=2),
        "parse_port": Bug("bugs::parse_port", "panic", "InvalidDigit"),
        "check_ages": Bug("bugs::check_ages::{closure}", "panic", "an age of -1"),
        "count_down": Bug("bugs::count_down (stack overflow)", "stack_overflow"),
    },
}
C_BUGS = BUGS["bugs.c"]
COMPILERS = {"bugs.c": ("gcc", "clang"), "bugs.cpp": ("g++", "clang++"), "bugs.rs": ("rustc",)}
PROTECTED = "-fstack-protector-strong"
LIBRARIES = [TARGETS["amd64"].libraries / name for name in ("libc.so.6", "libstdc++.so.6")]


def build(folder, source, compiler, level):
    program = folder / f"{compiler}-O{level}"
    if compiler != "rustc":
        return compile_program(program, source, f"-O{level}", PROTECTED, compiler=compiler)
    run("rustc", "-g", f"-Copt-level={level}", "-Cpanic=abort", "-o", program, PROGRAMS / source)
    return program


def crash(program, name, route=0):
    dump = program.with_name(f"{program.name}.{name}.{route}.dmp")
    dump.unlink(missing_ok=True)
    return crash_to_minidump(dump, program, name, *["again"] * route)


def crash_every_way(built, sources):
    """Returns the programs, and the bug that each dump is of."""
    ways = [(s, c, level) for s in sources for c in COMPILERS[s] for level in (0, 2)]
    programs = {built(*way): way[0] for way in ways}
    return programs, {
        crash(program, name, route): bug
        for program, source in programs.items()
        for name, bug in BUGS[source].items()
        for route in range(bug.routes)
    }


def assert_is(report, bug):
    diagnosis = report["diagnosis"]
    assert (report["signature"], diagnosis["kind"]) == (bug.signature, bug.kind)
    assert bug.message in diagnosis["message"] if bug.message else diagnosis["message"] is None


def unwind(server, dump):
    return server.request("POST", UNWIND, dump.read_bytes()).json()


@pytest.fixture(autouse=True)
def plain_panics(monkeypatch):
    monkeypatch.delenv("RUST_BACKTRACE", raising=False)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Builds each program once."""
    return functools.cache(functools.partial(build, tmp_path_factory.mktemp("bugs")))


@pytest.fixture(scope="module")
def program(built):
    return built("bugs.c", "gcc", 2)


@pytest.fixture(scope="module")
def static(program):
    return compile_program(program.with_name("static"), "bugs.c", PROTECTED, "-static")


@pytest.mark.parametrize(
    "sources",
    [
        pytest.param(["bugs.c", "bugs.cpp"], id="c"),
        pytest.param(list(BUGS), id="rust_too", marks=pytest.mark.large),
    ],
)
def test_each_bug_is_exactly_one_group(built, tmp_path, sources):
    programs, dumps = crash_every_way(built, sources)
    counts = defaultdict(int)
    for bug in dumps.values():
        counts[bug.signature] += 1
    assert len(counts) == sum(len(BUGS[source]) for source in sources) >= 20

    with Server(tmp_path / "data") as server:
        for path in programs:
            server.upload(path)
        # Few operators upload the system's libraries. Then a smashed stack may defeat the scan.
        for dump, bug in dumps.items():
            if bug.kind != "stack_smashing":
                assert unwind(server, dump)["signature"] == bug.signature, dump.name
        for path in LIBRARIES:
            server.upload(path)
        with ThreadPoolExecutor(8) as pool:  # so that they share commits
            ids = list(
                pool.map(lambda d: submit(server, d.read_bytes(), query="?product=b"), dumps)
            )
        settle(server)
        for crash_id, bug in zip(ids, dumps.values(), strict=True):
            assert_is(server.crash(crash_id), bug)
        groups = server.request("GET", "/api/v1/groups?limit=100").json()["items"]
    assert sorted((g["signature"], g["count"]) for g in groups) == sorted(counts.items())


def test_libc_may_have_debug_symbols_or_be_linked_in(program, static):
    for binary in program, static:
        dumps = [crash(binary, name) for name in C_BUGS]
        for report, bug in zip(documents("walk", *dumps), C_BUGS.values(), strict=True):
            assert_is(report, bug)


def test_without_any_symbols_a_build_keeps_its_bugs_apart(program, tmp_path):
    names = "copy_body", "copy_footer", "assert_width", "check_height", "close_file", "close_socket"
    with Server(tmp_path / "data") as server:
        first, second = ([unwind(server, crash(program, n)) for n in names] for _ in range(2))
    signatures = [report["signature"] for report in first]
    assert signatures == [report["signature"] for report in second]
    assert len(set(signatures)) == len(names)
    assert all(re.fullmatch(r"gcc-O2\+0x\w+", signature) for signature in signatures)
    assert [r["diagnosis"]["kind"] for r in first] == [C_BUGS[name].kind for name in names]


def test_a_stripped_static_program_is_signed_by_the_path_to_its_abort(tmp_path):
    binary = compile_program(tmp_path / "static", "bugs.c", "-static", "-s")
    names = "check_height", "check_height", "refuse_licence"
    first, again, other = (walk(crash(binary, name))["signature"] for name in names)
    assert first == again != other
    assert re.fullmatch(r"static\+0x\w+ \(path \w{8}\)", first)


def test_a_half_overwritten_pointer_on_the_stack_is_no_part_of_a_path(static, tmp_path):
    with Server(tmp_path / "data") as server:
        first, second = (unwind(server, crash(static, "litter", route)) for route in (0, 1))
    assert "(path " in first["signature"]
    assert first["signature"] == second["signature"]


def test_a_core_tells_as_much_as_a_minidump(program, tmp_path):
    for name in "assert_width", "close_file", "recurse", "notify":
        assert_is(walk(crash_to_core(tmp_path / name, program, name)), C_BUGS[name])


def test_the_programs_own_handlers_are_passed_over(built, program, tmp_path):
    direct, handled = (crash(program, "save_row", route) for route in (0, 1))
    assert walk(direct)["signature"] == walk(handled)["signature"] == "save_row"
    reasons = {frame["name"]: frame["reason"] for frame in walk(handled)["signature_frames"]}
    assert reasons["on_fault"] == "signal_handler"
    with Server(tmp_path / "data") as server:
        server.upload(program)
        assert unwind(server, handled)["signature"] == "save_row"

    thrower = built("bugs.cpp", "g++", 0)
    assert_is(walk(crash_to_core(tmp_path / "core", thrower, "open")), BUGS["bugs.cpp"]["open"])


def test_a_sanitizers_handler_is_passed_over_without_its_library(tmp_path, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "abort_on_error=1:symbolize=0")
    binary = compile_program(tmp_path / "asan", "bugs.c", "-O0", "-fsanitize=address")
    with Server(tmp_path / "data") as server:
        server.upload(binary)
        for name in "copy_header", "find_last", "notify", "recurse":
            assert unwind(server, crash(binary, name))["signature"] == C_BUGS[name].signature


def test_a_call_to_a_weak_function_that_is_missing_has_its_caller(static):
    assert_is(walk(crash(static, "trace")), Bug("trace", "bad_jump"))


@pytest.mark.parametrize("script", ["kill -SEGV $$", "kill -QUIT $$", "(kill -ABRT $$); exit"])
def test_a_signal_that_was_sent_is_no_fault(tmp_path, script):
    command = "sh", "-c", script
    for snapshot in (
        crash_to_minidump(tmp_path / "crash.dmp", *command),
        crash_to_core(tmp_path / "core", *command),
    ):
        assert walk(snapshot)["diagnosis"]["kind"] == "signal"


def test_a_reporter_may_send_the_message(program, tmp_path):
    message = 'io.c:3: flush: assertion "n > 0" failed\n\x1b[2Jin a second line'
    command = "--annotate", f"abort_message={message}", "--", program, "refuse_licence"
    unspool("run", "--output", tmp_path / "crash.dmp", *command, status=None)
    assert walk(tmp_path / "crash.dmp")["diagnosis"] == {
        "kind": "assertion",
        "summary": "An assertion failed",
        "message": message,
    }
    text = unspool("walk", tmp_path / "crash.dmp").stdout
    assert text.splitlines()[3:5] == ["An assertion failed:", "  " + message.splitlines()[0]]
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("name", "message", "kind"),
    [
        ("copy_header", "MOZ_CRASH(no window)", "abort"),
        ("copy_header", "assertion failed: n > 0", "assertion"),
        ("average", "MOZ_CRASH(no window)", "division_by_zero"),
    ],
)
def test_a_reporters_message_goes_with_a_fault_too(program, tmp_path, name, message, kind):
    command = "--annotate", f"MozCrashReason={message}", "--", program, name
    unspool("run", "--output", tmp_path / "crash.dmp", *command, status=None)
    assert_is(walk(tmp_path / "crash.dmp"), Bug(name, kind, message))


@pytest.mark.parametrize("name", EVERY_TARGET)
def test_one_signature_on_every_cpu(tmp_path, name):
    target = TARGETS[name]
    binary = build_for(target, tmp_path / "bugs", "bugs.c")
    for bug in "find_last", "copy_body", "assert_width", "close_file", "parse":
        report = walk(crash_on(target, tmp_path / bug, binary, bug), *symbols_for(target, binary))
        assert report["signature"] == C_BUGS[bug].signature
        if C_BUGS[bug].message:  # qemu's cores do not say where a fault was
            assert_is(report, C_BUGS[bug])


# Rules


@pytest.fixture(scope="module")
def failed_assertion(program):
    """abort < __assert_fail < check_width < widen_column < assert_width < main"""
    return crash_to_minidump(program.with_name("ruled.dmp"), program, "assert_width", "again")


def under_rules(dump, rules):
    path = dump.with_name("rules")
    path.write_bytes(rules)
    (report,) = documents("walk", "--grouping-rules", path, dump)
    return report


@pytest.mark.parametrize(
    ("rules", "signature"),
    [
        (b"", "check_width"),
        (b"helper check_*", "widen_column"),
        (b"prefix check_width", "check_width | widen_column"),
        (b"helper *_width widen_column\nkeep assert_width", "assert_width"),
        (b'helper "void check_width(unsigned long)"  # as pasted', "widen_column"),
        (b"[windows]\nhelper check_width", "check_width"),
        (b"helper module:GCC-*\nkeep main", "main"),
        (b"helper module:gcc-o2\nkeep main", "main"),
        (b"keep __assert_fail", "__assert_fail"),
        (codecs.BOM_UTF8 + b"# ours \r\n\r\n\thelper\tcheck_width \r\n", "widen_column"),
        (b"# ours\rhelper check_width\r", "widen_column"),
    ],
)
def test_an_operators_rules_extend_and_override(failed_assertion, rules, signature):
    assert under_rules(failed_assertion, rules)["signature"] == signature


def test_a_report_says_why_and_by_which_rule(program, tmp_path):
    dump = crash(program, "refuse_licence")
    (tmp_path / "rules").write_text("# Ours\nmachinery(assertion) refuse_*\n")
    with Server(tmp_path / "data", "--grouping-rules", tmp_path / "rules") as server:
        (tmp_path / "rules").unlink()  # workers start later, and never open it
        server.upload(program)
        report = unwind(server, dump)
    first, *_, ruled, blamed = report["signature_frames"]
    assert (first["frame"], first["used"], first["reason"]) == (0, False, "helper")
    assert (first["rule"]["module"], first["rule"]["source"]) == ("libc.so*", "built_in")
    rule = {"action": "machinery", "function": "refuse_*", "source": "operator", "line": 2}
    assert (ruled["name"], ruled["reason"], ruled["rule"]) == ("refuse_licence", "machinery", rule)
    frame = report["crashing_thread"]["frames"][blamed.pop("frame")]
    assert blamed == {"name": frame["function"], "used": True, "reason": "culprit"}
    assert (report["signature"], report["diagnosis"]["kind"]) == ("main", "assertion")


def test_the_reasons_in_words(failed_assertion):
    text = unspool("walk", "--explain", failed_assertion).stdout
    assert "Why the signature is check_width\n" in text
    assert re.search(r"abort +passed over: .+ \(machinery abort, line \d+ of the built-in", text)
    assert re.search(r"\d  check_width +used: it is the first", text)


def test_a_diagnosis_and_its_message_can_be_searched_for(failed_assertion, tmp_path):
    with Server(tmp_path / "data") as server:
        crash_id = server.crash(submit(server, failed_assertion.read_bytes()))["id"]
        for query, found in (
            ("diagnosis:assertion+signal:SIGABRT+message:*width*", [crash_id]),
            ("diagnosis:abort", []),
        ):
            items = server.request("GET", f"{CRASHES}?q={query}").json()["items"]
            assert [item["id"] for item in items] == found


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        (b"\n\nskip abort", ':3: "skip" is no action'),
        (b"helper", ":1: helper needs a function's name"),
        (b'helper "operator new', ":1: a quoted pattern must end"),
        ("helper \u201coperator new\u201d".encode(), ":1: a pattern starts with a curly quote"),
        (b"helper a, b", ':1: "a,": part patterns with spaces'),
        (b"helper module: a.so", ":1: a pattern is empty"),
        (b"helper module:/lib/a.so", ":1: a module goes by its file's name"),
        (b"machinery(oops) a", ':1: "oops" is no kind of diagnosis'),
        (b"[beos]", ":1: a section is"),
        (b"helper caf\xe9", ":1: a pattern is not plain UTF-8"),
        ("helper a".encode("utf-16"), ": this is UTF-16"),
        (None, ": "),
    ],
)
def test_a_mistake_in_the_rules_stops_the_start(tmp_path, rules, complaint):
    path = tmp_path / "my.rules"
    if rules:
        path.write_bytes(rules)
    flags = "--data", tmp_path / "data", "--listen", "127.0.0.1:0", "--grouping-rules", path
    assert f"{path}{complaint}" in run(UNSPOOLD, *flags, status=1).stderr
