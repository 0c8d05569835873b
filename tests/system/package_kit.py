"""Packs files the ways that people ship them, and builds other systems' binaries, with real tools.

A packer takes a folder to write in and one file, and returns the package, which holds the file
under its own name. An archive also holds a README, which is no symbol file.
"""

import os
import shutil
import struct
import tempfile
from functools import partial
from pathlib import Path

import pytest
from harness import PEERS, PROGRAMS, run


def tree_of(folder, file, place):
    tree = Path(tempfile.mkdtemp(dir=folder.parent))
    tree.chmod(0o755)
    (tree / place).mkdir(parents=True)
    shutil.copy(file, tree / place)
    (tree / place / "README").write_text("Thank you for your custom.\n")
    return tree


def compressed(folder, file, tool, suffix):
    package = folder / (file.name + suffix)
    package.write_bytes(run(*tool.split(), "-c", file, text=False).stdout)
    return package


def tar(folder, file, suffix=".tar", options=()):
    package = folder / (file.name + suffix)
    run("tar", "-caf", package, *options, "-C", tree_of(folder, file, "usr/bin"), ".")
    return package


def zipped(folder, file, suffix=".zip", options=(), place="usr/bin"):
    package = folder / (file.name + suffix)
    run("zip", "-qr", *options, package, ".", cwd=tree_of(folder, file, place))
    return package


def streamed_zip(folder, file):
    """Written to a pipe, so that each size follows its member."""
    package = folder / f"{file.name}.zip"
    tree = tree_of(folder, file, "usr/bin")
    package.write_bytes(run("zip", "-qr", "-", ".", cwd=tree, text=False).stdout)
    return package


def seven_zip(folder, file):
    package = folder / f"{file.name}.7z"
    run("7zz", "a", package, ".", cwd=tree_of(folder, file, "usr/bin"))
    return package


def cabinet(folder, file):
    """As a Windows symbol server keeps a file: app.pdb is app.pd_."""
    package = folder / f"{file.name[:-1]}_"
    run("gcab", "--create", "--zip", "--nopath", package, file)
    return package


def deb(folder, file, compression="xz", suffix=".deb"):
    package, tree = folder / (file.name + suffix), tree_of(folder, file, "usr/bin")
    (tree / "DEBIAN").mkdir(0o755)
    (tree / "DEBIAN" / "control").write_text(
        "Package: app\nVersion: 1\nArchitecture: all\nMaintainer: Nobody\nDescription: an app\n"
    )
    run("dpkg-deb", f"-Z{compression}", "-z1", "--build", tree, package)
    return package


def openwrt_ipk(folder, file):
    """A Debian package's three members in a .tar.gz. Yocto's .ipk is a Debian package as it is."""
    parts, package = Path(tempfile.mkdtemp(dir=folder.parent)), folder / f"{file.name}.ipk"
    run("ar", "x", deb(parts, file, "gzip"), cwd=parts)
    run("tar", "-czf", package, "./debian-binary", "./data.tar.gz", "./control.tar.gz", cwd=parts)
    return package


def rpm(folder, file, payload="w1.zstdio"):
    tree = tree_of(folder, file, "usr/bin")
    (tree / "app.spec").write_text(
        "Name: app\nVersion: 1\nRelease: 1\nSummary: an app\nLicense: MIT\nAutoReqProv: no\n"
        f"%description\n%install\ncp -r {tree}/usr %{{buildroot}}\n%files\n/usr/bin/*\n"
    )
    settings = f"_topdir {tree}", f"_binary_payload {payload}", "__os_install_post %{nil}"
    run("rpmbuild", "-bb", *(f"--define={setting}" for setting in settings), tree / "app.spec")
    (built,) = tree.glob("RPMS/*/*.rpm")
    return Path(shutil.move(built, folder / f"{file.name}.rpm"))


def nested(folder, file, *packers):
    """Applies each in turn, so the last is outermost."""
    for pack in packers[:-1]:
        file = pack(Path(tempfile.mkdtemp(dir=folder.parent)), file)
    return packers[-1](folder, file)


PACKERS = {
    "gz": partial(compressed, tool="gzip", suffix=".gz"),
    "zst": partial(compressed, tool="zstd", suffix=".zst"),
    "xz": partial(compressed, tool="xz -1", suffix=".xz"),
    "lzma": partial(compressed, tool="xz -1 --format=lzma", suffix=".lzma"),
    "bz2": partial(compressed, tool="bzip2", suffix=".bz2"),
    "lz4": partial(compressed, tool="lz4", suffix=".lz4"),
    "tar": tar,
    "tar-v7": partial(tar, options=["--format=v7"]),
    "tar-pax": partial(tar, options=["--format=pax"]),
    "tar.gz": partial(tar, suffix=".tar.gz"),
    "tar.xz": partial(tar, suffix=".tar.xz"),
    "tar.zst": partial(tar, suffix=".tar.zst"),
    "tar.bz2": partial(tar, suffix=".tar.bz2"),
    "zip": zipped,
    "zip64": partial(zipped, options=["-fz"]),
    "zip-streamed": streamed_zip,
    "apk": partial(zipped, suffix=".apk", options=["-0"], place="lib/x86_64"),
    "7z": seven_zip,
    "cab": cabinet,
    "deb": deb,
    "ddeb": partial(deb, compression="zstd", suffix=".ddeb"),
    "ipk-yocto": partial(deb, compression="gzip", suffix=".ipk"),
    "ipk-openwrt": openwrt_ipk,
    "rpm": rpm,
    "rpm-xz": partial(rpm, payload="w1.xzdio"),
    "rpm-gzip": partial(rpm, payload="w1.gzdio"),
    "three-deep": lambda folder, file: nested(folder, file, PACKERS["gz"], deb, zipped, tar),
}
NEED_LARGE_TOOLS = "rpm", "7z", "cab"


def kinds(*names):
    """Parameters for a test: those names of PACKERS, or all, each marked as its tools require."""
    return [
        pytest.param(name, marks=[pytest.mark.large] if name.startswith(NEED_LARGE_TOOLS) else [])
        for name in names or PACKERS
    ]


def pack(kind, folder, file):
    folder.mkdir(exist_ok=True)
    return PACKERS[kind](folder, file)


# Other systems' files. Each is freestanding.c: fault < caller < begin.

FREESTANDING = "-g", "-O1", "-nostdlib", "-fuse-ld=lld", PROGRAMS / "freestanding.c"


def windows_program(folder, cpu="x86_64", pdb_path=r"C:\out\app.pdb"):
    """app.exe and app.pdb. The first says that the second is at `pdb_path`."""
    exe = folder / "app.exe"
    link = f"-Wl,/entry:begin,/subsystem:console,/pdbaltpath:{pdb_path}"
    run("clang", f"--target={cpu}-pc-windows-msvc", "-gcodeview", *FREESTANDING, link, "-o", exe)
    return exe, exe.with_suffix(".pdb")


def mac_program(path, cpu="arm64", dsym=False):
    """With `dsym`, which needs large packages, PATH.dSYM is made too."""
    target = f"--target={cpu}-apple-macos11", "-mlinker-version=700"
    with tempfile.TemporaryDirectory() as scratch:
        unlinked = Path(scratch) / "app.o"
        run("clang", *target, "-g", "-O1", "-c", PROGRAMS / "freestanding.c", "-o", unlinked)
        run("clang", *target, "-nostdlib", "-fuse-ld=lld", "-Wl,-e,_begin", unlinked, "-o", path)
        if dsym:
            run("dsymutil", path)
    return path


def universal(path, *thin_files):
    """What lipo makes."""
    head, body, page = struct.pack(">II", 0xCAFEBABE, len(thin_files)), b"", 2**14
    for data in map(Path.read_bytes, thin_files):
        cpu = struct.unpack_from("<II", data, 4)
        head += struct.pack(">5I", *cpu, page + len(body), len(data), 14)
        body += data + bytes(-len(data) % page)
    path.write_bytes(head.ljust(page, b"\0") + body)
    return path


def environment(converter=None):
    """One in which dump_syms is found in the folder `converter`, or not at all."""
    folders = [f for f in os.get_exec_path() if not (Path(f) / "dump_syms").exists()]
    return os.environ | {"PATH": os.pathsep.join([str(converter)] * bool(converter) + folders)}


def with_dump_syms():
    assert (PEERS / "dump_syms").exists(), "`make test-all` builds dump_syms"
    return environment(PEERS)
