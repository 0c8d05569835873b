"""Walking with STACK CFI and STACK WIN, and by each system's conventions."""

import base64

import pytest
from foreign_minidump import ANDROID, GUID, IOS, MACOS, STACK, WINDOWS
from harness import walk
from snapshots import write_json
from sym_kit import APP, OTHER, SYSTEM, sps, story, sym_text, walk_written, words, write_sym
from table_kit import Rules

NAMES = """
FUNC 1000 100 0 leaf
FUNC 2000 100 0 middle
FUNC 3000 100 0 main
"""
LEAF, MIDDLE, MAIN, START = APP + 0x1040, APP + 0x2040, APP + 0x3040, SYSTEM + 0x2044
JUNK = 0x55


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (".cfa: $rsp 8 + .ra: .cfa 8 - ^ $rbx: $rdi", "rsp+8 rbx=rdi+0 rip=[cfa-8]"),
        (".ra: .cfa -8 + ^ $xmm6: .cfa ^ .cfa: 16 $rbp +", "rbp+16 rip=[cfa-8]"),
        (".cfa: $rsp .ra: $rax $rbx: .undef $rbp: $rbp", "rsp+0 rbx=undefined rip=rax+0"),
        (".cfa: $rbp 8 - ^ .ra: .cfa -8 + ^", "[rbp-8] rip=[cfa-8]"),
        (".cfa: $rsp .ra: $rax .cfa + ^", "rsp+0 rip=[rax+0 pick(1) plus]"),
        (".cfa: $rsp .ra: .undef", "outermost"),
        (".cfa: $rsp .ra: 0", "outermost"),
        (".cfa: $rsp 8 +", "outermost"),
        (".cfa: $rbx ^ .ra: $rbx 8 + ^", "[rbx+0] rip=[rbx+8] signal_frame"),
        (".cfa: $rsp 8 + .ra: .cfa ^ 1 +", "rsp+8 rip=[cfa+0] signal_frame"),
    ],
)
def test_what_a_rule_becomes(tmp_path, rules, expected):
    path = write_sym(tmp_path / "app.sym", f"STACK CFI INIT 10 8 {rules}")
    assert Rules(path).brief() == [(0x10, 0x18, expected)]


@pytest.mark.parametrize(
    "cfa",
    ["$rsp $rdi 4 * +", "$rsp 100 $rdi / + 1 -", "$rsp 49 + 8 @ 32 - $rdi 10 % 2 * +", "$rsp ^"],
)
def test_expressions_are_evaluated(tmp_path, cfa):
    sym = sym_text(NAMES + f"STACK CFI INIT 1000 100 .cfa: {cfa} .ra: .cfa 8 - ^")
    expected = {"$rsp $": 16, "$rsp 1": 24, "$rsp 4": 24, "$rsp ^": 32}[cfa[:6]]
    stack = [STACK + 32, *[MIDDLE] * 3]
    thread = walk_written(tmp_path, ANDROID, "amd64", sym, LEAF, stack, rdi=4)
    assert (sps(thread)[1], thread["frames"][1]["trust"]) == (expected, "cfi")


def test_a_formula_that_doubles_at_each_step_is_given_up(tmp_path):
    program = "$T0 $ebp ^ = " + "$T0 $T0 $T0 * = " * 100 + "$eip $T0 = $esp $ebp 8 + ="
    path = write_sym(tmp_path / "app.sym", f"STACK WIN 4 10 8 0 0 0 0 0 0 1 {program}", "x86")
    assert Rules(path).brief() == [(0x10, 0x18, "ebp+8 eip=unknown")]


@pytest.mark.parametrize(
    ("cpu", "spelled", "sp", "link"),
    [
        ("arm", "arm", "sp", "lr"),
        ("arm", "armv7s", "r13", "r14"),
        ("arm64", "arm64", "sp", "x30"),
        ("arm64", "arm64e", ".sp", ".x30"),
        ("mips", "mips", "$sp", "$ra"),
        ("mips64", "mips", "$sp", "$ra"),
        ("mips64", "mips64", "$sp", "$ra"),
        ("ppc", "ppc", "r1", "lr"),
        ("ppc64", "ppc64", "r1", "lr"),
        ("riscv64", "riscv", "sp", "ra"),
    ],
)
def test_every_cpu_with_a_link_register(tmp_path, cpu, spelled, sp, link):
    rules = f"""
STACK CFI INIT 1000 100 .cfa: {sp} 0 + .ra: {link}
STACK CFI INIT 2000 100 .cfa: {sp} 0 + .ra: {link}
STACK CFI 2004 .cfa: {sp} 4 4 * +
STACK CFI 2008 .ra: .cfa 16 - ^
STACK CFI INIT 3000 100 .cfa: {sp} .ra: .undef"""
    stack = words(cpu, [MAIN])
    registers = {"pc": LEAF, "sp": STACK, link.strip("$."): MIDDLE}
    snapshot = {
        "arch": cpu,
        "threads": [{"id": 1, "crashed": True, "registers": registers}],
        "memory": [
            {
                "address": STACK,
                "base64": base64.b64encode(stack[:: -1 if "ppc" in cpu else 1]).decode(),
            }
        ],
        "modules": [{"path": "app", "base": APP, "size": 0x10000, "build_id": GUID.hex()}],
    }
    sym = write_sym(tmp_path / "app.sym", NAMES + rules, spelled)
    thread = walk(write_json(tmp_path / "crash.json", snapshot), sym)["crashing_thread"]
    assert story(thread) == "leaf/context middle/breakpad main/breakpad end_of_stack"
    assert sps(thread) == [0, 0, 16]


def win(kind, start, arguments=0, saved=0, local=0, rest="0 0", size=0x100):
    return f"STACK WIN {kind} {start:x} {size:x} 0 0 {arguments:x} {saved:x} {local:x} 0 {rest}\n"


BY_EBP = "1 $T0 $ebp = $eip $T0 4 + ^ = $ebp $T0 ^ = $esp $T0 8 + = $L $T0 .cbSavedRegs - ="
BY_SEARCH = "1 $T0 .raSearch = $eip $T0 ^ = $esp $T0 4 + ="


def walk_x86(folder, records, stack, pc=LEAF, names=NAMES, **registers):
    sym = sym_text(names + records, "x86", "windows")
    return walk_written(folder, WINDOWS, "x86", sym, pc, stack, **registers)


@pytest.mark.parametrize(
    "record",
    [
        win(4, 0x1000, rest=BY_EBP),
        win(4, 0x1000, rest=BY_EBP.replace("= $", "=$")),
        win(4, 0x1000, 0, 4, 8, BY_SEARCH + " $ebp $T0 4 - ^ ="),
        win(4, 0x1000, 0, 4, 8, BY_SEARCH.replace("Search", "SearchStart") + " $ebp $T0 4 - ^ ="),
        win(4, 0x1000, 0, 4, 8, "1 $T0 $esp .cbLocals + .cbSavedRegs + .cbCalleeParams + = "
            "$eip $T0 ^ = $esp $T0 4 + = $ebp $T0 4 - ^ ="),
        # The sizes do not count the padding that aligned the stack.
        win(4, 0x1000, 0, 4, 400, "1 $T1 .raSearch = $T0 $T1 4 - 8 @ = $ebp $T0 ^ = "
            "$eip $T1 ^ = $esp $T1 4 + ="),
        win(4, 0x1000, 0, 4, 4, BY_SEARCH + " $ebp $T0 4 - ^ ="),
        win(0, 0x1000, 0, 0, 400) + win(4, 0x1000, rest=BY_EBP),
        win(4, 0x1000, 0, 0, 400, BY_SEARCH) + win(4, 0x1003, rest=BY_EBP, size=0xFD),
        win(4, 0x1000, rest=BY_EBP) + "STACK CFI INIT 1040 8 .cfa: $esp 4 + .ra: .cfa -4 + ^\n",
    ],
)  # fmt: skip
def test_frame_data(tmp_path, record):
    stack = [JUNK, JUNK, STACK + 20, MAIN, JUNK, STACK + 28, START, 0, 0]
    thread = walk_x86(tmp_path, record + win(4, 0x3000, rest=BY_EBP), stack, ebp=STACK + 8)
    assert story(thread) == "leaf/context main/breakpad ntdll.dll/breakpad end_of_stack"
    assert sps(thread) == [0, 16, 28]


@pytest.mark.parametrize(
    ("names", "leaf"),
    [
        (NAMES, win(0, 0x1000, arguments=24)),
        (NAMES, win(4, 0x1000, arguments=24, rest=BY_SEARCH)),
        (NAMES.replace("100 0 leaf", "100 18 leaf"), ""),
        (NAMES.replace("FUNC 1000 100 0", "PUBLIC 1000 18"), ""),
    ],
    ids=["fpo", "frame data", "func", "public"],
)
def test_a_frame_is_counted_from_above_its_callees_arguments(tmp_path, names, leaf):
    stack = [MIDDLE, *[MIDDLE + 1] * 6, JUNK, JUNK, MAIN]
    thread = walk_x86(tmp_path, leaf + win(0, 0x2000, 0, 4, 4), stack, APP + 0x1000, names)
    assert [f["function"] for f in thread["frames"]] == ["leaf", "middle", "main"]
    assert (sps(thread), thread["frames"][2]["unwound_by"]) == ([0, 4, 40], "breakpad")


def test_fpo_restores_a_frame_pointer_that_was_put_to_other_use(tmp_path):
    stack = [JUNK, STACK + 20, JUNK, JUNK, MAIN, STACK + 28, START, 0, 0]
    records = win(0, 0x1000, 0, 12, 4, "0 1") + win(4, 0x3000, rest=BY_EBP)
    thread = walk_x86(tmp_path, records, stack)
    assert story(thread) == "leaf/context main/breakpad ntdll.dll/breakpad end_of_stack"


def test_a_system_calls_leftover_return_address_is_no_frame(tmp_path):
    thread = walk_x86(tmp_path, win(0, 0x1000), [LEAF, MAIN])
    assert story(thread).startswith("leaf/context main/breakpad")


def test_sizes_that_are_far_out_give_a_guess(tmp_path):
    thread = walk_x86(tmp_path, win(0, 0x1000), [*[JUNK] * 40, MAIN])
    assert story(thread).startswith("leaf/context main/scan")


X64 = NAMES + "".join(
    f"STACK CFI INIT {start} 100 .cfa: $rsp 48 + .ra: .cfa 8 - ^\n" for start in (2000, 3000)
)
SHADOW = [JUNK] * 5


def walk_x64(folder, pc, stack, **registers):
    sym = sym_text(X64, system="windows")
    return story(walk_written(folder, WINDOWS, "amd64", sym, pc, stack, **registers))


def test_on_windows_a_function_with_no_rule_is_a_leaf(tmp_path):
    stack = [MIDDLE, *SHADOW, MAIN, *SHADOW, START]
    assert walk_x64(tmp_path, LEAF, stack, rbp=STACK + 40).startswith(
        "leaf/context middle/link_register main/breakpad ntdll.dll/breakpad"
    )


@pytest.mark.parametrize(
    ("offset", "pushed", "method"), [(0, [], "link_register"), (2, [JUNK, JUNK], "scan")]
)
def test_a_rule_for_the_body_is_not_believed_in_the_prologue(tmp_path, offset, pushed, method):
    stack = [*pushed, MAIN, *SHADOW, START]
    assert walk_x64(tmp_path, APP + 0x2000 + offset, stack).startswith(
        f"middle/context main/{method} ntdll.dll/breakpad"
    )


def test_a_rule_may_lead_to_code_in_no_module(tmp_path):
    stack = [*SHADOW, MAIN, *SHADOW, 0x5000000, MIDDLE]
    assert walk_x64(tmp_path, MIDDLE, stack).startswith(
        "middle/context main/breakpad None/breakpad"
    )


def test_a_waiting_thread_returns_to_the_top_of_its_stack(tmp_path):
    stack = [JUNK, OTHER + 0x2004, *SHADOW, MAIN]
    assert walk_x64(tmp_path, START, stack, rsp=STACK + 8).startswith(
        "ntdll.dll/context other/scan main/scan"
    )


def test_the_scan_crosses_windows_own_libraries(tmp_path):
    stack = [JUNK, OTHER + 0x2004, JUNK, APP + 0x2000, JUNK, MIDDLE, *SHADOW, MAIN]
    stack += [*SHADOW, OTHER + 0x3004, OTHER + 0x5004, SYSTEM + 0x14, JUNK, OTHER + 0x6000]
    stack += [JUNK, START]
    assert walk_x64(tmp_path, START, stack, rbp=STACK + 80) == (
        "ntdll.dll/context middle/scan main/breakpad other/breakpad ntdll.dll/scan no_unwind_info"
    )


@pytest.mark.parametrize("platform", [MACOS, IOS])
@pytest.mark.parametrize("code", [0, 0x3A_8000_0000_0000, 0x7F_FFF0_0000_0000])
def test_apples_records_and_signed_addresses(tmp_path, platform, code):
    rules = "STACK CFI INIT 2000 100 .cfa: sp 16 + .ra: .cfa -8 + ^ x29: .cfa -16 + ^\n"
    # Where compact tables say nothing, dump_syms takes the function for a leaf.
    rules += "STACK CFI INIT 3000 100 .cfa: sp .ra: x30\n"
    swift = 1 << 60
    stack = [STACK + 16, MIDDLE | code, STACK + 32, MAIN | code]
    stack += [STACK + 48 | swift, START | code, 0, 0]
    sym = sym_text(NAMES + rules, "arm64e", "mac")
    registers = {"fp": STACK, "lr": LEAF - 8 | code}
    thread = walk_written(tmp_path, platform, "arm64", sym, LEAF, stack, "dyld", **registers)
    assert story(thread) == (
        "leaf/context middle/frame_pointer main/breakpad dyld/frame_pointer end_of_stack"
    )


@pytest.mark.parametrize(("distance", "depth"), [(0x20, 2), (0x8000, 3)])
def test_an_unnamed_apple_leaf_is_known_by_how_far_its_link_leads(tmp_path, distance, depth):
    registers = {"fp": STACK, "lr": OTHER + 0x100 + distance}
    sym, stack = sym_text(NAMES, "arm64", "mac"), [0, START]
    thread = walk_written(tmp_path, MACOS, "arm64", sym, OTHER + 0x100, stack, "dyld", **registers)
    assert (thread["frame_count"], thread["stop_reason"]) == (depth, "end_of_stack")


@pytest.mark.parametrize("platform", [WINDOWS, MACOS])
def test_zeros_end_a_stack_only_where_the_system_starts_threads(tmp_path, platform):
    cpu = "x86"
    sym, stack = sym_text(NAMES, cpu, "windows"), [STACK + 8, MAIN, 0, 0]
    thread = walk_written(tmp_path, platform, cpu, sym, OTHER + 0x2000, stack, ebp=STACK)
    assert story(thread) == "other/context main/frame_pointer no_unwind_info"


@pytest.mark.parametrize(("system", "depth"), [("Linux", 1), ("windows", 2)])
def test_only_elf_programs_begin_at_start(tmp_path, system, depth):
    sym = sym_text(NAMES.replace("leaf", "_start"), "x86", system)
    thread = walk_written(tmp_path, WINDOWS, "x86", sym, LEAF, [0, MAIN], ebp=STACK)
    assert thread["frame_count"] == depth


@pytest.mark.parametrize(("platform", "passes"), [(ANDROID, True), (MACOS, False)])
def test_a_signal_trampoline_is_known_by_its_name_on_linux_alone(tmp_path, platform, passes):
    records = "STACK CFI INIT 1000 100 .cfa: $rsp 8 + .ra: .cfa -8 + ^\nPUBLIC 4000 0 __restore_rt"
    context = [JUNK] * 20 + [STACK + 8 * 64, MAIN]  # up to rsp and rip
    stack = [APP + 0x4000, *context, *[JUNK] * 60]
    thread = walk_written(tmp_path, platform, "amd64", sym_text(NAMES + records), LEAF, stack)
    assert (
        story(thread).startswith("leaf/context __restore_rt/breakpad main/signal_frame") == passes
    )
