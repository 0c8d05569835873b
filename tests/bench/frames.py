"""Reads each program's backtraces into one form, and stops a benchmark whose sides disagree."""

import json
import re
import sys
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

Call = tuple[int, int]  # an address, and a line or 0. Inlined calls share their frame's address.
Stacks = dict[int, list[Call]]  # by thread


def calls_in(frames: list[Any], address: str) -> list[Call]:
    return [
        (int(frame[address], 16), place["line"] or 0)
        for frame in frames
        for place in [*(frame["inlines"] or ()), frame]
    ]


def of_unspool(report: str | bytes, address: str = "pc") -> Stacks:
    threads = json.loads(report)["threads"]
    return {thread["thread_id"]: calls_in(thread["frames"], address) for thread in threads}


def offsets_of_unspool(report: str) -> Stacks:
    """rust-minidump gives no pc, only the address that it looked up."""
    return of_unspool(report, "offset")


def of_rust_minidump(report: str) -> Stacks:
    """Leaves out what it finds beyond `_start`. A Breakpad file cannot say that the stack ends
    there, so it scans on, and takes a stray pointer or two for frames."""
    stacks = {}
    for thread in json.loads(report)["threads"]:
        frames = thread["frames"]
        names = [frame["function"] for frame in frames]
        end = names.index("_start") + 1 if "_start" in names else len(frames)
        stacks[thread["thread_id"]] = calls_in(frames[:end], "offset")
    return stacks


def of_eu_stack(text: str) -> Stacks:
    call = re.compile(r"^#\d+ +(0x\w+).*(?:\n +\S+?:(\d+))?", re.MULTILINE)
    return {
        int(thread.split(":")[0]): [
            (int(pc, 16), int(line or 0)) for pc, line in call.findall(thread)
        ]
        for thread in text.split("\nTID ")[1:]
    }


def of_gdb(text: str) -> Stacks:
    call = re.compile(r"^#\d+ +(0x\w+) .*?(?: at \S+:(\d+))?$", re.MULTILINE)
    _, *parts = re.split(r"^Thread \d+ .*LWP (\d+).*", text, flags=re.MULTILINE)
    return {
        int(thread): [(int(pc, 16), int(line or 0)) for pc, line in call.findall(calls)]
        for thread, calls in zip(parts[::2], parts[1::2], strict=True)
    }


def of_unwinder(line: str) -> Stacks:
    """A thread's id and its pcs."""
    thread, *pcs = line.split()
    return {int(thread): [(int(pc, 16), 0) for pc in pcs]}


def agreed(peer: str, ours: Iterable[Stacks], theirs: Iterable[Stacks]) -> int:
    """Returns the number of frames compared, inlined calls included."""
    count = 0
    for our, their in zip(ours, theirs, strict=True):
        for thread in our.keys() | their.keys():
            calls = zip_longest(our.get(thread, []), their.get(thread, []))
            for depth, (a, b) in enumerate(calls):
                if a != b:
                    sys.exit(f"{peer} disagrees at frame {depth} of thread {thread}: {b}, not {a}")
                count += 1
    if count == 0:
        sys.exit(f"there were no frames to compare with {peer}")
    return count
