"""Damage costs only the damaged part, and a file of the wrong kind is called what it is."""

import base64
import copy
import gzip
import json
import random
import re
import struct

import pytest
from elf_files import PT_NOTE, program_headers
from harness import PROGRAMS, compile_program, crash_to_minidump, functions, run, unspool, walk
from snapshots import Process, crash_to_core, write, write_json
from stacks import LAYERS, assert_starts_with, pcs, places


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")
    return compile_program(folder / "layers", "layers.c", PROGRAMS / "layers_library.c")


@pytest.fixture(scope="module")
def dump(program):
    return crash_to_minidump(program.parent / "crash.dmp", program)


@pytest.fixture(scope="module")
def core(program):
    return crash_to_core(program.parent / "cores", program)


@pytest.fixture
def document(core):
    return Process.of_core(core).identify().as_json()


def walk_all(folder, variants):
    """The reports of those that can be read. Each of the others must get a line of complaint."""
    for number, contents in enumerate(variants):
        write(folder / f"{number:05}", contents)
    paths = sorted(folder.iterdir())
    done = unspool("walk", "--json", *paths, status=None)
    reports = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(reports) + len(done.stderr.splitlines()) == len(paths)
    assert done.returncode == (len(reports) < len(paths))
    return reports


@pytest.mark.parametrize("kind", ["minidump", "json"])
def test_every_truncation_gives_what_is_left(tmp_path, dump, document, kind):
    whole = dump.read_bytes() if kind == "minidump" else json.dumps(document).encode()
    *cut, complete = walk_all(tmp_path, [*(whole[:n] for n in range(0, len(whole), 101)), whole])
    truth = {thread["thread_id"]: pcs(thread) for thread in complete["threads"]}
    assert len(cut) > 0.7 * len(whole) / 101
    for report in cut:
        assert any("copied whole" in warning for warning in report["warnings"])
        for thread in report["threads"]:
            assert pcs(thread) == truth[thread["thread_id"]][: thread["frame_count"]]
    assert cut[-1]["thread_count"] == 3


def test_a_core_cut_after_its_notes_still_has_every_thread(tmp_path, core):
    image = core.read_bytes()
    (end,) = (s.offset + s.size for s in program_headers(image) if s.kind == PT_NOTE)
    if (
        end > len(image) // 2
    ):  # gdb puts them last, so there it is the memory that is made to vanish
        image = bytearray(image)
        for n, (kind, *_) in enumerate(program_headers(image)):
            if kind != PT_NOTE:
                struct.pack_into("<Q", image, 64 + 56 * n + 8, 2**40)
    report = walk(write(tmp_path / "core", image[:end]), core.parent.parent / "layers")
    assert "cut short" in report["warnings"][0]
    assert sorted(functions(thread)[0] for thread in report["threads"]) == [
        "parse_row",
        "spin",
        "spin",
    ]
    assert {thread["stop_reason"] for thread in report["threads"]} == {"memory_missing"}


def test_a_core_cut_in_its_headers_says_so(tmp_path, core):
    assert (
        "cut short"
        in unspool("walk", write(tmp_path / "core", core.read_bytes()[:100]), status=1).stderr
    )


def test_a_thread_with_only_a_pc(tmp_path, document):
    registers = document["threads"][0]["registers"]
    document["threads"][0]["registers"] = {"pc": registers["rip"]}
    thread = walk(write_json(tmp_path / "crash.json", document))["crashing_thread"]
    assert (places(thread), thread["stop_reason"]) == (LAYERS[:3], "memory_missing")


def test_endless_memory_ranges_are_cut(tmp_path, core):
    process = Process.of_core(core).identify()
    process.memory += [(0x10000, b"x")] * 2**20
    report = walk(write(tmp_path / "crash.dmp", process.as_minidump(full=True)))
    assert report["warnings"] == ["only the first 1048576 memory ranges were kept"]
    assert_starts_with(report["crashing_thread"], LAYERS)


def mutations(original, count, within=None):
    dice = random.Random(1)
    for _ in range(count):
        mutant = bytearray(original)
        for _ in range(dice.randint(1, 8)):
            mutant[dice.randrange(*within or [len(mutant)])] = dice.choice([0, 1, 127, 128, 255])
        yield mutant


def test_damaged_minidumps(tmp_path, core):
    process = Process.of_core(core).identify()
    process.memory = [(address, contents[:512]) for address, contents in process.memory]
    assert len(walk_all(tmp_path, mutations(process.as_minidump(), 500))) > 400


def section_extent(binary, name):
    listing = run("readelf", "--sections", "--wide", binary).stdout
    offset, size = (
        int(n, 16) for n in re.search(rf" {name} +\w+ +\w+ (\w+) (\w+)", listing).groups()
    )
    return offset, offset + size


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line"])
def test_damaged_debug_information_spares_tables_and_names(tmp_path, program, section):
    rules = unspool("tables", program).stdout
    address = re.search(r"^main\n  (\w+)", rules, re.M)[1]
    for mutant in mutations(program.read_bytes(), 15, section_extent(program, section)):
        damaged = write(tmp_path / "damaged", mutant)
        assert (
            unspool("lookup", "--json", "--cache", tmp_path, damaged, address).stdout.count("\n")
            == 1
        )
    start, end = section_extent(program, section)
    mutant[start:end] = b"\xff" * (end - start)
    done = unspool("lookup", "--json", write(tmp_path / "ruined", mutant), address)
    assert json.loads(done.stdout)["function"] == "main"
    assert re.search("damaged|unreadable", done.stderr)
    assert unspool("tables", tmp_path / "ruined").stdout == rules


def test_a_damaged_unwind_entry_costs_one_function(tmp_path, program):
    image = bytearray(program.read_bytes())
    dump = run("readelf", "--debug-dump=frames", program).stdout
    last = int(re.findall(r"^(\w{8}) \w+ \w+ FDE", dump, re.M)[-2], 16)
    struct.pack_into("<I", image, section_extent(program, ".eh_frame")[0] + last + 4, 0x7FFFFFFF)
    before, after = (
        unspool("tables", program),
        unspool("tables", write(tmp_path / "damaged", image)),
    )
    assert ".eh_frame has damaged entries (1)" in after.stderr
    assert 0 < len(before.stdout.splitlines()) - len(after.stdout.splitlines()) < 8


def test_a_damaged_index_is_built_again(tmp_path, dump):
    expected = unspool("walk", "--json", "--cache", tmp_path, dump).stdout
    for index in tmp_path.iterdir():
        index.write_bytes(index.read_bytes()[:-8])
    assert unspool("walk", "--json", "--cache", tmp_path, dump).stdout == expected


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        (b"", "an empty file"),
        (b"\x89PNG\r\n\x1a\n", "a PNG image"),
        (b"Segmentation fault\n", "plain text"),
        (gzip.compress(b"<html>"), "HTML or XML"),
        ('{"arch": "amd64"}'.encode("utf-16"), "UTF-16"),
        (b'{"name": "package"}', "JSON of another kind"),
        (b'{"arch": "amd64",\n "threads": oops}', "at line 2"),
        (b'{"arch": "amd64", "threads": []}', '"threads" is missing or empty'),
        (b'{"arch": "vax", "threads": []}', "only amd64, x86, arm64"),
        (
            b'{"arch": "amd64", "threads": [{"registers": {"rip": "401000"}}]}',
            "threads[0].rip is neither",
        ),
        (
            b'{"arch": "amd64", "threads": [{"registers": {"rip": 18446744073709551615}}]}',
            "as hex strings",
        ),
        (b'{"arch": "amd64", "threads": [' + b"{}," * 1_000_000 + b"{}]}", "values at most"),
        (b"MDMP", "copied whole"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_snapshot_is_called_what_it_is(tmp_path, contents, complaint):
    done = unspool("walk", write(tmp_path / "input", contents), status=1)
    assert complaint in done.stderr and done.stdout == ""


def test_swapped_arguments(program, dump):
    assert "give it as symbols instead" in unspool("walk", program, status=1).stderr
    assert (
        "a crash and not a symbol file" in unspool("walk", "--symbols", dump, dump, status=1).stderr
    )


def test_json_as_people_save_it(tmp_path, document):
    expected = walk(write_json(tmp_path / "clean.json", document))
    shouting = copy.deepcopy(document)
    for module in shouting["modules"]:
        module["base"], module["build_id"] = module["base"].upper(), module["build_id"].upper()
        module["size"] = float(module["size"])
    for memory in shouting["memory"]:
        memory["base64"] = base64.encodebytes(base64.b64decode(memory["base64"])).decode()
    text = "\ufeff\n" + json.dumps(shouting, indent=2).replace("\n", "\r\n")
    assert walk(write(tmp_path / "saved.json", text.encode())) == expected


def test_compressed_snapshots(tmp_path, dump):
    expected, whole = walk(dump), dump.read_bytes()
    halves = gzip.compress(whole[:999]) + gzip.compress(whole[999:])
    raw_block = (len(whole) << 3 | 1).to_bytes(3, "little") + whole
    zstd = b"\x28\xb5\x2f\xfd\x00\x38" + raw_block
    for packed in (gzip.compress(whole), halves, zstd):
        assert walk(write(tmp_path / "packed", packed)) == expected
    cut = walk(write(tmp_path / "cut", gzip.compress(whole)[:-40]))
    assert "gzip stream ends early" in cut["warnings"][0]
    assert places(cut["crashing_thread"])[:3] == LAYERS[:3]


def test_strangers_text_stays_text(tmp_path, document):
    document["threads"][0]["name"] = 'a\x1b[2J"\n\u009bb\u202eBYTE'
    document["annotations"] = {'k\x1b"': "v\x07"}
    snapshot = write(
        tmp_path / "crash.json", json.dumps(document).encode().replace(b"BYTE", b"\xff")
    )
    report = walk(snapshot)
    assert report["crashing_thread"]["thread_name"] == 'a\x1b[2J"\n\u009bb\u202e\ufffd'
    assert report["annotations"]['k\x1b"'] == "v\x07"
    assert all(line.isprintable() for line in unspool("walk", snapshot).stdout.split("\n"))


def test_one_bad_entry_costs_only_itself(tmp_path, document):
    document["threads"][1]["registers"] = None
    document["memory"].append({"address": "0x10", "base64": "not base64!"})
    document["modules"].append({"path": "lost.so", "size": 1})
    report = walk(write_json(tmp_path / "crash.json", document))
    assert_starts_with(report["crashing_thread"], LAYERS)
    assert (report["threads"][1]["frames"], report["threads"][1]["stop_reason"]) == (
        [],
        "memory_missing",
    )
    assert [warning.split()[0] for warning in report["warnings"][:3]] == [
        "threads[1].registers",
        "memory[3].base64",
        f"modules[{len(document['modules']) - 1}].base",
    ]


def test_modules_that_share_a_long_name_are_cut_alike_whatever_came_before(tmp_path, dump):
    data = bytearray(dump.read_bytes())
    name_at = len(data)
    data += struct.pack("<I", 6000) + ("a" * 3000).encode("utf-16-le")
    modules = struct.pack("<I", 1000) + b"".join(
        struct.pack("<QI8xI84x", 0x10000000 + 4096 * n, 4096, name_at) for n in range(1000)
    )
    count, directory = struct.unpack_from("<II", data, 8)
    for entry in range(directory, directory + 12 * count, 12):
        if struct.unpack_from("<I", data, entry) == (4,):
            struct.pack_into("<II", data, entry + 4, len(modules), len(data))
    shared = write(tmp_path / "shared.dmp", data + modules)
    first, second = unspool("walk", "--json", "--jobs", "1", shared, shared).stdout.splitlines()
    assert "expand beyond reason" in first
    assert json.loads(first)["modules"] == json.loads(second)["modules"]


def test_many_threads_on_one_endless_stack_keep_to_the_limits(tmp_path):
    code, stack, depth = 0x400000, 0x7000_0000, 2000
    records = b"".join(struct.pack("<QQ", stack + 16 * (n + 1), code + 16) for n in range(depth))
    registers = {"rip": code + 8, "rsp": stack, "rbp": stack}
    threads = [{"id": n, "registers": registers, "crashed": n == 39_999} for n in range(40_000)]
    document = {
        "arch": "amd64",
        "threads": threads,
        "modules": [{"path": "loop", "base": code, "size": 4096}],
        "memory": [{"address": stack, "base64": base64.b64encode(records).decode()}],
    }
    text = unspool("walk", "--json", write_json(tmp_path / "crash.json", document)).stdout
    report = json.loads(text)
    assert len(text) <= 32 * 2**20 and report["thread_count"] == 32_768
    crashed = report["crashing_thread"]
    assert (crashed["thread_id"], crashed["frame_count"] + crashed["frames_omitted"]) == (
        39_999,
        depth + 1,
    )
    assert sum(t["frame_count"] + t["frames_omitted"] for t in report["threads"]) < 4_040_000
    assert len(report["warnings"]) == 3
