"""Files, lines and inline chains of large binaries, against llvm-symbolizer's."""

import re
import sys
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT, run

pytestmark = pytest.mark.soak

ADDRESSES = 100_000


def library(name):
    return Path(run("gcc", f"-print-file-name={name}").stdout.strip()).resolve()


def rust_program(folder):
    """Most of its code is the standard library's, which is kept whole."""
    run("rustc", "-g", "-O", "-Clink-dead-code", "-o", folder / "rows", PROGRAMS / "rows.rs")
    return folder / "rows"


BINARIES = {
    "libc": lambda _: library("libc.so.6"),
    "python": lambda _: Path("/usr/bin/python3.11-dbg"),
    "librbd": lambda _: library("librbd.so.1"),
    "rust": rust_program,
}


@pytest.mark.parametrize("name", BINARIES)
def test_random_addresses(tmp_path, name):
    tool = ROOT / "tests" / "tools" / "agreement.py"
    options = ("--count", ADDRESSES, "--show", 3)
    said = run(sys.executable, tool, *options, BINARIES[name](tmp_path), timeout=1800).stdout
    figures = re.search(r"(\S+) of (\S+) agree; (\S+) have a line and (\S+) an", said).groups()
    agreed, asked, with_lines, with_inlines = (int(n.replace(",", "")) for n in figures)
    # Two tools that both knew nothing would agree too.
    assert asked == ADDRESSES and with_lines > 0.7 * asked and with_inlines > 0.05 * asked
    assert agreed >= 0.999 * asked, said
