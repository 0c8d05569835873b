"""Builds and crashes a program for any target, and retells the crash in every format."""

import shutil
from pathlib import Path

import pytest
from harness import compile_program, run
from qemu_stub import core_through_stub
from snapshots import Process, allow_cores, crash_to_core
from targets import TARGETS

# For `params`. Only the native one is quick.
EVERY_TARGET = [
    pytest.param(name, marks=[] if name == "amd64" else [pytest.mark.large]) for name in TARGETS
]


def build_for(target, output, source, *flags):
    compiler = target.tool("g++" if source.endswith(".cpp") else "gcc")
    return compile_program(output, source, *target.link_flags, *flags, compiler=compiler)


def crash_on(target, folder, *command, handled_faults=0):
    """Returns a core. Those of emulated targets list no files and hold no ELF header."""
    if not target.qemu:
        return crash_to_core(folder, *command, handled_faults=handled_faults)
    runner = [shutil.which(target.qemu) or target.qemu, *target.runner[1:]]
    if target.cpu == "riscv64":
        return core_through_stub(folder, runner, *command, handled_faults=handled_faults)
    folder.mkdir()
    run(*runner, *command, status=None, cwd=folder, env={}, preexec_fn=allow_cores)
    (core,) = folder.glob("qemu_*.core")
    return core


def library_folders(target):
    """Some 64-bit targets keep their dynamic linker apart."""
    return [folder for folder in (target.libraries, target.sysroot / "lib64") if folder.is_dir()]


def symbols_for(target, program):
    """`walk` finds this machine's own libraries unasked."""
    return [program] if target.name == "amd64" else [program, *library_folders(target)]


def retell(core, report, target, program):
    """The process as a client inside it would describe it: with its files and their ids."""
    process = Process.of_core(core, whole=True)
    if not process.mappings:
        for module in sorted(report["modules"], key=lambda m: m["filename"] != program.name):
            paths = (f / module["filename"] for f in (program.parent, *library_folders(target)))
            if path := next(filter(Path.is_file, paths), None):
                process.load(path, int(module["base_addr"], 16))
    process.mappings = [m for m in process.mappings if Path(m[0]).read_bytes()[:4] == b"\x7fELF"]
    process.identify()
    for module in report["modules"]:
        if module["filename"] == "linux-vdso.so.1":
            start, end = (int(module[key], 16) for key in ("base_addr", "end_addr"))
            process.mappings.append(("[vdso]", start, end, 0))
    return process
