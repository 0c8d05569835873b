"""Which of a report's functions are said to be the application's own."""

import json

import pytest
from harness import PROGRAMS, compile_program, crash_to_minidump, documents, run, walk
from made_up import BASE, Program


def calls(report):
    return [
        call
        for thread in report["threads"]
        for frame in thread["frames"]
        for call in [*frame["inlines"], frame]
    ]


def own(report):
    return [call["function"] for call in calls(report) if call["in_app"]]


def verdicts(folder, program, snapshot, rules):
    for name, content in {"a.sym": program.symbols(), "crash": snapshot, "rules": rules}.items():
        (folder / name).write_bytes(content)
    options = "--symbols", folder / "a.sym", "--grouping-rules", folder / "rules"
    (report,) = documents("walk", *options, folder / "crash")
    return [call["in_app"] for call in calls(report)]


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_the_c_library_is_not_the_applications(tmp_path, flags):
    program = compile_program(tmp_path / "simple", "simple.c", *flags)
    report = walk(crash_to_minidump(tmp_path / "dump", program))
    assert own(report) == ["parse_row", "load", "main"]
    assert calls(report)[-1]["function"] == "_start"


def test_inlined_calls_are_judged_apart_from_their_frame(tmp_path):
    program = compile_program(tmp_path / "bugs", "bugs.cpp", compiler="g++")
    report = walk(crash_to_minidump(tmp_path / "dump", program, "pick_row"))
    (frame,) = (f for f in report["crashing_thread"]["frames"] if f["inlines"] and f["in_app"])
    library = [call for call in frame["inlines"] if call["function"].startswith("std::vector")]
    assert {call["in_app"] for call in library} == {False}
    assert own(report) == [frame["function"], "main"]
    assert "pick_row" in frame["function"]


@pytest.mark.large
def test_the_runtime_of_rust_is_not_the_applications(tmp_path):
    run("rustc", "-g", "-o", tmp_path / "rows", PROGRAMS / "rows.rs")
    report = walk(crash_to_minidump(tmp_path / "dump", tmp_path / "rows"))
    assert [name.split("::")[0] for name in own(report)] == ["rows", "rows", "rows", "main"]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("", [False, True, True]),
        ("keep memcpy\nmachinery acme::*\nprefix main", [True, False, True]),
        ("helper *::get", [False, False, True]),
        ("helper *::get\nkeep acme::*", [False, True, True]),
        ("helper module:APP\nkeep main", [False, False, True]),
        ("helper main\nkeep module:app", [True, True, True]),
        ("[windows]\nhelper main", [False, True, True]),
    ],
)
def test_the_last_rule_decides(tmp_path, rules, expected):
    stack = ["memcpy", "acme::List<int>::get(int) const", "main"]
    program = Program("app", stack)
    assert verdicts(tmp_path, program, program.snapshot(stack), rules.encode()) == expected


def test_nameless_frames_of_other_threads_go_by_their_module(tmp_path):
    program = Program("app", ["main"])
    snapshot = json.loads(program.snapshot(["main"]))
    snapshot["modules"].append({"path": "/lib/libc.so.6", "base": 2 * BASE, "size": 4096})
    snapshot["threads"] += [{"registers": {"rip": n * BASE + 1}} for n in (1, 2, 3)]
    found = verdicts(tmp_path, program, json.dumps(snapshot).encode(), b"")
    assert found == [True, True, False, False]


def test_the_work_of_matching_is_bounded(tmp_path):
    names = [f"std::{'x' * 200}{n}" for n in range(200)]
    program = Program("app", names)
    snapshot = json.loads(program.snapshot(names[:1]))
    snapshot["threads"] += [{"registers": {"rip": BASE + at}} for at in program.offsets.values()]
    rules = "".join(f"keep *y{n}\n" for n in range(9000))
    found = verdicts(tmp_path, program, json.dumps(snapshot).encode(), rules.encode())
    assert found == sorted(found)
    assert (found[0], found[-1]) == (False, True)


def test_long_names_that_are_stored_in_pieces_are_told_apart(tmp_path):
    arguments = ", ".join(f"acme::Column{n}" for n in range(40))
    names = [f"{scope}::step{n}<{arguments}>()" for n in range(8) for scope in ("std", "acme")]
    program = Program("app", names)
    snapshot = json.loads(program.snapshot(names))
    snapshot["threads"].append(snapshot["threads"][0] | {"id": 2, "crashed": False})
    snapshot["threads"][0]["registers"] = {"rip": BASE + program.offsets[names[0]]}
    found = verdicts(tmp_path, program, json.dumps(snapshot).encode(), b"")
    assert found == [False] + [False, True] * 8
