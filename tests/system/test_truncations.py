"""A valid file of each kind, cut at every length: what is said is true, or the cut is told of."""

import base64
import gzip
import json
import re
import struct

import costly_inputs as inputs
import pytest
from daemon import Server
from harness import BUILD, compile_program, crash_to_minidump, functions, run, unspool
from sentry_kit import ENVELOPE, SCOPE, attachment, crumb, dump_item, envelope, pack
from server_kit import download, dump_part, form, problem
from snapshots import write
from sym_kit import DEBUG_ID

FLAGS = "-nostdlib", "-static", "-Wl,--build-id,-e,begin,-z,noseparate-code"
RETURNS = [inputs.PC + 16, inputs.PC + 32]
STACK = inputs.words([*RETURNS, 0])


def cuts(what, *files, first=0):
    """Each length at which the outcome changes, with the report or the refusal from there on."""
    lines = run(BUILD / "cuts", what, first, *files).stdout.splitlines()
    *cut, (_, whole) = map(json.loads, lines)
    assert whole["warnings"] == [] and cut
    return cut, whole


def pcs(thread):
    return [int(frame["pc"], 16) for frame in thread["frames"]]


def reports(cut):
    """Those that were not refused."""
    return [(size, outcome) for size, outcome in cut if isinstance(outcome, dict)]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """It has no libc, which keeps its dump and its tables small."""
    folder = tmp_path_factory.mktemp("bare")
    return compile_program(folder / "app", "freestanding.c", *FLAGS)


@pytest.fixture(scope="module")
def dump(program):
    return crash_to_minidump(program.with_name("crash.dmp"), program)


@pytest.fixture
def sym(tmp_path):
    return write(tmp_path / "app.sym", inputs.program(range(3)))


def json_snapshot():
    module = {"path": "app", "base": inputs.BASE, "size": 8192, "build_id": inputs.BUILD_ID.hex()}
    memory = {"address": inputs.STACK, "base64": base64.b64encode(STACK).decode()}
    return inputs.document(modules=[module], memory=[memory], annotations={"user": 'a "b" é'})


def sentry_event():
    image = {"image_addr": hex(inputs.BASE), "debug_id": DEBUG_ID, "code_file": "app"}
    frames = [{"instruction_addr": hex(pc)} for pc in RETURNS]
    return json.dumps(
        {"stacktrace": {"frames": frames}, "debug_meta": {"images": [image]}}
    ).encode()


SNAPSHOTS = {
    "minidump": lambda: inputs.minidump(2, STACK),
    "core": lambda: inputs.core(2, [b"app"], [(inputs.STACK, inputs.chain(RETURNS))]),
    "json": json_snapshot,
    "gzip": lambda: gzip.compress(inputs.minidump(2, STACK)),
    "zstd": lambda: run("zstd", input=inputs.minidump(2, STACK), text=False).stdout,
}


def assert_keeps_what_is_left(cut, whole):
    for size, report in reports(cut):
        assert report["warnings"], size
        for thread, truth in zip(report["threads"], whole["threads"], strict=False):
            assert pcs(thread) == pcs(truth)[: thread["frame_count"]], size


@pytest.mark.parametrize("kind", SNAPSHOTS)
def test_a_snapshot(tmp_path, sym, kind):
    cut, whole = cuts("snapshot", write(tmp_path / "crash", SNAPSHOTS[kind]()), sym)
    assert pcs(whole["threads"][0]) == [inputs.PC, *RETURNS]
    assert_keeps_what_is_left(cut, whole)


def test_a_real_minidump(dump, program):
    cut, whole = cuts("snapshot", dump, program)
    assert whole["crashing_thread"]["stop_reason"] == "end_of_stack" and reports(cut)
    assert_keeps_what_is_left(cut, whole)


def test_a_sentry_event(tmp_path, sym):
    cut, whole = cuts("snapshot", write(tmp_path / "event", sentry_event()), sym)
    assert pcs(whole["threads"][0]) == RETURNS[::-1]
    assert all("cut short" in report["warnings"][0] for _, report in reports(cut))


def test_an_index_is_refused(dump, program):
    cut, _ = cuts("index", dump, program)
    assert reports(cut) == []


def assert_tells_of_any_loss(cut, whole):
    assert whole["crashing_thread"]["frames"][0]["line"]
    for size, report in reports(cut):
        is_unmatched = report["modules"][0]["missing_symbols"]
        assert report["warnings"] or is_unmatched or report == whole, size


def test_an_elf_file(dump, program):
    assert_tells_of_any_loss(*cuts("symbols", dump, program))


def with_section_last(image, name):
    """Section headers come last, so a file that is cut has otherwise lost all of its sections."""
    table, count, names = struct.unpack_from("<Q12xHH", image, 40)
    (names_at,) = struct.unpack_from("<Q", image, table + 64 * names + 24)
    for header in range(table, table + 64 * count, 64):
        name_at, offset, size = struct.unpack_from("<I20xQQ", image, header)
        if image.startswith(name.encode() + b"\0", names_at + name_at):
            moved = image[: header + 24] + struct.pack("<Q", len(image)) + image[header + 32 :]
            return moved + image[offset : offset + size]
    raise LookupError(name)


DWARF = ["info", "abbrev", "line", "str", "line_str"]


@pytest.mark.parametrize(
    ("section", "flags"),
    [
        *((name, ()) for name in (".eh_frame", ".symtab", ".strtab")),
        *((f".debug_{name}", ()) for name in DWARF),
        (".debug_rnglists", ("-ffunction-sections",)),
        (".debug_info", ("-gz",)),
        (".debug_frame", ("-fno-asynchronous-unwind-tables",)),
        (".sframe", ("-Wa,--gsframe",)),
    ],
)
def test_a_section(tmp_path, section, flags):
    program = compile_program(tmp_path / "app", "freestanding.c", *FLAGS, *flags)
    dump, image = crash_to_minidump(tmp_path / "crash.dmp", program), program.read_bytes()
    moved = write(tmp_path / "moved", with_section_last(image, section))
    assert_tells_of_any_loss(*cuts("symbols", dump, moved, first=len(image)))


def test_a_breakpad_file(tmp_path, dump, program):
    """One that is cut after a sound record can pass for whole, and then only says less."""
    unspool("tables", program, "--emit", "sym", "--output", tmp_path / "app.sym")
    cut, whole = cuts("symbols", dump, tmp_path / "app.sym")
    truth = whole["crashing_thread"]["frames"]
    assert [frame["function"] for frame in truth] == ["fault", "caller", "begin"]
    for size, report in reports(cut):
        for frame, known in zip(report["crashing_thread"]["frames"], truth, strict=False):
            is_true = all(frame[key] in (None, known[key]) for key in ("pc", "function", "line"))
            assert is_true or report["warnings"] or frame["trust"] not in ("context", "cfi"), size


@pytest.mark.parametrize("packer", ["gzip", "zstd", "xz", "bzip2", "lz4", "zip", "tar"])
def test_a_package(tmp_path, sym, packer):
    if packer in ("zip", "tar"):
        how = ("-qj",) if packer == "zip" else ("-b1", "-cf")
        run(packer, *how, package := tmp_path / f"app.{packer}", sym.name, cwd=tmp_path)
    else:
        package = write(tmp_path / "packed", run(packer, "-c", sym, text=False).stdout)
    cut, whole = cuts("symbols", write(tmp_path / "crash", inputs.minidump(1, STACK)), package)
    assert [frame["function"] for frame in whole["threads"][0]["frames"]] == ["f0", "f1", "f2"]
    assert all(report == whole for _, report in reports(cut))


@pytest.mark.parametrize(
    "make", [inputs.perf_map_lines_that_overlap, inputs.jitdump_moves_of_one_long_record]
)
def test_generated_code(tmp_path, sym, make):
    """A crash cuts these off as a matter of course, so a name may be short, but not another."""
    case = make(3)
    ((name, contents),) = case.attachments.items()
    files = write(tmp_path / "crash", case.snapshot), sym, write(tmp_path / name, contents)
    cut, whole = cuts("attachment", *files)
    assert all(functions(whole["threads"][0]))
    for size, report in cut:
        thread = report["threads"][0]
        assert pcs(thread) == pcs(whole["threads"][0])[: thread["frame_count"]], size
        assert set(functions(thread)) <= {None, "f", "f0", "f1", "f2"}, size


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("__sentry-event", pack(SCOPE)),
        ("__sentry-event", json.dumps(SCOPE).encode()),
        ("__sentry-breadcrumb1", pack(crumb(1)) + pack(crumb(2))),
        ("extra", json.dumps({"ProductName": "Firefox", "Version": "128.0"}).encode()),
    ],
    ids=["packed event", "event", "breadcrumbs", "extra"],
)
def test_metadata_costs_no_frame(tmp_path, sym, name, contents):
    snapshot = write(tmp_path / "crash", inputs.minidump(1, STACK))
    cut, whole = cuts("attachment", snapshot, sym, write(tmp_path / name, contents))
    for size, report in cut:
        assert report["threads"] == whole["threads"], size
        assert report["annotations"].keys() <= whole["annotations"].keys(), size
        crumbs = report.get("breadcrumbs", [])
        assert crumbs == whole.get("breadcrumbs", [])[: len(crumbs)], size


@pytest.mark.parametrize("route", ["/submit", ENVELOPE])
def test_a_form_or_an_envelope_loses_no_snapshot_that_came_whole(tmp_path, route):
    snapshot, log = inputs.document(), b"opened a file"
    if route == ENVELOPE:
        body, headers = envelope(dump_item(snapshot), attachment("app.log", log)), {}
    else:
        body, headers = form(("user", "7"), dump_part(snapshot), ("app.log", "app.log", log))
    with Server(tmp_path) as server:
        for size in range(1, len(body) + 1):
            cut = body[:size]
            reply = server.request("POST", route, cut, headers)
            found = re.search(r'(?:CrashID=bp-|"id":")([-0-9a-f]{32,})', reply.body.decode())
            if not found:
                assert snapshot not in cut and (reply.body == b"{}" or problem(reply, 400)), size
                continue
            kept = download(server, found[1])
            assert kept in cut and kept.startswith(snapshot) == (snapshot in cut), size
        assert download(server, found[1], "attachments/app.log") == log
