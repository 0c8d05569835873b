"""`unspool tables --emit sym`: what the file says, and the stacks that readers get from it."""

import json
import re
from pathlib import Path

import pytest
from cross_crashes import build_for, crash_on, retell, symbols_for
from harness import (
    PEERS,
    PROGRAMS,
    compile_program,
    crash_to_minidump,
    functions,
    run,
    unspool,
    walk,
)
from server_kit import UNWIND
from snapshots import build_id, write
from stacks import LAYERS, assert_starts_with, methods, pcs
from table_kit import IMAGE_BASE, TEXT, assemble
from targets import TARGETS

pytest_plugins = ["server_fixtures"]

LIBRARY = PROGRAMS / "layers_library.c"
LIBC = TARGETS["amd64"].libraries / "libc.so.6"


def emit(binary, *options, status=0):
    return unspool("tables", binary, "--emit", "sym", *options, status=status)


def debug_file_of(binary):
    name = build_id(binary).hex()
    return Path(f"/usr/lib/debug/.build-id/{name[:2]}/{name[2:]}.debug")


def records(text, keyword):
    return re.findall(rf"^{keyword} (.*)$", text, re.M)


def function_of(name, body):
    return f'.type "{name}", %function\n"{name}":\n{body}\n.size "{name}", . - "{name}"\n'


def rules_for(tmp_path, *directives, triple="x86_64-linux-gnu"):
    """What is emitted for a function that has one instruction after each directive."""
    body = "".join(f"{directive}\nnop\n" for directive in directives)
    source = function_of("f", f".cfi_startproc\n{body}.cfi_endproc")
    flags = "-Wl,--build-id,-e,0"  # at the entry point, it would have no caller
    done = emit(assemble(tmp_path / "f", triple, source, flags))
    rules = [re.sub(r"^(INIT \w+ )?\w+ ", "", r) for r in records(done.stdout, "STACK CFI")]
    return rules, done.stderr


def cfa_expression(*code):
    return f".cfi_escape 0x0f, {len(code)}, " + ", ".join(map(str, code))


def test_the_header_names_the_build(tmp_path):
    flags = ("-shared", "-fPIC", "-Wl,--build-id=0x00112233445566778899aabbccddeeff0a0b0c0d")
    library = compile_program(tmp_path / "plain name.so", LIBRARY, *flags)
    assert emit(library).stdout.splitlines()[:2] == [
        "MODULE Linux x86_64 33221100554477668899AABBCCDDEEFF0 plain name.so",
        "INFO CODE_ID 00112233445566778899AABBCCDDEEFF0A0B0C0D",
    ]
    compile_program(library, LIBRARY, *flags, "-Wl,-soname,libeach.so.1")
    assert records(emit(library).stdout, "MODULE")[0].endswith("F0 libeach.so.1")


def test_each_rule_is_a_difference_from_the_last(tmp_path):
    steps = ("", ".cfi_def_cfa_offset 16\n.cfi_offset rbp, -16", ".cfi_def_cfa_register rbp")
    steps += (".cfi_undefined rbx", ".cfi_restore rbp", ".cfi_undefined rip")
    assert rules_for(tmp_path, *steps)[0] == [
        ".cfa: $rsp 8 + .ra: .cfa -8 + ^",
        ".cfa: $rsp 16 + $rbp: .cfa -16 + ^",
        ".cfa: $rbp 16 +",
        "$rbx: .undef",
        "$rbp: $rbp",
        ".cfa: $rsp .ra: 0 $rbx: $rbx",
    ]


@pytest.mark.parametrize(
    ("triple", "saving", "expected"),
    [
        ("aarch64-linux-gnu", "x29", [".cfa: sp 16 + .ra: x30", "x29: .cfa -16 + ^"]),
        ("arm-linux-gnueabi", "r11", [".cfa: sp 16 + .ra: lr", "r11: .cfa -16 + ^"]),
        ("mipsel-linux-gnu", "30", [".cfa: $sp 16 + .ra: $ra", "$fp: .cfa -16 + ^"]),
    ],
)
def test_registers_have_breakpads_names(tmp_path, triple, saving, expected):
    steps = ".cfi_def_cfa_offset 16", f".cfi_offset {saving}, -16"
    assert rules_for(tmp_path, *steps, triple=triple)[0] == expected


RSP_8, RIP, LIT, DEREF, AND, GE, SHL, PLUS = (0x77, 8), (0x80, 0), 0x30, 6, 0x1A, 0x2A, 0x24, 0x22
DUP, SWAP, MINUS, NEG, XOR, SKIP = 0x12, 0x16, 0x1C, 0x1F, 0x27, 0x2F


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ((*RSP_8, DEREF), "$rsp 8 + ^"),
        ((*RSP_8, 0x09, 0xE0, AND), "$rsp 8 + 32 @"),
        ((LIT + 4, NEG, *RSP_8, SWAP, MINUS), "$rsp 8 + 0 4 - -"),
        # A PLT stub: 8 more from its 11th byte on, as (11 + 5) / 16 is the first to give 1.
        (
            (*RSP_8, *RIP, LIT + 15, AND, LIT + 11, GE, LIT + 3, SHL, PLUS),
            "$rsp 8 + $rip 16 % 5 + 16 / 8 * +",
        ),
    ],
)
def test_expressions_become_postfix(tmp_path, code, expected):
    rules, report = rules_for(tmp_path, "", cfa_expression(*code))
    assert (rules[1], "left out" in report) == (f".cfa: {expected}", False)


@pytest.mark.parametrize(
    "code",
    [
        (*RSP_8, LIT + 1, XOR),
        (*RSP_8, LIT + 1, GE),
        (*RSP_8, SKIP, 0xFD, 0xFF),
        (*RSP_8, 0x94, 4),  # half a word
        (*RSP_8, *(DUP, PLUS) * 60),  # its text doubles each time
        (*RSP_8, *(DUP,) * 100),
        (PLUS,),
    ],
)
def test_what_postfix_cannot_say_is_a_gap_and_is_counted(tmp_path, code):
    rules, report = rules_for(tmp_path, "", cfa_expression(*code), ".cfi_def_cfa rsp, 8")
    assert rules == [".cfa: $rsp 8 + .ra: .cfa -8 + ^"] * 2
    assert "left out 1 row that Breakpad cannot express" in report
    assert f"{TEXT + 1:#x}-{TEXT + 2:#x}  f" in report


def test_lesser_losses_are_counted(tmp_path):
    lost_rbx = f".cfi_escape 0x10, 3, 2, {LIT + 1}, {XOR}"
    rules, report = rules_for(tmp_path, ".cfi_signal_frame", lost_rbx)
    assert rules == [".cfa: $rsp 8 + .ra: .cfa -8 + ^ 1 +", "$rbx: .undef"]
    assert "left undefined (rows: 1)" in report
    assert "cannot mark a signal frame (rows: 2)" in report


def test_no_name_reaches_past_its_function(tmp_path):
    source = function_of("tight", "nop") + function_of("before_gap", "nop") + ".skip 8\n"
    text = emit(assemble(tmp_path / "f", "x86_64-linux-gnu", source, "-Wl,--build-id")).stdout
    assert records(text, "PUBLIC") == [f"{TEXT - IMAGE_BASE:x} 0 tight"]
    assert records(text, "FUNC") == [f"{TEXT - IMAGE_BASE + 1:x} 1 0 before_gap"]


@pytest.fixture
def oddly_named(tmp_path):
    program = compile_program(tmp_path / "odd\nFILE 9 x", "layers.c", LIBRARY)
    image = program.read_bytes()
    for name, odd in {
        b"parse_row": b"a\nFUNC 0\r",
        b"store_row": b"\xff\x1b[1m\r\n\t.",
        b"run_job": b"       ",
        b"layers.c": b"l\r\n0 1 2",
    }.items():
        image = image.replace(name + b"\0", odd + b"\0")
    return write(program, image)


def test_odd_names_stay_on_their_lines(oddly_named):
    text = unspool("tables", oddly_named, "--emit", "sym", text=False).stdout.decode()
    shape = (
        r"MODULE Linux \w+ \w+ \S.*|INFO CODE_ID \w+|(FILE|INLINE_ORIGIN) \d+ \S.*|STACK CFI .*"
        r"|(FUNC \w+|PUBLIC) \w+ 0 \S.*|INLINE( \w+){6}|\w+ \w+ \d+ \d+"
    )
    lines = text.removesuffix("\n").split("\n")
    assert [n for n in lines if not (n.isprintable() and re.fullmatch(shape, n))] == []
    assert [len([n for n in lines if part in n]) for part in ("FUNC 0", "FILE 9 x")] == [1, 1]
    assert "<name omitted>" in " ".join(records(text, "INLINE_ORIGIN"))


def test_a_stripped_binary_and_its_debug_file_make_one_file(tmp_path):
    program = compile_program(tmp_path / "layers", "layers.c", LIBRARY)
    whole, debug = emit(program), tmp_path / "layers.debug"
    assert whole.stderr == ""
    run("objcopy", "--only-keep-debug", program, debug)
    run("strip", program)
    assert emit(program, "--with", debug).stdout == whole.stdout
    assert "has no lines" in emit(program).stderr
    alone = emit(debug)
    assert "has no unwind tables" in alone.stderr
    assert records(alone.stdout, "INLINE") == records(whole.stdout, "INLINE") != []

    assert "would overwrite" in emit(program, "--with", debug, "--output", debug, status=1).stderr
    other = compile_program(tmp_path / "simple", "simple.c")
    assert "is of another build" in emit(other, "--with", debug, status=1).stderr


def store_of(folder, report, files):
    """Emits each module's file into Breakpad's layout. `files` has the arguments for each."""
    for module in report["modules"]:
        if arguments := files.get(module["filename"]):
            name = module["debug_file"]
            path = folder / name / module["debug_id"] / f"{name}.sym"
            path.parent.mkdir(parents=True)
            emit(*arguments, "--output", path)
    return folder


def stacks(report):
    """Each frame's address, whether a scan found it, and its places."""
    mask = ~1 if report["system_info"]["cpu_arch"] == "arm" else ~0  # the peer keeps the Thumb bit

    def place(call):
        return call["function"], call["file"], call["line"]

    return [
        [
            (
                int(f["offset"], 16) & mask,
                f["trust"] == "scan",
                *map(place, [f, *(f["inlines"] or [])]),
            )
            for f in thread["frames"]
        ]
        for thread in report["threads"]
    ]


def stackwalk(dump, store):
    return json.loads(run(PEERS / "minidump-stackwalk", "--json", dump, store).stdout)


def native_crash(tmp_path, compiler, source, flags, arguments):
    """A minidump, our report from the binaries, and the store that was emitted from them."""
    program = compile_program(tmp_path / "program", source, *flags, compiler=compiler)
    dump = crash_to_minidump(tmp_path / "crash.dmp", program, *arguments)
    report = walk(dump)
    files = {"program": [program], "libc.so.6": [LIBC, "--with", debug_file_of(LIBC)]}
    return dump, report, store_of(tmp_path / "store", report, files)


CRASHES = {
    "inlines": ("gcc", "layers.c", [LIBRARY], []),
    "clang": ("clang", "layers.c", [LIBRARY], []),
    "fixed": ("gcc", "layers.c", [LIBRARY, "-no-pie", "-O0"], []),
    "c++": ("g++", "shapes.cpp", [], []),
    "realigned": ("gcc", "awkward.c", [], ["realigned"]),
    "assertion": ("gcc", "awkward.c", [], ["assert"]),
    "handler": ("gcc", "awkward.c", [], ["handler"]),
}


@pytest.mark.large
@pytest.mark.parametrize("case", [case for case in CRASHES if case != "handler"])
def test_minidump_stackwalk_gets_the_same_stacks(tmp_path, case):
    dump, ours, store = native_crash(tmp_path, *CRASHES[case])
    theirs = stackwalk(dump, store)
    assert stacks(theirs) == stacks(ours)
    assert {thread["stop_reason"] for thread in ours["threads"]} == {"end_of_stack"}
    assert {"main", "worker"} & set(functions(ours["crashing_thread"]))


@pytest.mark.large
def test_minidump_stackwalk_gets_through_a_signal_frame(tmp_path):
    dump, ours, store = native_crash(tmp_path, *CRASHES["handler"])
    (mine,), (theirs,) = stacks(ours), stacks(stackwalk(dump, store))
    # It takes the trampoline for a caller, and looks it up a byte early.
    trampoline = methods(ours["crashing_thread"]).index("signal_frame") - 1
    address, *rest = mine[trampoline]
    mine[trampoline] = (address - 1, *rest)
    assert theirs == mine


@pytest.mark.large
def test_minidump_stackwalk_reads_odd_names(tmp_path, oddly_named):
    program = oddly_named.rename(tmp_path / "program")
    dump = crash_to_minidump(tmp_path / "crash.dmp", program)
    store = store_of(tmp_path / "store", walk(dump), {"program": [program]})
    assert "FUNC 0" in stackwalk(dump, store)["crashing_thread"]["frames"][0]["function"]


def emulated_crash(tmp_path, name):
    target = TARGETS[name]
    flags = (LIBRARY, "-fasynchronous-unwind-tables")
    program = build_for(target, tmp_path / "layers", "layers.c", *flags)
    core, symbols = crash_on(target, tmp_path / "crash", program), symbols_for(target, program)
    process = retell(core, walk(core, *symbols), target, program)
    dump = write(tmp_path / "crash.dmp", process.as_minidump())
    report = walk(dump, *symbols)
    assert_starts_with(report["crashing_thread"], LAYERS)
    files = {Path(path).name: [path, "--derived"] for path in process.build_ids}
    return dump, report, store_of(tmp_path / "store", report, files)


@pytest.mark.large
@pytest.mark.parametrize("name", ["x86", "arm64", "arm", "mipsel"])
def test_minidump_stackwalk_on_other_cpus(tmp_path, name):
    dump, ours, store = emulated_crash(tmp_path, name)
    assert stacks(stackwalk(dump, store))[0] == stacks(ours)[0]


def assert_the_same_walk(server, dump, ours, store):
    """On a server, since `unspool walk` would find the binaries on this machine."""
    for path in store.rglob("*.sym"):
        server.upload(path)
    again = server.request("POST", UNWIND, dump.read_bytes()).json()
    assert stacks(again) == stacks(ours)
    assert [t["stop_reason"] for t in again["threads"]] == [
        t["stop_reason"] for t in ours["threads"]
    ]
    assert pcs(again["crashing_thread"]) == pcs(ours["crashing_thread"])
    assert set(methods(again["crashing_thread"])) - {"signal_frame"} == {"context", "breakpad"}
    assert again["warnings"] == []


@pytest.mark.parametrize("case", ["inlines", "realigned", "handler"])
def test_our_own_walk_gets_the_same_stacks(tmp_path, server, case):
    assert_the_same_walk(server, *native_crash(tmp_path, *CRASHES[case]))


@pytest.mark.large
@pytest.mark.parametrize("name", [name for name in TARGETS if name not in ("amd64", "s390x")])
def test_our_own_walk_on_other_cpus(tmp_path, server, name):
    assert_the_same_walk(server, *emulated_crash(tmp_path, name))
