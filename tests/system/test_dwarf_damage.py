"""DWARF that no compiler writes costs little work, and only its own part of the answers."""

import pytest
from dwarf_kit import look_up
from harness import unspool
from table_kit import TEXT, assemble

ROOT_WITH_LINES = "1, 0x11, 1, 0x10, 0x17, 0, 0"  # abbreviation 1: a unit and its line program
SIZED = "0x11, 1, 0x12, 0xb"  # an address, and a size in a byte
END_SEQUENCE = ".byte 0, 1, 1"


def with_length(text):
    return f".long 9f - 8f\n8:\n{text}\n9:"


def sequence(start, size, line):
    return f"""
        .byte 0, 9, 2; .quad {TEXT + start}
        .byte 3; .sleb128 {line - 1}
        .byte 1, 2; .uleb128 {size}
        {END_SEQUENCE}
    """


def written(path, abbreviations, entries, program="", lists='.asciz "", "a.c", "", "", "", ""'):
    """Nameless code with one unit, whose line program's special opcodes start at 10."""
    header = f"""
        .short 3; .long 3f - 2f
        2: .byte 1, 1, 0, 1, 10,  0, 1, 1, 1, 1, 0, 0, 0, 1
        {lists}
        3:
    """
    source = f"""
        .text; .fill 0x4000, 1, 0x90
        .section .debug_abbrev; .byte {", ".join(abbreviations)}, 0
        .section .debug_line; {with_length(header + program)}
        .section .debug_info; 0: {with_length(f".short 4; .long 0; .byte 8; {entries}")}
    """
    return assemble(path, "x86_64-linux-gnu", source)


def test_one_long_entry_is_not_read_again_for_every_other(tmp_path):
    origin = "2, 0x2e, 0, 3, 8, 0, 0"
    function = f"3, 0x2e, 0, 3, 8, 0x31, 0x13, {SIZED}, 0, 0"
    entries = ".byte 1; .long 0; 5: .byte 2; .fill 100000, 1, 'x'; .byte 0\n" + "".join(
        f'.byte 3; .asciz "f{n}"; .long 5b - 0b; .quad {TEXT + n}; .byte 1\n' for n in range(500)
    )
    program = written(
        tmp_path / "app", [ROOT_WITH_LINES, origin, function], entries, sequence(0, 500, 7)
    )
    (first, last), complaints = look_up(program, [TEXT, TEXT + 499])
    assert (first[0][:3], last[0][:3]) == (("f0", "a.c", 7), ("f499", "a.c", 7))
    assert "read in part" in complaints


def test_a_path_is_paid_for_by_the_length_of_its_parts(tmp_path):
    count = 1000
    lists = f'.asciz "{"a/../" * 800}", ""\n' + '.asciz "a.c"; .byte 1, 0, 0\n' * count + ".byte 0"
    rows = "".join(f".byte 4; .uleb128 {n + 1}; .byte 11\n" for n in range(count))
    program = f".byte 0, 9, 2; .quad {TEXT}\n{rows} .byte 2, 1; {END_SEQUENCE}"
    program = written(tmp_path / "app", [ROOT_WITH_LINES], ".byte 1; .long 0", program, lists)
    (first, last), complaints = look_up(program, [TEXT + 1, TEXT + count])
    assert (first[0][1], last[0][1]) == ("a.c", "")
    assert "read in part" in complaints


def test_folded_code_is_claimed_only_at_its_start(tmp_path):
    """Or else each piece that other sequences cut it into would search all of its rivals."""
    function = f"2, 0x2e, 0, 3, 8, 0x3b, 0xb, {SIZED}, 0, 0"
    entries = f'.byte 1; .long 0; .byte 2; .asciz "f"; .byte 20; .quad {TEXT + 2}; .byte 1'
    program = sequence(0, 8, 10) + sequence(0, 8, 20) + sequence(1, 1, 30)
    program = written(tmp_path / "app", [ROOT_WITH_LINES, function], entries, program)
    answers, _ = look_up(program, range(TEXT, TEXT + 3))
    assert [answer[0][2] for answer in answers] == [10, 30, 10]


def test_a_string_in_place_of_a_number_gives_the_same_answer_each_time(tmp_path):
    function, call = f"2, 0x2e, 1, {SIZED}, 0, 0", f"3, 0x1d, 0, {SIZED}, 0x59, 8, 0, 0"
    code = f".quad {TEXT}; .byte 1"
    entries = f'.byte 1; .long 0; .byte 2; {code}; .byte 3; {code}; .asciz "line"'
    abbreviations = [ROOT_WITH_LINES, function, call]
    program = written(tmp_path / "app", abbreviations, entries, sequence(0, 1, 7))
    first, second = (
        unspool("lookup", "--json", "--cache", tmp_path / cache, program, hex(TEXT)).stdout
        for cache in "12"
    )
    assert first == second


@pytest.mark.parametrize("garbage", [".fill 8, 1, 0", ".byte 0, 2, 0x55, 0"])
def test_damage_to_a_line_program_costs_the_rest_of_its_sequence(tmp_path, garbage):
    first = sequence(0, 4, 10).replace(END_SEQUENCE, f"{garbage}; .byte 1, 2, 4; {END_SEQUENCE}")
    program = written(
        tmp_path / "app", [ROOT_WITH_LINES], ".byte 1; .long 0", first + sequence(8, 4, 20)
    )
    answers, complaints = look_up(program, [TEXT, TEXT + 4, TEXT + 8])
    assert [answer[0][2] for answer in answers] == [10, None, 20]
    assert "read in part" in complaints


def test_a_line_program_that_does_not_end_is_damaged(tmp_path):
    endless = sequence(0, 4, 10).replace(END_SEQUENCE, "")
    program = written(tmp_path / "app", [ROOT_WITH_LINES], ".byte 1; .long 0", endless)
    (answer,), complaints = look_up(program, [TEXT])
    assert (answer[0][2], "read in part" in complaints) == (10, True)


def test_lines_end_where_their_unit_does(tmp_path):
    root = f"1, 0x11, 0, 0x10, 0x17, {SIZED}, 0, 0"
    entries = f".byte 1; .long 0; .quad {TEXT}; .byte 4"
    program = written(tmp_path / "app", [root], entries, sequence(0, 0x1000, 10))
    answers, _ = look_up(program, [TEXT + 3, TEXT + 4])
    assert [answer[0][2] for answer in answers] == [10, None]
