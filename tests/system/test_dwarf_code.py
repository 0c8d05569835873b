"""Names and lines for code that was split, folded or dropped, has several names, or is not C."""

import json
import os
import subprocess
from itertools import product

import pytest
from cross_crashes import crash_on
from dwarf_kit import code_addresses, look_up, sections, stack_of, symbol_addresses
from harness import PROGRAMS, UNSPOOL, compile_program, crash_to_minidump, run, unspool, walk
from snapshots import crash_under_gdb
from stacks import LAYERS, at, places
from targets import TARGETS

SOURCE = "reshaped.c"
COLD = [at(SOURCE, "give_up", inlined=True), at(SOURCE, "check"), at(SOURCE, "main")]
TWINS = [
    [at(SOURCE, "earlier_store", inlined=True), at(SOURCE, "earlier_twin")],
    [at(SOURCE, "later_store", inlined=True), at(SOURCE, "later")],
]


def crash(program, *arguments):
    return stack_of(crash_to_minidump(program.with_name("crash.dmp"), program, *arguments))


def in_parts(folder, compiler, *flags):
    return [
        compile_program(folder / f"{n}.o", SOURCE, "-c", f"-DPART={n}", *flags, compiler=compiler)
        for n in (1, 2)
    ]


@pytest.mark.parametrize(
    ("compiler", "flag", "part"),
    [
        ("gcc", "-gdwarf-4", "check.cold"),
        ("gcc", "-gdwarf-5", "check.cold"),
        ("clang", "-fbasic-block-sections=all", "check.__part."),
    ],
)
def test_a_crash_in_a_cold_part(tmp_path, compiler, flag, part):
    program = compile_program(tmp_path / "app", SOURCE, flag, compiler=compiler)
    assert any(name.startswith(part) for name in symbol_addresses(program))
    assert crash(program)[:3] == COLD
    run("strip", "--strip-debug", program)
    assert [place[0] for place in crash(program)[:2]] == ["check", "main"]


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", ["-flto", "-flto-partition=max"]),
        ("gcc", ["-flto", "-gdwarf-4"]),
        ("clang", ["-flto", "-fuse-ld=lld"]),
        ("clang", ["-flto=thin", "-fuse-ld=lld"]),
    ],
)
def test_a_call_inlined_across_files_at_link_time(tmp_path, compiler, flags):
    objects = [
        compile_program(tmp_path / f"{name}.o", name, "-c", "-Wno-unused-command-line-argument",
                        *flags, compiler=compiler)
        for name in ("layers.c", "layers_library.c")
    ]  # fmt: skip
    run(compiler, "-g", "-O2", *flags, "-o", tmp_path / "app", *objects)
    stack = crash(tmp_path / "app")
    assert [place[:3] for place in stack[:6]] == [place[:3] for place in LAYERS]
    assert stack[3] == at("layers_library.c", "library_each", inlined=True)


@pytest.mark.parametrize("files", [1, 2])
@pytest.mark.parametrize("linker", ["gold", "lld"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_folded_code_is_told_as_one_of_its_functions(tmp_path, compiler, linker, files):
    # gold would also compare their entries in .eh_frame, which are padded unevenly.
    flags = ["-ffunction-sections", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    flags += ["-fno-ipa-icf"] * (compiler == "gcc")
    inputs = in_parts(tmp_path, compiler, *flags) if files == 2 else [PROGRAMS / SOURCE]
    program = tmp_path / "app"
    run(
        compiler, "-g", "-O2", *flags, f"-fuse-ld={linker}", "-Wl,--icf=all", "-o", program, *inputs
    )
    code = run("objdump", "-d", program).stdout
    assert ("<later>:" in code) != ("<earlier_twin>:" in code)
    earlier, later = (crash(program, which)[:2] for which in ("earlier", "later"))
    assert earlier == later and earlier in TWINS


TOMBSTONE = "-Wl,-z,dead-reloc-in-nonalloc=.debug_*={:#x}".format


@pytest.fixture(scope="module", params=["gcc 4", "gcc 5", "clang 4", "clang 5"])
def with_unused_code(request, tmp_path_factory):
    """Objects whose unused code is long enough to reach from address 0 to the code that is used."""
    compiler, version = request.param.split()
    folder = tmp_path_factory.mktemp("unused")
    (source := folder / "unused.c").write_text(
        "static volatile int sink;\n"
        'static inline void unused_step(void) { sink++; __asm__(".fill 200, 1, 0x90"); sink++; }\n'
        + "".join(
            f"void unused_{n}(void) {{\n{'unused_step();' * 6}sink = {n}; }}\n" for n in range(8)
        )
    )
    objects = []
    for name, *flags in (("together",), ("apart", "-ffunction-sections")):
        renames = [f"-Dunused_{n}=unused_{name}_{n}" for n in range(8)]
        flags += ["-c", f"-gdwarf-{version}", *renames]
        objects.append(compile_program(folder / f"{name}.o", source, *flags, compiler=compiler))
    return objects + in_parts(folder, compiler, f"-gdwarf-{version}")


@pytest.mark.parametrize(
    "flags",
    [
        ["-fuse-ld=bfd"],
        ["-fuse-ld=gold"],
        ["-fuse-ld=lld"],
        ["-fuse-ld=lld", TOMBSTONE(2**64 - 1)],
        ["-fuse-ld=lld", TOMBSTONE(2**64 - 2)],
    ],
    ids=["bfd", "gold", "lld", "-1", "-2"],
)
def test_dropped_functions_leave_no_trace(tmp_path, with_unused_code, flags):
    program = tmp_path / "app"
    run("gcc", *flags, "-Wl,--gc-sections", "-o", program, *with_unused_code)
    assert crash(program)[:3] == COLD
    answers, complaints = look_up(program, code_addresses(program))
    assert "unused" not in str(answers) and complaints == ""


@pytest.mark.large
@pytest.mark.parametrize("mode", ["-mips16", "-mmicromips"])
def test_lines_and_calls_in_a_second_instruction_set(tmp_path, mode):
    flags = (mode, "-ffunction-sections", PROGRAMS / "layers_library.c")
    program = compile_program(tmp_path / "app", "layers.c", *flags, compiler="mipsel-linux-gnu-gcc")
    answers, complaints = look_up(program, code_addresses(program))
    assert (LAYERS[:3] in answers, complaints) == (True, "")
    assert answers[::2] == answers[1::2], "a place changes in the middle of an instruction"


def test_the_choice_among_aliases(tmp_path):
    library, script = tmp_path / "aliases.so", tmp_path / "versions"
    script.write_text("OLD {}; NEW { global: *; } OLD;")
    run("gcc", "-shared", f"-Wl,--version-script={script}", "-o", library, PROGRAMS / "aliases.s")
    best = {n: a for n, a in symbol_addresses(library).items() if n.startswith("best")}
    del best["best_large_file64"], best["best_order_b"]
    assert len(best) == 7

    def names(binary, distance=0):
        answers, _ = look_up(binary, [address + distance for address in best.values()])
        return [answer[0][0] for answer in answers]

    assert names(library) == names(library, 3) == list(best)
    assert names(library, 4) == [None] * len(best)
    run("objcopy", "--only-keep-debug", library, tmp_path / "debug")
    assert names(tmp_path / "debug") == list(best)
    run("strip", library)
    assert names(library) == [None if name == "best_sized" else name for name in best]


def test_libc_goes_by_the_names_that_programs_call():
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    wanted = ["raise", "malloc", "free", "lseek", "fallocate", "memcmp", "strtol", "_exit", "clone"]
    exported = [
        line.split() for line in run("nm", "-D", "--defined-only", libc).stdout.splitlines()
    ]
    address_of = {name.split("@@")[0]: int(address, 16) for address, _, name in exported}
    answers, _ = look_up(libc, [address_of[name] for name in wanted])
    assert [answer[-1][0] for answer in answers] == wanted
    assert all(answer[-1][2] for answer in answers), "libc's debug file was not found"


def test_lookup_answers_each_address_of_a_pipe_as_it_comes(tmp_path):
    program = compile_program(tmp_path / "app", SOURCE)
    addresses = symbol_addresses(program)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([UNSPOOL, "lookup", "--json", program, "-"], **pipes) as lookup:
        for name in ("main", "check"):
            print(hex(addresses[name]), file=lookup.stdin, flush=True)
            assert json.loads(lookup.stdout.readline())["function"] == name
    assert lookup.returncode == 0
    assert (
        "'main' is not an address" in unspool("lookup", program, "-", input="main", status=2).stderr
    )


@pytest.mark.large
@pytest.mark.parametrize("split", ["packed", "unpacked"])
def test_rust_with_split_debug_information(tmp_path, split):
    stacks = []
    for name in ("off", split):
        (folder := tmp_path / name).mkdir()
        run("rustc", "-g", "-O", f"-Csplit-debuginfo={name}", PROGRAMS / "rows.rs", cwd=folder)
        stacks.append(crash(folder / "rows"))
    assert list(folder.glob("*.dwp" if split == "packed" else "*.dwo"))
    assert at("rows.rs", "store", "rows::table::store", inlined=True) in stacks[0]
    assert stacks[1] == stacks[0]


def build_go(program, *flags):
    run("go", "build", *flags, "-o", program, PROGRAMS / "rows.go")
    return program


GO = [
    at("rows.go", "store", "main.row.store", inlined=True),
    at("rows.go", "fill", "main.fill", inlined=True),
    at("rows.go", "part", "main.part"),
    at("rows.go", "main", "main.main"),
]


@pytest.mark.large
@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_go_with_dwarf_and_stripped(tmp_path, mode):
    stacks = []
    for name, flags in (("whole", ""), ("stripped", "-s -w")):
        program = build_go(
            tmp_path / name, f"-buildmode={mode}", f"-ldflags={flags} -B 0x{name.encode().hex()}"
        )
        # Go turns the fault into a panic, so only a debugger sees it.
        core = crash_under_gdb(tmp_path / "core", program)
        stacks.append(places(walk(core, program)["crashing_thread"]))
        core.unlink()  # over a gigabyte
    assert not {".symtab", ".debug_info"} & set(sections(program))
    assert stacks[0][:4] == GO
    assert [place[0] for place in stacks[0][4:6]] == ["runtime.main", "runtime.goexit"]
    assert stacks[1] == stacks[0]


@pytest.mark.large
@pytest.mark.parametrize("name", ["amd64", "arm64", "s390x"])
def test_a_stripped_go_program_is_walked_through_its_panic(tmp_path, name):
    target, program = TARGETS[name], tmp_path / "app"
    flags = "-ldflags=-s -w -B 0x0123456789abcdef"
    port = os.environ | {"GOARCH": name, "CGO_ENABLED": "0"}
    run("go", "build", flags, "-o", program, PROGRAMS / "panic.go", env=port)
    faults = 0 if target.qemu else 1
    core = crash_on(target, tmp_path / "crash", program, handled_faults=faults)
    thread = walk(core, program)["crashing_thread"]
    stack = places(thread)
    assert stack[-5:-2] == [
        at("panic.go", "load", "main.load", inlined=True),
        at("panic.go", "leaf", "main.leaf"),
        at("panic.go", "main", "main.main"),
    ]
    assert (stack[-6][0], thread["stop_reason"]) == ("runtime.sigpanic", "end_of_stack")
    assert {frame["trust"] for frame in thread["frames"][1:]} == {"cfi"}

    sym = tmp_path / "app.sym"
    unspool("tables", "--emit", "sym", "--output", sym, program)
    if not target.qemu:  # an emulator's core has no id to match it by
        program.unlink()
        assert places(walk(core, sym)["crashing_thread"])[-5:] == stack[-5:]


@pytest.mark.large
def test_a_damaged_copy_of_gos_table_yields_to_a_sound_one(tmp_path):
    program = build_go(tmp_path / "app", "-ldflags=-s -w -B 0x0123456789abcdef")
    image, (_, start, _) = program.read_bytes(), sections(program)[".gopclntab"]
    addresses = code_addresses(program, 97)
    expected, rules = look_up(program, addresses), unspool("tables", program).stdout
    functions = start + int.from_bytes(image[start + 64 : start + 72], "little")
    for number, (place, filler) in enumerate(
        product([functions + 800, functions - 40000], b"\0\xff")
    ):
        damaged = tmp_path / f"damaged{number}"
        damaged.write_bytes(image[:place] + bytes([filler]) * 4096 + image[place + 4096 :])
        assert look_up(damaged, addresses, program) == expected
        assert unspool("tables", damaged, "--with", program).stdout == rules


def go_places(program, addresses):
    answers, complaints = look_up(program, addresses)
    return [answer for answer in answers if answer[0] == GO[0]][:1], complaints


def part_addresses(program):
    start = symbol_addresses(program)["main.part"]
    return range(start, start + 16)


@pytest.mark.large
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_gos_own_table_is_found_after_a_c_linker(tmp_path, linker):
    flags = f"-ldflags=-linkmode=external -extldflags=-fuse-ld={linker}"
    program = build_go(tmp_path / "app", "-buildmode=pie", flags)
    addresses = part_addresses(program)
    _, start, _ = sections(program)[".gopclntab"]
    image = program.read_bytes()
    (damaged := tmp_path / "damaged").write_bytes(image[:start] + b"?" + image[start + 1 :])
    run("strip", damaged)
    assert "was not read" in go_places(damaged, addresses)[1]

    # With older versions of Go, the linker merges it into this section.
    run("objcopy", "--strip-all", "--rename-section=.gopclntab=.data.rel.ro", program)
    assert go_places(program, addresses) == ([GO[:3]], "")


@pytest.mark.large
def test_gos_own_table_serves_beside_the_dwarf_of_c_code(tmp_path):
    archive = build_go(tmp_path / "rows.a", "-buildmode=c-archive", "-ldflags=-w")
    whole = ("-Wl,--whole-archive", archive, "-Wl,--no-whole-archive")
    program = compile_program(tmp_path / "app", SOURCE, *whole)
    assert go_places(program, part_addresses(program)) == ([GO[:3]], "")
    (answer,), _ = look_up(program, [symbol_addresses(program)["check"]])
    assert answer[-1][:2] == ("check", SOURCE)


@pytest.mark.large
def test_gos_own_table_agrees_with_its_dwarf_and_survives_damage(tmp_path):
    whole, stripped = build_go(tmp_path / "whole"), tmp_path / "stripped"
    run("strip", "-o", stripped, whole)
    addresses = code_addresses(whole, 23)
    expected, answers = (look_up(binary, addresses)[0] for binary in (whole, stripped))
    # Go's DWARF leaves out the calls that are inlined into the wrappers which it generates.
    pairs = [(a, e) for a, e in zip(answers, expected, strict=True) if a[0][2] and e[0][2]]
    assert len(pairs) > 0.9 * len(addresses)
    assert sum(a == e for a, e in pairs) > 0.99 * len(pairs)

    image, (_, start, size) = stripped.read_bytes(), sections(stripped)[".gopclntab"]
    warned = 0
    for place in range(start + 100, start + size - 64, size // 24):
        (damaged := tmp_path / f"damaged{place}").write_bytes(
            image[:place] + b"\xfe" * 64 + image[place + 64 :]
        )
        spared, complaints = look_up(damaged, addresses[::10])
        warned += ".gopclntab is damaged" in complaints
        assert sum(a == b for a, b in zip(spared, answers[::10], strict=True)) > 0.9 * len(spared)
    assert warned > 0
