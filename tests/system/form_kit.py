"""Builds one program in each of the ways that spread its symbols over several files."""

from harness import PROGRAMS, compile_program, crash_to_minidump, run


def build(folder, *flags, name="app"):
    folder.mkdir(exist_ok=True)
    return compile_program(folder / name, "layers.c", PROGRAMS / "layers_library.c", *flags)


def split_off(program):
    debug = program.with_name(program.name + ".debug")
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    return [debug]


# Each builds folder/app, and returns the other files that a right backtrace needs.


def debug_file(folder):
    return split_off(build(folder))


def debug_file_by_checksum(folder):
    return split_off(build(folder, "-Wl,--build-id=none"))


def dwz(folder):
    programs = build(folder), build(folder, "-fno-ident", "-Wl,-z,now", name="twin")
    run("dwz", "-m", "common", "-M", "common", *programs, cwd=folder)
    return [folder / "common"]


def dwz_of_a_debug_file(folder):
    return dwz(folder) + split_off(folder / "app")


def dwo(folder):
    build(folder, "-gsplit-dwarf")
    return list(folder.glob("*layers.dwo"))


def dwp(folder):
    build(folder, "-gsplit-dwarf", "-gdwarf-4")
    run("dwp", "-e", folder / "app", "-o", folder / "app.dwp")
    for path in folder.glob("*.dwo"):
        path.unlink()
    return [folder / "app.dwp"]


def dwp_of_a_debug_file(folder):
    return dwp(folder) + split_off(folder / "app")


FORMS = (
    debug_file,
    debug_file_by_checksum,
    dwz,
    dwz_of_a_debug_file,
    dwo,
    dwp,
    dwp_of_a_debug_file,
)


def crash(folder):
    return crash_to_minidump(folder.parent / "crash.dmp", folder / "app")
