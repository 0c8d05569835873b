"""Runs cmocka programs and then pytest, and ends with one line that counts them all.

Usage: run_tests.py [UNIT_PROGRAM]... -- [PYTEST_ARGUMENT]...
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def reconcile(tally: Counter[str], status: int) -> Counter[str]:
    """A run can fail outside any test: by crashing, leaking, or finding nothing to do."""
    if not tally["failed"] and (status != 0 or not tally["passed"]):
        tally["failed"] = 1
    return tally


def run_unit(program: str) -> Counter[str]:
    done = subprocess.run(
        [program],
        env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    lines = done.stdout.splitlines()
    tally = Counter(
        passed=sum(line.startswith("ok ") for line in lines),
        failed=sum(line.startswith("not ok ") for line in lines),
    )
    reconcile(tally, done.returncode)
    print(f"{done.stdout}{program}: FAILED" if tally["failed"] else f"{program}: ok", flush=True)
    return tally


def outcome(case: ElementTree.Element) -> str:
    marks = {child.tag for child in case}
    if marks & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in marks else "passed"


def print_figures(cases: list[ElementTree.Element]) -> None:
    """Whatever tests have measured, and given to record_property."""
    for case in cases:
        figures = [f"{each.get('name')}: {each.get('value')}" for each in case.iter("property")]
        if figures:
            print(f"{case.get('name')}: {'; '.join(figures)}")


def run_pytest(arguments: list[str]) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.xml")
        command = [sys.executable, "-m", "pytest", f"--junitxml={results}", *arguments]
        status = subprocess.run(command, check=False).returncode
        cases = list(ElementTree.parse(results).iter("testcase")) if results.exists() else []
        print_figures(cases)
        return reconcile(Counter(map(outcome, cases)), status)


def main(arguments: list[str]) -> int:
    split = arguments.index("--")
    total: Counter[str] = Counter()
    for program in arguments[:split]:
        total += run_unit(program)
    total += run_pytest(arguments[split + 1 :])
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
