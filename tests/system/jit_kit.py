"""Crashes programs that generate code, in each of the ways that a crash can be captured."""

import os
import re
import shutil
from itertools import pairwise
from pathlib import Path

from capture_library_kit import shared_library
from harness import compile_program, crash_to_minidump, documents, run, unspool
from snapshots import crash_to_core

WAYS = ["core", "piped_core", "run", "library"]


def build_guests(folder, *flags, compiler="gcc"):
    """Two objects for jit_host.c, the outer first."""
    flags = ["-c", "-fno-pic", "-fno-stack-protector", *flags]
    return [
        compile_program(folder / name, "jit_guest.c", f"-DNAME={name}", *flags, compiler=compiler)
        for name in ("outer", "inner")
    ]


def capture(way, folder, *command, settings=()):
    """Returns the snapshot. Whatever else the program writes lands beside it."""
    command = [shutil.which("env"), *settings, shutil.which(command[0]), *command[1:]]
    if way.endswith("core"):
        core = crash_to_core(folder, *command)
        if way == "core":
            return core
        options = "--output", folder / "small.dmp"
        unspool("capture", "-", *options, input=core.read_bytes(), text=False)
        return folder / "small.dmp"
    folder.mkdir()
    if way == "run":
        return crash_to_minidump(folder / "run.dmp", "env", "-C", folder, *command)
    preload = {"LD_PRELOAD": str(shared_library()), "UNSPOOL_SPOOL": str(folder / "spool")}
    run(*command, status=None, cwd=folder, env=os.environ | preload)
    (dump,) = (folder / "spool").glob("*.dmp")
    return dump


def take_perf_map(snapshot, folder):
    """Moves the map out of /tmp, where the JIT put it, so that only a snapshot can tell of it."""
    name = f"perf-{documents('walk', snapshot)[0]['pid']}.map"
    return Path(shutil.move(Path("/tmp") / name, folder / name))


def gdb_stack(program, core):
    """{pc: function} for the callers in the thread that crashed."""
    text = run("gdb", "-batch", "-nx", "-ex", "set backtrace past-main", "-ex", "bt", program, core)
    frames = re.findall(r"^#\d+ +0x(\w+) in (.+?) \(", text.stdout, re.MULTILINE)
    return {int(pc, 16): function for pc, function in frames}


def generated(thread):
    return [frame for frame in thread["frames"] if frame.get("generated")]


def callers_of_generated(thread):
    frames = thread["frames"]
    return [above for below, above in pairwise(frames) if below.get("generated")]
