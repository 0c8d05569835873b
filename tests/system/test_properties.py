"""Random tables against a naive reading of them, and through each writer and back.

A test's id ends in its seed.
"""

import json
import random
import struct
from dataclasses import dataclass, field
from itertools import pairwise

import elf_maker as make
import pytest
from elf_maker import TEXT, Section, block, sleb, uleb
from emit_kit import (
    SFRAME_CPUS,
    assert_round_trip,
    emit,
    emit_sframe,
    listing,
    sframe_view,
    whole_view,
)
from harness import unspool
from snapshots import write
from sym_kit import sym_text

AMD64 = SFRAME_CPUS["amd64"]
NAMES = (*AMD64.by_dwarf_number, "rip")
RBP, RSP, RIP = 6, 7, 16
SEEDS = [0, 1, 2, 3, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(4, 50))]


@pytest.fixture(params=SEEDS)
def dice(request):
    return random.Random(request.param)


def extents(dice, count):
    """Functions, which may touch or lie pages apart."""
    end = TEXT
    for _ in range(count):
        start = end + dice.choice([0, 0, 1, 15, dice.randrange(300), dice.randrange(20_000)])
        end = start + dice.choice([1, dice.randint(2, 40), dice.randint(2, 400)])
        yield range(start, end)


def probes(functions):
    return sorted({at for code in functions for at in range(code.start - 1, code.stop + 1)})


# Unwind rules


def instruction(dice, state, data_unit, is_wild):
    """Returns its bytes, and does to `state` what they mean. Only wild ones need DWARF."""
    saved = dice.choice([RBP, RBP, 3, 12, 15, RIP] if is_wild else [RBP, 3, 12])
    base = dice.choice([RSP, RSP, RBP, 10] if is_wild else [RSP, RBP])
    n = dice.choice([dice.randint(1, 15), dice.randint(1, 15), dice.randint(1, 50_000)])
    name, unit = NAMES[saved], data_unit
    choices = [
        (b"\x0c" + uleb(base) + uleb(n), {"base": base, "offset": n}),
        (b"\x12" + uleb(base) + sleb(-n), {"base": base, "offset": -n * unit}),
        (b"\x0d" + uleb(base), {"base": base}),
        (b"\x0e" + uleb(n), {"offset": n}),
        (b"\x13" + sleb(n), {"offset": n * unit}),
        (bytes([0x80 | saved]) + uleb(n), {name: f"[cfa{n * unit:+}]"}),
        (b"\x05" + uleb(saved) + uleb(n), {name: f"[cfa{n * unit:+}]"}),
        (b"\x11" + uleb(saved) + sleb(-n), {name: f"[cfa{-n * unit:+}]"}),
        (bytes([0xC0 | saved]), {name: AFTER_A_CALL.get(name)}),
        (b"\x06" + uleb(saved), {name: AFTER_A_CALL.get(name)}),
        (b"\x2e" + uleb(n), {}),
        (b"\0", {}),
    ]
    wild = [
        (b"\x07" + uleb(saved), {name: "undefined"}),
        (b"\x09" + uleb(saved) + uleb(9), {name: "r9+0"}),
        (b"\x14" + uleb(saved) + uleb(n), {name: f"cfa{n * unit:+}"}),
        (b"\x15" + uleb(saved) + sleb(-n), {name: f"cfa{-n * unit:+}"}),
        (b"\x10" + uleb(saved) + block(b"\x77" + sleb(-n)), {name: f"[rsp{-n:+}]"}),
        (b"\x16" + uleb(saved) + block(b"\x76" + sleb(n) + b"\6"), {name: f"(rbp+{n} deref)"}),
    ]
    code, changes = dice.choice(choices + wild * is_wild)
    state.update(changes)
    return code


AFTER_A_CALL = {"base": RSP, "offset": 8, "rip": "[cfa-8]"}


def rule_in(state):
    saved = {name: state[name] for name in NAMES if state.get(name)}
    if saved["rip"] == "undefined":
        return "outermost"
    return f"{NAMES[state['base']]}{state['offset']:+}", saved


def cfi_program(dice, code, data_unit, is_wild, truth):
    """Notes in `truth` the rule at each address."""
    program, state, remembered, at = b"", dict(AFTER_A_CALL), [], code.start
    while at < code.stop:
        for _ in range(dice.randrange(4)):
            if (roll := dice.random()) < 0.1:
                program += b"\x0a"
                remembered.append(dict(state))
            elif roll < 0.25 and remembered:
                program += b"\x0b"
                state = remembered.pop()
            else:
                program += instruction(dice, state, data_unit, is_wild)
        step = min(dice.choice([1, dice.randint(1, 63)]), code.stop - at)
        truth.update(dict.fromkeys(range(at, at + step), rule_in(state)))
        at += step
        if at < code.stop:
            sized = (struct.pack(f, op, step) for op, f in enumerate(["BB", "<BH", "<BI"], 2))
            program += dice.choice([bytes([0x40 | step]), struct.pack("<BQ", 1, at), *sized])
    return program


def random_rules(dice, path, wildness):
    functions, truth, unit = list(extents(dice, 150)), {}, dice.choice([-8, -4, -1])
    entries = [
        (code.start, len(code), cfi_program(dice, code, unit, dice.random() < wildness, truth))
        for code in functions
    ]
    dice.shuffle(entries)
    table = make.debug_frame(entries, b"\x0c\x07\x08\x90" + uleb(-8 // unit), data_unit=unit)
    names = make.symbols(b"\0f\0", [(1, code.start, len(code)) for code in functions])
    write(path, make.elf(bytes(functions[-1].stop - TEXT), *names, table))
    return {at: truth.get(at) for at in probes(functions)}


def assert_has_rules(rows, truth):
    for at, rule in truth.items():
        row = rows.at(at)
        found = row and ("outermost" if row["outermost"] else (row["cfa"], row["registers"]))
        assert found == rule, hex(at)


def test_rules_are_what_the_programs_say_and_survive_each_table(tmp_path, dice):
    truth = random_rules(dice, binary := tmp_path / "app", wildness=0.5)
    assert_has_rules(rows := listing(binary), truth)
    emitted = emit(binary, tmp_path / "table", "debug-frame")
    assert emitted.report == ""
    assert_round_trip(rows, emitted, whole_view)
    for version in 1, 2, 3:
        emitted = emit_sframe(binary, tmp_path / "table", version)
        kept = assert_round_trip(rows, emitted, sframe_view(AMD64))
        assert len(kept.items) > len(rows.items) / 4


def test_rules_survive_a_breakpad_file(tmp_path, dice):
    truth = random_rules(dice, binary := tmp_path / "app", wildness=0)
    assert_has_rules(listing(emit(binary, tmp_path / "app.sym", "sym").path), truth)


# Lines and inlined calls

FILES = [f"/src/{name}.c" for name in ("a", "b b", "é", "d/e")]


@dataclass
class Scope:
    """A function, or a call that was inlined."""

    name: str
    ranges: list
    site: tuple = ()  # of a call: the file's number and the line
    calls: list = field(default_factory=list)

    def holds(self, address):
        return any(address in code for code in self.ranges)


def pieces(dice, code, most):
    cuts = {code.start, code.stop, *dice.choices(code, k=dice.randrange(most))}
    return [range(*pair) for pair in pairwise(sorted(cuts))]


def some_place(dice):
    return dice.randrange(len(FILES)), dice.choice([1, 7, 8, 9, dice.randint(1, 2**31 - 1)])


def some_name(dice):
    """A long one is stored as pieces of others."""
    words = dice.choices(
        ["std::vector<row>", "table::", "é", ", ", "x"], k=dice.choice([0, 3, 150])
    )
    return f"f{''.join(words)}{dice.randrange(20)}"


def some_scope(dice, ranges, depth):
    scope = Scope(some_name(dice), ranges, some_place(dice))
    shares = [[] for _ in range(dice.randint(1, 3))]
    for part in (part for code in ranges for part in pieces(dice, code, 4)):
        dice.choice([*shares, []]).append(part)
    scope.calls = [some_scope(dice, share, depth - 1) for share in shares if share and depth]
    return scope


def random_source(dice):
    """The functions, and for each its rows of (addresses, file, line)."""
    functions = [some_scope(dice, [code], dice.randrange(6)) for code in extents(dice, 40)]
    return [
        (f, [(part, *some_place(dice)) for part in pieces(dice, *f.ranges, 40)]) for f in functions
    ]


def places_at(source, address):
    """Innermost first."""
    for scope, rows in source:
        if not scope.holds(address):
            continue
        (innermost,) = (place for code, *place in rows if address in code)
        places = []
        while scope:
            call = next((call for call in scope.calls if call.holds(address)), None)
            file, line = call.site if call else innermost
            places.insert(0, (scope.name, FILES[file], line))
            scope = call
        return places
    return [(None, None, None)]


def assert_has_places(path, source):
    addresses = probes(scope.ranges[0] for scope, _ in source)
    done = unspool("lookup", "--json", path, "-", input="\n".join(map(hex, addresses)))
    assert done.stderr == ""
    for at, found in zip(addresses, map(json.loads, done.stdout.splitlines()), strict=True):
        places = [(p["function"], p["file"], p["line"]) for p in [*found["inlines"], found]]
        assert places == places_at(source, at), hex(at)


def sequence(dice, rows, line_base, line_range):
    """Gets to each row by any of the ways there are, sometimes past a row that covers nothing."""
    at, line = rows[0][0].start, 1
    program = make.set_address(at)
    for code, file, wanted in rows:
        step, rise = dice.randint(0, min(3, code.start - at)), dice.randrange(line_range)
        gap = code.start - at - step
        ways = [b"\2" + uleb(gap), struct.pack("<BH", 9, gap), make.set_address(at + gap)]
        if gap >= (constant := (255 - 13) // line_range):
            ways.append(b"\x08\2" + uleb(gap - constant))
        program += dice.choice(ways) + b"\4" + uleb(file + 1) + dice.choice([b"", b"\6", b"\5\7"])
        program += b"\1" * (step == 0 and dice.random() < 0.2)
        program += b"\3" + sleb(wanted - line - line_base - rise)
        program += bytes([13 + rise + line_range * step])
        at, line = code.start, wanted
    return program + b"\2" + uleb(rows[-1][0].stop - at) + make.END_SEQUENCE


def as_dwarf(dice, source):
    strings, ranges = bytearray(), bytearray()

    def put(section, contents):
        section += contents
        return len(section) - len(contents)

    def entry(scope, is_call):
        name, (file, line) = put(strings, scope.name.encode() + b"\0"), scope.site
        listed = put(ranges, make.range_list((code.start, code.stop) for code in scope.ranges))
        own = make.inlined(name, listed, file + 1, line)
        own = own if is_call else make.function(name, scope.ranges[0].start, len(scope.ranges[0]))
        return own + b"".join(entry(call, True) for call in scope.calls) + b"\0"

    size, info, lines = source[-1][0].ranges[0].stop - TEXT, b"", bytearray()
    shuffled = dice.sample(source, len(source))
    for unit in shuffled[::3], shuffled[1::3], shuffled[2::3]:
        shape = dice.randint(-5, 0), dice.randint(1, 14)
        program = b"".join(sequence(dice, rows, *shape) for _, rows in unit)
        at = put(lines, make.line_program([file.encode() for file in FILES], program, *shape))
        info += make.unit(b"".join(entry(scope, False) for scope, _ in unit), size, at)
    parts = {"info": info, "line": lines, "str": strings, "ranges": ranges}
    sections = (Section(f".debug_{name}", contents) for name, contents in parts.items())
    return make.elf(bytes(size), make.ABBREVIATIONS, *sections)


def as_sym(dice, source):
    records = [f"FILE {n} {file}" for n, file in enumerate(FILES)]

    def add_calls(scope, depth):
        for call in scope.calls:
            origin, (file, line) = len(records), call.site
            spans = " ".join(f"{code.start:x} {len(code):x}" for code in call.ranges)
            records.append(f"INLINE_ORIGIN {origin} {call.name}")
            records.append(f"INLINE {depth} {line} {file} {origin} {spans}")
            add_calls(call, depth + 1)

    for scope, rows in source:
        records.append(f"FUNC {scope.ranges[0].start:x} {len(scope.ranges[0]):x} 0 {scope.name}")
        records.extend(f"{code.start:x} {len(code):x} {line} {file}" for code, file, line in rows)
        add_calls(scope, 0)
    return sym_text("\n".join(dice.sample(records, len(records)))).encode()


def test_places_are_what_dwarf_says_and_survive_a_breakpad_file(tmp_path, dice):
    source = random_source(dice)
    assert_has_places(binary := write(tmp_path / "app", as_dwarf(dice, source)), source)
    assert_has_places(emit(binary, tmp_path / "app.sym", "sym").path, source)


def test_places_are_what_a_breakpad_file_says(tmp_path, dice):
    source = random_source(dice)
    assert_has_places(write(tmp_path / "app.sym", as_sym(dice, source)), source)
