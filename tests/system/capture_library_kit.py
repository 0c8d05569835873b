"""Builds libunspool-capture as its users do, and runs programs under it."""

import fcntl
import functools
import os
import resource
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, compile_program, run

PLAIN_ENVIRONMENT = {"PATH": os.environ["PATH"]}


@functools.cache
def library(compiler="gcc"):
    """The folder that holds it. The flags of whichever make runs the tests do not reach it."""
    folder = ROOT / "build" / "capture" / f"tested-{compiler}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        settings = f"CC={compiler}", f"CAPTURE={folder}"
        assert run("make", "-s", "capture", *settings, cwd=ROOT, env=PLAIN_ENVIRONMENT).stderr == ""
    return folder


def shared_library(compiler="gcc"):
    return library(compiler) / "libunspool-capture.so"


def build(output, source, *flags, compiler="gcc"):
    return compile_program(output, source, "-D_GNU_SOURCE", f"-I{ROOT}", *flags, compiler=compiler)


def build_linked(output, source, *flags, compiler="gcc"):
    """The program takes its spool as the second argument."""
    folder = library(compiler)
    archive = folder / "libunspool-capture.a"
    return build(output, source, "-DLINKED", f"-I{folder}", archive, *flags, compiler=compiler)


def preloading(spool, compiler="gcc", **variables):
    ours = {"LD_PRELOAD": shared_library(compiler), "UNSPOOL_SPOOL": spool, **variables}
    return PLAIN_ENVIRONMENT | {name: str(value) for name, value in ours.items()}


def limit_stack():
    """Keeps the dump of an overflow small."""
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))


def dumps_in(spool):
    return sorted(spool.glob("*.dmp"))


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    dumps: list[Path]

    @property
    def dump(self):
        assert len(self.dumps) == 1, self
        return self.dumps[0]


def outcome_of(spool, *command, **options):
    done = run(*command, status=None, **options)
    return Outcome(done.returncode, done.stdout, done.stderr, dumps_in(spool))


def preloaded(spool, *command, variables=None, **options):
    return outcome_of(spool, *command, env=preloading(spool, **(variables or {})), **options)
