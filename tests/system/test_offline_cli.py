"""walk, lookup and tables, as a person at a terminal uses them."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    UNSPOOL,
    compile_program,
    crash_to_minidump,
    marked_line,
    run,
    unspool,
    walk,
)
from stacks import LAYERS, places


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")
    program = compile_program(
        folder / "layers", "layers.c", PROGRAMS / "layers_library.c", "-no-pie"
    )
    return program, crash_to_minidump(folder / "crash.dmp", program)


def test_the_text_of_a_backtrace(layers):
    lines = unspool("walk", layers[1], cwd=PROGRAMS).stdout.splitlines()
    assert lines[0] == "SIGSEGV / SEGV_MAPERR at 0x45 in store_cell"
    assert lines[2:4] == ["", "A null pointer was dereferenced."]
    del lines[2:4]
    assert re.fullmatch(r'Thread \d+ "worker" crashed', lines[3])
    assert [line.split() for line in lines[4:8]] == [
        ["0", "store_cell", "(inlined)", f"layers.c:{marked_line('layers.c', 'store_cell')}"],
        ["store_row", "(inlined)", f"layers.c:{marked_line('layers.c', 'store_row')}"],
        ["parse_row", f"layers.c:{marked_line('layers.c', 'parse_row')}", "layers"],
        [
            "1",
            "library_each",
            f"layers_library.c:{marked_line('layers_library.c', 'library_each')}",
            "layers",
        ],
    ]
    assert len({line.index("layers") for line in lines[4:8]}) == 1


def test_the_text_folds_recursion_and_names_what_is_missing(tmp_path):
    program = compile_program(tmp_path / "awkward", "awkward.c")
    dump = crash_to_minidump(tmp_path / "crash.dmp", program, "deep")
    text = unspool("walk", dump).stdout
    assert len(text.splitlines()) < 25
    assert re.search(r"^ +5002  main ", text, re.M) and "3982 frames left out" in text
    run("strip", program)
    assert re.search(r"awkward  build id \w+  \(its debug file\)", unspool("walk", dump).stdout)
    program.unlink()
    text = unspool("walk", dump).stdout
    assert "stopped: no unwind tables for this part of awkward" in text
    assert re.search(r"Missing symbols .*--symbols.*\n  awkward  build id [0-9a-f]{40}", text)


def test_a_folder_of_crashes_among_other_files(layers, tmp_path):
    for name in ("a.dmp", "c.dmp"):
        shutil.copy(layers[1], tmp_path / name)
    (tmp_path / "notes.txt").write_text("from the support queue")
    (tmp_path / "saved.json").write_text(unspool("walk", "--json", tmp_path).stdout)
    (tmp_path / "b.dmp").write_bytes(b"MDMP")
    done = unspool("walk", "--json", tmp_path, status=1)
    assert [json.loads(line)["path"][-5:] for line in done.stdout.splitlines()] == [
        "a.dmp",
        "c.dmp",
    ]
    assert re.fullmatch(r"unspool: .*b\.dmp: .*\n", done.stderr)


def test_standard_input(layers):
    piped = unspool("walk", "--json", "-", input=layers[1].read_bytes(), text=False)
    assert json.loads(piped.stdout) == walk(layers[1])


def test_an_index_is_built_once_and_again_when_its_file_changes(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c")
    cache = tmp_path / "cache"

    def indexes_after_lookup():
        unspool("lookup", "--cache", cache, program, "0")
        return {(path.name, path.stat().st_ino) for path in cache.glob("*.index")}

    first = indexes_after_lookup()
    assert len(first) == 1 and indexes_after_lookup() == first
    compile_program(program, "simple.c", "-O0")
    assert indexes_after_lookup() > first


def test_an_index_does_not_depend_on_the_number_of_threads(tmp_path):
    for name, prefix in (
        ("one", ("taskset", "--cpu-list", min(os.sched_getaffinity(0)))),
        ("all", ()),
    ):
        run(*prefix, UNSPOOL, "lookup", "--cache", tmp_path / name, UNSPOOL, "0")
    (one,), (every,) = ((tmp_path / name).glob("*.index") for name in ("one", "all"))
    assert one.read_bytes() == every.read_bytes()


def test_lookup_takes_an_address_or_a_module_offset(layers):
    program, dump = layers
    frame = walk(dump)["crashing_thread"]["frames"][0]
    done = unspool("lookup", "--json", program, frame["pc"], frame["module_offset"][2:], "ffffff")
    by_address, by_offset, nowhere = map(json.loads, done.stdout.splitlines())
    assert places({"frames": [by_address]}) == places({"frames": [by_offset]}) == LAYERS[:3]
    assert by_address["function_offset"] == frame["function_offset"]
    assert (nowhere["function"], nowhere["file"], nowhere["inlines"]) == (None, None, [])
    text = unspool("lookup", program, frame["pc"]).stdout
    assert re.findall(r"(\w+)(?: \(inlined\))?  \S+layers.c:\d+", text) == [
        p[0] for p in LAYERS[:3]
    ]


def test_tables_at_an_address(layers):
    program, dump = layers
    frame, caller = walk(dump)["crashing_thread"]["frames"][:2]
    size = int(caller["sp"], 16) - int(frame["sp"], 16)
    text = unspool("tables", program, "--at", frame["pc"]).stdout
    assert re.fullmatch(rf"parse_row\n  \S+  eh_frame  cfa=rsp\+{size}  rip=\[cfa-8\]\n", text)
    assert "no rule covers 0x1" in unspool("tables", program, "--at", "1", status=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        ("wolk",),
        ("walk",),
        ("walk", "--symbol-file"),
        ("lookup", "x", "main"),
        ("tables", "a", "b"),
    ],
)
def test_misuse(arguments):
    done = unspool(*arguments, status=2)
    assert "--help" in done.stderr and done.stdout == ""


@pytest.mark.large
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_lines_and_inlines_agree_with_llvm_symbolizer(tmp_path, compiler):
    program = compile_program(tmp_path / "words", "words.cpp", compiler=compiler)
    rows = [json.loads(line) for line in unspool("tables", "--json", program).stdout.splitlines()]
    addresses = [
        hex(a) for row in rows for a in range(int(row["start"], 16), int(row["end"], 16), 5)
    ]
    ours = unspool("lookup", "--json", program, *addresses).stdout.splitlines()
    theirs = run(
        "llvm-symbolizer", "--output-style=JSON", "--obj", program, input="\n".join(addresses)
    )
    depth = 0
    for mine, other in zip(ours, theirs.stdout.splitlines(), strict=True):
        expected = [
            (Path(s["FileName"]).name, s["Line"]) for s in json.loads(other)["Symbol"] if s["Line"]
        ]
        assert [p[1:3] for p in places({"frames": [json.loads(mine)]}) if p[2]] == expected, mine
        depth = max(depth, len(expected))
    assert len(addresses) > 5000 and depth > 8
