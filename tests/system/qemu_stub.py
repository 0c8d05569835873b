"""A core of a riscv64 program, of which qemu writes none, made through its gdb stub."""

import os
import re
import socket
import struct
import subprocess
from pathlib import Path

from cpu_layouts import CPUS
from daemon import eventually
from elf_files import NT_AUXV, NT_PRSTATUS, PF_R, PF_W, PF_X, make_core, pages

GUEST_ADDRESSES = 2**40
FATAL_SIGNALS = (6, 11)  # SIGABRT and SIGSEGV, which gdb numbers as Linux does
TRAMPOLINE = bytes.fromhex("9308b008 73000000")  # li a7, SYS_rt_sigreturn; ecall


class Stub:
    def __init__(self, connection):
        self.connection = connection
        self.unread = b""

    def ask(self, request):
        self.connection.sendall(f"${request}#{sum(request.encode()) % 256:02x}".encode())
        while not (packet := re.search(rb"\$([^#]*)#..", self.unread, re.S)):
            received = self.connection.recv(65536)
            assert received, "qemu ended before the crash"
            self.unread += received
        self.unread = self.unread[packet.end() :]
        self.connection.sendall(b"+")
        return re.sub(rb"}(.)", lambda escape: bytes([escape[1][0] ^ 0x20]), packet[1], flags=re.S)

    def run_to_crash(self, handled_faults):
        """Returns the signal, and the thread that took it."""
        request = "c"
        while True:
            stop = re.match(rb"T(..)thread:(\w+)", self.ask(request))
            signal, thread = int(stop[1], 16), int(stop[2], 16)
            handled_faults -= signal in FATAL_SIGNALS
            if handled_faults < 0:
                return signal, thread
            request = f"C{signal:02x}"

    def threads(self):
        reply = self.ask("qfThreadInfo")
        while reply.startswith(b"m"):
            yield int(reply[1:], 16)
            reply = self.ask("qsThreadInfo")

    def status(self, thread, signal):
        self.ask(f"Hg{thread:x}")
        _, *general, pc = struct.unpack_from("<33Q", bytes.fromhex(self.ask("g").decode()))
        return struct.pack("<12xH18xI76x32Q8x", signal, thread, pc, *general)


def guest_regions(pid):
    """Like qemu's cores for other CPUs, these leave out the code of files. qemu executes none of
    the guest's pages itself, so which of them are code has to be read from those files."""
    code = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            extent, access, _, _, _, *path = line.split(maxsplit=5)
            start, end = (int(number, 16) for number in extent.split("-"))
            if end > GUEST_ADDRESSES or access[0] != "r":
                continue
            contents = os.pread(memory.fileno(), end - start, start)
            if path and contents.startswith(b"\x7fELF"):
                code = [(a, b) for a, b, _, flags in pages(contents, start) if flags & PF_X]
            for code_end in (b for a, b in code if a == start):
                yield start, code_end - start, PF_R | PF_X, b""
                start, contents = code_end, contents[code_end - start :]
            flags = PF_W if access[1] == "w" else PF_X if contents.startswith(TRAMPOLINE) else 0
            if contents:
                yield start, len(contents), PF_R | flags, contents


def core_through_stub(folder, runner, *command, handled_faults=0):
    folder.mkdir()
    with (
        subprocess.Popen(
            [*runner, "-g", "stub", *command], cwd=folder, env={}, stderr=subprocess.DEVNULL
        ) as qemu,
        socket.socket(socket.AF_UNIX) as connection,
    ):
        try:
            eventually(lambda: connect(connection, folder))
            stub = Stub(connection)
            vector = stub.ask("qXfer:auxv:read::0,7d0")[1:]
            signal, crashed = stub.run_to_crash(handled_faults)
            threads = sorted(stub.threads(), key=lambda thread: thread != crashed)
            entries = [(b"CORE", NT_PRSTATUS, stub.status(thread, signal)) for thread in threads]
            entries.append((b"CORE", NT_AUXV, vector))
            image = make_core(CPUS["riscv64"].machine, entries, list(guest_regions(qemu.pid)))
        finally:
            qemu.kill()
    (folder / "core").write_bytes(image)
    return folder / "core"


def connect(connection, folder):
    """A socket's address is too short for some paths, so this goes by a descriptor."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        return connection.connect_ex(f"/proc/self/fd/{descriptor}/stub") == 0
    finally:
        os.close(descriptor)
