"""Seeds from compilers and crashes that the quick tests do not make, or not small enough."""

from collections.abc import Iterator
from pathlib import Path

from core_kit import convert
from cpu_layouts import CPUS
from cross_crashes import build_for, crash_on
from go_excerpt import go_excerpt
from harness import PROGRAMS, UNSPOOL, compile_program, run
from jit_kit import build_guests
from members import join
from shrinking import shrunk
from table_kit import without_section_headers
from targets import TARGETS, Target
from test_dwarf_forms import FORMS, LARGE_FORMS

TINY = "-nostdlib", "-static", "-Wl,-e,main,--unresolved-symbols=ignore-all"
INSTRUCTION_SETS = {"arm": ["-marm", "-mthumb"], "mips": ["-mno-mips16", "-mips16"]}
DWARF_FORMS = FORMS | LARGE_FORMS | {"64-bit": ("g++", ["-gdwarf64"], None)}
HARD_STACKS = "null", "nested", "realigned"
ELSEWHERE = [target for target in TARGETS.values() if target.name != "amd64"]


def without_debug(target: Target, program: Path) -> bytes:
    run(target.tool("strip"), "--strip-debug", "-R", ".comment", program)
    return program.read_bytes()


def programs_for_each_cpu(folder: Path) -> Iterator[bytes]:
    for target in TARGETS.values():
        for flag in INSTRUCTION_SETS.get(target.name, ["-O2"]):
            yield without_debug(target, build_for(target, folder / "app", "unaided.c", flag))


def unusual_tables(folder: Path) -> Iterator[bytes]:
    yield compile_program(folder / "app", "unusual_frames.S", "-s").read_bytes()
    flags = "-g0", "-Wa,--gsframe", "-mbranch-protection=pac-ret", *TINY
    for order in "-mlittle-endian", "-mbig-endian":
        program = build_for(TARGETS["arm64"], folder / "app", "simple.c", order, *flags)
        yield program.read_bytes()
    program = build_for(TARGETS["arm"], folder / "app", "shapes.cpp", "-g0")
    yield program.read_bytes()
    yield bytes(without_section_headers(program.read_bytes()))


def in_form(name: str, place: Path) -> list[bytes]:
    """A program and its companions, from sources that include no library's declarations."""
    compiler, flags, finish = DWARF_FORMS[name]
    sources = "-DPART=1", PROGRAMS / "reshaped.c", PROGRAMS / "freestanding.c"
    place.mkdir()
    run(compiler, "-g", "-O2", *flags, "-c", "-xc++", *sources, cwd=place)
    run(compiler, *flags, *TINY, "-o", "app", "reshaped.o", "freestanding.o", cwd=place)
    companions = finish(place / "app") if finish else []
    return [path.read_bytes() for path in (place / "app", *companions)]


def as_module(first: bytes, *others: bytes) -> bytes:
    return join(first, (("symbols/", other) for other in others))


def dwarf_supplement(folder: Path) -> Iterator[bytes]:
    """dwz gives it another checksum in every run."""
    yield as_module(*in_form("debug-sup", folder / "built"))


def dwarf_forms(folder: Path) -> Iterator[bytes]:
    for name in sorted(DWARF_FORMS.keys() - {"debug-sup"}):
        files = in_form(name, folder / name)
        yield as_module(*files)
        if name in ("dwz", "dwo-gcc5", "dwp-gnu"):  # so that one of two copies has to be chosen
            yield as_module(*files, files[1].replace(b"give_up", b"give_in"))
    for compiler in "g++", "clang++":
        program = compile_program(folder / "app", "shapes.cpp", *TINY, compiler=compiler)
        yield program.read_bytes()
    for name in "arm", "mips", "ppc64":
        yield build_for(TARGETS[name], folder / "app", "simple.c", *TINY).read_bytes()
    yield go_excerpt(folder, "arm64")
    go = shrunk(go_excerpt(folder, "amd64"))
    yield go
    yield as_module(go, go)


def breakpad_families(folder: Path) -> Iterator[bytes]:
    program = compile_program(folder / "app", "simple.c", *TINY)
    whole = run(UNSPOOL, "tables", "--emit", "sym", program, text=False).stdout
    yield whole
    yield as_module(whole, whole[: len(whole) // 2])
    yield as_module(whole, program.read_bytes())


def crashes_on_each_cpu(folder: Path) -> Iterator[bytes]:
    """With the program's symbols. The first is a core, and the rest minidumps if they can be."""
    for target in ELSEWHERE:
        program = build_for(target, folder / target.name, "hard_stacks.c", "-g0")
        symbols = [(f"symbols/{program.name}", program.read_bytes())]
        for case in HARD_STACKS:
            core = crash_on(target, folder / f"{target.name}-{case}", program, case)
            if case == HARD_STACKS[0] or not CPUS[target.cpu].contexts:
                yield join(shrunk(core.read_bytes()), symbols)
            else:
                yield join(convert(core, folder / "crash.dmp").read_bytes(), symbols)
            core.unlink()


def generated_code_on_other_cpus(folder: Path) -> Iterator[bytes]:
    for name, flags in {"x86": [], "arm64": [], "arm": ["-marm"], "ppc": []}.items():
        target = TARGETS[name]
        guests = build_guests(folder, *flags, compiler=target.tool("gcc"))
        host = build_for(target, folder / "host", "jit_host.c", "-D_GNU_SOURCE")
        core = crash_on(target, folder / name, host, "plain", 0, *guests)
        yield convert(core, folder / "crash.dmp").read_bytes()
        core.unlink()


def index_of(files: list[bytes], folder: Path) -> bytes | None:
    paths = [folder / str(number) for number in range(len(files))]
    for path, contents in zip(paths, files, strict=True):
        path.write_bytes(contents)
    options = [word for path in paths[1:] for word in ("--symbols", path)]
    run(UNSPOOL, "lookup", "--cache", folder / "cache", *options, paths[0], "0", status=None)
    cached = [path.read_bytes() for path in folder.glob("cache/*")]
    for path in folder.glob("cache/*"):
        path.unlink()
    return next((contents for contents in cached if contents.startswith(b"unspool\x1a")), None)
