"""PDB, PE and Mach-O files: converted where dump_syms is installed, and refused by name if not."""

import json
import os
import re
import shlex
import shutil
import struct
import uuid

import pytest
from foreign_minidump import MACOS, MODULE_SIZE, WINDOWS, Dump, Module, rsds
from harness import PEERS, run, unspool
from package_kit import environment, mac_program, pack, universal, windows_program, with_dump_syms

SYM = "MODULE windows x86_64 0403020106050807090A0B0C0D0E0F101 0\nPUBLIC 10 0 stood_in\n"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("foreign")
    exe, pdb = windows_program(folder)
    thin = [mac_program(folder / cpu, cpu) for cpu in ("arm64", "x86_64")]
    return {"exe": exe, "pdb": pdb, "thin": thin[0], "fat": universal(folder / "fat", *thin)}


def stand_in(folder, script):
    """An environment whose dump_syms is a shell script."""
    (program := folder / "bin" / "dump_syms").parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return environment(program.parent)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("exe", "a Windows executable or DLL"),
        ("pdb", "a Windows PDB file"),
        ("thin", "a Mach-O file"),
        ("fat", "a universal Mach-O file"),
    ],
)
def test_without_dump_syms_the_command_is_given(files, tmp_path, kind, name):
    path = shutil.copy(files[kind], tmp_path / "it's $(here)")
    said = unspool("lookup", path, "0", env=environment(), status=1).stderr
    assert f"this is {name}, " in said and "cargo install dump_syms" in said
    command = shlex.split(said[said.index("dump_syms --inlines") :])
    assert command == ["dump_syms", "--inlines", str(path), "--output", f"{path}.sym"]
    assert shlex.split(unspool("tables", path, status=1).stderr.split("of it: ")[1]) == command


def test_a_refused_member_is_named_and_does_not_stop_the_walk(files, tmp_path):
    package = pack("zip", tmp_path / "symbols", files["pdb"])
    dump = Dump(WINDOWS).write(tmp_path / "crash.dmp")
    done = unspool("walk", "--symbols", package.parent, dump, env=environment())
    assert re.fullmatch(
        r"unspool: \S+zip!/usr/bin/app.pdb: .* app.pdb --output app.pdb.sym\n", done.stderr
    )


def test_a_file_is_converted_once_and_as_soon_as_it_can_be(files, tmp_path):
    lookup = "lookup", "--cache", tmp_path / "cache", files["pdb"], "10"
    unspool(*lookup, env=environment(), status=1)
    installed = stand_in(tmp_path, f"echo ran >> {tmp_path}/log; printf '{SYM}'")
    for env in (installed, installed, environment()):
        assert "stood_in" in unspool(*lookup, env=env).stdout
    assert (tmp_path / "log").read_text() == "ran\n"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"printf '{SYM}'; echo no stream >&2; exit 1", "dump_syms cannot convert it (no stream)"),
        (f"printf '{SYM}'; kill -SEGV $$", "dump_syms died of SIGSEGV"),
        ("kill -ALRM $$", "dump_syms was stopped after 60 seconds"),
        ("echo hello", "this looks like"),
        ("true", "an empty file"),
    ],
)
def test_a_conversion_that_fails_gives_its_cause(files, tmp_path, script, cause):
    lookup = "lookup", "--cache", tmp_path, files["pdb"], "10"
    assert cause in unspool(*lookup, env=stand_in(tmp_path, script), status=1).stderr


def test_endless_output_meets_the_size_limit(files, tmp_path):
    dump = Dump(WINDOWS).write(tmp_path / "crash.dmp")
    options = "--cache", tmp_path, "--max-symbol-size=1M", "--symbols", files["pdb"]
    done = unspool("walk", *options, dump, env=stand_in(tmp_path, "exec /usr/bin/yes"), status=1)
    assert "more than 1048576 bytes" in done.stderr


def test_the_converter_is_told_of_no_path_and_no_secret(files, tmp_path):
    script = f'cd {tmp_path}; echo "$@" $UNSPOOL_TOKEN > told; /bin/cat $3 > given; printf "{SYM}"'
    env = stand_in(tmp_path, script) | {"UNSPOOL_TOKEN": "secret"}
    unspool("lookup", "--cache", tmp_path, files["exe"], "10", env=env)
    assert (tmp_path / "told").read_text() == "--inlines --symbol-server=none /proc/self/fd/0\n"
    emptied = files["exe"].read_bytes().replace(rb"C:\out", b"\0:\\out")
    assert (tmp_path / "given").read_bytes() == emptied != files["exe"].read_bytes()


def by_dump_syms(path):
    """A file's CodeView record, and an address in the middle of each function."""
    text = run(PEERS / "dump_syms", path).stdout
    debug_id, name = text.splitlines()[0].split()[3:]
    record = rsds(name.encode(), int(debug_id[32:], 16), uuid.UUID(debug_id[:32]).bytes_le)
    found = re.findall(r"^FUNC (\w+) (\w+) 0 (\w+)", text, re.M)
    middles = {
        name: Dump.base(0) + int(at, 16) + int(size, 16) // 8 * 4 for at, size, name in found
    }
    return record, middles


def frames(dump, *symbols):
    options = [word for path in symbols for word in ("--symbols", path)]
    done = unspool("walk", "--json", *options, dump, env=with_dump_syms())
    assert done.stderr == ""
    return [
        (f["function"] and f["function"].removesuffix("()"), f["line"] is not None, f["trust"])
        for f in json.loads(done.stdout)["crashing_thread"]["frames"][:2]
    ]


WHOLE = [("caller", True, "context"), ("begin", True, "cfi")]


def windows_crash(exe, pdb, path):
    """Its frames hold no frame pointer: the return address lies five words up."""
    record, at = by_dump_syms(pdb)
    image = exe.read_bytes()
    header = image.index(b"PE\0\0")
    time, size = (struct.unpack_from("<I", image, header + offset)[0] for offset in (8, 80))
    module, calls = Module(r"C:\app.exe", record, time), (at["caller"], 0, 0, at["begin"])
    dump = Dump(WINDOWS, modules=[module], calls=calls).write(path)
    extent = struct.pack("<QI", Dump.base(0), MODULE_SIZE)
    dump.write_bytes(dump.read_bytes().replace(extent, struct.pack("<QI", Dump.base(0), size)))
    return dump


@pytest.mark.large
def test_a_windows_program_has_the_rules_and_its_pdb_the_names(tmp_path):
    (folder := tmp_path / "symbols").mkdir()
    exe, pdb = windows_program(folder)
    dump = windows_crash(exe, pdb, tmp_path / "crash.dmp")
    assert frames(dump, folder) == frames(dump, pdb, exe) == WHOLE
    assert frames(dump, pdb)[0] == WHOLE[0]
    packed = [pack("zip", tmp_path, file.rename(folder / f"x{file.name}x")) for file in (exe, pdb)]
    assert frames(dump, *packed) == WHOLE


@pytest.mark.large
def test_the_pdb_that_a_program_names_is_not_opened(tmp_path):
    exe, pdb = windows_program(tmp_path, pdb_path=tmp_path / "app.pdb")
    dump = windows_crash(exe, pdb, tmp_path / "crash.dmp")
    assert [frame[1:] for frame in frames(dump, exe)] == [(False, "context"), (False, "cfi")]


@pytest.mark.large
@pytest.mark.parametrize(("cpu", "arch"), [("arm64", "arm64"), ("x86_64", "amd64")])
def test_a_universal_program_and_its_dsym(tmp_path, cpu, arch):
    thin = [mac_program(tmp_path / name, name, dsym=True) for name in ("arm64", "x86_64")]
    dsym = tmp_path / f"{cpu}.dSYM"
    record, at = by_dump_syms(dsym / "Contents" / "Resources" / "DWARF" / cpu)
    dump = Dump(MACOS, arch, modules=[Module("/app", record)], calls=(at["caller"], at["begin"]))
    dump, fat = dump.write(tmp_path / "crash.dmp"), universal(tmp_path / "app", *thin)
    run("zip", "-qr", "app.dSYM.zip", dsym.name, cwd=tmp_path)
    for symbols in ([fat], [fat, dsym], [tmp_path / "app.dSYM.zip"]):
        has_lines = symbols != [fat]
        found = [frame[:2] for frame in frames(dump, *symbols)]
        assert found == [("caller", has_lines), ("begin", has_lines)]


@pytest.mark.large
@pytest.mark.parametrize("kind", ["exe", "pdb", "thin", "fat"])
def test_a_file_that_is_cut_short(files, tmp_path, kind):
    cut = shutil.copy(files[kind], tmp_path / "cut")
    os.truncate(cut, 300)
    said = unspool("lookup", cut, "0", env=with_dump_syms(), status=1).stderr
    assert re.fullmatch(r"unspool: \S+/cut: .*(cannot convert it \(.+\)|ends early.*)\n", said)
