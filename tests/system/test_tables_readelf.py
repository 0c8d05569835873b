"""Every rule of the system's libraries, and of each cross toolchain's, against readelf."""

import re
from pathlib import Path

import pytest
from harness import run
from table_kit import Rules, as_readelf_prints
from targets import TARGETS


def same(names):
    return {name: name for name in names.split()}


def numbered(prefix, first, last):
    return same(" ".join(f"{prefix}{n}" for n in range(first, last + 1)))


MIPS = "zero at v0 v1 a0 a1 a2 a3 {} s0 s1 s2 s3 s4 s5 s6 s7 t8 t9 k0 k1 gp sp fp ra"
PPC = numbered("r", 0, 31) | {"r65": "lr", "r66": "ctr"}

# readelf's name for each register that the CPU's descriptor has, and ours.
REGISTERS = {
    "amd64": same("rax rdx rcx rbx rsi rdi rbp rsp rip") | numbered("r", 8, 15),
    "x86": same("eax ecx edx ebx esp ebp esi edi eip"),
    "arm64": numbered("x", 0, 28) | same("sp vg") | {"x29": "fp", "x30": "lr"},
    "mips": {
        f"r{n}": name for n, name in enumerate(MIPS.format("t0 t1 t2 t3 t4 t5 t6 t7").split())
    },
    "mips64": {
        f"r{n}": name for n, name in enumerate(MIPS.format("a4 a5 a6 a7 t0 t1 t2 t3").split())
    },
    "ppc": PPC,
    "ppc64": PPC,
    "riscv64": same("ra sp gp tp")
    | numbered("t", 0, 6)
    | numbered("s", 0, 11)
    | numbered("a", 0, 7),
    "s390x": numbered("r", 0, 15) | numbered("f", 0, 15),
}
# A CIE gives only a number, which on these CPUs is no part of the name.
RETURN_COLUMNS = {"amd64": {16: "rip"}, "x86": {8: "eip"}, "riscv64": {1: "ra", 5: "t0"}}


def interpreted_rows(binary):
    """(start, end, the return address's column, {register: cell}) for each row of each FDE."""
    dump = run("readelf", "--debug-dump=frames-interp,no-follow-links", "--wide", binary).stdout
    cies = {}
    for entry in re.sub(r"r\d+ \((\w+)\)", r"\1", dump).split("\n\n"):
        title, *lines = entry.strip().splitlines() or [""]
        rows = [
            (int(address, 16), dict(zip(lines[0].split()[1:], cells, strict=True)))
            for address, *cells in map(str.split, lines[1:])
        ]
        if cie := re.match(r"(\w+) .* CIE .* ra=(\d+)", title):
            cies[cie[1]] = int(cie[2]), rows[-1][1] if rows else None
        elif fde := re.search(r" FDE cie=(\w+) pc=(\w+)\.\.(\w+)", title):
            (column, initial), first, last = cies[fde[1]], int(fde[2], 16), int(fde[3], 16)
            rows = rows or [(first, initial)]
            ends = [min(address, last) for address, _ in rows[1:]] + [last]
            for (start, cells), end in zip(rows, ends, strict=True):
                if start < end:
                    yield start, end, column, cells


def in_our_names(cpu, return_register, cells):
    names = REGISTERS[cpu]
    said = {}
    for name, cell in cells.items():
        target = (names | {"CFA": "CFA", "ra": return_register}).get(name)
        base, offset = re.fullmatch(r"(\w+)(.*)", cell).groups()
        if target and cell not in ("u", "s"):
            is_register = base not in ("c", "v", "exp", "vexp")
            said[target] = names[base] + offset if is_register else cell
    return said


def assert_agrees_with_readelf(binary, cpu):
    """Returns the number of rows compared."""
    rules, expected = Rules(binary, "--only", "eh_frame"), list(interpreted_rows(binary))
    assert rules.complaints == ""
    for start, end, column, cells in expected:
        row = rules.at(start)
        assert row and int(row["end"], 16) >= end, hex(start)
        if row["outermost"]:
            assert cells["ra"] == "u", hex(start)
            continue
        return_register = (
            RETURN_COLUMNS.get(cpu, {}).get(column)
            or REGISTERS[cpu][f"{'x' if cpu == 'arm64' else 'r'}{column}"]
        )
        ours = {k: as_readelf_prints(v) for k, v in row["registers"].items() if v != "undefined"}
        ours["CFA"] = "exp" if row["cfa"][0] == "(" else row["cfa"]
        assert ours == in_our_names(cpu, return_register, cells), hex(start)
        assert row["return_register"] == return_register, hex(start)
    # Nothing was invented either.
    assert sum(b - a for a, b, _ in rules.brief()) == sum(b - a for a, b, _, _ in expected)
    return len(expected)


FOLDERS = [
    pytest.param(
        target.libraries, target.cpu, id=name, marks=[pytest.mark.large] * (name != "amd64")
    )
    for name, target in TARGETS.items()
    if name != "arm"  # whose libraries have only EXIDX
] + [pytest.param(Path("/usr/x86_64-linux-gnux32/lib"), "amd64", id="x32", marks=pytest.mark.large)]


@pytest.mark.parametrize("library", ["libc.so.6", "libstdc++.so.6", "ld*.so.[0-9]"])
@pytest.mark.parametrize(("folder", "cpu"), FOLDERS)
def test_eh_frame_agrees_with_readelf(folder, cpu, library, record_property):
    binary = next(folder.parent.glob(f"{folder.name}*/{library}"))
    rows = assert_agrees_with_readelf(binary, cpu)
    record_property("rows", rows)
    assert rows > (1 if library.startswith("ld") else 1000)
