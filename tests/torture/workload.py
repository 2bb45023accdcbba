# SPDX-License-Identifier: GPL-2.0
"""The I/O on one map of an export."""

import itertools
import random
import time

from lab.errors import LabError
from lab.waiting import SLOWDOWN

from .blocks import address
from .checker import WRITES, Operation

SIZE = 512  # of an export, in blocks
HOT = range(128, 384)
DEPTH = 6
READ_ALL_BLOCKS = 64
TICK = 0.1 * SLOWDOWN
BURST = 4

# Verbs and lengths, with their weights.
READS = {"read": 1}
CACHED = {"read": 40, "write": 48, "zero": 6}
MIXED = {**CACHED, "fua": 5, "flush": 4}
LENGTHS = {1: 45, 2: 15, 3: 8, 4: 8, 8: 9, 17: 7, 32: 5, 80: 3}

sequence = itertools.count(1)


class Workload:
    def __init__(self, rig, volume, host, path, read_only):
        self.host = host
        self.read_only = read_only
        self.name = f"{host.name}.{next(volume.maps)}"
        self.mix = None  # the verbs that tick() draws from; None pauses it
        self._threads, self._history = rig.threads, rig.history
        self._load = rig.loads[host]
        self._volume = volume
        self._random = random.Random(f"{rig.seed} {volume.index} {self.name}")
        self._pending = set()
        self._cached_until = 0
        self._history.tell(volume.checker, "map", self.name, read_only)
        self._fd, = self._call(f"{'open-ro' if read_only else 'open'} {path}")

    def __str__(self):
        return f"{self._volume.export.name} on {self.host.name}"

    def tick(self):
        with self._history.lock:
            cached = self.mix is MIXED and time.monotonic() < self._cached_until
            # Some of these pauses are long enough for the host's own background
            # flush to start.
            if self._random.random() < 0.005:
                self.avoid_flushes(self._random.uniform(1, 8))
            burst = (0, 1) if self.read_only else (1, BURST)
            for _ in range(self._random.randint(*burst)):
                if self.mix and len(self._pending) < DEPTH:
                    self.start(self._draw(CACHED if cached else self.mix))

    def avoid_flushes(self, seconds):
        self._cached_until = max(self._cached_until, time.monotonic() + seconds)

    def start(self, verb, blocks=None):
        """Start an operation, by default on random blocks."""
        with self._history.lock:
            blocks = range(0) if verb == "flush" else blocks or self._extent()
            value = next(sequence) if verb in ("write", "fua") else 0
            op = Operation(self.name, verb, blocks.start, len(blocks), value)
            self._history.tell(self._volume.checker, "begin", op)
            self._pending.add(op)
            self._load.send(
                f"{verb} {self._fd} {address(self._volume.index, op.first)} "
                f"{op.count} {value}", lambda *answer: self._end(op, *answer))
        return op

    def read_all(self):
        """Start to read every block that is ever written."""
        return [self.start("read", HOT[first:first + READ_ALL_BLOCKS])
                for first in range(0, len(HOT), READ_ALL_BLOCKS)]

    def probe(self):
        """Start one operation of each kind that needs the server."""
        verbs = READS if self.read_only else ("read", *WRITES)
        return [self.start(verb) for verb in verbs]

    def done(self, *ops):
        return self._pending.isdisjoint(ops)

    def wait(self, *ops, **limit):
        self._threads.until(lambda: self.done(*ops), f"I/O to {self}", **limit)

    def pause(self, **limit):
        with self._history.lock:
            self.mix = None
            pending = list(self._pending)
        self.wait(*pending, **limit)

    def close(self):
        self.pause()
        self._call(f"close {self._fd}")

    def _draw(self, weights):
        return self._random.choices(list(weights), weights.values())[0]

    def _extent(self):
        length = self._draw(LENGTHS)
        first = self._random.randint(0, len(HOT) - length)
        return HOT[first:first + length]

    def _end(self, op, error, values):
        with self._history.lock:
            self._history.tell(self._volume.checker, "end", op, error, values)
            self._pending.remove(op)

    def _call(self, words):
        answers = []
        self._load.send(words, lambda *answer: answers.append(answer))
        self._threads.until(lambda: answers, f"{self}: {words}")
        error, values = answers[0]
        if error:
            raise LabError(f"{self}: {words}: error {error}")
        return values
