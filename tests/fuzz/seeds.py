"""Makes every target's seeds: what the system tests give to `unspool`, and some more."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import file_seeds
import made_up_seeds
import text_seeds
from harness import ROOT, run
from members import Member, join, split
from shrinking import shrunk

LARGEST = 96 << 10
MOST_OF_A_SOURCE = 150

# A live process leaves other addresses and times in every run. All else comes out the same.
LIVE, STEADY = "live", "steady"

TESTS_WITH_STEADY_MODULES = "cfi", "exidx", "tables", "breakpad_files"
RECORDED_TESTS = {
    STEADY: ["other_systems", "breakpad_rules"],
    LIVE: [
        *("bad_input", "formats", "modules", "walk", "hard_stacks", "sentry_events"),
        *("jit_images", "jit_libunwind", "jit_perf_files", "dwarf_code", "dwarf_damage"),
        *TESTS_WITH_STEADY_MODULES,
    ],
}
Recipe = Callable[[Path], Iterator[bytes]]
FILE_RECIPES: dict[Recipe, str] = {
    file_seeds.crashes_on_each_cpu: LIVE,
    file_seeds.dwarf_forms: STEADY,
    file_seeds.dwarf_supplement: LIVE,
    file_seeds.generated_code_on_other_cpus: LIVE,
    file_seeds.programs_for_each_cpu: STEADY,
    file_seeds.unusual_tables: STEADY,
    file_seeds.breakpad_families: STEADY,
    made_up_seeds.cores: STEADY,
    made_up_seeds.json_snapshots: STEADY,
    made_up_seeds.expressions: STEADY,
    made_up_seeds.long_names: STEADY,
}
TEXT_RECIPES: dict[Recipe, str] = {
    text_seeds.forms: "multipart",
    text_seeds.envelopes: "envelope",
    text_seeds.events: "sentry",
    text_seeds.perf_files: "jit",
    text_seeds.symbolications: "sym",
    text_seeds.replies: "replies",
    text_seeds.queries: "query",
    text_seeds.names: "names",
}


@dataclass
class Seed:
    target: str
    nature: str
    contents: bytes


def snapshot_target(file: bytes) -> str | None:
    if file[:4] in (b"MDMP", b"PMDM"):
        return "minidump"
    if file[:4] == b"\x7fELF":
        return "core" if file[16:18] in (b"\4\0", b"\0\4") else None
    if file[:7] == b"MODULE ":
        return None
    return "sentry" if b'"instruction_addr"' in file else "json"


def module_targets(file: bytes, source: str) -> list[str]:
    if file[:4] != b"\x7fELF":
        return ["sym", "index"] if source == "long_names" else ["sym"]
    if "dwarf" in source:
        return ["dwarf"]
    if b".sframe" in file:
        return ["sframe"]
    tables = "exidx" if b".ARM.exidx" in file or source == "test_exidx" else "cfi"
    return [tables, "code"] if source == "programs_for_each_cpu" else [tables]


def with_less_memory(snapshot: bytes) -> bytes:
    """A JSON snapshot is read much the same without most of its base64."""
    try:
        document = json.loads(snapshot)
        for piece in document["memory"]:
            piece["base64"] = piece["base64"][:256]
    except (ValueError, KeyError, TypeError, RecursionError):
        return snapshot
    return json.dumps(document).encode()


def sort_out(members: list[Member], source: str, nature: str, folder: Path) -> Iterator[Seed]:
    """One input serves each target that reads a part of it."""
    (_, first), *others = ((name, shrunk(contents)) for name, contents in members)
    symbols = [member for member in others if member[0].startswith("symbols/")]
    rest = [member for member in others if member not in symbols]
    if not (target := snapshot_target(first)):
        nature = STEADY if source.removeprefix("test_") in TESTS_WITH_STEADY_MODULES else nature
        for target in module_targets(first, source):
            yield Seed(target, nature, join(first, symbols))
    elif "jit" in source or "generated" in source:
        yield Seed("jit", nature, join(first, rest))
    else:
        yield Seed(target, nature, join(with_less_memory(first), rest))
        if symbols or source == "test_hard_stacks":
            yield Seed("walk", nature, join(first, others))
        for _, contents in symbols:
            if contents.startswith(b"MODULE "):
                yield Seed("sym", nature, contents)
        if len(symbols) == 1 and len(first) < LARGEST // 3:
            index = file_seeds.index_of([symbols[0][1]], folder)
            yield Seed("index", nature, join(first, [("index", index or b"")]))
    if target in ("dwarf", "index") and (
        index := file_seeds.index_of([first, *(s for _, s in symbols)], folder)
    ):
        yield Seed("index", nature, index)


def record_tests(names: list[str], folder: Path) -> None:
    files = [ROOT / "tests" / "system" / f"test_{name}.py" for name in names]
    options = "-p", "recorder", "-m", "not large and not soak", f"--basetemp={folder / 'pytest'}"
    paths = f"{ROOT}/tests/fuzz:{ROOT}/tests/system"
    environment = os.environ | {"RECORDINGS": str(folder), "PYTHONPATH": paths}
    done = run(
        sys.executable,
        "-m",
        "pytest",
        "-q",
        *options,
        *files,
        status=None,
        timeout=900,
        env=environment,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def from_tests(nature: str, names: list[str], folder: Path) -> list[Seed]:
    record_tests(names, folder)
    return [
        seed
        for source in (f"test_{name}" for name in names)
        for path in sorted((folder / source).iterdir())[:MOST_OF_A_SOURCE]
        for seed in sort_out(split(path.read_bytes()), source, nature, folder)
    ]


def from_recipe(recipe: Recipe, folder: Path) -> list[Seed]:
    if recipe in TEXT_RECIPES:
        return [Seed(TEXT_RECIPES[recipe], STEADY, contents) for contents in recipe(folder)]
    return [
        seed
        for whole in recipe(folder)
        for seed in sort_out(split(whole), recipe.__name__, FILE_RECIPES[recipe], folder)
    ]


def make_seeds(output: Path, scratch: Path) -> None:
    """Fills OUTPUT/TARGET/live and OUTPUT/TARGET/steady."""

    def room(name: str) -> Path:
        (scratch / name).mkdir(parents=True)
        return scratch / name

    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        tests = sorted(RECORDED_TESTS.items())
        work = [pool.submit(from_tests, nature, names, room(nature)) for nature, names in tests]
        work += [pool.submit(from_recipe, r, room(r.__name__)) for r in FILE_RECIPES | TEXT_RECIPES]
    shutil.rmtree(output, ignore_errors=True)
    for seed in (seed for job in work for seed in job.result() if len(seed.contents) <= LARGEST):
        folder = output / seed.target / seed.nature
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(seed.contents).hexdigest()).write_bytes(seed.contents)
    shutil.rmtree(scratch)
