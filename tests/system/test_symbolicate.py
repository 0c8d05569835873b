"""Mozilla's /symbolicate/v5."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from harness import crash_to_minidump
from server_kit import ANONYMOUS, files_in, problem, submit
from serving_kit import build_layers, delete, symbolicate
from stacks import LAYERS
from sym_kit import DEBUG_ID, write_sym

pytest_plugins = ["server_fixtures"]

ROUTE = "/symbolicate/v5"
APP = ["app", DEBUG_ID]
RECORDS = """
    FILE 0 a.c
    FILE 1 a.h
    INLINE_ORIGIN 0 helper
    FUNC 1000 20 0 start
    INLINE 0 9 0 0 1010 10
    1000 10 7 0
    1010 10 3 1
    FUNC 2000 10 0 lineless
"""


def job(*frames, modules=(APP,)):
    return {"memoryMap": modules, "stacks": [frames]}


def results(server, request):
    reply = symbolicate(server, request)
    assert (reply.status, reply.headers["Content-Type"]) == (200, "application/json"), reply.body
    return reply.json()["results"]


def test_the_frames_of_a_real_crash(server, tmp_path):
    program, library = build_layers(tmp_path / "build")
    dump = crash_to_minidump(tmp_path / "dump", program.binary)
    for path in program.stripped, program.debug, library.binary:
        server.upload(path)
    reported = server.crash(submit(server, dump.read_bytes()))["crashing_thread"]["frames"][:3]
    modules = [["layers", program.debug_id], ["liblayers.so", library.debug_id]]
    asked = [[int(f["module"] != "layers"), int(f["module_offset"], 16)] for f in reported]

    (result,) = results(server, {"jobs": [job(*asked, modules=modules)]})
    (stack,) = result["stacks"]
    calls = [call for frame in stack for call in [*frame.get("inlines", []), frame]]
    found = [(call["function"], Path(call["file"]).name, call["line"]) for call in calls]
    assert found == [place[:3] for place in LAYERS]
    for ours, theirs in zip(stack, reported, strict=True):
        assert int(ours["function_offset"], 16) == int(theirs["function_offset"], 16)


def test_the_whole_reply(server, tmp_path):
    server.upload(write_sym(tmp_path / "app.sym", RECORDS))
    modules = [["renamed", DEBUG_ID.lower()], ["absent", "AB12"], ["unused", DEBUG_ID], ["", ""]]
    frames = [0, 0x1014], [0, 0x2001], [0, 0x3000], [0, (1 << 32) + 0x1000], [0, -1]
    first = {"memoryMap": modules, "stacks": [frames, [], [[1, 5], [-1, 6], [3, 7]]]}
    start = {"function": "start", "function_offset": "0x14", "file": "a.c", "line": 9}
    inlines = {"inlines": [{"function": "helper", "file": "a.h", "line": 3}]}

    def frame(number, offset, module="renamed"):
        return {"frame": number, "module": module, "module_offset": offset}

    expected = {
        "stacks": [
            [
                frame(0, "0x1014") | start | inlines,
                frame(1, "0x2001") | {"function": "lineless", "function_offset": "0x1"},
                frame(2, "0x3000"),
                frame(3, "0x100001000"),
                frame(4, "-0x1"),
            ],
            [],
            [frame(0, "0x5", "absent"), frame(1, "0x6", "<unknown>"), frame(2, "0x7", "<unknown>")],
        ],
        "found_modules": {
            f"renamed/{DEBUG_ID.lower()}": True,
            "absent/AB12": False,
            f"unused/{DEBUG_ID}": None,
            "/": None,
        },
    }
    assert results(server, first) == [expected]
    assert results(server, {"jobs": [first, job(), first]})[::2] == [expected] * 2
    assert results(server, {"jobs": []}) == []
    packed = gzip.compress(json.dumps(first).encode())
    reply = server.request("POST", ROUTE, packed, {"Content-Encoding": "gzip"})
    assert reply.json() == {"results": [expected]}
    problem(server.request("POST", ROUTE, json.dumps(first), ANONYMOUS), 401)


def test_a_module_that_is_listed_twice_is_found_once(server, tmp_path):
    server.upload(write_sym(tmp_path / "app.sym", RECORDS))
    odd = ['"\\\u00e9\n', DEBUG_ID]
    reply = symbolicate(server, job([0, 0x1000], modules=[odd, odd]))
    assert reply.json()["results"][0]["found_modules"] == {"/".join(odd): True}
    assert reply.body.count(DEBUG_ID.encode()) == 1


def test_answers_follow_what_is_held(server, tmp_path):
    def function():
        return results(server, job([0, 0x1000]))[0]["stacks"][0][0].get("function")

    assert function() is None
    item = server.upload(write_sym(tmp_path / "app.sym", RECORDS))
    assert function() == "start"
    (index,) = files_in(server, "indexes")
    index.write_bytes(b"damaged")
    assert function() == "start"
    shutil.rmtree(server.data / "indexes")
    assert function() == "start"
    delete(server, item)
    assert function() is None


def test_a_wrong_request_is_told_what_is_wrong(server):
    for body in b"", b"{", b'{"jobs": "\xff"}', b"[" * 100_000, b'{"jobs": %d}' % 2**64:
        assert "not JSON" in problem(server.request("POST", ROUTE, body), 400)
    for request, words in [
        ([], "job 0 must be an object"),
        ({"jobs": {}}, "jobs must be a list"),
        ({"jobs": [job(), {"stacks": []}]}, "job 1 must be an object with the lists memoryMap"),
        (job(modules=[APP, ["app"]]), "module 1 must be two strings"),
        (job(modules=[["app", 5]]), "module 0 must be two strings"),
        (job(modules=[["app", "0403-0201"]]), "hex digits"),
        (job(modules=[["a" * 5000, DEBUG_ID]]), "4096 bytes"),
        ({"memoryMap": [], "stacks": [[], 5]}, "stack 1 must be a list"),
        (job([0, 1], [0, "0x10"]), "frame 1 of stack 0 must be two integers"),
        (job([0, 1.5]), "two integers"),
        (job([0, 1, 2]), "two integers"),
        (job([1, 0]), "module index"),
        (job([-2, 0]), "module index"),
        (job([0, -2]), "negative offset"),
    ]:
        assert words in problem(symbolicate(server, request), 400)


@pytest.mark.parametrize(
    ("make", "limit", "what"),
    [
        (lambda count: {"jobs": [job()] * count}, 10, "jobs"),
        (lambda count: {"jobs": [job(), job(modules=[APP] * (count - 1))]}, 8192, "modules"),
        (lambda count: {"jobs": [job([0, 1]), job(*[[0, 1]] * (count - 1))]}, 100_000, "frames"),
    ],
)
def test_the_limits_of_a_request(server, make, limit, what):
    assert results(server, make(limit))
    assert f"at most {limit} {what}" in problem(symbolicate(server, make(limit + 1)), 400)


def test_the_limits_of_size(server, tmp_path):
    server.upload(write_sym(tmp_path / "app.sym", f"FUNC 1000 10 0 {'long' * 1000}"))
    assert "32 MiB" in problem(symbolicate(server, job(*[[0, 0x1000]] * 9000)), 413)
    padded = gzip.compress(json.dumps(job()).encode() + b" " * (4 << 20))
    problem(server.request("POST", ROUTE, padded, {"Content-Encoding": "gzip"}), 413)
    assert len(results(server, job([0, 0x1000]))[0]["stacks"][0][0]["function"]) == 4000
