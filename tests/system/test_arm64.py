"""arm64 programs, crashed under qemu, whose cores have neither file lists nor build ids."""

import pytest
from harness import PROGRAMS, compile_program, functions, run, walk
from snapshots import allow_cores
from stacks import LAYERS, SIMPLE, assert_starts_with, at, methods

pytestmark = pytest.mark.large

SIGNED = "-mbranch-protection=pac-ret+leaf"


def build(folder, source, *flags):
    return compile_program(
        folder / "program", source, "-static", *flags, compiler="aarch64-linux-gnu-gcc"
    )


def crash(program, *arguments):
    folder = program.parent / "cores"
    folder.mkdir()
    run(
        "qemu-aarch64",
        "-cpu",
        "max",
        program,
        *arguments,
        status=None,
        cwd=folder,
        preexec_fn=allow_cores,
    )
    (core,) = folder.glob("qemu_*.core")
    return core


def strip_tables(program, *sections):
    """Renames them, which unlike removing them leaves every address where it was."""
    image = program.read_bytes()
    for name in sections:
        image = image.replace(name + b"\0", name.upper() + b"\0")
    program.write_bytes(image)


@pytest.mark.parametrize("flags", [("-O0",), ("-O2",), ("-fomit-frame-pointer",), (SIGNED,)])
def test_threads_and_inlining(tmp_path, flags):
    program = build(tmp_path, "layers.c", PROGRAMS / "layers_library.c", *flags)
    report = walk(crash(program), program)
    assert report["system_info"]["cpu_arch"] == "arm64"
    assert_starts_with(report["crashing_thread"], LAYERS)
    assert [thread["stop_reason"] for thread in report["threads"]] == ["end_of_stack"] * 3
    assert any("matched by entry point and layout" in warning for warning in report["warnings"])
    caller = report["crashing_thread"]["frames"][1]
    assert int(caller["pc"], 16) - int(caller["offset"], 16) == 4


def test_a_signal_frame_is_known_by_its_code(tmp_path):
    program = build(tmp_path, "awkward.c")
    thread = walk(crash(program, "handler"), program)["crashing_thread"]
    assert functions(thread)[:6] == ["fault", "handler", None, "trap", "in_handler", "main"]
    assert (methods(thread)[3], thread["stop_reason"]) == ("signal_frame", "end_of_stack")


def test_link_register_and_frame_pointers_then_tables_again(tmp_path):
    program = build(tmp_path, "awkward.c", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    strip_tables(program, b".debug_frame")
    thread = walk(crash(program, "realigned"), program)["crashing_thread"]
    assert_starts_with(thread, [at("awkward.c", "fault"), at("awkward.c", "realigned")])
    assert methods(thread)[1:5] == ["link_register", "frame_pointer", "frame_pointer", "eh_frame"]
    assert (functions(thread)[-1], thread["stop_reason"]) == ("_start", "end_of_stack")


def test_sframe_alone_with_signed_return_addresses(tmp_path):
    program = build(tmp_path, "simple.c", SIGNED, "-Wa,--gsframe")
    strip_tables(program, b".eh_frame")
    thread = walk(crash(program), program)["crashing_thread"]
    assert_starts_with(thread, SIMPLE)
    assert methods(thread)[1:4] == ["sframe"] * 3
