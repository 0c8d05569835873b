"""However debug information is packed or split, a crash gives the frames of the plain binary."""

import itertools
import os
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from dwarf_kit import code_addresses, look_up, sections, stack_of
from harness import PROGRAMS, UNSPOOL, compile_program, crash_to_minidump, functions, run, walk
from stacks import SHAPES, places

# Compiled first, so that the crash is never in a file's first unit.
OTHER_UNIT = PROGRAMS / "reshaped.c"


@dataclass
class Build:
    """A crash, and files that are no longer where the build or the crash says that they are."""

    dump: Path
    program: Path
    companions: list

    @property
    def files(self):
        return [self.program, *self.companions]


def build(folder, compiler, *flags, finish=lambda program: []):
    (place := folder / "built").mkdir(parents=True)
    sources = ("-DPART=1", "-xc++", OTHER_UNIT, PROGRAMS / "shapes.cpp")
    run(compiler, "-g", "-O2", *flags, "-c", *sources, cwd=place)
    run(compiler, *flags, "-o", "app", "reshaped.o", "shapes.o", cwd=place)
    dump = crash_to_minidump(folder / "crash.dmp", place / "app")
    companions = finish(place / "app")
    (away := folder / "away").mkdir()
    files = []
    for number, path in enumerate([place / "app", *companions]):
        (away / str(number)).mkdir()
        files.append(path.rename(away / str(number) / "renamed"))
    shutil.rmtree(place)
    return Build(dump, files[0], files[1:])


# Each takes the program, and returns the files that it then needs.


def debug_file(program):
    debug = program.with_suffix(".debug")
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    return [debug]


def dwz(program, *options):
    common, twin = program.with_name("common.debug"), program.with_name("twin")
    run("dwz", *options, "-m", common, program, shutil.copy(program, twin))
    return [common]


def debug_sup(program):
    return dwz(program, "-5")


def dwo(program):
    return sorted(program.parent.glob("*.dwo"))


def dwo_in_objects(program):
    return sorted(program.parent.glob("*.o"))


def dwp(program, tool="dwp"):
    run(tool, "-e", program, "-o", program.with_suffix(".dwp"), cwd=program.parent)
    return [program.with_suffix(".dwp")]


def llvm_dwp(program):
    return dwp(program, "llvm-dwp")


def compressed(method, before=lambda program: []):
    def finish(program):
        companions = before(program)
        for path in [program, *companions]:
            plain = path.read_bytes()
            run("objcopy", f"--compress-debug-sections={method}", path)
            assert path.read_bytes() != plain
        return companions

    return finish


def as_distributions_do(program):
    return compressed("zlib", dwz)(program) + debug_file(program)


def without(section):
    def finish(program):
        assert section in sections(program)
        run("objcopy", f"--remove-section={section}", program)
        return []

    return finish


SPLIT = "-gsplit-dwarf"
FORMS = {
    **{
        f"{compiler}-dwarf{version}": (compiler, [f"-gdwarf-{version}"], None)
        for compiler in ("g++", "clang++")
        for version in (2, 3, 4)
    },
    "no-aranges": ("g++", [], without(".debug_aranges")),
    "debug-file": ("g++", [], debug_file),
    "zlib": ("g++", [], compressed("zlib")),
    "zstd": ("clang++", [], compressed("zstd")),
    "zdebug": ("g++", [], compressed("zlib-gnu")),
    "dwz": ("g++", [], dwz),
    "dwz-stripped": ("g++", [], as_distributions_do),
    "debug-sup": ("g++", [], compressed("zstd", debug_sup)),
    "dwo-gcc5": ("g++", [SPLIT], dwo),
    "dwo-clang4": ("clang++", [SPLIT, "-gdwarf-4"], dwo),
    "dwo-clang5": ("clang++", [SPLIT], compressed("zlib", dwo)),
    "address-offsets": ("clang++", [SPLIT, "-mllvm", "-minimize-addr-in-v5=Form"], dwo),
    "dwp-gnu": ("g++", [SPLIT, "-gdwarf-4"], dwp),
}
# Rarer, or made with large tools.
LARGE_FORMS = {
    "aranges": ("clang++", ["-gdwarf-aranges"], None),
    "dwz-dwarf4": ("clang++", ["-gdwarf-4"], dwz),
    "dwo-gcc4": ("g++", [SPLIT, "-gdwarf-4"], dwo),
    "dwo-gcc5-types": ("g++", [SPLIT, "-fdebug-types-section"], dwo),
    "dwo-gcc5-64": ("g++", [SPLIT, "-gdwarf64"], dwo),
    "dwo-in-objects": ("clang++", [f"{SPLIT}=single"], dwo_in_objects),
    "dwp-zdebug": ("g++", [SPLIT, "-gdwarf-4"], compressed("zlib-gnu", dwp)),
    "dwp-stripped": ("clang++", [SPLIT, "-gdwarf-4"], lambda p: dwp(p) + debug_file(p)),
    "debug-file-no-id": ("g++", ["-Wl,--build-id=none"], debug_file),
    "dwp-llvm4": ("clang++", [SPLIT, "-gdwarf-4"], llvm_dwp),
    "dwp-llvm5": ("clang++", [SPLIT, "-ffunction-sections"], llvm_dwp),
}


def build_form(folder, name):
    compiler, flags, finish = (FORMS | LARGE_FORMS)[name]
    return build(folder, compiler, *flags, finish=finish or (lambda program: []))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """Each compiler's stack from an unstripped binary."""
    stacks = {}
    for compiler in ("g++", "clang++"):
        built = build(tmp_path_factory.mktemp("plain"), compiler)
        stacks[compiler] = stack_of(built.dump, built.program)
        assert "Cell::store" in stacks[compiler][0][0]
        assert stacks[compiler][1 : 1 + len(SHAPES)] == SHAPES
    return stacks


@pytest.mark.parametrize(
    "form", [*FORMS, *(pytest.param(name, marks=pytest.mark.large) for name in LARGE_FORMS)]
)
def test_a_form_gives_the_frames_of_the_plain_binary(tmp_path, plain, form):
    built = build_form(tmp_path, form)
    expected = plain[(FORMS | LARGE_FORMS)[form][0]]
    assert stack_of(built.dump, *built.files) == expected
    assert stack_of(built.dump, *reversed(built.files)) == expected


@pytest.mark.large
@pytest.mark.parametrize(
    ("compiler", "version", "finish"),
    [("g++", 5, dwo), ("g++", 4, dwp), ("g++", 5, dwz), ("g++", 4, debug_sup),
     ("clang++", 4, llvm_dwp), ("clang++", 5, llvm_dwp)],
)  # fmt: skip
def test_a_companion_serves_all_of_a_larger_program(tmp_path, compiler, version, finish):
    sources = ["-DPART=1", "-xc++", OTHER_UNIT, PROGRAMS / "words.cpp"]
    command = compiler, "-O2", f"-gdwarf-{version}", *sources
    run(*command, "-o", "whole", cwd=tmp_path)
    if finish in (dwz, debug_sup):
        shutil.copy(tmp_path / "whole", tmp_path / "app")
    else:
        run(*command, SPLIT, "-o", "app", cwd=tmp_path)
    companions = finish(tmp_path / "app")
    addresses = code_addresses(tmp_path / "whole", 7)
    expected, _ = look_up(tmp_path / "whole", addresses)
    assert max(map(len, expected)) > 8
    assert look_up(tmp_path / "app", addresses, *companions) == (expected, "")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_dwarf_and_the_symbol_table_give_the_same_names(tmp_path, plain, compiler):
    built = build(tmp_path, compiler)
    run("strip", "-s", "--keep-section=.debug*", "-o", tmp_path / "dwarf", built.program)
    run("strip", "--strip-debug", "-o", tmp_path / "symbols", built.program)
    assert ".symtab" not in sections(tmp_path / "dwarf")
    # Only a symbol names _start.
    assert stack_of(built.dump, tmp_path / "dwarf")[:-1] == plain[compiler][:-1]
    names = functions(walk(built.dump, tmp_path / "symbols")["crashing_thread"])
    assert names == [place[0] for place in plain[compiler] if not place[3]]


def test_a_binary_or_its_debug_file_alone(tmp_path, plain):
    built = build_form(tmp_path, "debug-file")
    whole = walk(built.dump, *built.files)["crashing_thread"]
    nameless = walk(built.dump, built.program)["crashing_thread"]
    assert [f["pc"] for f in nameless["frames"]] == [f["pc"] for f in whole["frames"]]
    assert functions(nameless)[:3] == [None] * 3
    tableless = walk(built.dump, *built.companions)["crashing_thread"]
    assert places(tableless)[:2] == plain["g++"][:2]


@pytest.mark.parametrize("form", ["dwz", "debug-sup"])
def test_without_the_common_file_only_names_of_inlines_are_lost(tmp_path, plain, form):
    built = build_form(tmp_path, form)
    other = build(tmp_path / "other", "g++", "-O1", finish=FORMS[form][2])
    report = walk(built.dump, built.program, *other.companions)
    (warning,) = report["warnings"]
    assert "upload" in warning and "built/common.debug" in warning
    own = len(SHAPES) + 1
    expected = [(None if place[3] else place[0], *place[1:]) for place in plain["g++"][:own]]
    assert places(report["crashing_thread"])[:own] == expected


def test_a_missing_dwo_costs_only_its_own_unit(tmp_path, plain):
    built = build_form(tmp_path, "dwo-gcc5")
    other_unit, crashing_unit = built.companions
    report = walk(built.dump, built.program, crashing_unit)
    assert places(report["crashing_thread"]) == plain["g++"]
    (warning,) = report["warnings"]
    assert "upload" in warning and "built/reshaped.dwo" in warning

    stale = build(tmp_path / "stale", "g++", SPLIT, "-O1", "-fno-inline", finish=dwo).companions[1]
    report = walk(built.dump, built.program, other_unit, stale)
    assert "built/shapes.dwo" in report["warnings"][0]
    physical = [place[0] for place in plain["g++"] if not place[3]]
    assert functions(report["crashing_thread"]) == physical
    assert report["crashing_thread"]["frames"][0]["line"] == plain["g++"][0][2]


def test_an_object_file_is_no_companion(tmp_path):
    plain_object = compile_program(tmp_path / "simple.o", "simple.c", "-c")
    run("ld", "-r", "--build-id", "-o", tmp_path / "driver.ko", plain_object)
    run("objcopy", "--only-keep-debug", tmp_path / "driver.ko", tmp_path / "driver.debug")
    for name in ("simple.o", "driver.ko", "driver.debug"):
        assert "not been linked" in run(UNSPOOL, "lookup", tmp_path / name, "0", status=1).stderr


def index_bytes(cache, files, *prefix):
    program, *others = files
    options = [word for path in others for word in ("--symbols", path)]
    run(*prefix, UNSPOOL, "lookup", "--cache", cache, *options, program, "0")
    (index,) = (
        c for path in cache.iterdir() if (c := path.read_bytes()).startswith(b"unspool\x1a")
    )
    return index


def test_neither_order_nor_threads_nor_spare_companions_change_an_index(tmp_path):
    def everything(program):
        return dwo(program) + dwp(program) + debug_file(program)

    built = build(tmp_path, "g++", SPLIT, "-gdwarf-4", finish=everything)
    *dwos, package, debug = built.companions
    expected = index_bytes(tmp_path / "first", [built.program, debug, package])
    one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
    for n, order in enumerate(itertools.permutations([debug, package, *dwos])):
        cache = tmp_path / f"cache{n}"
        assert index_bytes(cache, [built.program, *order], *one_cpu * (n % 2)) == expected
    assert index_bytes(tmp_path / "last", [debug, *dwos, built.program]) == expected


@pytest.mark.parametrize("form", ["dwz", "dwo-clang4", "dwo-gcc5", "dwp-gnu"])
def test_a_damaged_companion_spares_what_the_binary_holds(tmp_path, form):
    built = build_form(tmp_path, form)
    addresses = code_addresses(built.program)
    expected, _ = look_up(built.program, addresses, *built.companions)
    *others, victim = built.companions
    whole, chance, warned = victim.read_bytes(), random.Random(1), 0
    extents = [extent for name, extent in sections(victim).items() if name.startswith(".debug_")]
    for number, (_, start, size) in enumerate(extents * 3):
        mutant = bytearray(whole)
        if number < len(extents):
            mutant[start + size // 2 : start + size] = b"\xff" * (size - size // 2)
        for _ in range(4 * (number // len(extents))):
            mutant[start + chance.randrange(min(size, 256))] = chance.randrange(256)
        (damaged := tmp_path / f"damaged{number}").mkdir()
        (damaged / "companion").write_bytes(mutant)
        answers, complaints = look_up(built.program, addresses, *others, damaged)
        warned += bool(complaints)
        # The innermost line is the line table's, and the outermost name the symbol table's.
        assert [a[0][1:3] for a in answers] == [e[0][1:3] for e in expected]
        assert {e[-1][0] for e in expected} <= {a[-1][0] for a in answers}
    assert warned > 0


@pytest.mark.parametrize("fault", ["version", "entries", "length", "overreach"])
def test_a_damaged_unit_costs_only_itself(tmp_path, plain, fault):
    built = build(tmp_path, "g++")
    image = bytearray(built.program.read_bytes())
    _, start, _ = sections(built.program)[".debug_info"]
    end = start + 4 + int.from_bytes(image[start : start + 4], "little")
    first, last = {"version": (start + 4, start + 6), "entries": (end - 40, end),
                   "length": (start, start + 3)}.get(fault, (0, 0))  # fmt: skip
    image[first:last] = b"\xee" * (last - first)
    if fault == "overreach":  # into the next unit, and not out of the section
        image[start : start + 4] = (end - start + 40).to_bytes(4, "little")
    built.program.write_bytes(image)
    report = walk(built.dump, built.program)
    assert places(report["crashing_thread"]) == plain["g++"]
    assert any("damaged" in w or "unreadable" in w for w in report["warnings"])


@pytest.mark.parametrize("victim", [0, 1], ids=["binary", "common-file"])
def test_a_damaged_copy_does_not_displace_a_sound_one(tmp_path, plain, victim):
    built = build_form(tmp_path, "dwz")
    image = built.files[victim].read_bytes()
    _, start, size = sections(built.files[victim])[".debug_info"]
    others = [path for path in built.files if path != built.files[victim]]
    # One sorts before the sound copy, and one after it.
    for filler in (b"\1", b"\xfe"):
        damaged = tmp_path / f"damaged{filler[0]}"
        damaged.write_bytes(image[:start] + filler * size + image[start + size :])
        assert walk(built.dump, damaged, *others)["warnings"]
        assert stack_of(built.dump, damaged, *built.files) == plain["g++"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("packed", [False, True], ids=["dwo", "dwp"])
def test_builds_whose_units_share_an_id_each_get_their_own(tmp_path, compiler, packed):
    def release(count):
        (place := tmp_path / "built").mkdir()
        (place / "work.c").write_text(
            "volatile int sink;\n"
            f"static inline int first(int *p) {{ {'sink = 1;' * count} return *p; }}\n"
            "int work(int *p) { int a = first(p);\n sink = 9; return a; }\n"
        )
        flags = "-O2", "-gdwarf-4", SPLIT, "-fPIC"
        run(compiler, *flags, "-c", "work.c", cwd=place)
        run(compiler, "-shared", "-o", "app", "work.o", cwd=place)
        (companion,) = (dwp if packed else dwo)(place / "app")
        folder = place.rename(tmp_path / str(count))
        return folder / "app", (folder / companion.name).rename(tmp_path / f"companion{count}")

    releases = [release(count) for count in (1, 4, 9)]
    companions = [companion for _, companion in releases]
    misled = 0
    for program, own in releases:
        addresses = code_addresses(program)
        expected = look_up(program, addresses, own)
        assert look_up(program, addresses, *companions) == expected
        for other in companions:
            answers, complaints = look_up(program, addresses, other)
            misled += answers != expected[0] and not complaints
    assert misled > 0, "the builds no longer share an id"


def with_damaged_entries(companion, path, filler):
    """Spares the start of each unit, which is all that opening a file reads."""
    image, found = bytearray(companion.read_bytes()), sections(companion)
    _, start, size = found.get(".debug_info.dwo") or found[".debug_info"]
    limit = start + size
    while start < limit:
        end = start + 4 + int.from_bytes(image[start : start + 4], "little")
        image[start + 64 : end] = (filler * size)[: max(end - start - 64, 0)]
        start = end
    path.write_bytes(image)
    return path


@pytest.mark.parametrize("form", ["dwz", "dwo-gcc5"])
def test_a_companion_with_damaged_entries_yields_to_a_sound_copy(tmp_path, plain, form):
    built = build_form(tmp_path, form)
    *others, victim = built.files
    # One sorts before the sound copy, and one after it. Zeros might end a unit in good order.
    for number, filler in enumerate((b"\1\xfe\xfe\xfe", b"\xfe")):
        damaged = with_damaged_entries(victim, tmp_path / f"damaged{number}", filler)
        assert walk(built.dump, *others, damaged)["warnings"]
        assert stack_of(built.dump, *built.files, damaged) == plain["g++"]


def test_a_copy_that_lacks_its_common_file_yields_to_a_whole_one(tmp_path, plain):
    def with_a_whole_copy(program):
        run("objcopy", "--compress-debug-sections", program, whole := program.with_name("whole"))
        dwz(program)
        return [whole]

    built = build(tmp_path, "g++", finish=with_a_whole_copy)
    assert stack_of(built.dump, *built.files) == plain["g++"]
