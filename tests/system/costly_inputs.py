"""Inputs of any size: ordinary ones, and ones that are built to cause far more work than bytes.

Each maker takes a count, and the bytes that it makes grow no faster than that.
"""

import base64
import json
import struct
import zlib
from dataclasses import dataclass, field

import elf_maker as make
from cpu_layouts import CPUS
from elf_files import NT_FILE, NT_PRSTATUS, PF_R, PF_W, make_core
from elf_maker import ABBREVIATIONS, BUILD_ID, TEXT, Section, elf
from sym_kit import DEBUG_ID, sym_text

BASE, STACK, HEAP = 0x1000_0000, 0x7000_0000_0000, 0x6000_0000_0000
PC = BASE + TEXT + 1
APP = ("app", BASE, 0x1000_0000, BUILD_ID)
AMD64 = CPUS["amd64"]
CLUES = 0x556E0001  # the stream in which our own dumps say what a core knew
CALL_RULE = ".cfa: $rsp 8 + .ra: .cfa -8 + ^"


@dataclass
class Case:
    snapshot: bytes
    symbols: bytes | None = None
    attachments: dict = field(default_factory=dict)

    @property
    def size(self):
        return sum(map(len, [self.snapshot, self.symbols or b"", *self.attachments.values()]))


def minidump(threads=1, stack=b"", modules=(APP,), memory=(), streams=None, pc=PC):
    """All threads share a context, and equal names and equal memory are written once."""
    out, places = bytearray(32 + 12 * 8), {}

    def put(data):
        if data not in places:
            places[data] = struct.pack("<II", len(data), len(out))
            out.extend(data)
        return places[data]

    def listed(entries):
        return struct.pack("<I", len(entries)) + b"".join(entries)

    def module(path, start, size, build_id):
        name = put(make.counted(path.encode("utf-16-le")))[4:]
        record = put(b"LEpB" + build_id) if build_id else bytes(8)
        return struct.pack("<QI8x4s52x8s24x", start, size, name, record)

    context = put(AMD64.contexts[0].pack("<", {"rip": pc, "rsp": STACK, "rbp": STACK}))
    streams = {
        7: struct.pack("<H18xI32x", 9, 0x8201),
        6: struct.pack("<I4xIi8xQ128x", 0, 11, 1, 8) + context,
        3: listed([struct.pack("<I36x", n) + context for n in range(threads)]),
        4: listed([module(*each) for each in modules]),
        5: listed([struct.pack("<Q", at) + put(data) for at, data in [(STACK, stack), *memory]]),
    } | (streams or {})
    directory = b"".join(struct.pack("<I", kind) + put(data) for kind, data in streams.items())
    out[: 32 + len(directory)] = struct.pack("<4sIII16x", b"MDMP", 0xA793, len(streams), 32)
    out[32:32] = directory
    return bytes(out)


def words(values):
    return b"".join(struct.pack("<Q", value) for value in values)


def chain(returns):
    """A stack of frame records."""
    return words(word for n, pc in enumerate(returns, 1) for word in (STACK + 16 * n, pc))


def sym(*lines):
    return (sym_text("") + "".join(f"{line}\n" for line in lines)).encode()


def document(**members):
    thread = {"crashed": True, "registers": {"rip": PC, "rsp": STACK, "rbp": STACK}}
    return json.dumps({"arch": "amd64", "threads": [thread]} | members).encode()


def with_symbols(symbols):
    return Case(minidump(), symbols)


def rows(count):
    """A line program that gives each of so many bytes a line of its own."""
    program = make.set_address(TEXT) + b"\1" + b"\x10" * count + make.END_SEQUENCE
    return Section(".debug_line", make.line_program([b"a.c"], program, line_range=2))


def dwarf(size, info, *others, strings=b"f\0"):
    sections = ABBREVIATIONS, Section(".debug_info", info), Section(".debug_str", strings)
    return with_symbols(elf(b"\x90" * size, *sections, *others))


# Ordinary crashes


def program(functions):
    lines = (f"FUNC {TEXT + 16 * n:x} 10 0 f{n}\n{TEXT + 16 * n:x} 10 {n} 0" for n in functions)
    return sym("FILE 0 a.c", *lines, f"STACK CFI INIT 0 fffffff {CALL_RULE}")


def threads(count):
    stack = words([*(PC + 16 * n for n in range(30)), 0])
    return Case(minidump(count, stack), program(range(30)))


def frames(count):
    stack = words([*(PC + 16 * (n % 1000) for n in range(count)), 0])
    return Case(minidump(1, stack), program(range(1000)))


def libraries(count):
    return [(f"/lib/l{n}.so", BASE + 0x2000 * n, 0x2000, words([n + 1] * 2)) for n in range(count)]


def modules(count):
    stack = chain(PC + 0x2000 * n for n in range(count))
    return Case(minidump(1, stack, libraries(count)))


def memory_pages(count):
    pages = [(HEAP + 8192 * n, words([n]) * 512) for n in range(count)]
    return Case(minidump(1, chain([PC]), memory=pages))


def core(thread_count, paths, regions):
    registers = {"rip": PC, "rsp": STACK, "rbp": STACK}
    status = struct.pack("<12xH98x20Q64x", 11, *(registers.get(r, 0) for r in AMD64.registers))
    starts = range(BASE, BASE + 0x2000 * len(paths), 0x2000)
    extents = (word for start in starts for word in (start, start + 0x2000, 0))
    files = words([len(paths), 4096, *extents]) + b"".join(path + b"\0" for path in paths)
    notes = [(b"CORE", NT_PRSTATUS, status)] * thread_count + [(b"CORE", NT_FILE, files)]
    return make_core(62, notes, [(at, len(data), PF_R | PF_W, data) for at, data in regions])


def core_of_all_those(count):
    heap = [(HEAP + 8192 * n, bytes(4096)) for n in range(count)]
    paths = [b"/lib/l%d.so" % n for n in range(count)]
    return Case(core(count, paths, [*heap, (STACK, chain([PC] * 30))]))


def json_of_all_those(count):
    registers = {"rip": PC, "rsp": STACK, "rbp": STACK}
    ranges = [(STACK, chain([PC] * 30)), *((HEAP + 8192 * n, bytes(4096)) for n in range(count))]
    snapshot = document(
        threads=[{"id": n, "registers": registers, "crashed": n == 0} for n in range(count)],
        modules=[
            {"path": path, "base": at, "size": size} for path, at, size, _ in libraries(count)
        ],
        memory=[{"address": at, "base64": base64.b64encode(data).decode()} for at, data in ranges],
    )
    return Case(snapshot)


def functions_in_a_sym(count):
    return with_symbols(program(range(count)))


def functions_in_dwarf(count):
    starts = range(TEXT, TEXT + 4 * count, 4)
    strings = b"".join(b"f%07d\0" % n for n in range(count))
    entries = b"".join(make.function(9 * n, at, 4) + b"\0" for n, at in enumerate(starts))
    table = make.debug_frame((at, 4, b"\x41\x0e\x10") for at in starts)
    return dwarf(4 * count, make.unit(entries, 4 * count), rows(4 * count), table, strings=strings)


# Snapshots that are built to cost


def threads_on_one_stack(count):
    return Case(minidump(count, chain([PC] * count)))


def threads_that_scan_one_stack(count):
    return Case(minidump(count, words([1] * 8000 + [PC]) * (count // 1000 + 1)), elf(bytes(16)))


def slow_frames(count, threads=1):
    spin = b"\x08\x3c\x31\x1c\x12\x28\xfa\xff\x13"  # counts down from 60, as far as one may
    rule = b"\x0f" + make.block(spin + b"\x77\x08")
    symbols = elf(bytes(16), make.debug_frame([(TEXT, 16, rule)]))
    return Case(minidump(threads, words([PC] * count)), symbols)


def threads_under_slow_expressions(count):
    return slow_frames(count, threads=count)


def vast_frame(depth=128):
    """Each name is of the longest, and six times that as JSON."""
    calls = (f"INLINE {n} 1 0 0 {TEXT:x} 1000" for n in range(depth))
    name = "\1" * 4096
    return sym(f"FILE 0 {name}", f"INLINE_ORIGIN 0 {name}", f"FUNC {TEXT:x} 1000 0 f", *calls)


def threads_in_one_vast_frame(count):
    return Case(minidump(count), vast_frame())


def vast_frames_on_one_stack(count):
    return Case(minidump(1, chain(PC + n % 4000 for n in range(count))), vast_frame())


def modules_that_each_claim_to_be_the_loader(count):
    listed = libraries(count)
    clues = bytes(4) + b"".join(struct.pack("<Q24xI4x", at, 8) for _, at, *_ in listed)
    stack = chain(at + 1 for _, at, *_ in listed)
    return Case(minidump(1, stack, listed, streams={CLUES: clues}))


def modules_with_one_long_name(count):
    listed = [("n" * 4096, *rest) for _, *rest in libraries(count)]
    return Case(minidump(1, chain(at + 1 for _, at, *_ in listed), listed))


def modules_inside_one_another(count):
    listed = [("m", BASE + 16 * n, 32 * (count - n), b"") for n in range(count)]
    return Case(minidump(1, chain(BASE + 16 * n + 1 for n in range(2 * count)), listed))


def modules_with_one_image(count):
    by_frame_pointer = b"\x0c\x06\x10\x90\x01\x86\x02"
    image = elf(bytes(64), make.debug_frame([(TEXT, 64, b"")], by_frame_pointer))
    listed = [(path, at, size, b"") for path, at, size, _ in libraries(count)]
    memory = [(at, image.ljust(0x2000, b"\0")) for _, at, *_ in listed]
    return Case(minidump(1, chain(PC + 0x2000 * n for n in range(count)), listed, memory))


def memory_ranges_that_overlap(count):
    stack = chain([PC] * count)
    return Case(minidump(1, stack, memory=[(STACK + n, stack) for n in range(count)]))


def annotations_with_one_list(count):
    """The lists lie in a stream that nothing else reads, whose place a first writing shows."""

    def dump(at):
        text = make.counted(b"v" * 1000)
        entries = struct.pack("<I", count) + struct.pack("<II", at, at) * count
        module = struct.pack("<12xII8x", len(entries), at + len(text))
        link = struct.pack("<4xII", len(module), at + len(text) + len(entries))
        links = struct.pack("<I", count) + link * count
        info = struct.pack("<44xII", len(links), at + len(text + entries + module))
        return minidump(streams={0xFFFF: text + entries + module + links, 0x43500001: info})

    return Case(dump(dump(0).index(b"v" * 1000) - 4))


def empty_objects(count):
    return Case(document(modules=[{}] * count, memory=[{}] * count))


def event_frames_relative_to_a_long_number(count):
    image = {"image_addr": "0" * 20 * count + "1", "debug_id": DEBUG_ID[:32], "code_file": "app"}
    listed = [{"instruction_addr": n, "addr_mode": "rel:0"} for n in range(count)]
    listed.append({"instruction_addr": PC})
    event = {"debug_meta": {"images": [image]}, "stacktrace": {"frames": listed}}
    return Case(json.dumps(event).encode())


def generated_frames(count, name, contents):
    stack = chain(HEAP + 16 * n + 1 for n in range(count))
    return Case(minidump(1, stack, pc=HEAP), attachments={name: contents})


def perf_map_lines_that_overlap(count):
    lines = (f"{HEAP + 16 * n:x} {32 * count:x} f{n}\n" for n in range(count))
    return generated_frames(count, "perf-1.map", "".join(lines).encode())


def jitdump_moves_of_one_long_record(count):
    def record(kind, body=b""):
        return struct.pack("<II8x", kind, 16 + len(body)) + body

    head = struct.pack("<4sIII24x", b"DTiJ", 1, 40, 62)
    load = record(3) * count + record(0, struct.pack("<16x3Q", HEAP, 16, 1) + b"f\0")
    moves = (record(1, struct.pack("<24x3Q", HEAP + 16 * n, 16, 1)) for n in range(count))
    return generated_frames(count, "jit-1.dump", head + load + b"".join(moves))


# Symbol files that are built to cost


def functions_named(names):
    return with_symbols(elf(bytes(len(names)), *make.named(names)))


def names_that_explode(count):
    """Each type is a pair of the one before."""
    pairs = b"".join(b"S_IS%c_S%c_E" % (c, c) for c in b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXY")
    return functions_named([b"_Z8f%07d1pIiiE%s" % (n, pairs) for n in range(count)])


def rust_names_that_count_in_silence(count):
    """An impl's path is parsed and not printed, and this one binds 62 ** 9 lifetimes."""
    return functions_named([b"_RNvMIC1aFGZZZZZZZZZ_EuEu8f%07d" % n for n in range(count)])


def endless_text(count):
    """From any of its bytes on, it is another name of the longest."""
    return b"".join(b"%07dx" % n for n in range(count // 8 + 513)) + b"\0"


def symbols_named_from_one_string(count):
    table = make.symbols(endless_text(count), ((n, TEXT + n, 1) for n in range(count)))
    return with_symbols(elf(bytes(count), *table))


def aliases_named_from_one_string(count):
    table = make.symbols(b"n" * (count + 4096) + b"\0", ((n, TEXT, 16) for n in range(count)))
    return with_symbols(elf(bytes(16), *table))


def functions_named_from_one_string(count):
    entries = b"".join(make.function(n, TEXT + n, 1) + b"\0" for n in range(count))
    return dwarf(count, make.unit(entries, count), rows(count), strings=endless_text(count))


def symbols_inside_one_another(count):
    table = make.symbols(b"\0f\0", ((1, TEXT + n, 2 * (count - n)) for n in range(count)))
    return with_symbols(elf(b"\x90" * 2 * count, *table))


def sections_that_share_their_code(count):
    twins = [Section(".text", None, flags=make.CODE)] * min(count, 60_000)
    return with_symbols(elf(b"\xe8\0\0\0\0" * 4 * count, *twins))


def unwind_entries_inside_one_another(count):
    table = make.debug_frame((TEXT + n, 2 * (count - n), b"\x41\x0e\x10") for n in range(count))
    return with_symbols(elf(bytes(2 * count), table))


def unwind_entries_with_one_long_start(count):
    start = b"\x0c\x07\x08\x90\x01" + b"\x0e\x08" * 10 * count
    table = make.debug_frame(((TEXT + n, 1, b"") for n in range(count)), start)
    return with_symbols(elf(bytes(count), table))


def unwind_states_remembered_for_ever(count):
    return with_symbols(elf(bytes(16), make.debug_frame([(TEXT, 16, b"\x0a" * 20 * count)])))


def units_with_one_line_program(count):
    return dwarf(10 * count, make.unit(b"", 10 * count) * count, rows(10 * count))


def inlined_calls_with_one_range_list(count):
    ranges = make.range_list((TEXT + 2 * n, TEXT + 2 * n + 1) for n in range(count))
    calls = make.function(0, TEXT, 2 * count) + (make.inlined(0, 0, 1, 1) + b"\0") * count + b"\0"
    return dwarf(
        2 * count, make.unit(calls, 2 * count), rows(count), Section(".debug_ranges", ranges)
    )


def inlined_calls_inside_one_another(count):
    ranges = b"".join(make.range_list([(TEXT + n, TEXT + 2 * count - n)]) for n in range(count))
    calls = b"".join(make.inlined(0, 32 * n, 1, n) for n in range(count)) + bytes(count + 1)
    info = make.unit(make.function(0, TEXT, 2 * count) + calls, 2 * count)
    return dwarf(2 * count, info, rows(2 * count), Section(".debug_ranges", ranges))


def a_line_program_that_inflates(count):
    plain = rows(100 * count).contents
    packed = struct.pack("<I4xQQ", 1, len(plain), 1) + zlib.compress(plain)
    lines = Section(".debug_line", packed, flags=make.COMPRESSED)
    return dwarf(count, make.unit(b"", 100 * count), lines)


def sym_records_inside_one_another(count):
    def records(at, size):
        place = f"{at:x} {size:x}"
        yield f"FUNC {place} 0 f{at}\nINLINE {at % 200} 1 0 0 {place}\n{place} {at} 0"
        yield f"STACK CFI INIT {place} {CALL_RULE}\nSTACK CFI {at + 1:x} .cfa: $rsp {at} +"

    nested = (line for n in range(count) for line in records(TEXT + n, 2 * (count - n)))
    return with_symbols(sym("FILE 0 a.c", "INLINE_ORIGIN 0 g", *nested))


def sym_calls_under_changing_parents(count):
    outer = (f"INLINE 0 {n} 0 0 {TEXT + n:x} 1" for n in range(count))
    inner = (f"INLINE {depth} 1 0 0 {TEXT:x} {count:x}" for depth in range(1, 256))
    return with_symbols(sym("INLINE_ORIGIN 0 g", f"FUNC {TEXT:x} {count:x} 0 f", *outer, *inner))


def sym_amendments_to_one_long_rule(count):
    saved = " ".join(f"$r{n}: $rsp{' ^ 8 +' * 20}" for n in range(8, 16))
    amendments = (f"STACK CFI {TEXT + n:x} .cfa: $rsp {n} +" for n in range(1, count))
    return with_symbols(sym(f"STACK CFI INIT {TEXT:x} {count:x} {CALL_RULE} {saved}", *amendments))
