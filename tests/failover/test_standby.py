# SPDX-License-Identifier: GPL-2.0
"""The two stories of standby.rst, from its commands as they are printed."""

import pytest

from hypervisors.ledger import Ledger
from hypervisors.pools import exports, volume
from lab import manual
from lab.block import GIB
from lab.helpers import (BLOCK, BUSY, FAILURE, block, fails, refused,
                         wait_for_state, wait_until_healthy)
from lab.shapes import Shapes
from lab.zfs import load_script

from . import site

pytestmark = pytest.mark.slow


def set_up(lab):
    """Returns the guests by the manual's prompts."""
    disk = lab.shared_disk(GIB)
    site.start(lab)
    lab.server.run(f"{load_script()}{site.ZPOOL} -m none tank {disk}\n"
                   "zfs create tank/vms\n"
                   "rbdma pool add flash tank/vms --allow @cluster",
                   timeout=300)
    lab.partner.run(f"blockdev --rereadpt {disk}")
    volume(lab.hosts[0], "create nas/vm100 32M")
    guests = {"nas": lab.server, lab.partner.name: lab.partner,
              "pve1": lab.hosts[0]}
    manual.follow(guests,
                  manual.commands("standby", "Keep the state on the ZFS pool"))
    return guests


@pytest.mark.parametrize("two_servers", ["new"], indirect=True)
def test_pool_is_imported_on_a_fresh_machine(machines):
    guests = set_up(machines)
    old, new, host = guests.values()
    cable = host.cables[1]
    with Ledger(host.map("nas/vm100")) as ledger:
        old.power_cut()
        # The new machine takes the old one's address, on the other cable.
        address = host.cables[0].server.address
        host.run(f"ip address del {host.cables[0].host.address}/28 dev eth0\n"
                 f"ip address add {host.cables[0].host.address}/28 dev eth1")
        new.run(f"{load_script()}ip address add {address}/28 dev "
                f"{cable.server.interface}", timeout=300)
        manual.follow(guests,
                      manual.commands("standby", "The machine has died"))
        ledger.wait_for_more()
        volume(host, "create nas/vm101 32M")
        wait_until_healthy(new)

        new.power_cut()
        new.boot()
        new.run(f"ip address add {address}/28 dev {cable.server.interface}\n"
                f"{load_script()}zpool import tank", timeout=300)
        ledger.wait_for_more()


@pytest.mark.parametrize("two_servers", ["backup"], indirect=True)
@pytest.mark.parametrize("send", ["-R", ""], ids=["properties", "plain"])
def test_replica_is_promoted(machines, send):
    guests = set_up(machines)
    old, backup, host = guests.values()
    story = manual.commands("standby", "The ZFS pool is lost")
    manual.follow(guests, story[:2])
    volume(host, "create nas/vm101 32M --block-size 4096 --iops 900")
    old.run("zfs create -s -V 32M tank/lun; udevadm settle\n"
            "rbdma export add lun /dev/zvol/tank/lun --allow pve1")
    disks = [host.map(f"nas/{name}") for name in ("vm100", "vm101", "lun")]
    for disk in disks:
        disk.write(0, block("A"))
        disk.flush()

    backup.run(f"{load_script()}{site.ZPOOL} vault {backup.data_disk(GIB)}",
               timeout=300)
    old.run("zfs snapshot -r tank@hourly")
    datasets = old.run("zfs list -Ho name").stdout.split()
    for name in datasets[:1] if send else datasets:
        stream = old.run(f"zfs send {send} {name}@hourly >/tmp/stream\n"
                         "cat /tmp/stream", timeout=120).data
        hidden = "-o readonly=on" + (" -x mountpoint" if send else "")
        backup.run(f"zfs receive -u {hidden} vault/{name}", input=stream,
                   timeout=120)
    backup.run("zfs mount vault/tank/rbdma || { zfs set readonly=off vault/tank"
               "; zfs mount -a; zfs set readonly=on vault/tank; }")
    for disk in disks:
        disk.write(0, block("B"))
    before = exports(old)

    directory = "/vault/tank/rbdma"
    refused(backup, f"state adopt {directory}", FAILURE, "is a copy")
    backup.run(f"ip route add {host.cables[0].server.address} via "
               f"{machines.interlink.server.address}")
    refused(backup, f"state promote {directory}", BUSY, "still answers")
    drill = backup.rbdma("state", "promote", directory, "--dry-run", "--json")
    Shapes().check("[promoted]", drill.json())
    assert [(row["name"], row["state"], row["snapshot"], row["age"] < 600)
            for row in drill.json()] == [
        (name, "replica", "hourly", True) for name in ("vm100", "vm101", "lun")]
    assert exports(backup) == {}

    old.power_cut()
    table = manual.follow(guests, story[2:3]).stdout
    assert "vault/tank/vms/vm100" in table
    for disk in disks:
        wait_for_state(disk, "failed")
        fails(disk.start_read(0, BLOCK))
    manual.follow(guests, story[3:])
    after = exports(backup)
    for disk in disks:
        disk.unmap("--force")
        again = host.map(disk.export)
        assert again.read(0, BLOCK) == block("A")
        again.write(0, block("C"))
    for name, export in before.items():
        for key in "allow", "iops", "block_size", "size":
            assert after[name][key] == export[key], (name, key)
    volume(host, "create nas/vm102 32M", "snapshot nas/vm100@after")
    wait_until_healthy(backup)
    wait_until_healthy(host)
    refused(backup, f"state promote {directory}", FAILURE, "is the original")
    again = backup.rbdma("state", "promote", directory, "--json", "--replica",
                         "flash=vault")
    assert {row["state"] for row in again.json()} == {"original"}
    assert host.map("nas/vm100").read(0, BLOCK) == block("C")
