# SPDX-License-Identifier: GPL-2.0
"""Backing devices. Each comes back under the same name after a power cut."""

import os

from . import qemu
from .block import MIB, BlockDevice
from .errors import LabError
from .waiting import wait_until

DEFAULT_SIZE = 64 * MIB


class Backing(BlockDevice):
    """attach() makes the device appear, and detach() makes it go."""

    def attach(self):
        self.guest.run(self.attach_script())

    def detach(self):
        self.guest.run(self.detach_script())

    def attach_script(self):
        return ":"

    def detach_script(self):
        return ":"

    def mend(self):
        """Let I/O flow again, so that the test can be cleaned up."""


class DataDisk(Backing):
    """A virtio disk. Every write that it acknowledges is in a file outside the
    guest."""

    DRIVER = "/sys/bus/virtio/drivers/virtio_blk"

    def __init__(self, guest, slot):
        super().__init__(guest, f"/dev/vd{chr(ord('b') + slot)}")
        self._drive = f"data{slot}"
        self._holding = False
        self._unplugged = None
        self.link = f"/dev/disk/by-id/virtio-{self._drive}"
        self.image = guest.directory / f"{self._drive}.img"
        self.image.touch()
        os.truncate(self.image, DEFAULT_SIZE)

    def qemu_arguments(self):
        return qemu.drive(self._drive, f"blkdebug::{self.image.name}")

    def erase(self, size):
        before = self.image.stat().st_size
        os.truncate(self.image, 0)
        os.truncate(self.image, before)
        if size != before:
            self.resize(size)

    def resize(self, size):
        self.guest.qemu.command("block_resize", device=self._drive, size=size)
        wait_until(lambda: self.size() == size, f"{self} to change size")

    def stored(self, offset, length):
        """Return what would outlive a power cut. The guest may be off."""
        with open(self.image, "rb") as image:
            return os.pread(image.fileno(), length, offset)

    def _debug(self, command):
        self.guest.qemu.human_command(f'qemu-io {self._drive} "{command}"')

    def hold_next_write(self):
        """The next write stops inside the disk. Later ones overtake it."""
        self._holding = True
        self._debug("break write_aio held")

    def wait_until_held(self):
        script = f"cat {self._sysfs_directory()}/inflight"
        wait_until(lambda: self.guest.run(script).stdout.split()[1] != "0",
                   f"a write to reach {self}")

    def resume(self):
        self._holding = False
        self._debug("remove_break held")

    def _sysfs_directory(self):
        return f"/sys/class/block/$(basename $(realpath -e {self.link}))"

    def unplug(self):
        """The disk is deleted, even while it is open. It keeps its data."""
        self._unplugged = self.guest.run(
            f"name=$(basename $(realpath -e {self._sysfs_directory()}/device))"
            f"\necho $name >{self.DRIVER}/unbind; echo $name").stdout.strip()

    def plug(self):
        """Bring the disk back. Use "link" for it from now on: if the old node
        is still open, the disk gets another "path"."""
        name, self._unplugged = self._unplugged, None
        self.guest.run(f"[ -e {self.DRIVER}/{name} ] || "
                       f"echo {name} >{self.DRIVER}/bind\n"
                       f"until [ -e {self.link} ]; do sleep 0.05; done")

    def mend(self):
        if self._holding:
            self.resume()
        if self._unplugged:
            self.plug()


class LoopDisk(Backing):
    def __init__(self, guest, number, file, options=""):
        super().__init__(guest, f"/dev/loop{number}")
        self.number = number
        self.file = file
        self._options = options

    def attach_script(self):
        return f"losetup {self._options} {self} {self.file}"

    def detach_script(self):
        # While udev has the device open, detaching is only put off.
        bound = f"/sys/block/{os.path.basename(self.path)}/loop"
        return (f"[ ! -e {bound} ] || losetup -d {self}\n"
                f"while [ -e {bound} ]; do sleep 0.05; done")

    def resize(self, size):
        self.guest.run(f"truncate -s {size} {self.file}; sync {self.file}; "
                       f"losetup -c {self}")


class VolatileDisk(LoopDisk):
    """Acknowledges writes from the guest's memory, as a zvol does."""

    WRITEBACK = "/proc/sys/vm/dirty_writeback_centisecs"

    def __init__(self, guest, number, medium):
        super().__init__(guest, number, medium.path)
        self.medium = medium
        self.stored = medium.stored

    def attach_script(self):
        # Keep the kernel from writing the cache back by itself. The interval is
        # long, and not 0, and the device gets a share of the dirty pages. A
        # device that has written nothing yet has no share, and an interval of 0
        # makes the kernel act on that at once.
        share = f"/sys/block/{os.path.basename(self.file)}/bdi/min_ratio"
        return (f"echo 360000 >{self.WRITEBACK}; echo 15 >{share}; "
                f"{super().attach_script()}")

    def detach_script(self):
        return f"{super().detach_script()}; echo 500 >{self.WRITEBACK}"

    def resize(self, size):
        self.medium.resize(size)
        self.guest.run(f"losetup -c {self}")


class Filesystem(Backing):
    """An ext4 that can be filled up. Its path is where it is mounted."""

    def __init__(self, guest, medium, directory):
        super().__init__(guest, directory)
        self._medium = medium
        self._mounted = f"grep -q '^{medium} {directory} ' /proc/mounts"

    def format_script(self):
        return f"mkfs.ext4 -q -b 4096 -m 0 {self._medium}"

    def attach_script(self):
        return (f"mkdir -p {self}; {self._mounted} || "
                f"mount -t ext4 {self._medium} {self}")

    def detach_script(self):
        return f"! {self._mounted} || umount {self}"

    def fill(self):
        self.guest.run(f"cd {self}; fallocate -l 1T ballast || true; "
                       "cat /dev/zero >>ballast || true; sync ballast")

    def make_room(self):
        self.guest.run(f"rm {self}/ballast; sync -f {self}")


class ThinDisk(LoopDisk):
    """After fill(), a write to a block never written fails with ENOSPC."""

    def __init__(self, guest, number, filesystem):
        # Without direct I/O, the loop driver turns every error into EIO.
        super().__init__(guest, number, f"{filesystem}/disk", "--direct-io=on")
        self.fill, self.make_room = filesystem.fill, filesystem.make_room
        self._filesystem = filesystem

    def attach_script(self):
        return f"{self._filesystem.attach_script()}; {super().attach_script()}"

    def detach_script(self):
        return f"{super().detach_script()}\n{self._filesystem.detach_script()}"


class NullDisk(Backing):
    has_identity = False

    def __init__(self, guest, number, settings):
        super().__init__(guest, f"/dev/nullb{number}")
        self._config = f"/sys/kernel/config/nullb/nullb{number}"
        self._settings = {**settings, "power": 1}

    def attach_script(self):
        return "\n".join([
            "[ -d /sys/module/null_blk ] || modprobe null_blk",
            f"mkdir {self._config}",
            *(f"echo {value} >{self._config}/{name}"
              for name, value in self._settings.items())])

    def detach_script(self):
        return f"[ ! -d {self._config} ] || rmdir {self._config}"


class MappedDisk(Backing):
    """A device-mapper device that can hang and fail on demand."""

    def __init__(self, guest, number, lower, uuid=None):
        super().__init__(guest, f"/dev/dm-{number}")
        self.lower = lower
        self.name = f"lab{number}"
        self.number = number
        self._uuid = uuid or self.name
        self._sectors = lower.size() // 512
        self._linear = f"linear {lower} 0"

    def _table(self, target):
        return f"--table '0 {self._sectors} {target}'"

    def _dmsetup(self, verb, options=""):
        return f"dmsetup --noudevsync {verb} {self.name} {options}"

    def attach_script(self):
        major = "$(sed -n 's/ device-mapper//p' /proc/devices)"
        options = (f"--uuid {self._uuid} -j {major} -m {self.number} "
                   f"{self._table(self._linear)}")
        return f"modprobe dm_mod; {self._dmsetup('create', options)}"

    def detach_script(self):
        return f"[ ! -e {self} ] || {self._dmsetup('remove', '--retry')}"

    def suspend(self):
        # udev cannot finish with a suspended device, and exports need its link.
        self.guest.run(f"until [ -e /dev/mapper/{self.name} ]; do sleep 0.05; "
                       "done\n"
                       + self._dmsetup("suspend", "--nolockfs --noflush"))

    def resume(self):
        self.guest.run(self._dmsetup("resume", "--nolockfs --noflush"))

    def load(self, target):
        """Switch to another target, such as f"delay {self.lower} 0 500"."""
        self.guest.run(self._dmsetup("load", self._table(target)))
        self.resume()

    def fail(self):
        """Every request fails until mend()."""
        self.load("error")

    def mend(self):
        self.guest.run(f"[ -e {self} ] || exit 0\n"
                       f"{self._dmsetup('load', self._table(self._linear))}\n"
                       f"{self._dmsetup('resume', '--nolockfs --noflush')}")


class Storage:
    """The part of a guest that makes backing devices."""

    def __init__(self, data_disks):
        self._slots = [DataDisk(self, slot) for slot in range(data_disks)]
        self.backings = []

    def _add(self, backing, prepare=":"):
        self.run(f"{prepare}\n{backing.attach_script()}")
        self.backings.append(backing)
        return backing

    def data_disk(self, size=DEFAULT_SIZE):
        for disk in self._slots:
            if disk not in self.backings:
                disk.erase(size)
                self.backings.append(disk)
                return disk
        raise LabError(f"{self.name} has only {len(self._slots)} data disks")

    def volatile_disk(self, size=DEFAULT_SIZE):
        medium = self.data_disk(size)
        return self._add(VolatileDisk(self, len(self.backings), medium))

    def loop_disk(self, size=DEFAULT_SIZE, sector_size=512):
        """A sparse file of up to 16 TiB."""
        number = len(self.backings)
        file = f"/state/loop/{number}"
        return self._add(LoopDisk(self, number, file, f"-b {sector_size}"),
                         f"truncate -s {size} {file}; sync {file}")

    def loop_over(self, lower):
        """A loop device on "lower". It has few tags, so submitting to it soon
        sleeps while "lower" hangs."""
        loop = LoopDisk(self, len(self.backings), lower.path, "--direct-io=on")
        loop.has_identity = lower.has_identity
        return self._add(loop)

    def thin_disk(self, size=DEFAULT_SIZE):
        medium = self.data_disk(size + DEFAULT_SIZE)
        number = len(self.backings)
        filesystem = Filesystem(self, medium, f"/run/pool{number}")
        disk = ThinDisk(self, number, filesystem)
        return self._add(disk, f"{filesystem.format_script()}\n"
                         f"{filesystem.attach_script()}\n"
                         f"truncate -s {size} {disk.file}; sync {disk.file}")

    def filesystem(self, directory, size=DEFAULT_SIZE):
        made = Filesystem(self, self.data_disk(size), directory)
        return self._add(made, made.format_script())

    def null_disk(self, size=DEFAULT_SIZE, **settings):
        """The settings are null_blk's: memory_backed=1, blocksize=4096, ..."""
        settings["size"] = size // MIB
        return self._add(NullDisk(self, len(self.backings), settings))

    def dm_disk(self, lower=None):
        lower = lower or self.loop_disk()
        return self._add(MappedDisk(self, len(self.backings), lower))

    def exchange(self, old, new):
        """Detach one device and attach another, also after later boots."""
        self.run(f"{old.detach_script()}\n{new.attach_script()}")
        self.backings[self.backings.index(old)] = new

    def storage_arguments(self):
        return [word for disk in self._slots for word in disk.qemu_arguments()]

    def attach_storage(self):
        scripts = [backing.attach_script() for backing in self.backings]
        if scripts:
            self.run("\n".join(scripts), timeout=60 + len(scripts))

    def mend_storage(self):
        for backing in self.backings:
            backing.mend()

    def remove_storage(self):
        scripts = [backing.detach_script() for backing in self.backings]
        self.backings.clear()
        if scripts:
            self.run("\n".join([*reversed(scripts), "rm -f /state/loop/*"]),
                     timeout=60 + len(scripts))
