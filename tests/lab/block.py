# SPDX-License-Identifier: GPL-2.0
"""Any block device in a guest, read and written past the page cache."""

import os

KIB, MIB, GIB, TIB = (1 << shift for shift in (10, 20, 30, 40))


class BlockDevice:
    has_identity = True  # if not, exporting it needs --force

    def __init__(self, guest, path):
        self.guest = guest
        self.path = path

    def __str__(self):
        return self.path

    def start_read(self, offset, length):
        return self.guest.start(
            f"dd if={self} iflag=direct,skip_bytes skip={offset} "
            f"bs={length} count=1 status=none")

    def start_write(self, offset, data):
        """One O_DIRECT write, with no flush before or after it."""
        return self.guest.start(
            f"dd of={self} oflag=direct,seek_bytes seek={offset} "
            f"bs={len(data)} conv=notrunc,nocreat status=none", input=data)

    def start_flush(self):
        return self.guest.start(f"sync {self}")

    def read(self, offset, length, timeout=60):
        return self.start_read(offset, length).wait(timeout=timeout).data

    def write(self, offset, data, timeout=60):
        self.start_write(offset, data).wait(timeout=timeout)

    def flush(self, timeout=60):
        self.start_flush().wait(timeout=timeout)

    def discard(self, offset, length):
        self.guest.run(f"blkdiscard -f -o {offset} -l {length} {self}")

    def write_zeroes(self, offset, length):
        self.guest.run(f"blkdiscard -f -z -o {offset} -l {length} {self}")

    def size(self):
        return int(self.sysfs("size")) * 512

    def sysfs(self, name, value=None):
        """Read, or write, an attribute such as "queue/rotational"."""
        path = f"/sys/class/block/{os.path.basename(self.path)}/{name}"
        if value is None:
            return self.guest.run(f"cat {path}").stdout.strip()
        self.guest.put(path, str(value))
