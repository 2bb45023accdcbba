# SPDX-License-Identifier: GPL-2.0
"""Real backing stores: OpenZFS, md RAID and LVM, all from Debian."""

import time

import pytest

from lab.block import MIB, BlockDevice
from lab.helpers import (BLOCK, BUSY, NOT_FOUND, block, checksum, counter, fio,
                         keep_writes_unflushed, refused, show,
                         wait_until_healthy)
from lab.waiting import wait_until
from lab.zfs import Pool, tools_script, waits_for_commits

from doctor import finds, is_well, quoted

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

VERIFY = ("--rw=randwrite --bsrange=512-1M --iodepth=8 --size=32M "
          "--verify=crc32c --end_fsync=1")


def noise(disk, mib, offset=0):
    return disk.guest.start(
        f"head -c 1M /dev/urandom >/tmp/noise; for i in $(seq {mib}); do "
        f"cat /tmp/noise; done | dd of={disk} bs=1M seek={offset} "
        "iflag=fullblock oflag=direct conv=fsync status=none")


def test_life_of_a_zvol(server, host):
    pool = Pool(server)
    zvol = pool.zvol("vm")
    export = server.export(zvol)
    disk = host.map(export)
    assert show(export)["identity"].startswith("zvol:")
    assert (disk.size(), disk.sysfs("queue/physical_block_size")) == \
        (64 * MIB, "4096")
    fio(disk, VERIFY)
    assert checksum(disk) == checksum(zvol)

    assert zvol.referenced() > 24 * MIB
    disk.discard(0, 64 * MIB)
    wait_until(lambda: zvol.referenced() < MIB, "the space to be freed")
    disk.write(0, block("A", 8))
    disk.write_zeroes(BLOCK, BLOCK)
    assert disk.read(0, 3 * BLOCK) == block("A") + bytes(BLOCK) + block("A")

    server.run(f"zfs set volsize=96M {zvol.dataset}")
    wait_until(lambda: disk.size() == 96 * MIB, "the disk to grow")
    disk.write(95 * MIB, block("B"))
    disk.flush()

    server.run(f"zfs set snapdev=visible {zvol.dataset}; "
               f"zfs snapshot {zvol.dataset}@s; "
               f"zfs clone {zvol.dataset}@s {pool}/clone")
    disk.write(95 * MIB, block("C"))
    backup = host.map(server.export(pool.find("vm@s"), "--ro"), "--ro")
    clone = host.map(server.export(pool.find("clone")))
    assert clone.read(95 * MIB, BLOCK) == block("B")
    clone.write(95 * MIB, block("D"))
    assert [each.read(95 * MIB, BLOCK) for each in (backup, disk, clone)] == \
        list(map(block, "BCD"))

    for each in clone, backup, disk:
        each.unmap()
        server.run(f"rbdma export rm {each.export.name} && "
                   f"zfs destroy {each.export.backing.dataset}")
    server.run("\n".join(
        f"zfs create -s -V 8M {pool}/t; udevadm wait /dev/zvol/{pool}/t; "
        f"udevadm settle; rbdma export add t /dev/zvol/{pool}/t; "
        f"rbdma export rm t && zfs destroy {pool}/t" for _ in range(10)),
        timeout=240)


def test_full_pool_is_enospc_and_loses_nothing(server, host):
    pool = Pool(server, 256 * MIB)
    disk = host.map(server.export(pool.zvol("vm", 1024 * MIB)))
    pool.zvol("ballast", 64 * MIB, options="")
    disk.write(0, block("A"))
    disk.flush()

    result = noise(disk, 256, offset=1).wait(check=False, timeout=600)
    assert "No space left on device" in result.stderr, result
    assert disk.read(0, BLOCK) == block("A")
    server.run(f"zfs destroy {pool}/ballast; zpool sync")
    noise(disk, 4, offset=512).wait()
    assert disk.sysfs("rbdma/state") == "live"


def test_power_cut_with_replay_and_other_zd_numbers(server, host):
    keep_writes_unflushed(host)
    pool = Pool(server)
    first, *zvols = [pool.zvol(name) for name in ("first", "a", "b")]
    nodes = [zvol.node() for zvol in zvols]
    # By the names that do not last.
    disks = [host.map(server.export(node)) for node in nodes]
    server.run(f"zfs destroy {first.dataset}; zpool sync; "
               "echo 3600 >/sys/module/zfs/parameters/zfs_txg_timeout; "
               "zpool sync")
    for disk, letter in zip(disks, "AB"):
        disk.write(0, block(letter, 32))

    server.power_cut()
    server.boot(storage=False)
    flushes = [disk.start_flush() for disk in disks]
    assert [show(disk.export)["state"] for disk in disks] == ["waiting"] * 2
    server.rbdma("export", "stop", "--all")
    pool.attach()
    zvols = [pool.find(name) for name in "ab"]
    assert [zvol.node() for zvol in zvols] != nodes
    assert [zvol.read(0, BLOCK) for zvol in zvols] == [bytes(BLOCK)] * 2
    server.rbdma("export", "start", "--all")
    for flush in flushes:
        flush.wait()
    assert all(counter(disk, "replayed_writes") for disk in disks)

    server.power_cut()
    server.boot(storage=False)
    pool.attach()
    wait_until_healthy(server)
    for disk, letter in zip(disks, "AB"):
        assert disk.read(0, 32 * BLOCK) == block(letter, 32)


def test_zvol_that_is_another_or_ignores_flushes(server):
    pool = Pool(server)
    export = server.export(pool.zvol("vm"))
    # It is a problem only until rbdmad has reopened the zvol, which rbdmad
    # does after each change of the property.
    server.stop_daemon()
    server.run(f"zfs set sync=disabled {pool}")
    finds(server, "backing", "ignores flushes")
    server.start_daemon()
    wait_until(lambda: waits_for_commits(export), "it to be reopened")
    server.run(finds(server, "backing", "ignores flushes", "warning"))
    wait_until(lambda: not waits_for_commits(export), "it to be reopened")
    wait_until(lambda: is_well(server), "doctor to find nothing")

    server.run(f"rbdma export stop {export.name} && zfs destroy {pool}/vm")
    pool.zvol("vm")
    refused(server, f"export start {export.name}", NOT_FOUND, "identity")


def test_lvm_on_md_raid(server, host):
    keep_writes_unflushed(host)
    legs = " ".join(str(server.volatile_disk(128 * MIB)) for _ in range(2))
    lvm = "--config 'devices/scan_lvs=0 devices/filter=[\"a|/md|\",\"r|.|\"]'"
    server.run(f"{tools_script()}modprobe -a raid1 dm-mod\n"
               f"mdadm --create /dev/md0 -R -l 1 -n 2 --assume-clean {legs}\n"
               f"vgcreate {lvm} vg /dev/md0; lvcreate {lvm} -L 64M -n vm vg; "
               "udevadm settle; sync", timeout=120)
    export = server.export(BlockDevice(server, "/dev/vg/vm"))
    assert show(export)["identity"].startswith("dm:LVM-")
    disk = host.map(export)
    fio(disk, VERIFY)
    server.run(f"lvextend {lvm} -L 96M vg/vm; sync")
    wait_until(lambda: disk.size() == 96 * MIB, "the disk to grow")
    disk.write(95 * MIB, block("A"))
    before = checksum(disk)

    server.power_cut()
    server.boot()
    server.run(f"{tools_script()}modprobe -a raid1 dm-mod\n"
               f"mdadm --assemble /dev/md0 {legs}; vgchange {lvm} -ay vg",
               timeout=120)
    disk.flush()
    assert counter(disk, "replayed_writes") and checksum(disk) == before

    disk.unmap()
    server.run(f"rbdma export rm {export.name} && lvremove {lvm} -y vg/vm")
    export = server.export(BlockDevice(server, "/dev/md0"))
    assert show(export)["identity"].startswith("md:")
    disk = host.map(export)
    server.run(f"mdadm /dev/md0 --fail {legs.split()[0]}")
    fio(disk, VERIFY)
    disk.unmap()
    server.run(f"rbdma export rm {export.name} && mdadm --stop /dev/md0")


def test_guests_volumes_that_the_servers_lvm_has_claimed(server):
    pool = Pool(server)
    zvol = pool.zvol("vm")
    export = server.export(zvol)
    server.rbdma("export", "stop", export.name)
    server.run(f"modprobe dm-mod; vgcreate guest-vg {zvol}; "
               "lvcreate -L 8M -n root guest-vg", timeout=120)

    refused(server, f"export start {export.name}", BUSY, "this machine's LVM")
    server.rbdma("export", "start", export.name, "--force")
    server.run(quoted(finds(server, "backing", "this machine's LVM")))
    wait_until_healthy(server)


def test_flushed_zeroes_outlive_a_power_cut(server, host):
    """The first range uses up what ZFS frees in one transaction group. So the
    second is logged in that group, and is freed only in the next."""
    disk = host.map(server.export(Pool(server).zvol("vm", options="-s -b 512")))
    host.put("/tmp/sector", "A" * 512)
    host.run(f"for mib in $(seq 0 32); do dd if=/tmp/sector of={disk} bs=512 "
             "seek=$((mib * 2048)) oflag=direct status=none; done")
    server.run("cd /sys/module/zfs/parameters; sync; zpool sync\n"
               "echo 3600 >zfs_txg_timeout\n"
               "echo 1 >zfs_per_txg_dirty_frees_percent")
    disk.write_zeroes(0, 32 * MIB)
    disk.write_zeroes(32 * MIB, MIB)
    time.sleep(3)  # By then ZFS has stored the first group.
    disk.flush()
    server.power_cut()
    server.boot()
    assert disk.read(32 * MIB, 512) == bytes(512)
