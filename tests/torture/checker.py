# SPDX-License-Identifier: GPL-2.0
"""Decides which values the promises allow in each block of one export.

The checker is told of an operation before it starts, and again after it has
ended. So when it finds that one operation came before another, that is true in
the guests too.

For each block it keeps the writes whose value the block may hold after a power
cut. A read may return any of those, except a write that is known to be
overwritten: one that had ended when another write began, if that other write
was acknowledged before the read began.

It is also told what the operator does. From that it knows which disks have to
work, which have to wait, and which have to fail.
"""

import math
from collections import Counter
from dataclasses import dataclass, field

from .blocks import TORN

WRITES = ("write", "fua", "zero")


class Violation(Exception):
    pass


@dataclass(eq=False)
class Operation:
    disk: str  # one map of the export; a name is never used again
    verb: str
    first: int = 0
    count: int = 0
    value: int = 0
    began: int = 0
    ended: float = math.inf  # after this time, a write can no longer land
    acknowledged: bool = False
    durable: bool = False
    forbidden: str = ""  # if set, the reason why it must not succeed
    # For a read: the values that each block may return, and the blocks that
    # were being written at the same time.
    allowed: dict = field(default_factory=dict)
    raced: set = field(default_factory=set)

    @property
    def blocks(self):
        return range(self.first, self.first + self.count)

    def __str__(self):
        where = f" {self.first}+{self.count}" if self.count else ""
        return (f"{self.disk} {self.verb}{where}" +
                (f" ={self.value}" if self.value else ""))


def not_overwritten(writes, by):
    latest = max(write.began for write in writes if by(write))
    return [write for write in writes if write.ended > latest]


class Checker:
    def __init__(self, name, size, write_through=False):
        self.name = name
        self.counts = Counter()
        self._write_through = write_through
        self._clock = 0
        self._fill([0] * size)
        self._pending = set()
        self._holder = None
        self._disks = set()
        self._readers = set()
        self._dead = {}  # why all I/O of each of these disks has to fail
        self._excused = {}  # errors so far of the disks that may be fenced
        self._missing = False
        self._cache_lost = 0
        self._replayed = 0

    def map(self, disk, read_only=False):
        self._disks.add(disk)
        if read_only:
            self._readers.add(disk)

    def begin(self, op):
        op.began = self._tick()
        if op.disk in self._dead:
            op.forbidden = self._dead[op.disk]
            return
        if self._missing:
            op.forbidden = "its contents were missing"
        self._pending.add(op)
        if op.verb == "read":
            self._begin_read(op)
        elif op.verb in WRITES:
            self._begin_write(op)

    def end(self, op, error=0, values=()):
        self.counts["failed rightly" if error else op.verb] += 1
        if error:
            self._failed(op, error)
            return
        # With nothing unflushed, a flush does not need the server.
        if op.forbidden and op.verb != "flush":
            raise Violation(f"{self.name}: {op} succeeded, although "
                            f"{op.forbidden}")
        # A disk's answer may reach us after we have learned that the disk is
        # dead. Such a write or flush proves nothing any more.
        if op not in self._pending and op.verb != "read":
            return
        self._pending.discard(op)
        if op.verb in WRITES and op.disk != self._holder:
            self.take_over(op.disk, op.began)
        # The holder replays its log before it reads or writes. So this success
        # shows that any earlier loss of the cache is mended.
        if op.disk == self._holder and op.verb != "flush":
            self._replayed = max(self._replayed, op.began)
        if op.verb == "read":
            self._end_read(op, values)
        elif op.verb == "flush":
            self._end_flush(op)
        else:
            self._acknowledge(op, op.verb == "fua" or self._write_through)

    def allow_takeover(self):
        """From now on the holder may lose the export, and its I/O may fail.

        That takes a migration, an operator's command, or a host that is dead or
        cut off.
        """
        self._excused.setdefault(self._holder, [])
        self._widen_reads()

    def cancel_takeover(self):
        """The holder has kept the export, so its errors were violations."""
        for op, error in self._excused.pop(self._holder):
            self._failed(op, error)

    def take_over(self, disk, since=None):
        """The disk has become the writer. The server has drained and flushed
        the previous writer."""
        if self._holder and self._holder not in self._excused:
            raise Violation(f"{self.name}: {disk} has taken the export from "
                            f"{self._holder}, which was alive, with no "
                            "migration and no order")
        self.close()
        if self._unflushed:
            self.counts["writes whose log and cache were both lost"] += len(
                self._unflushed)
        for write in self._unflushed:
            write.acknowledged = False
        self._unflushed = []
        self._drain({self._holder}, "that disk had been replaced")
        self._holder = disk
        self._replayed = since or self._tick()

    def fence(self):
        """The holder is drained and flushed, and nobody takes its place."""
        self.take_over(None)

    def force_unmap(self):
        """The holder is unmapped by force. What it has sent may still land."""
        self._dead[self._holder] = "that disk had been unmapped"

    def announce_removal(self):
        """The operator is about to remove the export."""
        for disk in self._disks:
            self._excused.setdefault(disk, [])
        self._widen_reads()

    def remove(self):
        """The export has gone. Its contents stay, for disks mapped later."""
        self._drain(self._disks, "its export had been removed")
        self.fence()

    def replace(self, values):
        """The contents are other ones now, for disks mapped later."""
        self._drain(self._disks, "its contents had been replaced")
        self._holder = None
        self._missing = False
        self._fill(values)

    def suspend(self):
        """The export is stopped, or its device is away. I/O has to wait."""
        self._missing = True

    def resume(self):
        self._missing = False
        for op in self._pending:
            op.forbidden = ""

    def close(self):
        """The server has flushed its device, with no write in flight."""
        if not self._awaits_replay():
            self._make_durable(self._unflushed)
            self._unflushed = []

    def lose_cache(self):
        self._cache_lost = self._tick()
        self._widen_reads()

    def stored(self, values):
        """Check what the backing device would keep in a power cut."""
        for block, value in enumerate(values):
            self._expect("the backing device", block, value,
                         self._storable(block))
        self.counts["stored blocks"] += len(values)

    def _tick(self):
        self._clock += 1
        return self._clock

    def _fill(self, values):
        now = self._tick()
        self._unflushed = []
        self._writes = [
            [Operation("nobody", "write", block, 1, value, now, now + 0.5,
                       acknowledged=True, durable=True)]
            for block, value in enumerate(values)]

    def _drain(self, disks, reason):
        now = self._tick()
        for op in [op for op in self._pending if op.disk in disks]:
            op.ended = now
            self._pending.remove(op)
        for disk in disks:
            self._dead.setdefault(disk, reason)

    def _reads(self):
        return [op for op in self._pending if op.verb == "read"]

    def _awaits_replay(self):
        return self._cache_lost > self._replayed

    def _may_miss_writes(self, disk):
        """Whether a read may see the export without the holder's replay."""
        if disk == self._holder or not self._awaits_replay():
            return False
        # A successor waits for the replay only until the lease is out. A reader
        # waits for as long as the replay may come.
        return disk not in self._readers or self._holder in self._excused

    def _widen_reads(self):
        for read in self._reads():
            if self._may_miss_writes(read.disk):
                for block in read.blocks:
                    read.allowed[block] |= self._storable(block)

    def _storable(self, block):
        return {write.value for write in self._writes[block]}

    def _readable(self, block):
        return {write.value for write in not_overwritten(
            self._writes[block], lambda write: write.acknowledged)}

    def _begin_read(self, read):
        unsure = self._may_miss_writes(read.disk)
        allowed = self._storable if unsure else self._readable
        for block in read.blocks:
            read.allowed[block] = allowed(block)
            if any(write.ended == math.inf for write in self._writes[block]):
                read.raced.add(block)

    def _begin_write(self, write):
        for block in write.blocks:
            self._writes[block].append(write)
        for read in self._reads():
            for block in read.allowed.keys() & write.blocks:
                read.allowed[block].add(write.value)
                read.raced.add(block)

    def _end_read(self, read, values):
        for block, value in zip(read.blocks, values, strict=True):
            allowed = read.allowed[block]
            if block in read.raced:
                # No block device orders a read against a concurrent write, so
                # even a mix of both values is allowed.
                self._expect(read, block, value, allowed | {TORN})
                continue
            self._expect(read, block, value, allowed)
            if len(allowed) > 1 and read.disk == self._holder:
                # The read has shown which write won. Later reads have to agree,
                # just as if that value had been written now.
                seen = Operation(read.disk, "read", block, 1, value, read.began)
                self._writes[block].append(seen)
                self._acknowledge(seen, durable=False)

    def _end_flush(self, flush):
        if flush.disk == self._holder:
            self._make_durable([write for write in self._unflushed
                                if write.ended < flush.began])
            self._unflushed = [write for write in self._unflushed
                               if not write.durable]

    def _failed(self, op, error):
        """A failed write stays pending: it may land until it is drained."""
        if op.disk in self._excused:
            self._excused[op.disk].append((op, error))
        elif op.disk not in self._dead:
            raise Violation(f"{self.name}: {op} failed with error {error}, "
                            "and nothing had fenced that disk")

    def _acknowledge(self, write, durable):
        write.ended = self._tick()
        write.acknowledged = True
        if durable:
            self._make_durable([write])
        else:
            self._unflushed.append(write)

    def _make_durable(self, writes):
        for write in writes:
            write.durable = True
        for block in {block for write in writes for block in write.blocks}:
            self._writes[block] = not_overwritten(
                self._writes[block], lambda write: write.durable)

    def _expect(self, witness, block, value, allowed):
        if value not in allowed:
            raise Violation(
                f"{self.name}: {witness} has {value} in block {block}, where "
                f"the promises allow {', '.join(sorted(map(str, allowed)))}")
