"""Perf maps and jitdump files, however they come with a crash."""

import gzip
import json
import struct

import pytest
from harness import compile_program, crash_to_minidump, documents, functions, unspool, walk
from jit_kit import build_guests, callers_of_generated, generated, take_perf_map
from server_kit import dump_part, form, submit
from snapshots import crash_to_core, write
from stacks import pcs

pytest_plugins = ["server_fixtures"]


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("perf")
    host = compile_program(folder / "host", "jit_host.c", "-D_GNU_SOURCE")
    return [host, "perf_map", 0, *build_guests(folder)]


@pytest.fixture(scope="module")
def core(command):
    return crash_to_core(command[0].parent / "cores", *command)


@pytest.fixture(scope="module")
def perf_map(core):
    return take_perf_map(core, core.parent)


@pytest.fixture(scope="module")
def extents(perf_map):
    """The start and size of the outer function, and of the inner."""
    return [[int(n, 16) for n in line.split()[:2]] for line in perf_map.read_text().splitlines()]


def walk_with(snapshot, *files):
    return documents("walk", *(word for file in files for word in ("--attach", file)), snapshot)[0]


def names(report):
    return [frame["function"].split(" at ")[0] for frame in generated(report["crashing_thread"])]


def test_a_map_names_code_and_lets_it_be_traced(core, perf_map):
    report = walk_with(core, perf_map)
    thread = report["crashing_thread"]
    assert names(report) == ["inner", "outer"]
    assert [frame["unwound_by"] for frame in callers_of_generated(thread)] == ["prologue"] * 2
    assert functions(thread)[3] == "main"
    assert report["warnings"] == []


def test_a_dump_takes_in_the_map_of_its_process(command, tmp_path):
    dump = crash_to_minidump(tmp_path / "crash.dmp", *command)
    take_perf_map(dump, tmp_path).unlink()
    report = walk(dump)
    assert names(report) == ["inner", "outer"]
    assert {f["unwound_by"] for f in callers_of_generated(report["crashing_thread"])} == {
        "prologue"
    }


def test_a_dump_takes_in_a_map_that_is_named(command, core, perf_map, tmp_path):
    elsewhere = tmp_path / "names.txt"
    options = ["--attach", elsewhere, "--output", tmp_path / "run.dmp"]
    unspool("run", *options, "--", "env", f"PERF_MAP={elsewhere}", *command, status=139)
    unspool("capture", core, "--attach", perf_map, "--output", tmp_path / "small.dmp")
    for dump in "run.dmp", "small.dmp":
        assert names(walk(tmp_path / dump)) == ["inner", "outer"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text + b"\n\n",
        lambda text: b"".join(
            b"0x" + line.replace(b" ", b"\t0x", 1) for line in text.splitlines(True)
        ),
        lambda text: text + text[:14],  # cut off by the crash
        lambda text: text.rstrip(),
        lambda text: text.replace(b"outer", b"stale") + text,
        gzip.compress,
    ],
)
def test_a_map_as_it_may_be_saved(core, perf_map, tmp_path, save):
    report = walk_with(core, write(tmp_path / "map", save(perf_map.read_bytes())))
    assert (names(report), report["warnings"]) == (["inner", "outer"], [])


@pytest.mark.parametrize(
    ("spoil", "found", "warning"),
    [
        (lambda text: b"what?\n" + text, ["inner", "outer"], "damaged lines (1)"),
        (lambda text: text.decode().encode("utf-16"), [], "in UTF-8"),
        (lambda text: b"", [], "is empty"),
    ],
)
def test_a_bad_map_is_told_of(core, perf_map, tmp_path, spoil, found, warning):
    report = walk_with(core, write(tmp_path / "map", spoil(perf_map.read_bytes())))
    assert names(report) == found
    assert warning in report["warnings"][0]


def test_a_missing_file_is_an_error(core, tmp_path):
    assert "absent" in unspool("walk", "--attach", tmp_path / "absent", core, status=1).stderr


@pytest.mark.parametrize(
    ("name", "function", "file", "signature"),
    [
        ("JS:*load /srv/my app/a.js:12:3", "load", "/srv/my app/a.js", "load"),
        ("LazyCompile:~get size node:fs:1:2", "get size", "node:fs", "get size"),
        ("JS:^ /srv/a.js:12:3", "a.js:12", "/srv/a.js", "a.js:12"),
        ("JS:~work [worker eval]:1:2", "work", "[worker eval]", "work"),
        ("JS:wasm-function-3-liftoff", "wasm-function-3", None, "wasm-function-3"),
        ("TRACE_31::lib/sum.lua:4", "sum.lua:4", "lib/sum.lua", "sum.lua:4"),
        ("py::Table.load:/srv/a.py", "Table.load", "/srv/a.py", "Table.load"),
        ("int32 [App] App.Row::Load(int32)[OptimizedTier1]", None, None, "App.Row::Load"),
        ("Row:Load (int,string)", None, None, "Row:Load"),
        ("void A$$Lambda$14/0x00007f4bc4000a08.run()", None, None, "A$$Lambda/*.run"),
        ("Row:Load<T_REF> (T_REF)", None, None, "Row:Load"),
        ("stub_7f5a9decb000", None, None, "stub_*"),
        ("block at 0x7f5a9decb000", None, None, "block at *"),
        ("sha256_deadbeef", None, None, "sha256_deadbeef"),
        ("(wrapper managed-to-native) Row:raise (int)", None, None, "outer"),
        ("", "", None, "outer"),
    ],
)
def test_a_signature_is_the_same_in_every_run(
    core, extents, tmp_path, name, function, file, signature
):
    (tmp_path / "rules").write_text("helper crash\n")
    lines = zip(extents, ["outer", name], strict=True)
    (tmp_path / "map").write_text("".join(f"{a:x} {b:x} {name}\n" for (a, b), name in lines))
    options = ["--grouping-rules", tmp_path / "rules", "--attach", tmp_path / "map"]
    (report,) = documents("walk", *options, core)
    frame = report["crashing_thread"]["frames"][1]
    assert (frame["function"], frame["file"]) == (function or name or None, file)
    assert report["signature"] == signature


def record(kind, body):
    return struct.pack("<IIQ", kind, 16 + len(body), 0) + body


def load(start, size, number, name):
    return record(0, struct.pack("<8x4Q", start, start, size, number) + name + b"\0" + bytes(size))


def jitdump(*records, machine=62):
    return struct.pack("<6I16x", 0x4A695444, 1, 40, machine, 0, 1) + b"".join(records)


@pytest.fixture(scope="module")
def records(extents):
    """The inner function has lines, and the outer was loaded elsewhere and then moved."""
    (outer, outer_size), (inner, inner_size) = extents
    rows = [(inner, 7, b"a.c"), (inner + 1, 8, b"\xff"), (inner + inner_size - 1, 9, b"b.c")]
    lines = b"".join(struct.pack("<QI4x", at, line) + file + b"\0" for at, line, file in rows)
    return [
        load(0x1000, outer_size, 1, b"outer"),
        load(inner, inner_size, 2, b"stale"),
        record(2, struct.pack("<QQ", inner, len(rows)) + lines),
        record(99, b"of some later version"),
        load(inner, inner_size, 3, b"inner"),
        record(1, struct.pack("<8x5Q", outer, 0x1000, outer, outer_size, 1)),
    ]


def test_a_jitdump_gives_lines_and_follows_moves(core, records, tmp_path):
    file = write(tmp_path / "dump", jitdump(*records))
    unspool("capture", core, "--attach", file, "--output", tmp_path / "small.dmp")
    for report in walk_with(core, file), walk(tmp_path / "small.dmp"):
        frames = generated(report["crashing_thread"])
        found = [(frame["function"], frame["file"], frame["line"]) for frame in frames]
        assert (found, report["warnings"]) == ([("inner", "a.c", 8), ("outer", None, None)], [])


@pytest.mark.parametrize(
    "tail", [b"\0", bytes(4096), load(1, 64, 9, b"lost")[:-1], b"\0\0\0\0\xff"]
)
def test_a_tail_that_the_crash_cut_off_is_normal(core, records, tmp_path, tail):
    report = walk_with(core, write(tmp_path / "dump", jitdump(*records) + tail))
    assert (names(report), report["warnings"]) == (["inner", "outer"], [])


def test_a_map_has_the_code_that_a_jitdump_lost(core, perf_map, extents, tmp_path):
    stale = write(tmp_path / "dump", jitdump(load(extents[1][0], 128, 1, b"stale")))
    assert names(walk_with(core, stale, perf_map)) == ["inner", "outer"]


def test_a_bad_jitdump_is_told_of(core, records, tmp_path):
    damaged = write(tmp_path / "damaged", jitdump(*records, struct.pack("<IIQ", 7, 3, 0)))
    foreign = write(tmp_path / "foreign", jitdump(*records, machine=183))
    report = walk_with(core, damaged, foreign)
    assert names(report) == ["inner", "outer"]
    assert report["warnings"] == [
        "damaged is damaged, and was read in part",
        "foreign was not used, as it is of another CPU",
    ]


def test_the_server_reads_what_is_attached(remote, command, core, perf_map):
    remote.upload(command[0])
    (report,) = documents("submit", "--attach", perf_map, core)
    assert names(report) == ["inner", "outer"]
    assert (
        pcs(report["crashing_thread"])[:4] == pcs(walk_with(core, perf_map)["crashing_thread"])[:4]
    )
    assert len(documents("search", "module:[jit]")) == 1


def test_any_number_of_maps_may_be_sent(server, core, perf_map):
    others = [("map", f"perf-{n}.map", b"1 1 other\n") for n in range(20)]
    body, headers = form(
        dump_part(core.read_bytes()), ("map", perf_map.name, perf_map.read_bytes()), *others
    )
    unwound = json.loads(server.request("POST", "/api/v1/unwind", body, headers).body)
    assert (
        names(unwound) == names(server.crash(submit(server, body, headers))) == ["inner", "outer"]
    )
