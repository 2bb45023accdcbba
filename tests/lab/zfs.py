# SPDX-License-Identifier: GPL-2.0
"""OpenZFS, LVM and mdadm in a guest, which has to boot afresh afterwards."""

import functools

from .block import GIB, MIB, BlockDevice
from .errors import LabError
from .helpers import show
from .image import KERNEL, run
from .paths import TOP
from .storage import Backing
from .waiting import wait_until

# The other kernels get the tools, and no ZFS.
ZFS_KERNEL = "kasan" if KERNEL == "kasan" else "6.12"


@functools.cache
def _tools():
    return run(TOP / "scripts/lab-storage", ZFS_KERNEL).strip()


def tools_script():
    """Return a script that installs the tools, until the guest's next boot."""
    return (f"[ -e /usr/sbin/zfs ] || {{ cp -a /outside{_tools()}/* /\n"
            "udevadm control --reload; }\n")


def load_script(spl=""):
    """Return a script that loads ZFS too, with "spl" as SPL's parameters."""
    if KERNEL != ZFS_KERNEL:
        raise LabError("OpenZFS needs RBDMA_KERNEL=6.12 or kasan")
    return (f"{tools_script()}[ -d /sys/module/zfs ] || {{\n"
            f"cd /lib/modules/$(uname -r); insmod spl.ko {spl}\n"
            f"insmod zfs.ko zfs_arc_max={128 * MIB}; cd /; }}\n")


def waits_for_commits(export):
    return not export.server.run(
        f"[ -e /var/lib/rbdma/contents/{show(export)['id']}.commits ]",
        False).status


class Pool(Backing):
    """A ZFS pool on a data disk. It is imported again when its guest boots."""

    def __init__(self, guest, size=GIB, name="tank", spl=""):
        """A guest's first pool loads ZFS, with "spl" as SPL's parameters."""
        super().__init__(guest, name)
        self._spl = spl
        self.medium = guest.data_disk(size)
        guest.run(f"{load_script(spl)}zpool create -m none -o ashift=12 "
                  f"-o cachefile=none -O compression=off {self} {self.medium}",
                  timeout=300)
        guest.backings.append(self)

    def attach_script(self):
        return f"{load_script(self._spl)}zpool import -d {self.medium}1 {self}"

    def detach_script(self):
        return f"zpool export {self}"

    def written(self):
        """Sync the pool, and return the bytes that its disk has been given."""
        stat = f"/sys/block/{self.medium.path.removeprefix('/dev/')}/stat"
        return 512 * int(self.guest.run(f"zpool sync {self}; cat {stat}",
                                        timeout=300).stdout.split()[6])

    def zvol(self, name, size=64 * MIB, options="-s"):
        self.guest.run(f"zfs create {options} -V {size} {self}/{name}")
        if "volmode=dev" in options:
            self._await_replacement(name)
        return self.find(name)

    def _await_replacement(self, name):
        """ZFS first makes a device with room for partitions, and replaces it
        in the background. The link vanishes when udev catches up with that."""
        node = f"$(basename $(realpath -m /dev/zvol/{self}/{name}))"
        wait_until(lambda: self.guest.run(f"cat /sys/block/{node}/range",
                                          False).stdout == "1\n",
                   f"ZFS to apply volmode=dev to {name}")
        self.guest.run("udevadm settle")

    def find(self, name):
        link = f"/dev/zvol/{self}/{name}"
        wait_until(lambda: not self.guest.run(f"[ -e {link} ]", False).status,
                   link)
        return Zvol(self.guest, link)


class Zvol(BlockDevice):
    @property
    def dataset(self):
        return self.path.removeprefix("/dev/zvol/")

    def node(self):
        return self.guest.run(f"realpath -e {self}").stdout.strip()

    def referenced(self):
        pool = self.dataset.split("/")[0]
        return int(self.guest.run(f"zpool sync {pool}; zfs get -Hpo value "
                                  f"referenced {self.dataset}").stdout)
