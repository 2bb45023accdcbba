# SPDX-License-Identifier: GPL-2.0
"""A volume is what was asked for, and an adopted zvol stays what it was."""

import pytest

from lab.block import KIB, MIB
from lab.helpers import BLOCK, BUSY, DENIED, FAILURE, USAGE, block, refused
from lab.waiting import wait_until
from lab.zfs import Pool

from .pools import described, exports, volume, volumes, zfs_get

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

ODD = 8 * MIB + 512


def test_options_defaults_and_exact_sizes(server, host, zpool):
    refused(server, "pool add flash tank/flash --compression zip", USAGE, "zip")
    server.run("rbdma pool add flash tank/flash --compression ZSTD "
               "--provisioning thick --volblocksize 32k --iops 900")
    refused(host, "volume create nas/a 8M --volblocksize 16", USAGE, "16K")
    volume(host, f"create nas/a {ODD}", f"create nas/a {ODD}",
           f"create nas/b {ODD} --sparse --volblocksize 64K --compression off "
           "--block-size 4096 --shared --iops none")
    refused(host, f"volume create nas/a {ODD} --shared", FAILURE, "other")
    keys = ("size", "provisioning", "volblocksize", "compression", "block_size",
            "shared", "iops")
    assert [[each[key] for key in keys] for each in volumes(host).values()] == [
        [ODD, "thick", 32 * KIB, "zstd", 512, False, 900],
        [8 * MIB + 4096, "thin", 64 * KIB, "off", 4096, True, None]]
    assert host.map("nas/b").sysfs("queue/logical_block_size") == "4096"

    disk = host.map("nas/a")
    assert disk.size() == ODD
    for size in ODD + 512, 9 * MIB, 10 * MIB + 1024:
        volume(host, f"resize nas/a {size}")
        assert disk.size() == size
    refused(host, "volume resize nas/a 9M", USAGE, "shrink")
    disk.write(size - 512, b"Z" * 512)
    volume(host, "snapshot nas/a@s", "clone nas/a@s clone")
    assert host.map("nas/clone").size() == size

    refused(host, "volume set nas/a --shared", BUSY, "under a writer")
    volume(host, "set nas/a --iops 500 --bandwidth 20M --compression lz4 "
           "--provisioning thin")
    export = exports(server)["a"]
    assert (export["iops"], export["bandwidth"]) == (500, 20 * MIB)
    assert described(server, "a")["iops"] == "500"
    assert zfs_get(server, "tank/flash/a", "compression", "refreservation") == \
        ["lz4", "0"]

    disk.unmap()
    volume(host, "protect nas/a")
    for command in "rm nas/a --force", "rollback nas/a@s --force":
        refused(host, f"volume {command}", DENIED, "is protected")
    volume(host, "unprotect nas/a", "rollback nas/a@s")
    assert host.map("nas/a").read(size - 512, 512) == b"Z" * 512


def test_zeroes_keep_a_volume_thin(server, host, zpool):
    volume(host, "create nas/a 64M --sparse --compression off")
    disk, zvol = host.map("nas/a"), zpool.find("flash/a")
    host.run("qemu-img create -q -f qcow2 /tmp/empty 64M\n"
             f"qemu-img convert -n -O raw /tmp/empty {disk}", timeout=120)
    disk.write_zeroes(0, 64 * MIB)
    assert zvol.referenced() < MIB

    # The range begins and ends within a block of the zvol.
    disk.write(0, block("A", 256))
    disk.write_zeroes(BLOCK + 512, 253 * BLOCK)
    assert disk.read(0, MIB) == (b"A" * (BLOCK + 512) + bytes(253 * BLOCK) +
                                 b"A" * (2 * BLOCK - 512))
    assert zvol.referenced() < MIB // 4


def test_one_command_adopts_a_dataset(server, host):
    zpool = Pool(server)
    server.run("zfs create tank/iscsi")
    for name, sector in ("small", 512), ("large", 4096), ("bare", None):
        zvol = zpool.zvol(f"iscsi/{name}", 8 * MIB, "-s -o volmode=dev")
        zvol.write(MIB, block(name[0]))
        if sector:
            zvol.write(sector, b"EFI PART".ljust(512, b"\0"))
    server.run("zfs create -s -V 8M 'tank/iscsi/my disk'; udevadm settle")

    added = server.rbdma("pool", "add", "old", "tank/iscsi", "--allow",
                         host.name, "--block-size", 2048)
    assert "'my disk' is not a valid name" in added.stderr
    for name, sector in ("small", 512), ("large", 4096), ("bare", 2048):
        disk = host.map(f"nas/{name}")
        assert disk.sysfs("queue/logical_block_size") == str(sector)
        assert disk.read(MIB, BLOCK) == block(name[0])
    server.run("zfs rename 'tank/iscsi/my disk' tank/iscsi/mine")
    wait_until(lambda: "mine" in exports(server), "the zvol to be served", 60)
