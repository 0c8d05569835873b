"""Looks into binaries, and asks the CLI about all of their code."""

import json
import re

from harness import run, unspool, walk
from stacks import places


def sections(binary):
    """Each name's (address, offset in the file, size)."""
    listing = run("readelf", "--sections", "--wide", binary).stdout
    found = re.findall(r"\] (\S+) +\w+ +(\w{8,}) (\w+) (\w+)", listing)
    return {name: tuple(int(n, 16) for n in numbers) for name, *numbers in found}


def symbol_addresses(binary):
    lines = run("nm", "--defined-only", binary).stdout.splitlines()
    return {name: int(address, 16) for address, _, name in (s.split(maxsplit=2) for s in lines)}


def code_addresses(binary, step=1):
    start, _, size = sections(binary)[".text"]
    return range(start, start + size, step)


def look_up(binary, addresses, *symbols):
    """The places at each address, as `stacks.places` gives them, and what was warned of."""
    options = [word for path in symbols for word in ("--symbols", path)]
    done = unspool("lookup", "--json", *options, binary, "-", input="\n".join(map(hex, addresses)))
    answers = [places({"frames": [json.loads(line)]}) for line in done.stdout.splitlines()]
    assert len(answers) == len(addresses)
    return answers, done.stderr


def stack_of(dump, *symbols):
    """The crashing thread's places, from a walk that must be whole and free of warnings."""
    report = walk(dump, *symbols)
    assert (report["warnings"], report["crashing_thread"]["stop_reason"]) == ([], "end_of_stack")
    return places(report["crashing_thread"])
