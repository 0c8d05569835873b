"""Builds real programs, crashes them, and runs the CLI on the remains."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("UNSPOOL_BUILD", "build")
PEERS = ROOT / "build" / "peers" / "bin"  # what `make test-all` gets from cargo
PROGRAMS = ROOT / "tests" / "programs"
UNSPOOL = BUILD / "unspool"
UNSPOOLD = BUILD / "unspoold"


def run(*command, status=0, text=True, timeout=120, **options):
    """Runs a command and checks its exit status, unless that is None."""
    done = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=text,
        timeout=timeout,
        check=False,
        **options,
    )
    assert status in (None, done.returncode), f"{command} gave {done.returncode}: {done.stderr}"
    return done


def unspool(*arguments, **options):
    return run(UNSPOOL, *arguments, **options)


def documents(*arguments, **options):
    return [
        json.loads(line) for line in unspool(*arguments, "--json", **options).stdout.splitlines()
    ]


def compile_program(output, source, *flags, compiler="gcc"):
    """Compiles a file of tests/programs, by default optimised and with debug information."""
    run(compiler, "-g", "-O2", "-pthread", "-o", output, PROGRAMS / source, *flags)
    return output


def crash_to_minidump(dump, *command):
    unspool("run", "--no-submit", "--output", dump, "--", *command, status=None)
    assert dump.exists(), f"{command} left no minidump"
    return dump


def walk(snapshot, *symbols):
    options = [word for path in symbols for word in ("--symbols", path)]
    return json.loads(unspool("walk", "--json", *options, snapshot).stdout)


def functions(thread):
    """The names of a thread's physical frames, innermost first."""
    return [frame.get("function") for frame in thread["frames"]]


def main_module(report):
    return report["modules"][report["main_module"]]


def marked_line(source, mark):
    """The number of the one line in a file of tests/programs that ends with `// @mark`."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// @{mark}"))
    return number
