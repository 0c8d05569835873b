"""A pytest plugin that keeps the files which tests give to `unspool`, a command's as one input.

They go to RECORDINGS/TEST_FILE/COMMAND-HASH.
"""

import hashlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import UNSPOOL
from members import Member, join

LARGEST = 1 << 20  # before shrinking
MOST_OF_A_FOLDER = 8
OPTIONS_WITH_A_VALUE = {"--at", "--cache", "--emit", "--only", "--output"}
NAMES = {"--symbols": "symbols/{}", "--attach": "{}", "--grouping-rules": "rules"}


def files_at(word: str) -> list[Path]:
    path = Path(word)
    found = sorted(path.rglob("*")) if os.path.isdir(path) else [path]
    usable = [p for p in found if os.path.isfile(p) and os.access(p, os.R_OK)]
    return [p for p in usable if p.stat().st_size <= LARGEST][:MOST_OF_A_FOLDER]


def attachment_name(path: Path) -> str:
    """The command takes a JIT's file under any name, and the server knows it by its name."""
    return "jit-1.dump" if path.read_bytes()[:4] in (b"DTiJ", b"JiTD") else "perf-1.map"


def inputs_of(words: Iterator[str]) -> list[bytes]:
    subjects: list[Path] = []
    others: list[Member] = []
    for word in words:
        if word in OPTIONS_WITH_A_VALUE:
            next(words, "")
        elif word in NAMES:
            for path in files_at(next(words, "")):
                name = attachment_name(path) if word == "--attach" else ascii(path.name)[1:-1]
                others.append((NAMES[word].format(name), path.read_bytes()))
        else:
            subjects += files_at(word)
    return [join(subject.read_bytes(), others) for subject in subjects]


def record(command: list[str]) -> None:
    if command[0] != str(UNSPOOL) or command[1:2] not in (["walk"], ["lookup"], ["tables"]):
        return
    test_file = Path(os.environ["PYTEST_CURRENT_TEST"].partition("::")[0]).stem
    folder = Path(os.environ["RECORDINGS"], test_file)
    folder.mkdir(parents=True, exist_ok=True)
    for whole in inputs_of(iter(command[2:])):
        (folder / f"{command[1]}-{hashlib.sha1(whole).hexdigest()}").write_bytes(whole)


def pytest_configure() -> None:
    run = subprocess.run

    def record_and_run(command: list[str], **options: Any) -> Any:
        record([str(word) for word in command])
        return run(command, **options)

    subprocess.run = record_and_run  # type: ignore[assignment]
