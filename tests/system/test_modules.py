"""Libraries that are mapped in pieces, from inside an archive, or from a file that is gone."""

import os
import shutil
import struct
import zipfile

import pytest
from elf_files import PAGE
from harness import compile_program, crash_to_minidump, functions, unspool, walk
from server_kit import CRASHES
from snapshots import Process, build_id, crash_to_core, write, write_json
from targets import TARGETS

pytest_plugins = ["server_fixtures"]

STACK = ["fault", "unexported", "plugin_enter", "main"]
LINKERS = {
    "bfd": ("-fuse-ld=bfd",),
    "lld": ("-fuse-ld=lld",),
    "one-code-segment": ("-Wl,-z,noseparate-code",),
}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("host") / "host", "plugin_host.c")


@pytest.fixture(params=LINKERS)
def linker(request):
    return LINKERS[request.param]


def build_plugin(folder, name, *flags):
    folder.mkdir(exist_ok=True)
    shared = ("-shared", "-fPIC", "-nostdlib", f"-Wl,-soname={name},-e,plugin_enter,--build-id")
    return compile_program(folder / name, "plugin.c", *shared, *flags)


def assert_whole(report, name="libplugin.so", stack=STACK):
    thread = report["crashing_thread"]
    assert functions(thread)[: len(stack)] == stack
    assert thread["frames"][1]["module"] == name
    assert {frame["trust"] for frame in thread["frames"][1:]} == {"cfi"}
    assert thread["stop_reason"] == "end_of_stack"
    assert [module["filename"] for module in report["modules"]].count(name) == 1


def module_named(report, name="libplugin.so"):
    (module,) = (module for module in report["modules"] if module["filename"] == name)
    return module


def every_format(folder, *command):
    core = crash_to_core(folder / "cores", *command)
    document = Process.of_core(core).identify().as_json()
    dump = crash_to_minidump(folder / "crash.dmp", *command)
    return core, dump, write_json(folder / "crash.json", document)


def test_code_that_is_split_by_mprotect(host, tmp_path, linker):
    plugin = build_plugin(tmp_path, "libplugin.so", *linker)
    snapshots = every_format(tmp_path, host, "split", plugin, "plugin_enter")
    for snapshot in snapshots:
        assert_whole(walk(snapshot))

    process = Process.of_core(snapshots[0]).identify()
    inside = int(walk(snapshots[0])["crashing_thread"]["frames"][1]["pc"], 16)
    process.mappings = [m for m in process.mappings if m[0] != str(plugin) or m[1] <= inside < m[2]]
    assert_whole(walk(write_json(tmp_path / "piece.json", process.as_json())))


def test_another_library_in_a_hole(host, tmp_path):
    plugin = build_plugin(tmp_path, "libplugin.so", "-Wl,-z,max-page-size=0x200000")
    guest = build_plugin(tmp_path, "libguest.so")
    for snapshot in every_format(tmp_path, host, "holes", plugin, guest):
        report = walk(snapshot)
        assert_whole(report)
        outer, inner = module_named(report), module_named(report, "libguest.so")
        assert outer["base_addr"] < inner["base_addr"] < inner["end_addr"] < outer["end_addr"]


def pack_aligned(path, libraries):
    """Stores them on page boundaries, as zipalign does, and returns where each starts."""
    offsets = []
    with zipfile.ZipFile(path, "w") as archive:
        for library in libraries:
            member = zipfile.ZipInfo(f"lib/x86_64/{library.name}")
            unpadded = archive.fp.tell() + zipfile.sizeFileHeader + len(member.filename) + 4
            member.extra = struct.pack("<HH", 0xD935, -unpadded % PAGE) + bytes(-unpadded % PAGE)
            offsets.append(unpadded + -unpadded % PAGE)
            archive.writestr(member, library.read_bytes())
    return offsets


@pytest.fixture
def archived(host, tmp_path, linker):
    """The command that crashes, and the libraries by their offsets in the archive."""
    names = ("libfirst.so", "libplugin.so")
    libraries = [build_plugin(tmp_path / "symbols", name, *linker) for name in names]
    offsets = pack_aligned(tmp_path / "base.apk", libraries)
    return (host, "archive", tmp_path / "base.apk", *offsets), dict(
        zip(offsets, libraries, strict=True)
    )


def test_a_minidump_of_libraries_in_an_archive(archived, tmp_path):
    dump = crash_to_minidump(tmp_path / "crash.dmp", *archived[0])
    assert_whole(walk(dump, tmp_path / "symbols"))


@pytest.mark.parametrize("told", ["ids", "code only", "member names", "headers"])
def test_mappings_of_libraries_in_an_archive(archived, tmp_path, told):
    command, libraries = archived
    core = crash_to_core(tmp_path / "cores", *command)
    process, archive = Process.of_core(core), str(command[2])
    (inside,) = struct.unpack_from("<Q", process.memory[0][1])  # where `fault` would return to
    members = [m for m in process.mappings if m[0] == archive]
    process.mappings = [m for m in process.mappings if m[0] != archive]
    entries = []
    for _, start, end, offset in members:
        library = libraries[home := max(at for at in libraries if at <= offset)]
        entry = {"path": archive, "base": start, "size": end - start, "offset": offset}
        if told == "member names":
            entry["path"] += f"!/lib/x86_64/{library.name}"
        elif told != "headers":
            entry["build_id"] = build_id(library).hex()
        elif offset == home:
            process.memory.append((start, library.read_bytes()[:PAGE]))
        if told != "code only" or start <= inside < end:
            entries.append(entry)
    document = process.identify().as_json()
    document["modules"] += entries
    assert_whole(walk(write_json(tmp_path / "crash.json", document), tmp_path / "symbols"))


def crash_deleted(crash, output, host, plugin, function):
    doomed = shutil.copy(plugin, plugin.parent.parent)
    snapshot = crash(output, host, "deleted", doomed, function)
    assert not os.path.exists(doomed)
    return snapshot


@pytest.mark.parametrize("crash", [crash_to_core, crash_to_minidump])
def test_a_deleted_library_is_read_from_memory(host, tmp_path, linker, crash):
    plugin = build_plugin(tmp_path / "symbols", "libplugin.so", *linker)
    snapshot = crash_deleted(crash, tmp_path / "hidden", host, plugin, "plugin_enter")
    report = walk(snapshot)
    assert_whole(report, stack=["fault", None, "plugin_enter", "main"])
    assert module_named(report)["missing_symbols"]
    assert_whole(walk(snapshot, plugin))

    report = walk(crash_deleted(crash, tmp_path / "exported", host, plugin, "plugin_relay"))
    assert_whole(report, stack=["fault", "plugin_relay", "main"])
    assert not module_named(report)["missing_symbols"]


def test_a_library_as_large_as_libc_is_read_from_memory(host, tmp_path):
    plugin = build_plugin(tmp_path / "symbols", "libplugin.so")
    core = crash_deleted(crash_to_core, tmp_path / "cores", host, plugin, "plugin_relay")
    process = Process.of_core(core, whole=True)
    process.mappings = [
        (path.replace("libc.so", "libgone.so"), *m) for path, *m in process.mappings
    ]
    document = process.as_json()
    for module in document["modules"]:
        if "libgone" in module["path"]:
            module["build_id"] = "ab" * 20
    report = walk(write_json(tmp_path / "crash.json", document))
    assert_whole(
        report, stack=["fault", "plugin_relay", "main", None, "__libc_start_main", "_start"]
    )


def test_the_server_walks_from_memory_until_the_file_arrives(host, tmp_path, server):
    plugin = build_plugin(tmp_path / "symbols", "libplugin.so")
    dump = crash_deleted(crash_to_minidump, tmp_path / "crash.dmp", host, plugin, "plugin_enter")
    server.upload(host)
    report = server.request("POST", CRASHES, dump.read_bytes()).json()
    report = server.crash(report["id"])
    assert functions(report["crashing_thread"])[:4] == ["fault", None, "plugin_enter", "main"]
    assert module_named(report)["missing_symbols"]
    server.upload(plugin)
    report = server.crash(
        report["id"], lambda crash: functions(crash["crashing_thread"])[:4] == STACK
    )
    assert not module_named(report)["missing_symbols"]


def test_damaged_images_in_memory(host, tmp_path):
    plugin = build_plugin(tmp_path / "symbols", "libplugin.so")
    dump = crash_deleted(crash_to_minidump, tmp_path / "crash.dmp", host, plugin, "plugin_enter")
    original, folder = dump.read_bytes(), tmp_path / "damaged"
    header = original.index(plugin.read_bytes()[:256])
    folder.mkdir()
    for at in range(header + 16, header + 64 + 56 * 9, 4):
        write(folder / f"{at}.dmp", original[:at] + b"\xff\xff\xff\x7f" + original[at + 4 :])
    reports = unspool("walk", "--json", folder).stdout.splitlines()
    assert ['"function":"fault"' in report for report in reports] == [True] * len(
        os.listdir(folder)
    )


@pytest.mark.large
def test_run_captures_a_32_bit_program(tmp_path):
    target = TARGETS["x86"]
    program = compile_program(
        tmp_path / "simple", "simple.c", *target.link_flags, compiler=target.tool("gcc")
    )
    report = walk(crash_to_minidump(tmp_path / "crash.dmp", program))
    assert report["system_info"]["cpu_arch"] == "x86"
    assert functions(report["crashing_thread"])[:3] == ["parse_row", "load", "main"]
