# SPDX-License-Identifier: GPL-2.0
"""A volume is copied or moved while it is in use, and no write is lost."""

import signal

import pytest

from lab.block import MIB
from lab.helpers import (BLOCK, BUSY, FAILURE, NOT_FOUND, USAGE, block,
                         checksum, exists, keep_writes_unflushed, refused)
from lab.waiting import wait_until

from .ledger import Ledger
from .pools import (datasets, exports, hand_over_tiers, volume, volumes,
                    workers, zfs_get)

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

PLACES = {"flash": "tank/flash/vm", "disk": "slow/disk/vm"}

# /tmp/trap has a number, a pattern and a command. After so many calls that
# match, it runs the command.
TRAPPED_ZFS = """#!/bin/sh
/usr/sbin/zfs.real "$@" || exit
[ -e /tmp/trap ] || exit 0
read -r count pattern command </tmp/trap
case $* in $pattern) ;; *) exit 0 ;; esac
echo "$((count - 1)) $pattern $command" >/tmp/trap
[ "$count" != 1 ] || { rm /tmp/trap; eval "$command"; }
"""
HANG = "touch /tmp/hangs; exec sleep 600"


def set_trap(server, count, pattern, command):
    server.run("[ -e /usr/sbin/zfs.real ] || "
               "mv /usr/sbin/zfs /usr/sbin/zfs.real\n"
               "cat >/usr/sbin/zfs; chmod +x /usr/sbin/zfs; rm -f /tmp/hangs",
               input=TRAPPED_ZFS)
    server.put("/tmp/trap", f"{count} {pattern} {command}\n")


def test_move_takes_all_along(server, host):
    hand_over_tiers(server, [host])
    server.rbdma("pool", "add", "disk", "slow/disk", "--compression", "lz4")
    volume(host, f"create nas/vm {8 * MIB + 512} --pool flash --iops 900 "
           "--provisioning thick", "protect nas/vm")
    disk, identity = host.map("nas/vm"), exports(server)["vm"]["id"]
    disk.write(7 * MIB, block("A"))
    volume(host, "snapshot nas/vm@old", "clone nas/vm@old clone")
    disk.write(7 * MIB, block("B"))
    refused(host, "volume move nas/vm typo", NOT_FOUND, "no pool typo")
    refused(host, "volume move nas/vm disk", BUSY, "volume flatten")

    clone = host.map("nas/clone")
    with Ledger(clone):
        volume(host, "flatten nas/clone", "flatten nas/clone")
    assert clone.read(7 * MIB, BLOCK) == block("A")

    # Between two rounds, a task takes snapshots in both pools.
    server.run("zfs set my:note=kept tank/flash/vm tank/flash/vm@old")
    set_trap(server, 2, "receive*", "for pool in tank/flash slow/disk; do "
             "zfs snapshot -r $pool@auto; done")
    with Ledger(disk):
        volume(host, "move nas/vm disk", "move nas/vm disk")
    assert disk.size() == 8 * MIB + 512
    assert disk.read(7 * MIB, BLOCK) == block("B")
    assert exports(server)["vm"]["id"] == identity
    assert datasets(server) == {
        "slow/disk/vm", "slow/disk/vm@old", "slow/disk/vm@auto",
        "tank/flash/clone", "tank/flash/clone@auto"}
    moved = volumes(host)["vm"]
    assert [moved[key] for key in ("pool", "iops", "protected", "provisioning",
                                   "compression")] == \
        ["disk", 900, True, "thick", "lz4"]
    assert zfs_get(server, "slow/disk/vm slow/disk/vm@old", "my:note") == \
        ["kept"] * 2


def test_copy_is_independent_and_as_private(server, host):
    hand_over_tiers(server, [host])
    volume(host, "create nas/vm 8196K --pool flash --block-size 4096")
    server.rbdma("export", "set", "vm", "--allow", "pve1")
    disk = host.map("nas/vm")
    disk.write(0, block("A"))
    volume(host, "snapshot nas/vm@s")
    disk.write(0, block("B"))

    # A copy that is interrupted leaves nothing, and can be run again.
    before = datasets(server)
    set_trap(server, 1, "send?-L*", HANG)
    copy = host.start("exec script -qec 'exec rbdma volume copy nas/vm now' "
                      "/dev/null")
    wait_until(lambda: exists(server, "/tmp/hangs"), "the copy to begin", 60)
    wait_until(lambda: "KiB" in copy.output(), "progress on the terminal")
    host.run("pkill -INT -xf 'rbdma volume copy nas/vm now'")
    assert copy.wait(check=False).status == 128 + signal.SIGINT
    wait_until(lambda: not workers(server), "the worker to end", 60)
    assert datasets(server) == before

    volume(host, "copy nas/vm now", "copy nas/vm@s then --to disk")
    refused(host, "volume copy nas/vm now", FAILURE, "is taken")
    assert checksum(host.map("nas/now")) == checksum(disk)
    disk.unmap()
    volume(host, "rm nas/vm --force")
    then = host.map("nas/then")
    assert then.read(0, BLOCK) == block("A")
    assert then.sysfs("queue/logical_block_size") == "4096"
    assert exports(server)["then"]["allow"] == ["pve1"]
    assert datasets(server) == {"tank/flash/now", "slow/disk/then"}

    server.run("head -c 32 /dev/urandom >/tmp/key\n"
               "zfs create -o encryption=on -o keyformat=raw "
               "-o keylocation=file:///tmp/key tank/vault\n"
               "rbdma pool add vault tank/vault --allow @cluster")
    volume(host, "copy nas/then secret --to vault")
    refused(host, "volume move nas/secret disk", USAGE, "is encrypted")


# The steps after which a move is ended, and whether it is committed by then.
STEPS = [(1, "receive*", False),
         (3, "snapshot*", False),  # The export is paused from here on.
         (4, "receive*", False),
         (1, "rename*", True),
         (2, "rename*", True),
         (1, "destroy?-d*", True)]


def settled(server):
    """The pool that has the volume, once that is served and all else has gone.
    A listing fails if something is destroyed under it."""
    listing = server.run("zfs list -Ho name,rbdma:transfer -t volume,snapshot",
                         check=False)
    for pool, zvol in PLACES.items():
        if not listing.status and \
                listing.stdout.split() == [zvol, "-", f"{zvol}@old", "-"]:
            return exports(server)["vm"]["state"] == "ready" and pool
    return None


@pytest.mark.parametrize("ending", ["kill", "power"])
def test_move_is_ended_at_each_step(server, host, ending):
    hand_over_tiers(server, [host])
    keep_writes_unflushed(host)
    volume(host, "create nas/vm 16M --pool flash --sparse",
           "snapshot nas/vm@old")
    place = "flash"
    with Ledger(host.map("nas/vm")) as ledger:
        for count, pattern, committed in STEPS:
            other, = set(PLACES) - {place}
            set_trap(server, count, pattern, HANG)
            move = host.start(f"exec rbdma volume move nas/vm {other}")
            wait_until(lambda: exists(server, "/tmp/hangs"), pattern, 120)
            if ending == "kill":
                if pattern == "snapshot*":
                    refused(server, "export start vm", BUSY, "volume command")
                server.run("pkill -STOP -f ^rbdmad-worker")
                move.kill()
                server.run("pkill -KILL -f '^rbdmad-worker|^sleep 600'")
            else:
                server.power_cut()
                move.kill()
                server.boot()
            place = wait_until(lambda: settled(server), "one live copy", 90)
            assert (place == other) == committed, (count, pattern)
            ledger.wait_for_more()
