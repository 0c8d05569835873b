"""Code that is registered with _U_dyn_register."""

import pytest
from cross_crashes import build_for, symbols_for
from harness import compile_program, functions, unspool, walk
from jit_kit import WAYS, callers_of_generated, capture
from snapshots import crash_to_core
from stacks import pcs
from targets import TARGETS

REGIONS = ["crash", "inner", "between", "outer", "main"]
TABLE = ["crash", "table", "between", "table", "main"]
FORMATS = {
    "regions": REGIONS,
    "anchored": REGIONS,
    "alias": REGIONS,
    "constant": REGIONS,
    **dict.fromkeys("1245", TABLE),
}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libunwind")
    return compile_program(folder / "real", "dyn_host.c", "-DREAL", "-lunwind")


def dump_of(folder, *command):
    """Returns the dump, and what the program printed."""
    dump = folder / "crash.dmp"
    return dump, unspool("run", "--output", dump, "--", *command, status=139).stdout


def assert_whole(report, names):
    thread = report["crashing_thread"]
    assert functions(thread)[: len(names)] == names
    assert [frame["unwound_by"] for frame in callers_of_generated(thread)] == ["jit", "jit"]
    assert {frame["trust"] for frame in thread["frames"][1:]} == {"cfi"}
    assert thread["stop_reason"] == "end_of_stack"


@pytest.mark.parametrize("table", "124")
def test_a_table_gives_what_unw_step_finds(real, tmp_path, table):
    dump, printed = dump_of(tmp_path, real, table)
    report = walk(dump)
    assert_whole(report, TABLE)
    assert report["warnings"] == []
    theirs = [int(pc, 16) for pc in printed.split()]
    assert [int(pc, 16) for pc in pcs(report["crashing_thread"])[1:]] == theirs


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", ["constant", "2"])
def test_every_way_of_capturing(real, tmp_path, way, kind):
    report = walk(capture(way, tmp_path / "crash", real, kind))
    assert_whole(report, FORMATS[kind])
    assert report["warnings"] == []


@pytest.mark.parametrize("offset", [0, 1, 2, 4, 8, 17, 21, 25, 26, 27])
def test_regions_are_right_at_each_instruction(real, tmp_path, offset):
    report = walk(dump_of(tmp_path, real, "regions", offset)[0])
    assert int(report["crashing_thread"]["frames"][0]["function_offset"], 16) == offset
    assert_whole(report, REGIONS[1:])
    assert report["signature"] == "inner"


@pytest.mark.parametrize("layout", ["-DLOAD_OFFSET", "-DNO_LOAD_OFFSET"])
@pytest.mark.parametrize("name", ["amd64", pytest.param("x86", marks=pytest.mark.large)])
def test_every_format_in_each_layout(tmp_path, name, layout):
    target = TARGETS[name]
    host = build_for(target, tmp_path / "host", "dyn_host.c", layout)
    for kind, names in FORMATS.items():
        for snapshot in (
            crash_to_core(tmp_path / kind, host, kind),
            dump_of(tmp_path, host, kind)[0],
        ):
            report = walk(snapshot, *symbols_for(target, host))
            assert_whole(report, names)
            assert report["warnings"] == []


@pytest.mark.parametrize("how", ["registering", "not_yet_executable"])
def test_a_list_that_was_being_added_to(real, tmp_path, how):
    assert_whole(walk(dump_of(tmp_path, real, "regions", how)[0]), REGIONS)


@pytest.mark.parametrize(
    ("kind", "damage", "warning"),
    [
        ("regions", "cycle", "leads back on itself"),
        ("regions", "region_cycle", "regions are damaged"),
        ("regions", "huge_count", "is damaged"),
        ("2", "huge_table", "is damaged"),
        ("2", "missing_table", "is damaged"),
        ("regions", "wrong_depth", "led to no caller"),
    ],
)
def test_damage_ends_in_a_warning_and_the_next_method(tmp_path, kind, damage, warning):
    host = compile_program(tmp_path / "host", "dyn_host.c")
    for snapshot in (
        crash_to_core(tmp_path / "cores", host, kind, damage),
        dump_of(tmp_path, host, kind, damage)[0],
    ):
        report = walk(snapshot)
        assert functions(report["crashing_thread"])[:4] == FORMATS[kind][:4]
        assert "main" in functions(report["crashing_thread"])
        (said,) = report["warnings"]
        assert warning in said


def test_a_statically_linked_libunwind(tmp_path):
    flags = ["-DREAL", "-no-pie", "-l:libunwind.a", "-llzma"]
    host = compile_program(tmp_path / "host", "dyn_host.c", *flags)
    thread = walk(crash_to_core(tmp_path / "cores", host, "regions"))["crashing_thread"]
    assert functions(thread)[:5] == REGIONS
