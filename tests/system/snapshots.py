"""Makes core files of real crashes, and rewrites them in the other formats that clients send."""

import base64
import json
import resource
import struct
from dataclasses import dataclass, field
from pathlib import Path

from harness import run

# In the order of NT_PRSTATUS.
REGISTERS = {
    "amd64": (
        *("r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx"),
        *("rdx", "rsi", "rdi", "orig_rax", "rip", "cs", "eflags", "rsp"),
    ),
    "arm64": (*(f"x{n}" for n in range(29)), "fp", "lr", "sp", "pc"),
}
AMD64_CONTEXT = (
    *("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"),
    *(f"r{n}" for n in range(8, 16)),
    "rip",
)
PT_LOAD, PT_NOTE = 1, 4
NT_PRSTATUS, NT_FILE = 1, 0x46494C45


def allow_cores():
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (hard, hard))


def crash_under_gdb(core, *command):
    steps = ("run", f"generate-core-file {core}")
    options = [word for step in steps for word in ("-ex", step)]
    done = run("gdb", "-batch", "-nx", "-readnever", *options, "--args", *command)
    assert core.exists(), done.stdout + done.stderr
    return core


def crash_to_core(folder, *command):
    """The kernel's own core where it would land in the working folder, and otherwise gdb's."""
    folder.mkdir()
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if "/" not in pattern and "|" not in pattern and "@" not in pattern:
        run(*command, status=None, cwd=folder, env={}, preexec_fn=allow_cores)
    return next(folder.iterdir(), None) or crash_under_gdb(folder / "core", *command)


def segments(elf):
    """(type, offset, address, size in the file, size in memory) of a little-endian ELF64 file."""
    (offset,), (count,) = struct.unpack_from("<Q", elf, 32), struct.unpack_from("<H", elf, 56)
    return [struct.unpack_from("<I4xQQ8xQQ", elf, offset + 56 * n) for n in range(count)]


def notes(elf):
    """(type, where its header is, contents)"""
    for kind, at, _, size, _ in segments(elf):
        end = at + size
        while kind == PT_NOTE and at < end:
            name_size, contents_size, note_type = struct.unpack_from("<III", elf, at)
            start = at + 12 + (name_size + 3) // 4 * 4
            yield note_type, at, elf[start : start + contents_size]
            at = start + (contents_size + 3) // 4 * 4


def build_id(binary):
    words = run("readelf", "--notes", binary).stdout.split()
    return bytes.fromhex(words[words.index("ID:") + 1])


@dataclass
class Process:
    """A core's threads and stacks, and the modules that a test chooses to list."""

    arch: str
    threads: dict  # id: registers; the one that crashed is first
    memory: list  # (address, bytes)
    mappings: list  # (path, start, end, file offset)
    build_ids: dict = field(default_factory=dict)  # by path

    @classmethod
    def of_core(cls, core, arch="amd64"):
        elf = core.read_bytes()
        names, threads, mappings = REGISTERS[arch], {}, []
        for kind, _, note in notes(elf):
            if kind == NT_PRSTATUS:
                values = struct.unpack_from(f"<{len(names)}Q", note, 112)
                threads[struct.unpack_from("<I", note, 32)[0]] = dict(
                    zip(names, values, strict=True)
                )
            if kind == NT_FILE:
                count, unit = struct.unpack_from("<QQ", note)
                ranges = struct.iter_unpack("<QQQ", note[16 : 16 + 24 * count])
                paths = note[16 + 24 * count :].decode().split("\0")
                mappings = [
                    (p, a, b, n * unit) for p, (a, b, n) in zip(paths, ranges, strict=False)
                ]
        memory = []
        for registers in threads.values():
            sp = registers.get("rsp") or registers["sp"]
            for kind, offset, address, size, _ in segments(elf):
                if kind == PT_LOAD and address <= sp < address + size:
                    memory.append((sp, elf[offset + sp - address : offset + size][:16384]))
        return cls(arch, threads, memory, mappings)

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
        return {
            "snapshot": 1,
            "arch": self.arch,
            "signal": {"number": 11, "code": 1, "address": "0x45"},
            "threads": threads,
            "modules": modules,
            "memory": memory,
        }

    def context(self, registers, old):
        if self.arch == "amd64":
            values = struct.pack("<17Q", *(registers[name] for name in AMD64_CONTEXT))
            return (struct.pack("<48xI68x", 0x100003) + values).ljust(1232, b"\0")
        values = struct.pack("<33Q", *registers.values())
        flags, size = (0x80000002, 796) if old else (0x400003, 912)
        return (struct.pack("<Q", flags) + values).ljust(size, b"\0")

    def as_minidump(self, codeview=None, old=False, padded=False, full=False):
        """As Breakpad would write it: `old` in its older arm64 layout, `padded` with a gap after
        each list's count, `full` with a 64-bit memory list. `codeview` makes a module's record."""
        out = bytearray(32 + 12 * 8)

        def put(data):
            out.extend(data)
            return struct.pack("<II", len(data), len(out) - len(data))

        def listed(entries):
            return struct.pack("<I4x" if padded else "<I", len(entries)) + b"".join(entries)

        def module(path, start, end):
            name = path.encode("utf-16-le")
            record = codeview(path) if codeview else b"LEpB" + self.build_ids.get(path, b"")
            head = (
                struct.pack("<QI8x", start, end - start)
                + put(struct.pack("<I", len(name)) + name)[4:]
            )
            return head + bytes(52) + put(record) + bytes(24)

        contexts = {tid: put(self.context(r, old)) for tid, r in self.threads.items()}
        crashed = next(iter(self.threads))
        processor = 9 if self.arch == "amd64" else 0x8003 if old else 12
        streams = {
            7: struct.pack("<H18xI32x", processor, 0x8201),
            6: struct.pack("<I4xII8xQ128x", crashed, 11, 1, 0x45) + contexts[crashed],
            3: listed([struct.pack("<I36x", tid) + where for tid, where in contexts.items()]),
            4: listed([module(path, *extent) for path, extent in self.modules().items()]),
            0x47670004: b"Name:\ttest\nTgid:\t77\nPid:\t77\nPPid:\t1\n",
        }
        if full:
            streams[9] = struct.pack("<QQ", len(self.memory), len(out))
            streams[9] += b"".join(struct.pack("<QQ", at, len(data)) for at, data in self.memory)
            put(b"".join(data for _, data in self.memory))
        else:
            streams[5] = listed([struct.pack("<Q", at) + put(data) for at, data in self.memory])
        directory = b"".join(struct.pack("<I", kind) + put(data) for kind, data in streams.items())
        out[: 32 + len(directory)] = (
            struct.pack("<4sIII16x", b"MDMP", 0xA793, len(streams), 32) + directory
        )
        return bytes(out)


def write_json(path, document):
    path.write_text(json.dumps(document))
    return path


def write(path, contents):
    path.write_bytes(contents)
    return path
