"""The walker, on real crashes: each layout, each kind of table, and awkward stacks."""

import pytest
from harness import PROGRAMS, compile_program, crash_to_minidump, functions, run, walk
from made_up import STACK, Program
from snapshots import crash_to_core, crash_under_gdb
from stacks import LAYERS, SIMPLE, assert_starts_with, at, methods, places

NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")

BUILDS = {
    "pie": ("gcc", "-pie"),
    "fixed": ("gcc", "-no-pie"),
    "static": ("gcc", "-static"),
    "static-pie": ("gcc", "-static-pie"),
    "lld": ("clang", "-fuse-ld=lld"),
    "lld-fixed": ("clang", "-fuse-ld=lld", "-no-pie"),
    "gold": ("gcc", "-fuse-ld=gold"),
    "one-code-segment": ("gcc", "-Wl,-z,noseparate-code"),
    "large-pages": ("gcc", "-Wl,-z,max-page-size=0x200000"),
    "dwarf2": ("gcc", "-gdwarf-2"),
    "dwarf4": ("gcc", "-gdwarf-4"),
    "clang-dwarf4": ("clang", "-gdwarf-4"),
    "dwarf64": ("clang", "-gdwarf64", "-fuse-ld=lld"),
    "zlib": ("gcc", "-gz"),
    "zstd": ("gcc", "-Wl,--compress-debug-sections=zstd"),
    "sections": ("clang", "-ffunction-sections", "-Wl,--gc-sections"),
    "lto": ("gcc", "-flto", "-fno-inline-functions", "-fno-inline-functions-called-once"),
}


@pytest.mark.parametrize("build", BUILDS)
def test_layouts_and_debug_formats(tmp_path, build):
    compiler, *flags = BUILDS[build]
    library = PROGRAMS / "layers_library.c"
    program = compile_program(tmp_path / "layers", "layers.c", library, *flags, compiler=compiler)
    dump = crash_to_minidump(tmp_path / "crash.dmp", program)
    for snapshot in (dump, crash_to_core(tmp_path / "cores", program)):
        report = walk(snapshot)
        # Link-time optimisation is free to inline the library.
        assert [p[:3] for p in places(report["crashing_thread"])[:6]] == [p[:3] for p in LAYERS]
        assert [thread["stop_reason"] for thread in report["threads"]] == ["end_of_stack"] * 3
        assert report["warnings"] == []


def test_a_core_written_by_gdb(tmp_path):
    program = compile_program(tmp_path / "layers", "layers.c", PROGRAMS / "layers_library.c")
    report = walk(crash_under_gdb(tmp_path / "core", program))
    assert_starts_with(report["crashing_thread"], LAYERS)
    assert report["crash_info"]["type"] == "SIGSEGV / SEGV_MAPERR"
    assert report["thread_count"] == 3


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_debug_frame_alone(tmp_path, compiler):
    program = compile_program(tmp_path / "simple", "simple.c", *NO_TABLES, compiler=compiler)
    thread = walk(crash_to_minidump(tmp_path / "crash.dmp", program))["crashing_thread"]
    assert_starts_with(thread, SIMPLE)
    assert methods(thread)[:5] == ["context", *["debug_frame"] * 3, "eh_frame"]


def test_frame_pointers_where_tables_are_missing(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c", "-O0", *NO_TABLES)
    run("objcopy", "--remove-section=.debug_frame", program)
    thread = walk(crash_to_minidump(tmp_path / "crash.dmp", program))["crashing_thread"]
    assert_starts_with(thread, SIMPLE)
    assert methods(thread)[:5] == ["context", *["frame_pointer"] * 3, "eh_frame"]
    assert [frame["trust"] for frame in thread["frames"][3:5]] == ["frame_pointer", "cfi"]
    assert thread["stop_reason"] == "end_of_stack"


def test_no_section_headers(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c")
    dump = crash_to_minidump(tmp_path / "crash.dmp", program)
    whole = walk(dump)["crashing_thread"]
    image = bytearray(program.read_bytes())
    image[40:48], image[60:64] = bytes(8), bytes(4)
    program.write_bytes(image)
    bare = walk(dump)["crashing_thread"]
    assert [frame["pc"] for frame in bare["frames"]] == [frame["pc"] for frame in whole["frames"]]
    assert bare["stop_reason"] == "end_of_stack"


def test_missing_symbols_give_module_and_offset(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c")
    dump = crash_to_minidump(tmp_path / "crash.dmp", program)
    named = walk(dump)["crashing_thread"]["frames"][0]
    program.unlink()
    report = walk(dump)
    frame, *guesses = report["crashing_thread"]["frames"]
    assert (frame["module"], frame["module_offset"]) == ("simple", named["module_offset"])
    assert (frame["function"], frame["missing_symbols"]) == (None, True)
    assert guesses[0]["trust"] == "scan"
    assert report["signature"].startswith(f"simple+{int(frame['module_offset'], 16):#x}")
    assert "libc" not in report["signature"]
    assert [m["filename"] for m in report["modules"] if m["missing_symbols"]] == ["simple"]


@pytest.fixture(scope="module", params=["gcc", "clang"])
def awkward(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    flags = ("-fno-stack-protector", "-fcf-protection=none")
    program = compile_program(folder / "awkward", "awkward.c", *flags, compiler=request.param)
    return lambda which: walk(crash_to_minidump(folder / "crash.dmp", program, which))


@pytest.mark.parametrize("which", ["handler", "alternate"])
def test_signal_frames(awkward, which):
    thread = awkward(which)["crashing_thread"]
    assert functions(thread)[:6] == [
        "fault",
        "handler",
        "__restore_rt",
        "trap",
        "in_handler",
        "main",
    ]
    assert methods(thread)[2:5] == ["eh_frame", "signal_frame", "eh_frame"]
    _, handler, trampoline, interrupted, *_ = thread["frames"]
    assert int(handler["offset"], 16) == int(handler["pc"], 16) - 1
    assert (trampoline["offset"], interrupted["offset"]) == (trampoline["pc"], interrupted["pc"])
    assert (int(interrupted["function_offset"], 16), interrupted["trust"]) == (0, "cfi")
    assert thread["stop_reason"] == "end_of_stack"


def test_a_signal_trampoline_without_tables(tmp_path):
    program = compile_program(tmp_path / "restorer", "restorer.c")
    thread = walk(crash_to_minidump(tmp_path / "crash.dmp", program))["crashing_thread"]
    assert functions(thread)[:4] == ["handler", "restore", "trap", "main"]
    assert (methods(thread)[2], thread["stop_reason"]) == ("signal_frame", "end_of_stack")


def test_a_call_through_null(awkward):
    thread = awkward("null")["crashing_thread"]
    assert int(thread["frames"][0]["pc"], 16) == 0
    assert places(thread)[1] == at("awkward.c", "call_null")
    assert methods(thread)[1:3] == ["link_register", "eh_frame"]
    assert thread["stop_reason"] == "end_of_stack"


def test_a_call_into_data_and_a_handler_that_aborts(awkward):
    names = functions(awkward("data")["crashing_thread"])
    after_signal = names[names.index("__restore_rt") + 1 :]
    assert after_signal[:4] == [None, "call_null", "call_data_then_abort", "main"]


def test_frame_pointers_through_code_that_is_in_no_module(tmp_path):
    program = compile_program(tmp_path / "awkward", "awkward.c", "-O0")
    run("objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", program)
    thread = walk(crash_to_minidump(tmp_path / "crash.dmp", program, "generated"))[
        "crashing_thread"
    ]
    assert functions(thread)[:4] == ["fault", None, "through_generated_code", "main"]


def test_debug_information_that_is_not_read_is_warned_of(tmp_path):
    program = compile_program(tmp_path / "simple", "simple.c", "-gsplit-dwarf")
    (dwo,) = tmp_path.glob("*.dwo")
    dwo.unlink()
    report = walk(crash_to_minidump(tmp_path / "crash.dmp", program))
    assert_starts_with(report["crashing_thread"], SIMPLE)
    assert "in .dwo files" in report["warnings"][0]


def test_the_vdso_is_read_from_the_snapshot(awkward):
    report = awkward("vdso")
    thread = report["crashing_thread"]
    assert thread["frames"][0]["module"] == "linux-vdso.so.1"
    assert at("awkward.c", "in_vdso") in places(thread)
    assert set(methods(thread)[1:]) == {"eh_frame"}
    assert not any(module["missing_symbols"] for module in report["modules"])


def test_a_failed_assertion(awkward):
    report = awkward("assert")
    assert at("awkward.c", "failed_assertion") in places(report["crashing_thread"])
    assert {"raise", "abort"} <= set(functions(report["crashing_thread"]))
    assert report["signature"] == "failed_assertion"


def test_a_realigned_stack(awkward):
    thread = awkward("realigned")["crashing_thread"]
    assert_starts_with(thread, [at("awkward.c", "fault"), at("awkward.c", "realigned")])
    assert (functions(thread)[2], thread["stop_reason"]) == ("main", "end_of_stack")


def test_a_deep_stack_keeps_both_ends(awkward):
    thread = awkward("deep")["crashing_thread"]
    names = functions(thread)
    assert (thread["frame_count"], thread["frames_omitted_at"]) == (1024, 896)
    assert names.count("recurse") + thread["frames_omitted"] == 5001
    assert (names[0], names[-4], names[-1]) == ("fault", "main", "_start")
    stack_pointers = [int(frame["sp"], 16) for frame in thread["frames"]]
    assert stack_pointers == sorted(set(stack_pointers))


@pytest.mark.parametrize("which", ["smash", "smashA"])
def test_a_smashed_stack_does_not_claim_to_end(awkward, which):
    thread = awkward(which)["crashing_thread"]
    assert list(filter(None, functions(thread))) == ["fault", "smashed"]
    assert thread["stop_reason"] in ("bad_unwind_info", "no_unwind_info")


@pytest.mark.large
def test_rust_names(tmp_path):
    program = tmp_path / "rows"
    run("rustc", "-g", "-O", "-o", program, PROGRAMS / "rows.rs")
    stack = places(walk(crash_to_minidump(tmp_path / "crash.dmp", program))["crashing_thread"])
    first = stack.index(at("rows.rs", "store", "rows::table::store", inlined=True))
    (parse, *where), main = stack[first + 1 : first + 3]
    assert parse in ("rows::table::Row<T>::parse", "<rows::table::Row<usize>>::parse")
    assert (tuple(where), main) == (at("rows.rs", "parse")[1:], at("rows.rs", "main", "rows::main"))


def test_frames_at_one_address_keep_their_own_number_and_sp(tmp_path):
    stack = ["leaf", *["descend"] * 20, "main"]
    program = Program("app", ["leaf", "descend", "main"])
    (tmp_path / "app.sym").write_bytes(program.symbols())
    (tmp_path / "crash").write_bytes(program.snapshot(stack))
    frames = walk(tmp_path / "crash", tmp_path / "app.sym")["crashing_thread"]["frames"]
    assert [(f["frame"], int(f["sp"], 16), f["function"]) for f in frames] == [
        (number, STACK + 8 * number, function) for number, function in enumerate(stack)
    ]
