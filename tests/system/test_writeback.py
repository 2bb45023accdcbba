# SPDX-License-Identifier: GPL-2.0
"""Writes that fail after their program has left them in the page cache."""

import struct

import pytest

from lab.block import MIB
from lab.helpers import BLOCK, FAILURE, refused, status


@pytest.mark.one_transport
def test_unmap_reports_what_a_partition_has_lost(server, host):
    backing = server.dm_disk()
    entry = struct.pack("<4xB3xII", 0x83, MIB // 512, MIB // 512)
    backing.write(0, (bytes(446) + entry).ljust(510, b"\0") +
                  b"\x55\xaa".ljust(BLOCK - 510, b"\0"))
    disk = host.map(server.export(backing), "--host-use", "--persist")
    host.run(f"udevadm settle; [ -b {disk}p1 ]")

    backing.fail()
    host.run(f"dd if=/dev/zero of={disk}p1 bs={BLOCK} count=1; udevadm settle")
    backing.mend()
    refused(host, f"unmap {disk}", FAILURE, "has lost writes")
    assert status(host)["disks"] == []
