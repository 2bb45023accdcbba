# SPDX-License-Identifier: GPL-2.0
"""A ZFS pool on the server, and the bytes that reach its disk."""

from lab.block import GIB, MIB
from lab.zfs import Pool

from .fio import VM_DISK_KIB
from .loads import LARGE_ZVOL


class Zvols:
    """Every contender serves the same zvols, and so gets the same tuning."""

    def __init__(self, server, numbers, properties):
        self._server = server
        self._pool = Pool(server, 4 * GIB)
        sizes = {n: GIB if n == LARGE_ZVOL else VM_DISK_KIB * 1024
                 for n in numbers}
        options = "".join(f" -o {setting}" for setting in properties)
        server.run("".join(
            f"zfs create -s -b 16K{options} -V {size} {self._pool}/d{n}\n"
            for n, size in sizes.items()), timeout=600)
        self.paths = {n: self._pool.find(f"d{n}").path for n in numbers}
        # Fill those that are read, as a hole costs next to nothing.
        server.run("".join(
            f"dd if=/dev/zero of={self.paths[n]} bs=1M count={size // MIB} "
            "oflag=direct\n" for n, size in sizes.items() if n != LARGE_ZVOL),
            timeout=600)

    def sync(self):
        """Return the bytes that the pool's disk has been given so far."""
        return self._pool.written()

    def settle(self, contender, load):
        """Leave nothing for a background flush during the next turn. Call it
        after sync(), or ZFS would write what it holds to its log as well."""
        disks = {contender.disks[n] for job in load.jobs for n in job.disks}
        contender.host.run(f"sync {' '.join(disks)}", timeout=300)
