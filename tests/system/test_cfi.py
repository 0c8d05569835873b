"""DWARF call frame information: from assemblers where they can write it, and else built here."""

import struct

import pytest
from harness import compile_program, crash_to_minidump, functions, run, walk
from snapshots import write
from stacks import methods
from table_kit import (
    CPUS,
    GOT,
    TABLE,
    TEXT,
    Rules,
    assemble,
    elf_with,
    extents,
    in_words,
    without_section_headers,
)

# Each directive is followed by one byte of code, and the rule there.
DIRECTIVES = [
    (".cfi_def_cfa_offset 16", "rsp+16 rip=[cfa-8]"),
    (".cfi_offset rbx, -16", "rsp+16 rbx=[cfa-16] rip=[cfa-8]"),
    (".cfi_remember_state; .cfi_def_cfa rbp, 32", "rbp+32 rbx=[cfa-16] rip=[cfa-8]"),
    (".cfi_offset rbx, 24", "rbp+32 rbx=[cfa+24] rip=[cfa-8]"),
    (".cfi_register rbx, r9", "rbp+32 rbx=r9+0 rip=[cfa-8]"),
    (".cfi_undefined rbx", "rbp+32 rbx=undefined rip=[cfa-8]"),
    (".cfi_val_offset rbx, -40", "rbp+32 rbx=cfa-40 rip=[cfa-8]"),
    (".cfi_val_offset rbx, 40", "rbp+32 rbx=cfa+40 rip=[cfa-8]"),
    (".cfi_same_value rbx; .cfi_register rip, rdi", "rbp+32 rip=rdi+0"),
    (".cfi_restore rip; .cfi_def_cfa_register r12", "r12+32 rip=[cfa-8]"),
    (".cfi_def_cfa rsp, -16", "rsp-16 rip=[cfa-8]"),
    (".cfi_def_cfa_offset -24", "rsp-24 rip=[cfa-8]"),
    (".cfi_restore_state", "rsp+16 rbx=[cfa-16] rip=[cfa-8]"),
    (".cfi_offset 70, -64; .cfi_escape 0x05, 3, 4", "rsp+16 rbx=[cfa-32] rip=[cfa-8]"),
    (".cfi_escape 0x2e, 0x80, 1, 0x2f, 3, 2", "rsp+16 rbx=[cfa+16] rip=[cfa-8]"),
    (".cfi_escape 0x10, 3, 2, 0x76, 8", "rsp+16 rbx=[rbp+8] rip=[cfa-8]"),
    (".cfi_escape 0x16, 3, 2, 0x38, 0x1c", "rsp+16 rbx=(8 minus) rip=[cfa-8]"),
    (".cfi_escape 0x06, 3, 0x0f, 3, 0x77, 0, 6", "(rsp+0 deref) rip=[cfa-8]"),
    (".cfi_def_cfa_register rbp", "rbp+16 rip=[cfa-8]"),
    (".cfi_undefined rip", "outermost"),
]


@pytest.mark.parametrize("version", [1, 3, 4])
@pytest.mark.parametrize("table", ["eh_frame", "debug_frame"])
def test_every_directive_of_gas(tmp_path, table, version):
    steps = "".join(f"{directive}; nop\n" for directive, _ in DIRECTIVES)
    source = f".cfi_sections .{table}; .cfi_startproc\n{steps}.cfi_endproc\n"
    run("as", f"--gdwarf-cie-version={version}", "-o", tmp_path / "f.o", input=source)
    run("ld", f"-Ttext={TEXT:#x}", f"-e{TEXT:#x}", "-o", tmp_path / "f", tmp_path / "f.o")
    expected = [(n, n + 1, rule) for n, (_, rule) in enumerate(DIRECTIVES)]
    assert Rules(tmp_path / "f", "--only", table).brief(TEXT) == expected


def test_long_advances_and_deep_remembering(tmp_path):
    depth, gaps = 300, (63, 64, 256, 65536)
    down = "".join(
        f".cfi_remember_state; .cfi_adjust_cfa_offset 8; .space {gap}\n"
        for gap in (*gaps, *[1] * (depth - 4))
    )
    source = f".cfi_startproc\n{down}" + ".cfi_restore_state; nop\n" * depth + ".cfi_endproc\n"
    rows = Rules(assemble(tmp_path / "f", "x86_64-linux", source), "--only", "eh_frame").brief()
    assert tuple(end - start for start, end, _ in rows[:4]) == gaps
    sizes = [*range(2, depth + 2), *range(depth, 0, -1)]
    assert [rule for _, _, rule in rows] == [f"rsp+{8 * n} rip=[cfa-8]" for n in sizes]


@pytest.mark.parametrize("triple", ["aarch64-linux", "aarch64_be-linux"])
def test_signed_return_addresses(tmp_path, triple):
    steps = [
        (".cfi_b_key_frame; .cfi_negate_ra_state", True),
        (".cfi_remember_state; .cfi_negate_ra_state", False),
        (".cfi_restore_state", True),
        (".cfi_escape 0x2c", False),
        (".cfi_escape 0x2b, 2, 0x7f", True),
        (".cfi_escape 0x2b, 0, 0", False),
        (".cfi_escape 0x16, 34, 1, 0x31", True),
        (".cfi_restore 34", False),
    ]
    source = ".cfi_startproc\n" + "".join(f"{step}; nop\n" for step, _ in steps) + ".cfi_endproc\n"
    rules = Rules(assemble(tmp_path / "f", triple, source), "--only", "eh_frame")
    assert [row["signed_return"] for row in rules.rows] == [signed for _, signed in steps]


@pytest.mark.parametrize(
    ("triple", "column", "link", "expected"),
    [
        ("powerpc64le-linux", 67, 65, "r1+0 srr0=[cfa+16] lr=[cfa+8] signal_frame"),
        ("mips-linux", 66, 31, "sp+0 ra=[cfa+8] pc=[cfa+16] signal_frame"),
        ("riscv64-linux", 64, 1, "sp+0 pc=[cfa+16] ra=[cfa+8] signal_frame"),
    ],
)
def test_a_made_up_return_column_is_the_pc(tmp_path, triple, column, link, expected):
    source = f""".cfi_startproc; .cfi_signal_frame; .cfi_return_column {column}
        .cfi_offset {link}, 8; .cfi_offset {column}, 16; .space 4; .cfi_endproc\n"""
    (row,) = Rules(assemble(tmp_path / "f", triple, source), "--only", "eh_frame").rows
    assert in_words(row) == expected and row["registers"][row["return_register"]] == "[cfa+16]"


def test_a_crash_under_unusual_rules(tmp_path):
    program = compile_program(tmp_path / "unusual", "unusual_frames.S")
    thread = walk(crash_to_minidump(tmp_path / "crash.dmp", program))["crashing_thread"]
    names = ["in_a_register", "by_expression", "remembered", "enormous", "main"]
    assert functions(thread)[:5] == names and set(methods(thread)[1:]) == {"eh_frame"}
    assert thread["stop_reason"] == "end_of_stack"


def uleb(value):
    return bytes([value & 127 | 128]) + uleb(value >> 7) if value > 127 else bytes([value])


def sleb(value):
    last = -64 <= value < 64
    return bytes([value & 127]) if last else bytes([value & 127 | 128]) + sleb(value >> 7)


class Section:
    """A CFI section that grows an entry at a time. Each FDE uses the CIE before it."""

    def __init__(self, cpu="amd64", table="eh_frame", id_size=None):
        self.cpu, self.table, self.id_size = cpu, table, id_size  # given for 64-bit lengths
        _, self.word_size, order, _ = CPUS[cpu]
        self.order = "little" if order == "<" else "big"
        self.contents = b""

    def number(self, value, size):
        return (value % 256**size).to_bytes(size, self.order)

    @property
    def id_offset(self):
        return len(self.contents) + (12 if self.id_size else 4)

    @property
    def body_address(self):
        return TABLE + self.id_offset + (self.id_size or 4)

    def add(self, identity, body):
        body = self.number(identity, self.id_size or 4) + body + bytes(-len(body) % 4)
        wide = b"\xff" * 4 + self.number(len(body), 8)
        self.contents += (wide if self.id_size else self.number(len(body), 4)) + body
        return self

    def cie(self, code="0c 07 08", version=1, letters=b"", extra=b"", data=b"", column=16, step=1):
        self.cie_offset, self.has_data = len(self.contents), letters.startswith(b"z")
        factors = uleb(step) + sleb(-4) + (bytes([column]) if version == 1 else uleb(column))
        data = uleb(len(data)) + data if self.has_data else b""
        body = bytes([version]) + letters + b"\0" + extra + factors + data + bytes.fromhex(code)
        return self.add(0 if self.table == "eh_frame" else -1, body)

    def fde_at(self, extent, code=""):
        is_relative = self.table == "eh_frame"
        pointer = self.id_offset - self.cie_offset if is_relative else self.cie_offset
        return self.add(pointer, extent + bytes(self.has_data) + bytes.fromhex(code))

    def fde(self, start, size, code=""):
        return self.fde_at(self.word(start) + self.word(size), code)

    def word(self, value):
        return self.number(value, self.word_size)

    def rules(self, folder, got=b"\0"):
        binary = elf_with(
            folder / "built", self.cpu, {".got": got, f".{self.table}": self.contents}
        )
        return Rules(binary, "--only", self.table)


def cfa_offsets(rules):
    return [
        (start, end, int(rule.split()[0].split("+")[1])) for start, end, rule in rules.brief(TEXT)
    ]


ABSOLUTE, PC, TEXT_BASE, DATA, FUNCTION, ALIGNED, INDIRECT = 0, 0x10, 0x20, 0x30, 0x40, 0x50, 0x80
FORMATS = (0, 1, 2, 3, 4, 8, 9, 10, 11, 12)


@pytest.mark.parametrize("cpu", ["amd64", "x86", "mips", "s390x"])
def test_every_pointer_encoding(tmp_path, cpu):
    section, got = Section(cpu), b""

    def stored(form, value):
        if form & 7 == 1:
            return sleb(value) if form & 8 else uleb(value)
        return section.number(value, {0: section.word_size, 2: 2, 3: 4, 4: 8}[form & 7])

    def pointer(encoding, address, here, function=0):
        nonlocal got
        if encoding & INDIRECT:
            address, got = GOT + len(got), got + section.word(address)
        if encoding == ALIGNED:
            return bytes(-here % section.word_size) + section.word(address)
        base = {ABSOLUTE: 0, PC: here, TEXT_BASE: TEXT, DATA: GOT, FUNCTION: function}
        return stored(encoding & 15, address - base[encoding & 0x70])

    encodings = [
        base | form
        for base in (PC, TEXT_BASE, DATA)
        for form in FORMATS
        if base | form != DATA | 10
    ]
    encodings += [0, 1, 3, 4, 11, FUNCTION | 3, ALIGNED, INDIRECT | PC | 11, INDIRECT | 3]
    for n, encoding in enumerate(encodings):
        section.cie(letters=b"zR", data=bytes([encoding]))
        start = TEXT + 16 * n
        extent = pointer(encoding, start, section.body_address) + stored(encoding & 15, 12)
        moved = pointer(encoding, start + 6, section.body_address + len(extent) + 2, start)
        section.fde_at(extent, f"01 {moved.hex()} 0e 10")
    expected = [
        (16 * n + a, 16 * n + b, size)
        for n in range(len(encodings))
        for a, b, size in ((0, 6, 8), (6, 12, 16))
    ]
    assert cfa_offsets(section.rules(tmp_path, got)) == expected


@pytest.mark.parametrize("cpu", ["amd64", "mips", "s390x"])
@pytest.mark.parametrize(
    ("table", "id_size"), [("eh_frame", 4), ("eh_frame", 8), ("debug_frame", 8)]
)
def test_64_bit_lengths(tmp_path, cpu, table, id_size):
    section = Section(cpu, table, id_size).cie().fde(0, 64).fde(TEXT, 4, "0e 10")
    rules = section.cie("0c 07 18").fde(TEXT + 4, 4).rules(tmp_path)
    assert (cfa_offsets(rules), rules.complaints) == ([(0, 4, 16), (4, 8, 24)], "")
    if table == "eh_frame":
        bare = write(tmp_path / "bare", without_section_headers((tmp_path / "built").read_bytes()))
        assert Rules(bare, "--only", table).rows == rules.rows


def test_augmentations(tmp_path):
    section = Section()
    personality = b"\x9b" + bytes(4)
    for n, options in enumerate(
        [
            {"letters": b"eh", "extra": b"\xee" * 8},
            {"letters": b"zPLR", "data": personality + b"\x1b\x00"},
            {"letters": b"zPR", "data": b"\xff\x00"},
            {"letters": b"zRBG", "data": b"\x00"},
            {"letters": b"zRX", "data": b"\x00unheard of"},
            {"letters": b"armcc+", "version": 3},
            {"letters": b"S"},
            {"letters": b"X"},
        ]
    ):
        section.cie(**options).fde(TEXT + 2 * n, 1)
    rules = section.rules(tmp_path)
    assert [rule for _, _, rule in rules.brief()] == ["rsp+8"] * 6 + ["rsp+8 signal_frame"]
    assert "damaged entries (1)" in rules.complaints


def test_version_4_gives_the_sizes_of_addresses_and_segments(tmp_path):
    section = Section(table="debug_frame").cie(version=4, extra=bytes([4, 2]))
    extent, moved = struct.pack("<HII", 7, TEXT, 8), struct.pack("<HI", 7, TEXT + 3)
    section.fde_at(extent, f"01 {moved.hex()} 0e 10")
    assert cfa_offsets(section.rules(tmp_path)) == [(0, 3, 8), (3, 8, 16)]


def test_a_cie_may_advance_and_remember(tmp_path):
    section = Section().cie("0c 07 08 0a 41 0e 10", step=2)
    section.fde(TEXT, 8, "41 0b").fde(TEXT + 16, 8, "42 0b")
    expected = [(0, 2, 8), (2, 4, 16), (4, 8, 8), (16, 18, 8), (18, 22, 16), (22, 24, 8)]
    assert cfa_offsets(section.rules(tmp_path)) == expected


def test_mips_advances_by_eight_bytes_and_offsets_wrap(tmp_path):
    section = Section("mips").cie("0c 1d 00", column=31)
    section.fde(TEXT, 12, f"1d {4:016x} 0e 20 44 0e {uleb(2**32 - 8).hex()}")
    assert section.rules(tmp_path).brief(TEXT) == [(0, 4, "sp+0"), (4, 8, "sp+32"), (8, 12, "sp-8")]


def test_thumb_addresses_lose_their_bit(tmp_path):
    section = Section("arm", "debug_frame").cie("0c 0d 00", column=14, step=2)
    section.fde(1, 0x30000, "0e 40").fde(TEXT + 1, 8, "41 0e 08")
    assert cfa_offsets(section.rules(tmp_path)) == [(0, 2, 0), (2, 8, 8)]


def test_powerpc_has_two_numberings(tmp_path):
    section = Section("ppc64", "debug_frame")
    section.cie("0c 01 00", column=65).fde(TEXT, 4, "11 41 7c 05 6c 08")  # 108 is a vector
    section.cie("0c 01 00", column=108).fde(TEXT + 4, 4, "11 6c 7c")
    assert section.rules(tmp_path).brief(TEXT) == [(0, 8, "r1+0 lr=[cfa+16]")]


@pytest.mark.parametrize("direction", [1, -1])
def test_the_narrower_function_owns_its_whole_range(tmp_path, direction):
    section = Section().cie()
    for start, size, code in [
        (0, 64, "0e 10 54 0e 18 54 0e 20"),  # with rows at 20 and 40
        (16, 16, "0e 28"),
        (36, 8, "0e 18"),
        (64, 8, "0e 20"),
    ][::direction]:
        section.fde(TEXT + start, size, code)
    assert cfa_offsets(section.rules(tmp_path)) == [
        (0, 16, 16),
        (16, 32, 40),
        (32, 44, 24),
        (44, 72, 32),
    ]


def test_twin_entries_are_not_mixed(tmp_path):
    section = Section().cie().fde(TEXT, 8, "42 0e 10").fde(TEXT, 8, "44 0e 18")
    assert cfa_offsets(section.rules(tmp_path)) == [(0, 2, 8), (2, 8, 16)]


@pytest.mark.parametrize("cpu", ["amd64", "x86"])
def test_tombstones(tmp_path, cpu):
    section = Section(cpu, "debug_frame").cie()
    for start in (0, 1, -1, -2):
        section.fde(start, 2 * TEXT, "0e 40")
    rules = section.fde(TEXT + 8, 8).rules(tmp_path)
    assert (cfa_offsets(rules), rules.complaints) == ([(8, 16, 8)], "")


@pytest.mark.parametrize("linker", ["ld.bfd", "ld.gold", "ld.lld"])
def test_discarded_functions_do_not_cover_code_in_the_first_page(tmp_path, linker):
    def function(size, frame):
        return f".cfi_startproc; .cfi_def_cfa_offset {frame}; .space {size}; .cfi_endproc\n"

    source = f""".cfi_sections .debug_frame
        .section .text.unused, "ax"\n{function(16, 64) * 600}
        .section .text.kept, "ax"; .globl kept; kept: {function(512, 24)} .size kept, 512\n"""
    run("as", "-o", tmp_path / "f.o", input=source)
    run(linker, "-shared", "--gc-sections", "-o", tmp_path / "f.so", tmp_path / "f.o")
    start, size = extents(tmp_path / "f.so")["kept"]
    assert start + size < 16 * 600
    rules = Rules(tmp_path / "f.so", "--only", "debug_frame")
    assert rules.brief(start) == [(0, size, "rsp+24 rip=[cfa-8]")]


def test_damage_costs_the_rest_of_one_function(tmp_path):
    section = Section().cie()
    endless = "41 0f ff ff 03"
    for n, code in enumerate(["41 0b", "41 3f", "41 2d", endless, f"41 01 {bytes(8).hex()}", ""]):
        section.fde(TEXT + 8 * n, 4, code)
    rules = section.rules(tmp_path)
    assert cfa_offsets(rules) == [*((8 * n, 8 * n + 1, 8) for n in range(5)), (40, 44, 8)]
    assert "damaged entries (5)" in rules.complaints


@pytest.mark.parametrize(
    ("initial", "own", "count"),
    [("00" * 8000, "", 500), ("", "0a" * 8000, 1)],
    ids=["long CIE", "deep stack"],
)
def test_a_small_table_cannot_cause_large_work(tmp_path, initial, own, count):
    section = Section("x32").cie().fde(TEXT, 1).cie(initial)
    for n in range(count):
        section.fde(TEXT + 1 + n, 1, own)
    assert "expand beyond reason" in section.rules(tmp_path).complaints
