"""Symbols made in advance, in the form that each program reads fastest."""

from collections.abc import Sequence
from pathlib import Path

from inputs import Crashes, debug_file_of
from measuring import PEERS, UNSPOOL, output_of, timed


def indexes(snapshots: Sequence[Path], cache: Path) -> list[Path]:
    """Fills the cache with those that the snapshots need."""
    timed([UNSPOOL, "walk", "--json", "--cache", cache, *snapshots])
    return sorted(cache.glob("*.index"))


def breakpad_symbols(crashes: Crashes, folder: Path) -> Path:
    """Not by `--store`, which files a library under its soname: a dump has the file's name."""
    for binary in crashes.binaries:
        files = [path for path in (binary, debug_file_of(binary)) if path.exists()]
        text = output_of([PEERS / "dump_syms", "--inlines", *files])
        debug_id = text.split(maxsplit=4)[3]
        place = folder / binary.name / debug_id
        place.mkdir(parents=True)
        (place / f"{binary.name}.sym").write_text(text)
    return folder
