# SPDX-License-Identifier: GPL-2.0
"""What an admin can do with ZFS to a zvol that is in use."""

import pytest

from lab.block import MIB
from lab.helpers import (BLOCK, FAILURE, NOT_FOUND, block, counter, is_replaced,
                         keep_writes_unflushed, problems, refused,
                         wait_until_healthy)
from lab.waiting import wait_until
from lab.zfs import Pool

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

ROLLBACK = "zfs rollback {0}@old"
RECEIVE = ("zfs send {0}@old | zfs receive {0}-copy; zfs snapshot {0}-copy@new"
           "\nzfs send -i @old {0}-copy@new | zfs receive -F {0}")


def in_use(server, host, zvol, *flags):
    """A snapshot with "A", and an unflushed "B" over that."""
    disk = host.map(server.export(zvol, *flags))
    disk.write(0, block("A"))
    disk.flush()
    server.run(f"zfs snapshot {zvol.dataset}@old")
    disk.write(0, block("B"))
    return disk


def test_rollback_and_receive_after_a_power_cut(server, host):
    keep_writes_unflushed(host)
    pool = Pool(server)
    zvols = [pool.zvol(name) for name in ("a", "b", "kept")]
    # Before its export, so it is of no account.
    server.run(f"zfs snapshot {pool}/kept@t; zfs rollback {pool}/kept@t")
    *disks, kept = [in_use(server, host, zvol) for zvol in zvols]

    server.power_cut()
    server.boot(daemon=False)
    for script, zvol in zip((ROLLBACK, RECEIVE), zvols):
        server.run(script.format(zvol.dataset))
    server.start_daemon()
    for disk, zvol in zip(disks, zvols):
        is_replaced(disk)
        assert zvol.read(0, BLOCK) == block("A")
    assert kept.read(0, BLOCK) == block("B")

    # A new disk survives the next restart.
    disk = host.map(disks[0].export)
    disk.write(0, block("C"))
    server.power_cut()
    server.boot()
    assert disk.read(0, BLOCK) == block("C")


def test_rollback_and_receive_under_a_live_export(server, host):
    keep_writes_unflushed(host)
    pool = Pool(server)
    zvols = [pool.zvol(name) for name in ("a", "b", "unseen", "kept")]
    *disks, unseen, kept = [in_use(server, host, zvol) for zvol in zvols]
    for script, disk, zvol in zip((ROLLBACK, RECEIVE), disks, zvols):
        server.run(script.format(zvol.dataset))
        read = disk.start_read(0, BLOCK)
        assert read.wait(check=False).status
        is_replaced(disk)
        assert counter(disk, "replayed_writes") == 0
        assert host.map(disk.export).read(0, BLOCK) == block("A")

    server.stop_daemon()
    server.run(ROLLBACK.format(zvols[2].dataset) + "; zpool events -c")
    server.start_daemon()
    is_replaced(unseen)
    assert kept.read(0, BLOCK) == block("B")


def test_rollbacks_follow_a_zvol_that_is_renamed(server, host):
    keep_writes_unflushed(host)
    pool = Pool(server)
    kept, lost = [in_use(server, host, pool.zvol(name)) for name in "ab"]
    server.power_cut()
    server.boot(daemon=False)
    server.run(f"zfs rollback {pool}/b@old; zfs rename {pool}/b {pool}/c\n"
               f"udevadm settle; zfs rename {pool}/a {pool}/b; udevadm settle")
    server.start_daemon()
    for disk, name in (lost, "c"), (kept, "b"):
        server.rbdma("export", "set", disk.export.name, "--device",
                     pool.find(name))
    is_replaced(lost)
    assert kept.read(0, BLOCK) == block("B")


def test_loop_file_on_zfs_survives_a_power_cut(server, host):
    pool = Pool(server)
    server.run(f"zfs create -o mountpoint=legacy {pool}/fs")
    mount = f"mkdir /mnt/fs; mount -t zfs {pool}/fs /mnt/fs\n"
    attach = "losetup /dev/loop9 /mnt/fs/disk"
    server.run(f"{mount}truncate -s 64M /mnt/fs/disk; zpool sync; {attach}")
    disk = host.map(server.export("/dev/loop9"))
    disk.write(0, block("A"))
    disk.flush()
    server.power_cut()
    server.boot()
    server.run(mount + attach)
    assert disk.read(0, BLOCK) == block("A")

    server.run(f"zfs set sync=disabled {pool}/fs")
    wait_until(lambda: "sync=disabled" in problems(server), "it to wait")
    disk.unmap("--force")
    server.run(f"rbdma export rm {disk.export.name} --force; "
               "losetup -d /dev/loop9; udevadm settle; umount /mnt/fs")


def test_zvol_of_a_release_that_drops_flushes_with_blk_mq(server):
    pool = Pool(server)
    server.put("/sys/module/zfs/parameters/zvol_use_blk_mq", "1")
    refused(server, f"export add vm {pool.zvol('vm')}", FAILURE,
            "zvol_use_blk_mq")


def test_zvol_that_is_misnamed_renamed_or_locked(server):
    pool = Pool(server)
    zvol = pool.zvol("vm")
    refused(server, f"export add vm {zvol.dataset}", NOT_FOUND, zvol.path)
    export = server.export(zvol)
    server.run(f"zfs rename {zvol.dataset} {pool}/new")
    advice = f"rbdma export set {export.name} --device {pool.find('new')}"
    wait_until(lambda: advice in problems(server), "status to advise")
    server.run(advice)
    wait_until_healthy(server)

    server.put("/tmp/key", "a passphrase")
    secret = pool.zvol("secret", 8 * MIB, "-s -o encryption=on -o keyformat="
                       "passphrase -o keylocation=file:///tmp/key "
                       "-o pbkdf2iters=100000")
    export = server.export(secret)
    server.rbdma("export", "stop", export.name)
    server.run(f"udevadm settle; zfs unload-key {secret.dataset}")
    refused(server, f"export start {export.name}", NOT_FOUND, "zfs load-key")
