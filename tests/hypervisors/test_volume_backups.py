# SPDX-License-Identifier: GPL-2.0
"""Snapshots leave as streams and come back, through a host that only reads."""

import pytest

from lab.block import MIB
from lab.helpers import (BLOCK, BUSY, DENIED, FAILURE, NOT_FOUND, USAGE, block,
                         checksum, refused)

from .ledger import Ledger, length
from .pools import datasets, hand_over_tiers, volume, volumes

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

SIZE = 8 * MIB + 4096


def test_backup_host_destroys_only_its_own(server, host, host2, zpool):
    server.run("rbdma host set pve2 --group ''\n"
               "rbdma pool add flash tank/flash --allow @cluster,pve2:ro\n"
               "zfs create -s -V 8M -o rbdma:export=off tank/flash/private")
    volume(host, "create nas/vm 8M", "snapshot nas/vm@theirs")
    disk = host.map("nas/vm")
    disk.write(0, block("A"))
    disk.flush()
    volume(host2, "snapshot nas/vm@own", "send nas/vm@own >/tmp/stream",
           "clone nas/vm@own view --ro")
    view = host2.map("nas/view", "--ro")
    assert view.read(0, BLOCK) == block("A")
    view.unmap()

    before = datasets(server)
    for command in ("rm nas/vm@theirs", "rm nas/vm --force",
                    "send nas/vm@theirs", "clone nas/vm@theirs x --ro",
                    "clone nas/vm@own x", "rollback nas/vm@own",
                    "snapshot nas/view@s", "receive nas/x </tmp/stream",
                    "copy nas/vm@own x", "set nas/vm --iops 1"):
        refused(host2, f"volume {command}", DENIED, "pve2")
    refused(host2, "volume snapshot nas/private@s", NOT_FOUND, "no volume")
    assert datasets(server) == before

    server.run("zfs snapshot -r tank/flash@autosnap")
    volume(host2, "rm nas/view", "rm nas/vm@own")
    refused(host2, "volume rm nas/vm@autosnap", DENIED, "pve2")
    assert [each["name"] for each in volumes(host)["vm"]["snapshots"]] == \
        ["theirs", "autosnap"]


def test_streams_restore_the_same_disk(server, host, zpool):
    volume(host, f"create nas/vm {SIZE} --block-size 4096")
    disk = host.map("nas/vm")
    host.run(f"dd if=/dev/urandom of={disk} bs=1M count=2 oflag=direct "
             "conv=fsync")
    volume(host, "snapshot nas/vm@1", "send nas/vm@1 >/tmp/1")
    disk.write(SIZE - BLOCK, block("B"))
    volume(host, "snapshot nas/vm@2", "send nas/vm@2 --from vm@1 >/tmp/2")
    assert int(host.run("stat -c %s /tmp/2").stdout) < MIB // 8

    # ZFS itself takes the stream too.
    server.run("zfs receive tank/plain", input=host.get("/tmp/1"))
    host.put("/tmp/fs", server.run("zfs snapshot tank@s\n"
                                   "zfs send tank@s | cat").data)
    host.run("head -c 1M /tmp/1 >/tmp/cut; cat /tmp/1 /tmp/2 >/tmp/both")
    before = datasets(server)
    for file, status, message in (("2", NOT_FOUND, "whole stream first"),
                                  ("fs", USAGE, "filesystem"),
                                  ("cut", FAILURE, "incomplete"),
                                  ("both", USAGE, "one stream at a time")):
        refused(host, f"volume receive nas/new </tmp/{file}", status, message)
    refused(host, "volume receive nas/new </bin/sh", USAGE, "not a ZFS stream")
    refused(host, "volume receive nas/vm </tmp/1", FAILURE, "already")
    refused(host, "volume send nas/vm@2 >/dev/full", FAILURE, "No space")
    assert datasets(server) == before

    volume(host, "receive nas/new </tmp/1")
    new = host.map("nas/new")
    new.write(0, block("X"))
    refused(host, "volume receive nas/new --force </tmp/2", BUSY, "is mapped")
    new.unmap()
    refused(host, "volume receive nas/new </tmp/2", BUSY, "--force")
    volume(host, "receive nas/new --force </tmp/2",
           "rollback nas/new@1 --force")
    server.run("zfs snapshot -r tank/flash@autosnap")
    volume(host, "receive nas/new </tmp/2")
    new = host.map("nas/new")
    assert new.sysfs("queue/logical_block_size") == "4096"
    assert checksum(new) == checksum(disk)


def test_snapshot_of_several_volumes_is_one_moment(server, host):
    hand_over_tiers(server, [host])
    pools = {"a": "flash", "b": "disk", "c": "flash"}
    volume(host, *(f"create nas/{name} 8M --pool {pool}"
                   for name, pool in pools.items()))
    refused(host, "volume snapshot nas/a@s nas/b@t", USAGE, "another")
    refused(host, "volume snapshot nas/a@s typo", NOT_FOUND, "typo")
    with Ledger(*(host.map(f"nas/{name}") for name in pools)) as ledger:
        volume(host, "snapshot nas/a@s b nas/c@s")
    volume(host, *(f"clone nas/{name}@s {name}-s --ro" for name in pools))
    a, b, c = (length(host.map(f"nas/{name}-s", "--ro"), ledger.count)
               for name in pools)
    assert 0 < c <= b <= a <= c + 1
