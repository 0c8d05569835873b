"""Each limit on a snapshot, at its value and just past it, under a cap on time and memory."""

import base64
import json
import struct

import pytest
from cost_kit import SERVER_CAP, Cost, capped_server, capped_walk, walk_by_cli
from costly_inputs import (
    APP,
    BASE,
    CALL_RULE,
    PC,
    STACK,
    Case,
    chain,
    core,
    document,
    minidump,
    sym,
    words,
)
from elf_maker import BUILD_ID, TEXT
from server_kit import UNWIND, problem

MIB, GIB = 1 << 20, 1 << 30
CAP = Cost(seconds=5, mib=400)
large = pytest.mark.large
at_and_past = pytest.mark.parametrize("excess", [0, 1], ids=["at", "past"])


@pytest.fixture(params=["cli", "server"])
def walk(request, tmp_path):
    return lambda case: capped_walk(request.param, case, tmp_path, CAP)


def warns(report, text):
    return any(text in warning for warning in report["warnings"])


def walked(thread):
    return thread["frame_count"] + thread["frames_omitted"]


def deep(thread_count, depth):
    """The stacks end properly, in a function that has no caller."""
    symbols = sym(
        f"STACK CFI INIT {TEXT:x} 10 {CALL_RULE}",
        f"STACK CFI INIT {TEXT + 16:x} 10 .cfa: $rsp 8 + .ra: .undef",
    )
    return Case(minidump(thread_count, words([PC]) * (depth - 2) + words([PC + 16])), symbols)


@large
@at_and_past
def test_32_768_threads_and_the_crashing_one_is_kept(walk, excess):
    count = 32_768 + excess
    threads = [{"id": n, "registers": {"rip": 1}, "crashed": n == count - 1} for n in range(count)]
    report = walk(Case(document(threads=threads)))
    assert (report["thread_count"], report["crashing_thread"]["thread_id"]) == (32_768, count - 1)
    assert warns(report, "only 32768 of the threads") == excess


@large
@at_and_past
def test_262_144_mappings(walk, excess):
    """They are of one file, which so shows where the last that was kept ends."""
    count = 262_144 + excess
    report = walk(Case(core(1, [b"app"] * count, [])))
    assert int(report["modules"][-1]["end_addr"], 16) == BASE + 0x2000 * 262_144
    assert warns(report, "only the first 262144 mappings") == excess


@large
@at_and_past
def test_a_million_frames_a_thread(walk, excess):
    thread = walk(deep(1, 1_000_000 + excess))["crashing_thread"]
    assert walked(thread) == 1_000_000
    assert thread["stop_reason"] == ("frame_limit" if excess else "end_of_stack")


@large
@at_and_past
def test_4_million_frames_a_crash_and_the_crashing_thread_goes_first(walk, excess):
    threads = walk(deep(5, 800_000 + excess))["threads"]
    assert [walked(thread) for thread in threads[:4]] == [800_000 + excess] * 4
    assert sum(map(walked, threads)) == 4_000_000
    assert threads[4]["stop_reason"] == ("frame_limit" if excess else "end_of_stack")


@at_and_past
def test_1024_frames_reported(walk, excess):
    returns = [PC + n for n in range(1, 1024 + excess)]
    thread = walk(Case(minidump(1, chain(returns))))["crashing_thread"]
    reported = [int(frame["pc"], 16) for frame in thread["frames"]]
    assert reported == [PC, *returns][:896] + returns[-128:]
    assert thread["frames_omitted"] == excess


@large
def test_a_report_of_32_mib(walk):
    """Every part of it has more to say than its share."""
    name = "n" * 4096
    symbols = sym(f"FILE 0 {name}", f"FUNC {TEXT:x} 10 0 {name}", f"{TEXT:x} 10 1 0")
    registers = {"rip": PC, "rsp": STACK, "rbp": STACK}
    snapshot = document(
        threads=[{"registers": registers, "crashed": n == 0} for n in range(32_768)],
        memory=[{"address": STACK, "base64": base64.b64encode(chain([PC] * 1024)).decode()}],
        modules=[{"path": "app", "base": BASE, "size": MIB, "build_id": BUILD_ID.hex()}]
        + [{"path": f"{n}{name}", "base": n << 32, "size": 1} for n in range(1, 999)],
        annotations={f"key{n}": "v" * 65_536 for n in range(100)},
    )
    report = walk(Case(snapshot, symbols))
    assert 24 * MIB < len(json.dumps(report, separators=",:")) <= 32 * MIB
    assert warns(report, "cut to stay under 32 MiB") and len(report["threads"]) == 32_768
    assert report["crashing_thread"]["frames"][0]["function"] == name


@at_and_past
def test_names_of_4_kib(walk, excess):
    function, file, module = (letter * (4096 + excess) for letter in "fcm")
    symbols = sym(f"FILE 0 {file}", f"FUNC {TEXT:x} 10 0 {function}", f"{TEXT:x} 10 1 0")
    report = walk(Case(minidump(modules=[(module, *APP[1:])]), symbols))
    (frame,) = report["crashing_thread"]["frames"]
    assert [frame[key] for key in ("function", "file", "module")] == [c * 4096 for c in "fcm"]


@at_and_past
def test_1024_annotations_of_64_kib(walk, excess):
    annotations = {"big": "v" * (65_536 + excess)} | {f"k{n}": "v" for n in range(1023 + excess)}
    report = walk(Case(document(annotations=annotations)))
    assert (len(report["annotations"]), len(report["annotations"]["big"])) == (1024, 65_536)
    assert warns(report, "first 1024 annotations") == warns(report, "cut to 65536") == excess


def padded(start, size, filler=b"\0"):
    """A zstd stream that gives `size` bytes, four of which say a block of 128 KiB."""

    def head(kind, length, is_last=False):
        return struct.pack("<I", length << 3 | kind << 1 | is_last)[:3]

    blocks, rest = divmod(size - len(start), 128 << 10)
    runs = (head(1, 128 << 10) + filler) * blocks + head(1, rest, is_last=True) + filler
    return b"\x28\xb5\x2f\xfd\x00\x38" + head(0, len(start)) + start + runs


@at_and_past
@pytest.mark.parametrize(
    ("start", "limit", "complaint"),
    [
        pytest.param(document(), 64 * MIB, "64 MiB", marks=large, id="json"),
        pytest.param(minidump(), 4 * GIB, "--max-crash-size", marks=pytest.mark.soak, id="dump"),
    ],
)
def test_the_size_after_decompression(tmp_path, start, limit, complaint, excess):
    snapshot, cap = padded(start, limit + excess, b" "), Cost(seconds=30, mib=CAP.mib)
    said, cost = walk_by_cli(Case(snapshot), tmp_path)
    print(cost)
    assert cost.is_within(cap)
    with capped_server(tmp_path, SERVER_CAP, cap) as server:
        reply = server.request("POST", UNWIND, snapshot)
    if excess:
        assert complaint in said and complaint in problem(reply, 413)
    else:
        assert said["thread_count"] == reply.json()["thread_count"] == 1
