"""Shows how the time for a crash depends on cores, on a binary's size and on the modules held."""

import base64
import io
import json
import random
import statistics
import struct
import sys
import tarfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import drivers
import prepared
from daemon import Server
from inputs import (
    LIBRARIES,
    SNAPSHOTS,
    Crashes,
    build_id_of,
    debug_file_of,
    inlined_crashes,
    python_crashes,
)
from loading import ingest, wait_for_backlog
from made_up import Program
from measuring import figure, in_turn, output_of, print_table, ratio, scratch_folder, spread

ROUNDS, SECONDS = 5, 0.5
DEPTH = 50
BASE, STACK = 0x7F00_0000_0000, 0x7FFC_0000_0000
FEW_MODULES, MANY_MODULES, BUSY_MODULES = 10, 10_000, 1_000
ARCHIVED = 250  # modules in one upload


def cores_row(crashes: Crashes, cache: Path) -> list[str]:
    """Two processes share nothing, so they show what the machine's second core is worth."""
    dumps = crashes.minidumps
    indexes = prepared.indexes(dumps[:1], cache)
    single, double = (drivers.in_process(indexes, dumps, threads) for threads in (1, 2))

    def side_by_side() -> float:
        with ThreadPoolExecutor(2) as pool:
            return sum(pool.map(single.rate, [SECONDS] * 2))

    one, two, apart = in_turn(
        ROUNDS, lambda: single.rate(SECONDS), lambda: double.rate(SECONDS), side_by_side
    )
    return [crashes.name, spread(one), spread(two), ratio(two, one), ratio(apart, one)]


def symbol_file_of(binary: Path) -> Path:
    return debug if (debug := debug_file_of(binary)).exists() else binary


def functions_of(binary: Path) -> dict[int, str]:
    """By their entry, where the return address is all that a frame holds."""
    lines = output_of(["nm", "--demangle", "--print-size", symbol_file_of(binary)]).splitlines()
    symbols = (line.split(maxsplit=3) for line in lines)
    return {
        int(words[0], 16): words[3]
        for words in symbols
        if len(words) == 4 and words[2] in "tTW" and "::" in words[3] and ".cold" not in words[3]
    }


def named_alike(functions: dict[int, str], models: dict[int, str]) -> list[int]:
    """One for each model, with a name as long, so that the reports are of about one size."""
    entries = random.Random(1).sample(sorted(functions), len(functions))
    by_length = {len(functions[entry]): entry for entry in entries}
    return [by_length[min(by_length, key=lambda n: abs(n - len(name)))] for name in models.values()]


def planted(binary: Path, entries: Sequence[int], folder: Path) -> tuple[drivers.Driver, float]:
    """Makes crashes among those functions. Returns their driver, and the KiB of a report."""
    rng, build_id = random.Random(1), build_id_of(binary)
    module = {
        "path": str(binary),
        "base": BASE,
        "size": binary.stat().st_size,
        "build_id": build_id,
    }
    stacks = [[BASE + at + 1 for at in rng.choices(entries, k=DEPTH)] for _ in range(SNAPSHOTS)]
    paths = [folder / f"{number}.json" for number in range(SNAPSHOTS)]
    folder.mkdir()
    for path, (pc, *returns) in zip(paths, stacks, strict=True):
        memory = base64.b64encode(struct.pack(f"<{DEPTH}Q", *returns, 0)).decode()
        snapshot = {
            "snapshot": 1,
            "arch": "amd64",
            "threads": [{"id": 1, "crashed": True, "registers": {"rip": pc - 1, "rsp": STACK}}],
            "memory": [{"address": STACK, "base64": memory}],
            "modules": [module],
        }
        path.write_text(json.dumps(snapshot))
    driver = drivers.in_process(prepared.indexes(paths[:1], folder.parent / binary.name), paths)
    reports = list(driver.results())
    for report, stack in zip(reports, stacks, strict=True):
        found = json.loads(report)["threads"][0]["frames"]
        if [int(frame["offset"], 16) + 1 for frame in found if frame["function"]] != stack:
            sys.exit(f"a stack in {binary.name} was not walked and named as it was made")
    return driver, statistics.mean(map(len, reports)) / 1024


def binary_sizes(folder: Path) -> None:
    small, huge = inlined_crashes().executable, (LIBRARIES / "librbd.so.1").resolve()
    few, many = functions_of(small), functions_of(huge)
    cases = [
        (small, list(few), f"its {len(few)}"),
        (huge, named_alike(many, few), f"{len(few)} with names as long"),
        (huge, list(many), f"any of {len(many):,}"),
    ]
    folder.mkdir()
    made = [planted(path, entries, folder / str(n)) for n, (path, entries, _) in enumerate(cases)]
    rates = in_turn(ROUNDS, *(partial(driver.rate, SECONDS) for driver, _ in made))
    times = [[1e6 / rate for rate in each] for each in rates]
    print_table(
        f"A stack of {DEPTH} frames in a small binary and in a huge one, in process",
        ["Binary", "Debug file MiB", "Functions", "Report KiB", "µs a crash", "Ratio"],
        [
            [
                binary.name,
                figure(symbol_file_of(binary).stat().st_size / 2**20),
                which,
                figure(kib),
                spread(each),
                ratio(each, times[0]),
            ]
            for (binary, _, which), (_, kib), each in zip(cases, made, times, strict=True)
        ],
    )


def upload_archive(server: Server, programs: Sequence[Program]) -> None:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for program in programs:
            text, entry = program.symbols(), tarfile.TarInfo(f"{program.name}.sym")
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text))
    reply = server.request("POST", "/api/v1/symbols?name=all.tar", archive.getvalue())
    if reply.status != 201:
        sys.exit(f"the modules were refused: {reply.body!r}")


def upload_all(server: Server, programs: Sequence[Program]) -> None:
    batches = [programs[at : at + ARCHIVED] for at in range(0, len(programs), ARCHIVED)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(partial(upload_archive, server), batches))
    wait_for_backlog(server)


def modules_held(folder: Path) -> None:
    names = [f"app::step{number}" for number in range(2 * DEPTH)]
    programs = [Program("app", names, str(build)) for build in range(MANY_MODULES)]
    rng = random.Random(1)
    stacks = [["app::step0", *rng.sample(names, DEPTH - 1)] for _ in range(SNAPSHOTS)]

    def crashes_among(count: int) -> list[Path]:
        paths = [folder / f"{count}-{number}.json" for number in range(BUSY_MODULES)]
        for number, path in enumerate(paths):
            path.write_bytes(programs[number % count].snapshot(stacks[number % SNAPSHOTS]))
        return paths

    def microseconds(server: Server, files: list[Path]) -> float:
        return 1e6 / ingest(server, server.token, files, "function:step0", SECONDS).rate

    folder.mkdir()
    with Server(folder / "few") as few, Server(folder / "many") as many:
        upload_all(few, programs[:FEW_MODULES])
        start = time.perf_counter()
        upload_all(many, programs)
        print(f"\n{MANY_MODULES:,} modules were taken in {figure(time.perf_counter() - start)} s")
        cases = [
            (few, FEW_MODULES, FEW_MODULES),
            (many, MANY_MODULES, FEW_MODULES),
            (many, MANY_MODULES, BUSY_MODULES),
        ]
        measures = [partial(microseconds, server, crashes_among(n)) for server, _, n in cases]
        times = in_turn(ROUNDS, *measures)
    print_table(
        f"A stack of {DEPTH} frames sent to `/submit`: stored, processed and searchable",
        ["Modules held", "Modules that crash", "µs a crash", "Ratio"],
        [
            [f"{held:,}", f"{crashing:,}", spread(each), ratio(each, times[0])]
            for (_, held, crashing), each in zip(cases, times, strict=True)
        ],
    )


def main(folder: Path) -> None:
    print_table(
        f"A second core, in process: crashes a second (quartiles of {ROUNDS} rounds)",
        ["Input", "One thread", "Two threads", "Ratio", "Ratio for two processes"],
        [cores_row(each, folder / each.name) for each in (python_crashes(), inlined_crashes())],
    )
    binary_sizes(folder / "binaries")
    modules_held(folder / "modules")


if __name__ == "__main__":
    with scratch_folder() as scratch:
        main(scratch)
