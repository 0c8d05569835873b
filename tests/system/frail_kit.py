"""Runs unspoold-frail, which is the server with tests/frail/allocator.c."""

import mmap
import struct

from daemon import Server
from harness import BUILD

ORDERS = struct.Struct("6i")
SERVER, WORKER = 1, 2


class FrailServer(Server):
    def __init__(self, folder, *flags):
        (folder / "orders").write_bytes(bytes(ORDERS.size))
        with open(folder / "orders", "r+b") as shared:
            self.orders = mmap.mmap(shared.fileno(), 0)
        command = "env", f"--chdir={folder}", BUILD / "unspoold-frail"
        super().__init__(folder / "data", *flags, command=command)

    def fail_allocation(self, side, spared, is_lasting):
        ORDERS.pack_into(self.orders, 0, 0, spared, 0, is_lasting, 0, 0)
        struct.pack_into("i", self.orders, 0, side)

    def relent(self):
        """Returns whether an allocation has failed."""
        struct.pack_into("i", self.orders, 0, 0)
        return ORDERS.unpack(self.orders)[2] != 0

    def poison(self, size, signal):
        """A worker that allocates about so much gets the signal."""
        ORDERS.pack_into(self.orders, 0, 0, 0, 0, 0, size, signal)
