"""Makes core files of real crashes, and rewrites them in the other formats that clients send."""

import base64
import json
import resource
import struct
from dataclasses import dataclass, field
from pathlib import Path

from cpu_layouts import CPUS, Cpu
from elf_files import (
    NT_FILE,
    NT_PRSTATUS,
    loaded,
    machine_of,
    notes,
    order_of,
    pages,
    unpack,
    word_size_of,
)
from harness import run


def allow_cores():
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (hard, hard))


def crash_under_gdb(core, *command, handled_faults=0):
    steps = (
        "handle SIGUSR1 nostop",
        "run",
        *["continue"] * handled_faults,
        f"generate-core-file {core}",
    )
    options = [word for step in steps for word in ("-ex", step)]
    done = run("gdb", "-batch", "-nx", "-readnever", *options, "--args", *command)
    assert core.exists(), done.stdout + done.stderr
    return core


def is_elf(path):
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def crash_to_core(folder, *command, handled_faults=0):
    """The kernel's own core where it would land in the working folder, and otherwise gdb's."""
    folder.mkdir()
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if "/" not in pattern and "|" not in pattern and "@" not in pattern:
        run(*command, status=None, cwd=folder, env={}, preexec_fn=allow_cores)
    return next(filter(is_elf, folder.iterdir()), None) or crash_under_gdb(
        folder / "core", *command, handled_faults=handled_faults
    )


def build_id(binary):
    words = run("readelf", "--notes", binary).stdout.split()
    return bytes.fromhex(words[words.index("ID:") + 1])


def threads_in(elf, cpu):
    status = "12xH2x2WI12x8W" + "W" * len(cpu.registers)
    records = (unpack(elf, status, note) for kind, _, note in notes(elf) if kind == NT_PRSTATUS)
    return {fields[3]: dict(zip(cpu.registers, fields[12:], strict=True)) for fields in records}


def files_in(elf):
    for kind, _, note in notes(elf):
        if kind == NT_FILE:
            (count, unit), word = unpack(elf, "WW", note), word_size_of(elf)
            for n, path in enumerate(note[(2 + 3 * count) * word :].decode().split("\0")[:count]):
                start, end, page = unpack(elf, "WWW", note, (2 + 3 * n) * word)
                yield path, start, end, page * unit


def memory_in(elf):
    """All that a core holds, less the part of each stack that was never used."""
    for segment in loaded(elf):
        contents = elf[segment.offset : segment.offset + segment.size]
        unused = max(0, len(contents) - len(contents.lstrip(b"\0")) - 65536) // 16 * 16
        if contents:
            yield segment.address + unused, contents[unused:]


@dataclass
class Process:
    """A core's threads and memory, and the modules that a test chooses to list."""

    cpu: Cpu
    order: str
    threads: dict  # id: registers; the one that crashed is first
    memory: list  # (address, bytes)
    mappings: list  # (path, start, end, file offset)
    build_ids: dict = field(default_factory=dict)  # by path
    signal: tuple = (11, 1, 0x45)  # number, code, address

    @classmethod
    def of_core(cls, core, whole=False):
        """Keeps the top of each stack, or with `whole` all the memory."""
        elf = core.read_bytes()
        kind = machine_of(elf), word_size_of(elf)
        (cpu,) = (cpu for cpu in CPUS.values() if (cpu.machine, cpu.word_size) == kind)
        threads, memory = threads_in(elf, cpu), list(memory_in(elf))
        tops = [
            (sp, contents[sp - address :][:16384])
            for sp in (registers[cpu.sp] for registers in threads.values())
            for address, contents in memory
            if address <= sp < address + len(contents)
        ]
        return cls(cpu, order_of(elf), threads, memory if whole else tops, list(files_in(elf)))

    @property
    def crashed(self):
        """The registers of the thread that crashed."""
        return next(iter(self.threads.values()))

    def load(self, path, base):
        """Lists a file as a loader would have mapped it."""
        self.mappings += [(str(path), *place[:3]) for place in pages(path.read_bytes(), base)]

    def identify(self):
        self.build_ids = {path: build_id(path) for path in self.modules()}
        return self

    def modules(self):
        """path: (start, end)"""
        found = {}
        for path, start, end, _ in self.mappings:
            found[path] = (found.get(path, (start,))[0], end)
        return found

    def as_json(self):
        threads = [
            {"id": tid, "crashed": n == 0, "registers": {k: hex(v) for k, v in registers.items()}}
            for n, (tid, registers) in enumerate(self.threads.items())
        ]
        modules = [
            {"path": path, "base": hex(start), "size": end - start, "offset": offset}
            | ({"build_id": self.build_ids[path].hex()} if path in self.build_ids else {})
            for path, start, end, offset in self.mappings
        ]
        memory = [
            {"address": hex(address), "base64": base64.b64encode(contents).decode()}
            for address, contents in self.memory
        ]
        number, code, address = self.signal
        return {
            "snapshot": 1,
            "arch": self.cpu.name,
            "signal": {"number": number, "code": code, "address": hex(address)},
            "threads": threads,
            "modules": modules,
            "memory": memory,
        }

    def as_minidump(self, codeview=None, context=None, padded=False, full=False, system=True):
        """As Breakpad would write it: `padded` with a gap after each list's count, `full` with a
        64-bit memory list. `codeview` makes a module's record."""
        out = bytearray(32 + 12 * 8)
        context = context or self.cpu.contexts[0]

        def pack(fields, *values):
            return struct.pack(self.order + fields, *values)

        def put(data):
            out.extend(data)
            return pack("II", len(data), len(out) - len(data))

        def listed(entries):
            return pack("I4x" if padded else "I", len(entries)) + b"".join(entries)

        def module(path, start, end):
            name = path.encode("utf-16-le" if self.order == "<" else "utf-16-be")
            by_build_id = pack("I", 0x4270454C) + self.build_ids.get(path, b"")
            head = pack("QI8x", start, end - start) + put(pack("I", len(name)) + name)[4:]
            return head + bytes(52) + put(codeview(path) if codeview else by_build_id) + bytes(24)

        contexts = {tid: put(context.pack(self.order, r)) for tid, r in self.threads.items()}
        crashed = next(iter(self.threads))
        streams = {
            6: pack("I4xIi8xQ128x", crashed, *self.signal) + contexts[crashed],
            3: listed([pack("I36x", tid) + where for tid, where in contexts.items()]),
            4: listed([module(path, *extent) for path, extent in self.modules().items()]),
            0x47670004: b"Name:\ttest\nTgid:\t77\nPid:\t77\nPPid:\t1\n",
        }
        if system:
            streams[7] = pack("H18xI32x", context.processor, 0x8201)
        if full:
            streams[9] = pack("QQ", len(self.memory), len(out))
            streams[9] += b"".join(pack("QQ", at, len(data)) for at, data in self.memory)
            put(b"".join(data for _, data in self.memory))
        else:
            streams[5] = listed([pack("Q", at) + put(data) for at, data in self.memory])
        directory = b"".join(pack("I", kind) + put(data) for kind, data in streams.items())
        out[: 32 + len(directory)] = (
            pack("IIII16x", 0x504D444D, 0xA793, len(streams), 32) + directory
        )
        return bytes(out)


def write_json(path, document):
    path.write_text(json.dumps(document))
    return path


def write(path, contents):
    path.write_bytes(contents)
    return path
