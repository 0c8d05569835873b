"""A disk that fails on demand, and what it would hold after a power cut at any moment."""

import mmap
import struct
from collections import defaultdict
from dataclasses import dataclass, field

from daemon import Server

# As in watched_disk.c.
WROTE, RESIZED, LISTED, SYNC_BEGAN, SYNC_ENDED, SYNC_FAILED, SAID = range(7)
WRITING, SYNCING, THEN_WRITING, SYNCING_THE_CATALOG = 1, 2, 4, 8
FAULT = struct.Struct("5i")
FOR_EVER = 2**31 - 1
SECTOR = 512


class WatchedServer(Server):
    """A server on a new folder, with watched_disk.c between it and the disk."""

    def __init__(self, folder, library, *flags):
        (folder / "data").mkdir(parents=True)
        (folder / "fault").write_bytes(bytes(FAULT.size))
        with open(folder / "fault", "r+b") as shared:
            self.fault = mmap.mmap(shared.fileno(), 0)
        self.journal = folder / "journal"
        env = {
            "LD_PRELOAD": library,
            "DISK_FOLDER": folder / "data",
            "DISK_FAULT": folder / "fault",
        }
        env["DISK_JOURNAL"] = self.journal
        super().__init__(folder / "data", *flags, env={k: str(v) for k, v in env.items()})

    def break_disk(self, operations, cause, after=0, times=FOR_EVER):
        FAULT.pack_into(self.fault, 0, 0, cause, after, times, 0)
        struct.pack_into("i", self.fault, 0, operations)

    def mend_disk(self):
        """Returns how many operations have failed."""
        struct.pack_into("i", self.fault, 0, 0)
        return self.failures

    @property
    def failures(self):
        return FAULT.unpack(self.fault)[-1]

    def events(self):
        """The journal so far, as (kind, inode, number, payload)."""
        data, at, events = memoryview(self.journal.read_bytes()), 0, []
        while at + 32 <= len(data):
            *head, size = struct.unpack_from("4Q", data, at)
            if (at := at + 32 + size) <= len(data):
                events.append((*head, data[at - size : at]))
        return events


@dataclass
class Node:
    """A file or a folder: what is safe, and the changes that are not yet."""

    content: bytearray = field(default_factory=bytearray)
    pending: list = field(default_factory=list)  # of (position, kind, number, payload)


def apply(content, kind, number, payload):
    if kind == LISTED:
        content[:] = payload
        return
    content += bytes(max(0, number - len(content)))
    content[number : number + len(payload) if kind == WROTE else None] = payload


def torn(changes, luck):
    """Some of the changes, with some writes in part: a disk takes sectors in any order."""
    survival = luck.choice([0.1, 0.5, 0.9])
    for _, kind, number, payload in changes:
        if luck.random() < survival:
            yield kind, number, payload
        elif kind == WROTE and luck.random() < 0.5:
            end = number + len(payload)
            edges = [number, *range(number - number % SECTOR + SECTOR, end, SECTOR), end]
            start, stop = sorted(luck.choices(edges, k=2))
            if start < stop:
                yield kind, start, payload[start - number : stop - number]


class Disk:
    """Follows a journal. Only what a finished sync covered is safe, and a file needs its name
    synced too. After a sync fails, Linux forgets what it could not write, and so does this."""

    def __init__(self, server):
        self.root = server.data.stat().st_ino
        self.events = server.events()
        self.env = {name: value for name, value in server.env.items() if name != "DISK_JOURNAL"}
        self.position = 0
        self.nodes = defaultdict(Node)
        self.syncs = {}  # where each thread's began

    def first_said(self, words):
        return next(
            position
            for position, (kind, *_, payload) in enumerate(self.events)
            if kind == SAID and words.encode() in bytes(payload)
        )

    def last_said(self):
        return max(position for position, (kind, *_) in enumerate(self.events) if kind == SAID)

    def run_to(self, end):
        for position in range(self.position, end):
            kind, inode, number, payload = self.events[position]
            node = self.nodes[inode]
            if kind in (WROTE, RESIZED, LISTED):
                node.pending.append((position, kind, number, payload))
            elif kind == SYNC_BEGAN:
                self.syncs[number] = position
            elif kind != SAID:
                covered = [c for c in node.pending if c[0] < self.syncs[number]]
                node.pending = node.pending[len(covered) :]
                for _, *change in covered if kind == SYNC_ENDED else []:
                    apply(node.content, *change)
        self.position = max(self.position, end)

    def write_image(self, folder, survivors=lambda changes: [], inode=None):
        """Makes the data folder as it would be found, given which unsynced changes survive."""

        def content_of(inode):
            content = self.nodes[inode].content.copy()
            for change in survivors(self.nodes[inode].pending):
                apply(content, *change[-3:])
            return content

        folder.mkdir()
        for line in content_of(inode or self.root).decode().splitlines():
            child, is_folder, name = line.split(" ", 2)
            if int(is_folder):
                self.write_image(folder / name, survivors, int(child))
            else:
                (folder / name).write_bytes(content_of(int(child)))
        return folder

    def revive(self, folder, *survivors):
        """A server on such an image. It is spared real syncs, which would be most of the time."""
        return Server(
            self.write_image(folder, *survivors), env=self.env | {"DISK_FOLDER": str(folder)}
        )
