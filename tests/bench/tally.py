# SPDX-License-Identifier: GPL-2.0
"""The counts that plugin/tally.c keeps of a guest's instructions."""

import functools
import mmap
import struct
from collections import namedtuple
from pathlib import Path

from lab.errors import LabError
from lab.image import run

from . import accounts

# The layouts and flags are those of the plugin.
ACCOUNTS = 8
HEADER = struct.Struct("2Q")
FUNCTION = struct.Struct(f"Q{ACCOUNTS}sQ{8 + 2 * 8 * ACCOUNTS}x")
COUNTS = struct.Struct(f"{16 + ACCOUNTS}x{1 + 2 * ACCOUNTS}Q")
OWNS, ADOPTS = 1, 2

# "itself" has a function's instructions by account. "owned" adds those of the
# functions below it that have no rule of their own.
Usage = namedtuple("Usage", "function module calls itself owned")


def build_plugin(directory):
    plugin = directory / "tally.so"
    run("gcc", "-O2", "-Wall", "-Werror", "-shared", "-fPIC", "-o", plugin,
        Path(__file__).parent / "plugin/tally.c")
    return plugin


@functools.cache
def _encode(rule):
    if not rule:
        return bytes(range(ACCOUNTS)), 0
    return (bytes(map(rule.apply, range(ACCOUNTS))),
            OWNS | (ADOPTS if rule.adopts else 0))


class Tally:
    """Reading it costs the guest nothing."""

    def __init__(self, guest):
        self._guest = guest
        with open(guest.directory / "tally", "r+b") as file:
            self._map = mmap.mmap(file.fileno(), 0)
        self._names = []
        self._offsets = {}

    def _symbols(self):
        found = {0: (accounts.USER_SPACE, "")}
        for line in self._guest.run("cat /proc/kallsyms",
                                    timeout=300).stdout.splitlines():
            address, kind, name, *module = line.split()
            if kind in "tTwW" and not name.startswith("__pfx_"):
                found[int(address, 16)] = name, "".join(module).strip("[]")
        return sorted(found.items())

    def learn_functions(self):
        """Count from zero, in the modules that are loaded now."""
        symbols = self._symbols()
        missing = accounts.FUNCTIONS.keys() - {
            function.partition(".")[0] for _, (function, _) in symbols}
        if missing:
            raise LabError("instructions cannot be counted on a kernel that "
                           f"lacks {', '.join(sorted(missing))}")
        table = b"".join(FUNCTION.pack(start, *_encode(accounts.rule(*name)))
                         for start, name in symbols)
        generation, _ = HEADER.unpack_from(self._map)
        HEADER.pack_into(self._map, 0, 0, len(symbols))
        self._map[HEADER.size:HEADER.size + len(table)] = table
        HEADER.pack_into(self._map, 0, generation + 1, len(symbols))
        self._names = [name for _, name in symbols]
        self._offsets = {name: HEADER.size + number * FUNCTION.size
                         for number, (name, _) in enumerate(self._names)}

    def calls(self, function):
        return COUNTS.unpack_from(self._map, self._offsets[function])[0]

    def snapshot(self):
        return self._map[HEADER.size:
                         HEADER.size + len(self._names) * FUNCTION.size]

    def between(self, earlier, later):
        """Return a Usage for each function that ran between two snapshots."""
        found = []
        for name, old, new in zip(self._names, COUNTS.iter_unpack(earlier),
                                  COUNTS.iter_unpack(later)):
            if old != new:
                calls, *rest = (b - a for a, b in zip(old, new))
                found.append(Usage(*name, calls, rest[:ACCOUNTS],
                                   rest[ACCOUNTS:]))
        return found
