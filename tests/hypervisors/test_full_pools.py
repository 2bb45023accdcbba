# SPDX-License-Identifier: GPL-2.0
"""A pool runs out of space under a copy that never calls fsync."""

import pytest

from lab.block import MIB
from lab.helpers import FAILURE, checksum, refused, status
from lab.waiting import wait_until

from .node import Node
from .pools import volume, volumes

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

NO_SPACE = "No space left on device"


def number(server, zpool, name, dataset):
    return int(server.run(f"zpool sync {zpool}; zfs get -Hpo value {name} "
                          f"{zpool}/{dataset}").stdout)


def leave_room(server, zpool, room):
    quota = number(server, zpool, "used", "flash") + room
    server.run(f"zfs set quota={quota} {zpool}/flash")


def fill(server, zpool):
    """Takes all the space that is not reserved, as other guests would."""
    server.run(f"zfs create -s -V 256M {zpool}/flash/ballast")
    ballast = zpool.find("flash/ballast")
    server.run(f"dd if=/dev/zero of={ballast} bs=256k oflag=direct",
               check=False, timeout=240)
    assert number(server, zpool, "available", "flash") == 0


def copy_carelessly(disk, mib):
    """Through the page cache, with no fsync, as "qemu-img convert" does."""
    disk.guest.run(f"yes data | head -c {mib}M >/tmp/source\n"
                   f"dd if=/tmp/source of={disk} bs=1M", timeout=240)


def test_move_that_cannot_fit_fails_at_the_start(server, host, zpool):
    leave_room(server, zpool, 24 * MIB)
    Node(host).refuses("too little to reserve 64", "move_disk", 100, 64, 0)
    assert "vm-100-disk-0" not in volumes(host)
    volume(host, "create nas/grown 8M", "create nas/sparse 64M --sparse")
    refused(host, "volume resize nas/grown 64M", FAILURE, "volume thin")
    volume(host, "thin nas/grown", "resize nas/grown 64M")


def test_first_copy_is_whole_and_ends_up_thin(server, host, zpool):
    node = Node(host)
    leave_room(server, zpool, 48 * MIB)
    name = node("alloc_image", 101, "raw", None, 32 * 1024)
    # To look at a volume does not use up its reservation.
    node.activate(name)
    node("deactivate_volume", name, None, {})
    fill(server, zpool)
    leave_room(server, zpool, MIB)

    disk = node.activate(name)
    copy_carelessly(disk, 8)
    assert checksum(disk) == host.run(
        "truncate -s 32M /tmp/source; cksum </tmp/source").stdout
    assert volumes(host)[name]["reserved"]
    node("deactivate_volume", name, None, {})
    wait_until(lambda: not number(server, zpool, "refreservation",
                                  f"flash/{name}"), "the volume to be thin", 60)


def test_volume_of_a_running_vm_is_made_thin(server, host, zpool):
    node = Node(host)
    name = node("alloc_image", 102, "raw", None, 8 * 1024)
    disk = node.activate(name)
    copier = host.start(f"exec sleep 1h <{disk}")
    node.status()
    assert volumes(host)[name]["reserved"]
    qemu = host.start(f"exec <{disk}; mkdir -p /run/qemu-server\n"
                      "echo $$ >/run/qemu-server/102.pid; exec sleep 1h")
    wait_until(lambda: node.status() and not volumes(host)[name]["reserved"],
               "pvestatd to end the reservation", 120)
    assert number(server, zpool, "refreservation", f"flash/{name}") == 0
    copier.kill()
    qemu.kill()


@pytest.fixture
def starved(server, host, zpool):
    """The disk of a thin volume, in a pool that has reached its quota."""
    disk = host.map(server.export(zpool.zvol("flash/thin"), name="thin"))
    leave_room(server, zpool, 4 * MIB)
    fill(server, zpool)
    return disk


def test_quota_is_enospc(host, starved):
    for command in (f"dd if=/dev/zero of={starved} bs=4k count=1 oflag=direct",
                    f"dd if=/dev/zero of={starved} bs=1M count=1 oflag=direct",
                    f"blkdiscard -z -l 4K {starved}"):
        result = host.run(command, check=False)
        assert NO_SPACE in result.stderr, result
    # Whole blocks of zeroes need no space.
    starved.write_zeroes(0, MIB)


def test_status_names_a_full_pool(server, zpool, starved):
    assert any("pool flash is full" in problem
               for problem in status(server)["problems"])


def test_unmap_reports_writes_that_nobody_missed(host, starved):
    copy_carelessly(starved, 1)
    refused(host, "unmap nas/thin", FAILURE, "has lost writes")
    assert "nas/thin" not in [disk["name"] for disk in status(host)["disks"]]


def test_move_that_lost_writes_keeps_its_source(server, host, zpool):
    """Nothing is reserved on a storage that is "sparse"."""
    leave_room(server, zpool, 2 * MIB)
    Node(host).refuses("TASK ERROR: the copy", "move_disk", 103, 16, 1)
