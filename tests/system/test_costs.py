"""Work grows no faster than the input, however that is built. With -s, the figures are printed."""

import gzip
import json
import shutil

import costly_inputs as inputs
import pytest
from cost_kit import (
    SERVER_CAP,
    Cost,
    capped_server,
    capped_walk,
    instructions,
    walk_by_cli,
    walk_command,
)
from harness import run
from sentry_kit import ENVELOPE, dump_item, envelope, item
from server_kit import CRASHES, SYMBOLS, dump_part, form, problem, settle
from sym_kit import DEBUG_ID

MIB = 1 << 20
CAP = Cost(seconds=3, mib=200)
CHUNKS = "/api/0/organizations/a/chunk-upload/"
ASSEMBLE = "/api/0/projects/a/b/files/difs/assemble/"
SYMBOLICATE = "/symbolicate/v5"

# Each has the count of an ordinary large crash, and what in the report shows that all was read.
ORDINARY = {
    inputs.threads: (100, lambda report: sum(t["frame_count"] == 31 for t in report["threads"])),
    inputs.frames: (10_000, lambda report: report["crashing_thread"]["frames_omitted"] + 1023),
    inputs.modules: (300, lambda report: len(report["modules"])),
    inputs.core_of_all_those: (100, lambda report: len(report["modules"])),
    inputs.json_of_all_those: (100, lambda report: len(report["modules"])),
    inputs.memory_pages: (2500, None),
    inputs.functions_in_a_sym: (10_000, None),
    inputs.functions_in_dwarf: (10_000, None),
}

# Each has a piece of the warning that it gets, if any of it is passed over.
SATURATING = {  # these use up one of a crash's fixed budgets, and cost no more from then on
    inputs.threads_on_one_stack: "4000000 a crash",
    inputs.threads_that_scan_one_stack: "scanning stopped",
    inputs.threads_under_slow_expressions: "walking stopped",
    inputs.threads_in_one_vast_frame: "under 32 MiB",
    inputs.vast_frames_on_one_stack: "under 32 MiB",
}
GROWING = {
    inputs.modules_that_each_claim_to_be_the_loader: "first 4096 modules",
    inputs.modules_with_one_long_name: "expand beyond reason",
    inputs.modules_inside_one_another: "first 4096 modules",
    inputs.modules_with_one_image: "under 32 MiB",
    inputs.memory_ranges_that_overlap: None,
    inputs.annotations_with_one_list: "expand beyond reason",
    inputs.empty_objects: "is missing",
    inputs.event_frames_relative_to_a_long_number: None,
    inputs.perf_map_lines_that_overlap: "too much work",
    inputs.jitdump_moves_of_one_long_record: "too much work",
    inputs.names_that_explode: None,
    inputs.rust_names_that_count_in_silence: None,
    inputs.symbols_named_from_one_string: "expand beyond reason",
    inputs.aliases_named_from_one_string: None,
    inputs.functions_named_from_one_string: "expand beyond reason",
    inputs.symbols_inside_one_another: None,
    inputs.sections_that_share_their_code: None,
    inputs.unwind_entries_inside_one_another: None,
    inputs.unwind_entries_with_one_long_start: "expand beyond reason",
    inputs.unwind_states_remembered_for_ever: "damaged entries",
    inputs.units_with_one_line_program: "read in part",
    inputs.inlined_calls_with_one_range_list: "read in part",
    inputs.inlined_calls_inside_one_another: "read in part",
    inputs.a_line_program_that_inflates: None,
    inputs.sym_records_inside_one_another: None,
    inputs.sym_calls_under_changing_parents: None,
    inputs.sym_amendments_to_one_long_rule: None,
}
COSTLY = SATURATING | GROWING
QUICK = {
    inputs.threads_in_one_vast_frame,
    inputs.empty_objects,
    inputs.event_frames_relative_to_a_long_number,
    inputs.jitdump_moves_of_one_long_record,
    inputs.rust_names_that_count_in_silence,
    inputs.symbols_named_from_one_string,
    inputs.units_with_one_line_program,
}


def each_of(makers):
    return pytest.mark.parametrize("make", makers, ids=lambda make: make.__name__)


def by_cli_and_server(make):
    large, soak = pytest.mark.large, pytest.mark.soak
    marks = {"cli": (), "server": large} if make in QUICK else {"cli": large, "server": soak}
    return [pytest.param(make, at, marks=marks[at], id=f"{make.__name__}-{at}") for at in marks]


@pytest.mark.parametrize(("make", "where"), [p for m in COSTLY for p in by_cli_and_server(m)])
def test_a_small_input_causes_little_work(tmp_path, make, where):
    report = capped_walk(where, make(30_000), tmp_path, CAP)
    assert report["status"] == "OK"
    assert COSTLY[make] in "\n".join(report["warnings"]) if COSTLY[make] else not report["warnings"]


def assert_linear(make, count, folder):
    """What the least input costs is taken off. Sorting needs a little more than ten times."""
    figures = []
    for size in 1, count, 10 * count:
        (place := folder / str(size)).mkdir()
        case = make(size)
        report, cost = walk_by_cli(case, place)
        shutil.rmtree(place / "cache", ignore_errors=True)
        figures.append((instructions([*walk_command(case, place), "--json"], place), cost.mib))
    (work, more_work), (mib, more_mib) = ((b - a, c - a) for a, b, c in zip(*figures, strict=True))
    print(f"{count}, then {10 * count}: {work}, {more_work} instructions; {mib}, {more_mib} MiB")
    assert more_work <= 14 * work
    assert more_mib <= 12 * (mib + 2)
    return report


@pytest.mark.large
@each_of(ORDINARY)
def test_ten_times_the_usual_costs_ten_times_as_much(tmp_path, make):
    count, counted = ORDINARY[make]
    report = assert_linear(make, count, tmp_path)
    assert report["warnings"] == []
    assert not counted or counted(report) == 10 * count


@pytest.mark.soak
@each_of(GROWING)
def test_the_work_of_a_costly_input_is_linear_too(tmp_path, make):
    assert assert_linear(make, 3000, tmp_path)["status"] == "OK"


@pytest.mark.large
@each_of(ORDINARY)
def test_a_server_spends_little_of_its_own_on_ten_times_the_usual(tmp_path, make):
    count, counted = ORDINARY[make]
    report = capped_walk("server", make(10 * count), tmp_path, CAP)
    assert report["warnings"] == []
    assert not counted or counted(report) == 10 * count


@pytest.mark.large
def test_the_cli_decompresses_into_a_file_and_not_into_memory(tmp_path):
    """Memory of that kind shows in no figure of the process, so this watches for the call."""
    command = walk_command(inputs.Case(gzip.compress(inputs.minidump() + bytes(MIB))), tmp_path)
    watch = "gdb", "-batch", "-nx", "-ex", "catch syscall memfd_create", "-ex", "run"
    assert "exited normally" in run(*watch, "--args", *command).stdout


# What the server reads for itself, outside any worker


def packed(body, headers=None):
    return gzip.compress(body, 1), {"Content-Encoding": "gzip"} | (headers or {})


def empty_objects(size):
    return b'{"items": [' + b"{}," * (size // 3 - 10) + b"{}]}"


def tiny_parts(*part):
    one, headers = form(part)
    last, _ = form(dump_part(inputs.minidump()))
    return packed(one.removesuffix(form()[0]) * 300_000 + last, headers)


def near_boundaries():
    return packed(*form(("a", "a", b"\r\n-----Boundary--" * MIB), dump_part(inputs.minidump())))


def many_long_fields():
    fields = ((f"key{n}", f"{n} " * 1000) for n in range(1024))
    return packed(*form(*fields, dump_part(inputs.minidump())))


def tiny_items():
    return packed(envelope(dump_item(inputs.minidump()), *[item("x", b"")] * 300_000))


def event_of_empty_objects():
    return packed(envelope(item("event", empty_objects(16 * MIB)), dump_item(inputs.minidump())))


def empty_gzip_members():
    return gzip.compress(b"") * 300_000 + gzip.compress(inputs.minidump()), packed(b"")[1]


REQUESTS = {
    "tiny fields": ("/submit", lambda: tiny_parts("a", "b"), 200),
    "tiny files": ("/submit", lambda: tiny_parts("a", "a", b"b"), 200),
    "tiny dumps": ("/submit", lambda: tiny_parts(*dump_part(b"MDMP")), 200),
    "tiny symbol files": ("/symupload", lambda: tiny_parts("symbol_file", "a", b"b"), 400),
    "tiny chunks": (CHUNKS, lambda: tiny_parts("file", "a", b"b"), 400),
    "near boundaries": ("/submit", near_boundaries, 200),
    "many long fields": ("/submit", many_long_fields, 200),
    "many parameters": ("/submit?" + "a&" * 30_000, lambda: (inputs.minidump(), {}), 200),
    "empty gzip members": ("/submit", empty_gzip_members, 200),
    "tiny items": (ENVELOPE, tiny_items, 200),
    "an event of empty objects": (ENVELOPE, event_of_empty_objects, 200),
    "a snapshot of empty objects": (CRASHES, lambda: packed(empty_objects(16 * MIB)), 413),
    "empty objects to symbolicate": (SYMBOLICATE, lambda: packed(empty_objects(4 * MIB)), 400),
    "empty objects to assemble": (ASSEMBLE, lambda: packed(empty_objects(4 * MIB)), 413),
    "fewer of them": (ASSEMBLE, lambda: packed(empty_objects(299_000)), 400),
    "deep ones first": (ASSEMBLE, lambda: packed(b"[" * 200 + empty_objects(MIB)), 413),
}


@pytest.mark.large
@pytest.mark.parametrize("name", REQUESTS)
def test_a_small_request_causes_little_work(tmp_path, name):
    route, make, status = REQUESTS[name]
    with capped_server(tmp_path, SERVER_CAP, Cost(seconds=3, mib=400)) as server:
        reply = server.request("POST", route, *make())
        assert reply.status == status, reply.body
        settle(server)


@pytest.mark.large
def test_vast_frames_are_served_or_refused_cheaply(tmp_path):
    request = {"memoryMap": [["app", DEBUG_ID]], "stacks": [[[0, inputs.TEXT]] * 99_000]}
    with capped_server(tmp_path, SERVER_CAP, CAP) as server:
        assert server.request("POST", SYMBOLS, inputs.vast_frame()).status == 201
        reply = server.request("POST", SYMBOLICATE, json.dumps(request))
        assert "32 MiB" in problem(reply, 413)
