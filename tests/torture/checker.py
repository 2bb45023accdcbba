# SPDX-License-Identifier: GPL-2.0
"""Which values the promises allow in each block of one export.

The checker is told of an operation before it starts and after it has ended, so
what it takes for "earlier" truly was. A block keeps the writes that it may hold
after a power cut. A read may return any of those, unless another write began
after that one had ended, and was acknowledged before the read began.
"""

import itertools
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
    ended: float = math.inf  # from then on, a write cannot land
    acknowledged: bool = False
    durable: bool = False
    # Of a read: the values for each block, and the blocks written meanwhile.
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
        self._clock = itertools.count(1)
        blank = Operation("nobody", "zero", 0, size, ended=0.5,
                          acknowledged=True, durable=True)
        self._writes = [[blank] for _ in range(size)]
        self._pending = set()
        self._unflushed = []
        self._holder = None
        self._replaced = set()
        self._excused = None  # a list, while the holder may get fenced
        self._cache_lost = 0
        self._replayed = 0

    def begin(self, op):
        op.began = next(self._clock)
        if op.disk in self._replaced:
            return
        self._pending.add(op)
        if op.verb == "read":
            self._begin_read(op)
        elif op.verb in WRITES:
            self._begin_write(op)

    def end(self, op, error=0, values=()):
        self.counts["failed once fenced" if error else op.verb] += 1
        current = op in self._pending
        if error:
            self._failed(op, error)
            return
        if not current and not op.allowed:
            self._end_replaced(op)
            return
        self._pending.discard(op)
        if op.verb in WRITES and op.disk != self._holder:
            self.take_over(op.disk, op.began)
        # The holder replays its log before it reads or writes.
        if op.disk == self._holder and op.verb != "flush":
            self._replayed = max(self._replayed, op.began)
        if op.verb == "read":
            self._end_read(op, values)
        elif op.verb == "flush":
            self._end_flush(op)
        else:
            self._acknowledge(op, op.verb == "fua" or self._write_through)

    def challenge(self):
        """Another host maps with --handover, which may fence the holder."""
        self._excused = []

    def spare(self):
        """That map has left the holder in its place."""
        excused, self._excused = self._excused, None
        for op, error in excused:
            self._failed(op, error)

    def take_over(self, disk, since=None):
        """The disk is the writer. Its predecessor is drained and flushed."""
        now = next(self._clock)
        if self._unflushed and self._awaits_replay():
            self.counts["writes whose log and cache were both lost"] += len(
                self._unflushed)
            for write in self._unflushed:
                write.acknowledged = False
        else:
            self._make_durable(self._unflushed)
        self._unflushed = []
        for op in [op for op in self._pending if op.disk != disk]:
            op.ended = now
            self._pending.remove(op)
        self._replaced.add(self._holder)
        self._holder, self._excused = disk, None
        self._replayed = since or now

    def lose_cache(self):
        self._cache_lost = next(self._clock)
        for read in self._reads():
            if read.disk != self._holder:
                for block in read.blocks:
                    read.allowed[block] |= self._storable(block)

    def stored(self, values):
        """Check what the backing device would keep in a power cut."""
        for block, value in enumerate(values):
            self._expect("the backing device", block, value,
                         self._storable(block))
        self.counts["stored blocks"] += len(values)

    def _reads(self):
        return [op for op in self._pending if op.verb == "read"]

    def _awaits_replay(self):
        return self._cache_lost > self._replayed

    def _storable(self, block):
        return {write.value for write in self._writes[block]}

    def _readable(self, block):
        return {write.value for write in not_overwritten(
            self._writes[block], lambda write: write.acknowledged)}

    def _begin_read(self, read):
        # A successor waits for the holder's replay only until the lease is out.
        unsure = read.disk != self._holder and self._awaits_replay()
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
                # No block device orders a read against a write beside it.
                self._expect(read, block, value, allowed | {TORN})
                continue
            self._expect(read, block, value, allowed)
            if len(allowed) > 1 and read.disk == self._holder:
                # The doubt is over: this is as good as a write of that value.
                seen = Operation(read.disk, "read", block, 1, value, read.began)
                self._writes[block].append(seen)
                self._acknowledge(seen, durable=False)

    def _end_flush(self, flush):
        if flush.disk == self._holder:
            self._make_durable([write for write in self._unflushed
                                if write.ended < flush.began])
            self._unflushed = [write for write in self._unflushed
                               if not write.durable]

    def _end_replaced(self, op):
        """An answer from before the takeover may arrive after it."""
        if op.verb != "flush" and op.ended == math.inf:
            raise Violation(f"{self.name}: {op} succeeded, although that disk "
                            "had been replaced")

    def _failed(self, op, error):
        """A failed write stays pending: it may land until the takeover."""
        if op.disk == self._holder and self._excused is not None:
            self._excused.append((op, error))
        elif op.disk not in self._replaced:
            raise Violation(f"{self.name}: {op} failed with error {error}, "
                            "and nothing had fenced that disk")

    def _acknowledge(self, write, durable):
        write.ended = next(self._clock)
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
