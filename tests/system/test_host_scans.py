# SPDX-License-Identifier: GPL-2.0
"""What a host's own storage tools make of the disks that it has mapped."""

import struct

import pytest

from lab.block import MIB
from lab.helpers import BLOCK, block, exists, wait_for_paths
from lab.waiting import wait_until
from lab.zfs import tools_script

pytestmark = pytest.mark.one_transport


def partition_table(start, size):
    """An MBR with one partition."""
    entry = struct.pack("<4xB3xII", 0x8e, start // 512, size // 512)
    return (bytes(446) + entry).ljust(510, b"\0") + b"\x55\xaa"


def volume_groups(host):
    return host.run("vgs --noheadings -o vg_name", timeout=30).stdout.split()


@pytest.mark.slow
@pytest.mark.spoils_guests
def test_lvm_sees_only_the_disks_that_are_for_the_host(server, host):
    guests, whole, split = (server.export(server.data_disk()) for _ in range(3))
    split.backing.write(0, partition_table(MIB, 32 * MIB))
    host.run(f"{tools_script()}modprobe dm-mod")
    for name, export in ("guests", guests), ("whole", whole):
        host.run(f"vgcreate {name} {host.map(export, '--host-use')}")
    host.map(split, "--host-use")
    partition = f"/dev/rbdma/{split}-part1"
    wait_until(lambda: exists(host, partition), "the partition's link")
    host.run(f"vgcreate split {partition}; lvcreate -L 8M -n data split\n"
             "mkswap /dev/split/data; vgchange -an split; udevadm settle")
    assert volume_groups(host) == ["guests", "split", "whole"]

    host.rbdma("unmap", guests)
    host.map(guests)
    assert volume_groups(host) == ["split", "whole"]

    host.rbdma("unmap", whole)
    host.rbdma("unmap", split)
    host.cables[0].pull()
    wait_for_paths(host, "down")
    assert volume_groups(host) == []


def test_search_for_a_filesystem_does_not_wait_for_a_guests_disk(server, host):
    disk = host.map(server.export(server.data_disk()))
    disk.write(0, block("A"))
    host.cables[0].pull()
    wait_for_paths(host, "down")
    reader = disk.start_read(0, BLOCK)

    found = host.run("blkid --cache-file /dev/null", timeout=20).stdout
    assert "/dev/vda" in found and disk.path not in found
    assert reader.running()
    host.cables[0].plug()
    assert reader.wait().data == block("A")
