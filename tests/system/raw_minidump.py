"""Reads a minidump's records as they are, so that the writer is not judged by our own reader."""

import struct
import uuid
from typing import NamedTuple

# The offsets of sp and pc in a context, by architecture.
SP_AND_PC = {9: (152, 248), 12: (256, 264)}


class Thread(NamedTuple):
    id: int
    name: str
    sp: int
    pc: int
    stack: range


class Module(NamedTuple):
    path: str
    base: int
    size: int
    id: str | None


class Minidump:
    def __init__(self, path):
        self.data = path.read_bytes()
        signature, _, count, directory = self.unpack("4sIII", 0)
        assert signature == b"MDMP"
        entries = (self.unpack("III", directory + 12 * i) for i in range(count))
        self.streams = {kind: (offset, size) for kind, size, offset in entries}
        (self.architecture,) = self.unpack("H", self.streams[7][0])
        (self.pid,) = self.unpack("8xI", self.streams[15][0])
        self.maps = self.slice(*self.streams[0x47670009]).decode(errors="replace")
        self.auxv = dict(struct.iter_unpack("<QQ", self.slice(*self.streams[0x47670008])))
        self.memory = {start: self.slice(at, size) for start, size, at in self.records(5, "QII")}
        self.modules = [self.module(*record) for record in self.records(4, "QI8xI52xII24x")]
        names = {thread: self.utf16(at) for thread, at in self.records(24, "IQ")}
        self.threads = [
            Thread(thread, names[thread], *self.registers(context), range(start, start + size))
            for thread, start, size, context in self.records(3, "I20xQI8xI")
        ]
        thread, self.signal, self.code, self.address, context = self.unpack(
            "I4xIi8xQ132xI", self.streams[6][0]
        )
        (self.crashed,) = (each for each in self.threads if each.id == thread)
        assert self.registers(context) == (self.crashed.sp, self.crashed.pc)
        report_id, dictionary = self.unpack("4x16s20xI", self.streams[0x43500001][0])
        self.report_id = uuid.UUID(bytes_le=report_id)
        self.annotations = {
            self.counted(key).decode(): self.counted(value).decode()
            for key, value in self.list_at(dictionary, "II")
        }

    def unpack(self, layout, offset):
        return struct.unpack_from("<" + layout, self.data, offset)

    def slice(self, offset, size):
        assert offset + size <= len(self.data)
        return self.data[offset : offset + size]

    def counted(self, offset):
        return self.slice(offset + 4, *self.unpack("I", offset))

    def utf16(self, offset):
        return self.counted(offset).decode("utf-16-le")

    def list_at(self, offset, layout):
        (count,) = self.unpack("I", offset)
        size = struct.calcsize("<" + layout)
        return [self.unpack(layout, offset + 4 + i * size) for i in range(count)]

    def records(self, stream, layout):
        offset, size = self.streams[stream]
        found = self.list_at(offset, layout)
        assert size == 4 + len(found) * struct.calcsize("<" + layout)
        return found

    def registers(self, context):
        return tuple(self.unpack("Q", context + at)[0] for at in SP_AND_PC[self.architecture])

    def module(self, base, size, name, record_size, record):
        codeview = self.slice(record, record_size)
        assert codeview[:4] in (b"", b"LEpB")
        return Module(self.utf16(name), base, size, codeview[4:].hex() or None)

    def read(self, address, size):
        """The bytes at an address, or None unless the dump holds them all."""
        for start, data in self.memory.items():
            if start <= address and address + size <= start + len(data):
                return data[address - start : address - start + size]
        return None
