"""Symbols that come compressed or in an archive, sound or otherwise."""

import gzip
import io
import json
import os
import re
import shutil
import struct
import tarfile
import zipfile
from typing import NamedTuple

import pytest
from harness import UNSPOOL, compile_program, crash_to_minidump, run, unspool, walk
from package_kit import PACKERS, kinds, nested, pack, tar, zipped
from stacks import SIMPLE, assert_starts_with


class Crash(NamedTuple):
    program: object  # no longer where the dump says
    dump: object
    report: dict


@pytest.fixture(scope="module")
def crash(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crash")
    program = compile_program(folder / "simple", "simple.c")
    dump = crash_to_minidump(folder / "crash.dmp", program)
    report = walk(dump)
    assert_starts_with(report["crashing_thread"], SIMPLE)
    program = program.rename(folder / "renamed")
    assert walk(dump) != report
    return Crash(program, dump, report)


def attempt(crash, symbols, *arguments, **options):
    """Whether the walk came out right, and what was said on the way."""
    done = unspool("walk", "--json", "--symbols", symbols, *arguments, crash.dump, **options)
    return done.stdout != "" and json.loads(done.stdout) == crash.report, done.stderr


def write_tar(path, *members, mode="w"):
    """Each member is a name and its bytes, or a name, a kind of link and its target."""
    with tarfile.open(path, mode) as archive:
        for name, *rest in members:
            header = tarfile.TarInfo(str(name))
            if len(rest) == 2:
                header.type, header.linkname = rest[0], str(rest[1])
                archive.addfile(header)
            else:
                header.size = len(rest[0])
                archive.addfile(header, io.BytesIO(rest[0]))
    return path


@pytest.mark.parametrize("kind", kinds())
def test_a_package_gives_the_same_report(crash, tmp_path, kind):
    package = pack(kind, tmp_path / "symbols", crash.program)
    assert attempt(crash, package) == (True, "")
    package.rename(package.with_name("no-suffix"))
    assert attempt(crash, package.parent) == (True, "")


@pytest.mark.parametrize("kind", kinds("gz", "zst", "xz", "bz2", "tar", "zip", "deb", "rpm", "cab"))
def test_a_package_that_is_cut_short_says_so(crash, tmp_path, kind):
    package = pack(kind, tmp_path / "symbols", crash.program)
    os.truncate(package, package.stat().st_size * (9 if kind == "rpm" else 6) // 10)
    is_right, said = attempt(crash, package, status=1)
    assert not is_right
    assert re.fullmatch(rf"unspool: {package}\S*: .*ends early.*\n", said)
    assert attempt(crash, package.parent) == (False, said)


@pytest.mark.parametrize("kind", ["gz", "zst", "xz", "bz2", "tar.xz"])
def test_a_package_that_is_damaged_says_so(crash, tmp_path, kind):
    package = pack(kind, tmp_path / "symbols", crash.program)
    image = bytearray(package.read_bytes())
    image[len(image) // 2] ^= 0xFF
    package.write_bytes(image)
    assert " is damaged " in attempt(crash, package, status=1)[1]


def test_other_files_are_passed_over_quietly(crash, tmp_path):
    folder, notes = tmp_path / "symbols", tmp_path / "notes.txt"
    notes.write_text("MZ stands for Mark Zbikowski\n" * 100)
    for kind in ("gz", "xz", "zip", "deb"):
        pack(kind, folder, notes)
    pack("zst", folder, crash.dump)
    compile_program(folder / "simple.o", "simple.c", "-c")
    run("ar", "rc", folder / "libsimple.a", folder / "simple.o")
    (folder / "Main.class").write_bytes(b"\xca\xfe\xba\xbe\0\0\0\x34" + bytes(99))
    (folder / "empty").touch()
    (folder / "dangling").symlink_to("nowhere")
    os.mkfifo(folder / "pipe")
    shutil.copy(notes, folder)
    shutil.copy(crash.program, folder)
    assert attempt(crash, folder) == (True, "")
    run("tar", "-cf", tmp_path / "all.tar", "-C", folder, ".")
    assert attempt(crash, tmp_path / "all.tar") == (True, "")
    said = attempt(crash, folder / "notes.txt.zip", status=1)[1]
    assert said.endswith("notes.txt.zip: this is a zip archive with no symbol file in it\n")


def test_a_damaged_member_costs_only_itself(crash, tmp_path):
    elf, package = crash.program.read_bytes(), tmp_path / "symbols.zip"
    with zipfile.ZipFile(package, "w") as archive:
        archive.writestr("flipped", elf)
        archive.writestr("cut.gz", gzip.compress(elf)[:-999])
        archive.writestr("stump", elf[:40])
        archive.writestr("sound", elf)
    image = bytearray(package.read_bytes())
    image[len(elf) // 2] ^= 1
    package.write_bytes(image)
    is_right, said = attempt(crash, package)
    assert is_right
    assert re.findall(r"symbols.zip!/(\S+): ", said) == ["flipped", "cut.gz", "stump"]
    assert "CRC" in said.splitlines()[0]


def test_members_before_a_cut_are_kept(crash, tmp_path):
    members = ("first", crash.program.read_bytes()), ("noise", os.urandom(2**18))
    package = write_tar(tmp_path / "symbols.tgz", *members, mode="w:gz")
    os.truncate(package, 2**17)
    is_right, said = attempt(crash, package)
    assert is_right and len(said.splitlines()) == 1 and "ends early" in said


def test_a_password_is_asked_to_be_left_off(crash, tmp_path):
    package = zipped(tmp_path, crash.program, options=["-P", "secret"])
    assert "!/usr/bin/renamed: this is encrypted" in attempt(crash, package, status=1)[1]


def test_paths_and_links_never_reach_the_file_system(crash, tmp_path):
    elf, here = crash.program.read_bytes(), tmp_path / "a" / "b"
    here.mkdir(parents=True)
    names = "../up", "../../../up", tmp_path / "absolute", "door/through", "\x1b[2J\n", "x" * 9999
    door = "door", tarfile.SYMTYPE, tmp_path
    as_tar = write_tar(tmp_path / "paths.tar", door, *((name, elf) for name in names))
    with zipfile.ZipFile(as_zip := tmp_path / "paths.zip", "w") as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(str(name)), elf)
    links = write_tar(
        tmp_path / "links.tar",
        ("soft", tarfile.SYMTYPE, crash.program),
        ("hard", tarfile.LNKTYPE, crash.program),
    )
    before = set(tmp_path.rglob("*"))
    for package in (as_tar, as_zip):
        assert attempt(crash, package, "--cache", ".", cwd=here) == (True, "")
    assert "no symbol file in it" in attempt(crash, links, cwd=here, status=1)[1]
    for path in set(tmp_path.rglob("*")) - before:
        assert path.parent == here and re.fullmatch(r"unspool-\w{16}\.\w+", path.name)


def test_a_members_name_is_harmless_on_a_terminal(crash, tmp_path):
    package = write_tar(
        tmp_path / "symbols.tar", ("Büro/\x1b[2J\n", crash.program.read_bytes()[:40])
    )
    said = attempt(crash, package, status=1)[1]
    assert "!/Büro/" in said and "\x1b" not in said and said.count("\n") == 1


@pytest.mark.parametrize("kind", ["gz", "zst", "xz", "tar.gz", "zip", "zip-streamed", "deb"])
def test_the_size_limit(crash, tmp_path, kind):
    padded = tmp_path / "padded"
    padded.write_bytes(crash.program.read_bytes().ljust(3 * 2**20, b"\0"))
    package = pack(kind, tmp_path / "symbols", padded)
    said = attempt(crash, package, "--max-symbol-size=2M", status=1)[1]
    assert "more than 2097152 bytes" in said and "--max-symbol-size" in said
    assert attempt(crash, package, "--max-symbol-size=4M") == (True, "")
    options = "--max-symbol-size=2M", "--cache", tmp_path / "cache"
    assert "more than 2097152 bytes" in unspool("lookup", *options, package, "0", status=1).stderr


def test_a_size_that_is_claimed_is_refused_unread(crash, tmp_path):
    header = tarfile.TarInfo("vast")
    header.size = 2**40
    (package := tmp_path / "bomb.tar").write_bytes(header.tobuf(tarfile.GNU_FORMAT) + bytes(9999))
    assert f"more than {16 * 2**30} bytes" in attempt(crash, package, status=1)[1]


def test_members_that_share_their_bytes_each_count(crash, tmp_path):
    with zipfile.ZipFile(package := tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(2**20))
        archive.filelist *= 100
    done = attempt(crash, package, "--max-symbol-size=8M", status=1)
    # libarchive may instead see that they are one.
    assert re.search("more than 8388608 bytes|no symbol file in it", done[1])


def test_the_depth_limit(crash, tmp_path):
    deep = nested(tmp_path, crash.program, tar, zipped, tar, zipped)
    assert "nested more than 3 deep" in attempt(crash, deep, status=1)[1]
    onion = nested(tmp_path, crash.program, *[PACKERS["gz"], PACKERS["xz"]] * 8)
    assert "nested more than" in attempt(crash, onion, status=1)[1]


@pytest.mark.parametrize("count", [100_000, 100_001])
def test_the_limit_on_entries(crash, tmp_path, count):
    last = write_tar(tmp_path / "last.tar", ("app", crash.program.read_bytes())).read_bytes()
    package = tmp_path / "many.tgz"
    package.write_bytes(gzip.compress(tarfile.TarInfo("empty").tobuf() * (count - 1) + last, 1))
    is_right, said = attempt(crash, package, status=None)
    assert (is_right, "more than 100000 entries" in said) == (count == 100_000, count > 100_000)


def test_a_second_walk_unpacks_nothing(crash, tmp_path):
    package, cache = pack("deb", tmp_path / "symbols", crash.program), tmp_path / "cache"

    def loads_libarchive():
        traced = os.environ | {"LD_DEBUG": "files"}
        is_right, said = attempt(crash, package.parent, "--cache", cache, env=traced)
        assert is_right
        return "libarchive" in said

    assert [loads_libarchive(), loads_libarchive()] == [True, False]
    for index in cache.glob("*.index"):
        index.unlink()
    assert not loads_libarchive()
    (unpacked,) = cache.glob("*.unpacked")
    os.truncate(unpacked, unpacked.stat().st_size - 1)
    assert [loads_libarchive(), loads_libarchive()] == [True, False]


def test_a_new_build_of_a_package_takes_the_place_of_the_last(crash, tmp_path):
    package, cache = tmp_path / "symbols.tar", tmp_path / "cache"
    run("strip", "-o", stripped := tmp_path / "stripped", crash.program)
    for program in (stripped, crash.program, stripped):
        write_tar(package, ("app", program.read_bytes()))
        assert attempt(crash, package, "--cache", cache) == (program == crash.program, "")
    assert len(list(cache.glob("*.unpacked"))) == 1


def test_a_cache_among_the_symbols_is_not_taken_for_them(crash, tmp_path):
    package = pack("zip", tmp_path / "symbols", crash.program)
    arguments = package.parent, "--cache", package.parent
    assert attempt(crash, *arguments) == (True, "")
    package.unlink()
    assert attempt(crash, *arguments) == (False, "")


def test_with_no_cache(crash, tmp_path):
    package = pack("tar.xz", tmp_path / "symbols", crash.program)
    is_right, said = attempt(crash, package, "--cache", package / "cache")
    assert is_right and "will be built again" in said


def test_lookup_takes_a_package_of_one_module(crash, tmp_path):
    address = crash.report["crashing_thread"]["frames"][0]["module_offset"]
    one = pack("deb", tmp_path / "symbols", crash.program)
    assert "parse_row" in unspool("lookup", one, address).stdout
    other = compile_program(tmp_path / "other", "simple.c", "-O0")
    two = write_tar(
        tmp_path / "two.tar", *((f.name, f.read_bytes()) for f in (crash.program, other))
    )
    assert "more than one module" in unspool("lookup", two, address, status=1).stderr


@pytest.mark.soak
@pytest.mark.parametrize("packer", ["zstd -1 {0} -o {1}", "tar -Scf {1} {0}", "zip -q1 {1} {0}"])
def test_a_file_of_over_4_gib_streams(crash, tmp_path, packer):
    """Its section headers lie at the far end, so nothing is named unless all of it arrives."""
    elf, far = bytearray(crash.program.read_bytes()), 2**32 + 2**20
    headers = elf[struct.unpack_from("<Q", elf, 0x28)[0] :]
    struct.pack_into("<Q", elf, 0x28, far)
    with open(tmp_path / "vast", "wb") as vast:
        vast.write(elf)
        vast.seek(far)
        vast.write(headers)
    run(*packer.format("vast", "vast.packed").split(), cwd=tmp_path, timeout=900)
    command = UNSPOOL, "walk", "--json", "--symbols", "vast.packed", "--cache", "cache", crash.dump
    done = run("prlimit", f"--data={128 * 2**20}", *command, cwd=tmp_path, timeout=900)
    assert json.loads(done.stdout) == crash.report
    assert sum(path.stat().st_blocks * 512 for path in (tmp_path / "cache").iterdir()) < 2**26
