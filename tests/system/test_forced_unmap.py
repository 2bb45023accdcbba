# SPDX-License-Identifier: GPL-2.0
"""A disk that is unmapped by force while a program has it open."""

import os

import pytest

from lab.helpers import BLOCK, block, exists
from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport


class QemuIo:
    """Keeps a disk open as a VM does, and takes one command at a time."""

    PROMPT = "qemu-io> "

    def __init__(self, disk, cache):
        self._guest = disk.guest
        self._fifo = f"/tmp/qemu-io.{cache}"
        self._commands = 0
        self._job = self._guest.start(
            f"mkfifo {self._fifo}; exec qemu-io --image-opts -t {cache} "
            f"driver=host_device,filename={disk},locking=off "
            f"0<>{self._fifo} 2>&1")
        self._answer()

    def _answer(self):
        wait_until(lambda: self._job.output().count(self.PROMPT) >
                   self._commands, "qemu-io to answer", 60)
        return self._job.output().split(self.PROMPT)[self._commands]

    def __call__(self, command):
        self._commands += 1
        self._guest.put(self._fifo, f"{command}\n")
        return self._answer()

    def close(self):
        self._job.kill()
        self._job.wait(check=False)


def in_sysfs(disk):
    return exists(disk.guest, f"/sys/block/{os.path.basename(disk.path)}")


def test_open_disk_keeps_its_size_and_fails_its_io(server, host):
    export = server.export(server.data_disk())
    disk = host.map(export)
    size = disk.size()
    disk.write(0, block("A"))
    direct, cached = QemuIo(disk, "none"), QemuIo(disk, "writeback")
    for program in direct, cached:
        assert program("read -P 65 0 4k").startswith("read 4096/4096")
    assert cached("write -P 66 8k 4k").startswith("wrote 4096/4096")

    disk.unmap("--force")
    for program in direct, cached:
        for offset in "0", "8k", "1M":
            assert program(f"read {offset} 4k") == \
                "read failed: Input/output error\n"
        assert program("write 16k 4k").startswith("write failed")
    assert disk.size() == size
    assert not exists(host, f"/dev/rbdma/{export}")
    assert host.status()["disks"] == []

    again = host.map(export)
    assert again.read(0, BLOCK) == block("A")
    direct.close()
    assert cached("read 0 4k").startswith("read failed")
    cached.close()
    wait_until(lambda: not in_sysfs(disk), "the closed disk to go")
    assert host.run(f"udevadm settle; readlink -e /dev/rbdma/{export}"
                    ).stdout.strip() == again.path


@pytest.mark.slow
def test_mounted_disk_goes_once_it_is_unmounted(server, host):
    export = server.export(server.data_disk())
    disk = host.map(export, "--host-use")
    host.run(f"mkfs.ext4 -q -L data {disk}; mount -t ext4 {disk} /mnt\n"
             "echo kept >/mnt/kept; sync -f /mnt")
    wait_until(lambda: exists(host, "/dev/disk/by-label/data"), "its link")
    host.cables[0].pull()
    writer = host.start("dd if=/dev/zero of=/mnt/lost bs=1M count=4 conv=fsync")
    wait_until(lambda: disk.sysfs("inflight").split()[1] != "0", "a write")

    disk.unmap("--force", timeout=20)
    assert writer.wait(check=False).status != 0
    host.run("udevadm settle")
    assert not exists(host, "/dev/disk/by-label/data")
    host.run("umount /mnt")
    wait_until(lambda: not in_sysfs(disk), "the closed disk to go")

    host.cables[0].plug()
    disk = host.map(export, "--host-use", "--timeout", 45)
    host.run(f"mount -t ext4 {disk} /mnt")
    assert host.get("/mnt/kept") == b"kept\n"
