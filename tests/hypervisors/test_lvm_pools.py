# SPDX-License-Identifier: GPL-2.0
"""An LVM thin pool works as a ZFS dataset does, or says what it cannot do."""

import pytest

from lab.block import KIB, MIB
from lab.helpers import (BLOCK, BUSY, DENIED, FAILURE, block,
                         keep_writes_unflushed, refused)
from lab.waiting import wait_until

from .pools import ThinPool, exports, hand_over, volume, volumes

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

# It kills the command once the volume itself has been removed.
FATAL_LVM = """#!/bin/sh
/usr/sbin/real/lvm "$@" || exit
[ "$*" != "lvremove -y raid-0/b" ] || ! rm /tmp/fatal ||
    pkill -KILL -f ^rbdmad-worker
"""


def logical_volumes(server):
    return server.run("lvs --noheadings -o lv_name raid-0").stdout.split()


def test_life_of_a_thin_volume(server, host):
    thin = ThinPool(server)
    hand_over(server, [host], "flash")
    server.run("lvcreate -V 8M -T raid-0/thin -n old; lvchange -Zn raid-0/thin")
    add = f"pool add raid {thin} --allow @cluster,pve1"
    refused(server, add, FAILURE, "lvchange -Zy")
    server.run(f"lvchange -Zy raid-0/thin; rbdma {add}")
    assert host.map("nas/old").size() == 8 * MIB

    volume(host, "create nas/a 528K --pool raid --block-size 4096 --iops 900",
           "resize nas/a 16M")
    keep_writes_unflushed(host)
    disk = host.map("nas/a")
    disk.write(15 * MIB, block("A"))
    volume(host, "snapshot nas/a@one old", "clone nas/a@one clone")
    disk.write(15 * MIB, block("B"))
    volume(host, "copy nas/a copy", "snapshot nas/a@two")
    for command, what in (("create nas/x 8M --pool raid --compression lz4",
                           "compress"),
                          ("set nas/a --provisioning thick", "make a volume"),
                          ("snapshot nas/a@1:2", "have ':'"),
                          ("move nas/a flash", "copy or move"),
                          ("send nas/a@one", "send")):
        refused(host, f"volume {command}", FAILURE, f"LVM, which cannot {what}")
    refused(host, "volume create nas/x 1G --pool raid", FAILURE, "--sparse")
    refused(host, "volume rm nas/a@one", BUSY, "has clones")

    # The admin's own snapshots are neither handed out nor removed.
    server.run("lvcreate -s -kn -n bak raid-0/a\n"
               "lvcreate -s -L 4M -n classic raid-0/copy")
    assert set(volumes(host)) == {"old", "a", "clone", "copy"}
    refused(host, "volume rm nas/copy", BUSY, "classic")
    server.run("lvremove -y raid-0/bak raid-0/classic")

    disk.write(0, block("C"))
    server.power_cut()
    server.boot()
    disk.flush()
    assert disk.read(0, BLOCK) == block("C")
    for name, letter in ("clone", "A"), ("copy", "B"):
        twin = host.map(f"nas/{name}")
        assert twin.read(15 * MIB, BLOCK) == block(letter)
        assert twin.sysfs("queue/logical_block_size") == str(4 * KIB)
        twin.unmap()

    disk.unmap()
    volume(host, "rename nas/a b", "protect nas/b")
    refused(host, "volume rollback nas/b@two", DENIED, "protected")
    volume(host, "unprotect nas/b", "rollback nas/b@two")
    listed = volumes(host)
    assert listed["clone"]["origin"] == "b@one"
    assert [each["name"] for each in listed["b"]["snapshots"]] == ["one", "two"]

    server.run("mkdir /usr/sbin/real; mv /usr/sbin/lvm /usr/sbin/real\n"
               "cat >/usr/sbin/lvm; chmod +x /usr/sbin/lvm; touch /tmp/fatal",
               input=FATAL_LVM)
    assert host.run("rbdma volume rollback nas/b@one --force", False).status
    wait_until(lambda: exports(server).get("b", {}).get("state") == "ready",
               "rbdmad to finish the rollback", 60)
    disk = host.map("nas/b")
    assert disk.read(15 * MIB, BLOCK) == block("A")
    assert exports(server)["b"]["iops"] == 900
    disk.unmap()

    volume(host, "flatten nas/clone", "rm nas/b --force", "rm nas/clone",
           "rm nas/copy", "rm nas/old@one")
    server.run("mv /usr/sbin/real/lvm /usr/sbin")
    assert logical_volumes(server) == ["old", "thin"]
