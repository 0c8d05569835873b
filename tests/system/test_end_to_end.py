"""Real programs crash, go to a real server over HTTP, and come back as their source says."""

from pathlib import Path

import pytest
from daemon import Server
from harness import compile_program, crash_to_minidump, functions, main_module, run, walk
from snapshots import Process, crash_to_core, write_json
from stacks import LAYERS, SHAPES, assert_starts_with, at, methods, places


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data")) as started:
        for library in ("libc.so.6", "libstdc++.so.6"):
            started.upload(Path(run("gcc", f"-print-file-name={library}").stdout.strip()))
        yield started


def send(server, snapshot, *binaries):
    for binary in binaries:
        path = f"/api/v1/symbols?name={binary.name}"
        assert server.request("POST", path, binary.read_bytes()).status in (200, 201)
    reply = server.request("POST", "/api/v1/crashes", snapshot.read_bytes())
    assert reply.status == 201, reply.body
    return reply.json()


def build_layers(folder, *flags, compiler="gcc"):
    flags = (*flags, "-fomit-frame-pointer")
    library = folder / "liblayers.so"
    compile_program(library, "layers_library.c", "-shared", "-fPIC", *flags, compiler=compiler)
    return compile_program(
        folder / "layers", "layers.c", library, *flags, compiler=compiler
    ), library


def assert_layers(report):
    assert report["warnings"] == []
    assert report["crash_info"]["type"] == "SIGSEGV / SEGV_MAPERR"
    assert report["crash_info"]["address"] == "0x0000000000000045"
    assert report["signature"] == "store_cell"
    crashed = report["threads"][report["crash_info"]["crashing_thread"]]
    assert report["crashing_thread"] == crashed | {
        "threads_index": report["threads"].index(crashed)
    }
    assert_starts_with(crashed, LAYERS)
    assert [frame["module"] for frame in crashed["frames"][:3]] == [
        "layers",
        "liblayers.so",
        "layers",
    ]

    waiting = sorted(places(t)[1] for t in report["threads"] if functions(t)[0] == "spin")
    assert waiting == [at("layers.c", "idler"), at("layers.c", "main")]
    for thread in report["threads"]:
        assert thread["stop_reason"] == "end_of_stack"
        assert methods(thread) == ["context"] + ["eh_frame"] * (thread["frame_count"] - 1)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_c_with_threads_inlining_and_a_library(server, tmp_path, compiler, level):
    binaries = build_layers(tmp_path, level, compiler=compiler)
    dump = crash_to_minidump(tmp_path / "crash.dmp", binaries[0])
    report = send(server, dump, *binaries)
    assert_layers(report)
    assert {thread["thread_name"] for thread in report["threads"]} == {"layers", "idler", "worker"}
    assert main_module(report)["filename"] == "layers"
    # The CLI runs the same code, and only knows more of libc.
    assert walk(dump)["crashing_thread"]["frames"][:3] == report["crashing_thread"]["frames"][:3]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_names(server, tmp_path, compiler, level):
    flags = (level, "-fomit-frame-pointer")
    program = compile_program(tmp_path / "shapes", "shapes.cpp", *flags, compiler=compiler)
    crashed = send(server, crash_to_minidump(tmp_path / "a.dmp", program), program)[
        "crashing_thread"
    ]
    innermost, *rest = places(crashed)
    # gcc gives no linkage name to what is private to a file, and so no parameters.
    store = "(anonymous namespace)::Cell::store" + ("()" if compiler == "clang++" else "")
    assert innermost == at("shapes.cpp", "store", store, inlined=True)
    assert rest[: len(SHAPES)] == SHAPES
    assert crashed["stop_reason"] == "end_of_stack"

    thrown = send(server, crash_to_minidump(tmp_path / "b.dmp", program, "throw"))
    assert thrown["crash_info"] | {"crashing_thread": 0} == {
        "type": "SIGABRT / SI_TKILL",
        "address": None,
        "crashing_thread": 0,
    }
    stack = places(thrown["crashing_thread"])
    thrower = stack.index(at("shapes.cpp", "refuse", "table::refuse()"))
    assert stack[thrower + 1] == at("shapes.cpp", "main_refuse", "main")
    assert thrown["signature"] == "table::refuse"


def test_a_core_and_the_same_crash_as_json(server, tmp_path):
    binaries = build_layers(tmp_path)
    core = crash_to_core(tmp_path / "cores", binaries[0])
    report = send(server, core, *binaries)
    assert_layers(report)
    (first,) = (t for t in report["threads"] if t["thread_id"] == report["pid"])
    assert first["thread_name"] == "layers"

    document = Process.of_core(core).identify().as_json()
    document["threads"][0]["name"] = "worker"
    document["annotations"] = {"product": "Demo", "version": 1.5}
    from_json = send(server, write_json(tmp_path / "crash.json", document))
    assert_layers(from_json)
    assert from_json["crashing_thread"]["frames"] == report["crashing_thread"]["frames"]
    assert from_json["crashing_thread"]["thread_name"] == "worker"
    assert from_json["annotations"] == {"product": "Demo", "version": "1.5"}
    assert from_json["crashed_at"] == from_json["received"]
