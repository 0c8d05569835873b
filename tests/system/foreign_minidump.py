"""Writes the minidumps of systems that the tests cannot run."""

import struct
from dataclasses import dataclass, field

from cpu_layouts import CPUS, Context

WINDOWS, MACOS, IOS, ANDROID = 2, 0x8101, 0x8102, 0x8203
STACK, MODULE_SIZE = 0x7F0000, 0x10000
GUID = bytes(range(1, 17))


def rsds(name, age=0, guid=GUID):
    return b"RSDS" + guid + struct.pack("<I", age) + name + b"\0"


@dataclass
class Module:
    path: str
    codeview: bytes = b""
    time: int = 0
    version: tuple = ()  # the fields after the signature


@dataclass
class Dump:
    """The nth module lies at `base(n)`. `calls` is a chain of frame records, innermost first."""

    platform: int
    cpu: str = "amd64"
    context: Context | None = None
    modules: list = field(default_factory=lambda: [Module("app")])
    calls: tuple = (0x100100, 0x100200)
    exception: tuple | None = (0, 0)  # number, code, parameters...
    address: int = 0x100100
    version: tuple = (10, 0, 19045, "")
    thread_name: str = "main"
    requester: int | None = None
    stack_at: int = STACK
    stack: bytes = b""  # in place of the chain
    registers: dict = field(default_factory=dict)

    @staticmethod
    def base(number):
        return 0x100000 * (number + 1)

    def write(self, path):
        cpu = CPUS[self.cpu]
        context = self.context or cpu.contexts[0]
        out = bytearray(32 + 12 * 8)

        def pack(fields, *values):
            return struct.pack("<" + fields, *values)

        def put(data):
            out.extend(data)
            return pack("II", len(data), len(out) - len(data))

        def text(string):
            data = string.encode("utf-16-le")
            return put(pack("I", len(data)) + data + bytes(2))[4:]

        def module(number, m):
            head = pack("QI4xI", self.base(number), MODULE_SIZE, m.time) + text(m.path)
            version = pack(f"II{len(m.version)}I", 0xFEEF04BD, 0x10000, *m.version)
            version = (version if m.version else b"").ljust(52, b"\0")
            return head + version + (put(m.codeview) if m.codeview else bytes(8)) + bytes(24)

        word, record = {4: "I", 8: "Q"}[cpu.word_size], 2 * cpu.word_size
        stack = b"".join(
            pack(2 * word, STACK + record * n, address)
            for n, address in enumerate(self.calls[1:], 1)
        ) + bytes(record)
        registers = {cpu.pc: self.calls[0]} | dict.fromkeys((cpu.sp, "rbp", "ebp", "fp"), STACK)
        where = put(context.pack("<", registers | self.registers))
        memory = pack("Q", self.stack_at) + put(self.stack or stack)
        *numbers, details = self.version
        streams = {
            7: pack("H4xBx4I", context.processor, 4, *numbers, self.platform)
            + text(details)
            + bytes(28),
            3: pack("II20x", 1, 7) + memory + where,
            4: pack("I", len(self.modules)) + b"".join(module(*m) for m in enumerate(self.modules)),
            5: pack("I", 1) + memory,
            24: pack("II", 1, 7) + text(self.thread_name) + bytes(4),
        }
        if self.exception:
            number, code, *parameters = self.exception
            streams[6] = pack("I4xII8xQI4x", 7, number, code, self.address, len(parameters))
            streams[6] += pack("15Q", *parameters, *[0] * (15 - len(parameters))) + where
        if self.requester:
            streams[0x47670001] = pack("III", 2, 0, self.requester)
        directory = b"".join(pack("I", kind) + put(data) for kind, data in streams.items())
        out[: 32 + len(directory)] = pack("4sIII16x", b"MDMP", 0xA793, len(streams), 32) + directory
        path.write_bytes(out)
        return path
