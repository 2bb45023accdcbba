# SPDX-License-Identifier: GPL-2.0
"""How much memory a guest's kernel uses."""

from .block import KIB


def memory(guest):
    """Return the bytes that the kernel uses: all memory except free pages, the
    page cache and programs."""
    text = guest.run("cat /proc/meminfo /proc/zoneinfo").stdout
    rows = [line.replace(":", " ").split() for line in text.splitlines()]
    kib = {row[0]: int(row[1]) for row in rows if row[-1] == "kB"}
    # MemFree leaves out the free pages on the per-CPU lists.
    cached = sum(int(row[1]) for row in rows if row[0] == "count")
    return KIB * (kib["MemTotal"] - 4 * cached - sum(
        kib[name] for name in ("MemFree", "Buffers", "Cached", "AnonPages")))


def memory_at_rest(guest):
    guest.run("udevadm settle -t 600; udevadm control --reload; "
              "echo 3 >/proc/sys/vm/drop_caches", timeout=660)
    return min(memory(guest) for _ in range(3))
