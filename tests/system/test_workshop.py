"""The tools that judge everything else."""

import os
import re
import sys

import pytest
from harness import ROOT, run

TOOLS = ROOT / "tests" / "tools"


def test_make_names_a_missing_library_and_installs_nothing(tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    done = run("make", "-C", ROOT, f"BUILD={tmp_path}", "LLHTTP_SOURCE=/absent", status=2, env=env)
    assert "apt-get install --no-install-recommends node-llhttp\n" in done.stderr
    assert not list(tmp_path.iterdir())


def check_includes(root, source, include):
    for path in "base/arena.c", "base/arena.h", include.strip('"'), source:
        if not path.startswith("<"):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).touch()
    (root / source).write_text(f"// first line\n#include {include}\n")
    return run(sys.executable, TOOLS / "check_includes.py", root, status=None)


@pytest.mark.parametrize(
    ("source", "include"),
    [
        ("server/main.c", '"api/api.h"'),
        ("store/jobs/process.c", '"unwind/include/engine.h"'),
        ("store/catalog/sql.c", "<sqlite3.h>"),
        ("clients/cli/run.c", '"clients/capture/minidump.h"'),
        ("clients/capture/image.c", '"base/cursor.h"'),
        ("unwind/walk/walk.c", '"unwind/index/index.h"'),
        ("unwind/process.c", '"unwind/report/report.h"'),
    ],
)
def test_includes_may_point_down(tmp_path, source, include):
    done = check_includes(tmp_path, source, include)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize(
    ("source", "include"),
    [
        ("base/log.c", '"arch/arch.h"'),
        ("api/api.h", '"server/http.h"'),
        ("api/api.c", "<sqlite3.h>"),
        ("api/api.c", '"base/../server/http.h"'),
        ("server/main.c", '"unwind/include/engine.h"'),
        ("store/catalog/sql.c", '"unwind/include/engine.h"'),
        ("clients/cli/show.c", '"store/store.h"'),
        ("clients/capture/image.c", '"base/arena.h"'),
        ("clients/capture/image.c", '"clients/cli/terminal.h"'),
        ("arch/amd64.c", "<sys/user.h>"),
        ("unwind/index/index.c", '"unwind/walk/walk.h"'),
        ("unwind/report/report.c", '"unwind/process.h"'),
        ("unwind/attic/old.c", '"unwind/include/engine.h"'),
    ],
)
def test_includes_may_not_point_up_or_sideways(tmp_path, source, include):
    done = check_includes(tmp_path, source, include)
    assert done.returncode == 1
    assert done.stdout.startswith(f"{source}:2: ")


@pytest.mark.parametrize(
    ("unit", "system", "total"),
    [
        ("echo ok 1; echo ok 2", "def test_a(): pass", "3 passed, 0 failed"),
        ("echo ok 1; echo not ok 2; exit 1", "def test_a(): pass", "2 passed, 1 failed"),
        ("echo ok 1; exit 23", "def test_a(): pass", "2 passed, 1 failed"),
        ("echo ok 1", "def test_a(): assert False", "1 passed, 1 failed"),
        ("echo ok 1", "import absent", "1 passed, 1 failed"),
        ("echo ok 1", "", "1 passed, 1 failed"),
    ],
)
def test_the_count_hides_no_failure(tmp_path, unit, system, total):
    (tmp_path / "unit").write_text(f"#!/bin/sh\n{unit}\n")
    (tmp_path / "unit").chmod(0o700)
    (tmp_path / "test_sample.py").write_text(system)
    status = 0 if total.endswith(" 0 failed") else 1
    done = run(sys.executable, TOOLS / "run_tests.py", "./unit", "--", cwd=tmp_path, status=status)
    assert done.stdout.splitlines()[-1] == total


def test_the_readme_leads_to_every_page():
    listed = re.findall(r"\| \[docs/(.*?)\]", (ROOT / "README.md").read_text())
    assert sorted(listed) == sorted(page.name for page in (ROOT / "docs").glob("*.md"))
