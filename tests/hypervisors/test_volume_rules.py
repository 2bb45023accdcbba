# SPDX-License-Identifier: GPL-2.0
"""Who may do what to a volume, and what its commands make of ordinary input."""

import pytest

from lab.block import MIB
from lab.helpers import BLOCK, DENIED, FAILURE, NOT_FOUND, USAGE, block, refused

from .node import Node
from .pools import volume, volumes

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

SANOID = "autosnap_2026-01-01_00:00:01_hourly"


def export(server, name):
    return server.rbdma("export", "show", name, "--json").json()


def test_export_list_binds_volume_commands(server, host, host2, zpool):
    volume(host, "create nas/own 8M", "snapshot nas/own@s")
    server.rbdma("export", "set", "own", "--allow", "pve1")
    for command in ("snapshot nas/own@t", "clone nas/own@s taken",
                    "rollback nas/own@s", "resize nas/own 16M",
                    "rename nas/own taken", "create nas/own 8M",
                    "rm nas/own@s", "rm nas/own --force"):
        refused(host2, f"volume {command}", DENIED, "does not let pve2")

    # Neither another export name nor the lack of an export opens a way round.
    server.export(zpool.zvol("flash/lent").node(), "--allow", "pve1",
                  name="lent-as")
    server.run(f"zfs clone {zpool}/flash/own@s {zpool}/flash/bare")
    private = {"own", "lent", "bare"}
    assert private <= set(volumes(host))
    assert not private & set(volumes(host2))
    pool, = host2.rbdma("volume", "pools", "nas", "--json").json()
    assert "own" not in pool["reserved"]
    refused(host2, "volume snapshot nas/bare@s", DENIED, "does not let pve2")

    server.rbdma("export", "set", "own", "--allow-add", "pve2:ro")
    assert "own" in volumes(host2)
    refused(host2, "volume rm nas/own@s", DENIED, "does not let pve2")


def test_clone_keeps_its_origins_settings(server, host, host2, zpool):
    server.add_host("outsider")
    volume(host, "create nas/origin 8M", "snapshot nas/origin@s")
    server.rbdma("export", "set", "origin", "--block-size", 4096, "--iops", 500,
                 "--allow", "pve1,outsider")
    volume(host, "clone nas/origin@s clone")
    assert host.map("nas/clone").sysfs("queue/logical_block_size") == "4096"
    clone = export(server, "clone")
    assert (clone["allow"], clone["iops"]) == (["pve1"], 500)
    refused(host2, "map nas/clone", NOT_FOUND, "not on its list")

    server.run(f"zfs clone {zpool}/flash/origin@s {zpool}/by-hand")
    by_hand = host.map(server.export(zpool.find("by-hand")))
    assert by_hand.sysfs("queue/logical_block_size") == "4096"


def test_removing_what_is_not_there_fails(server, host, zpool):
    volume(host, "create nas/there 8M")
    refused(host, "volume rm nas/three", NOT_FOUND, "no volume nas/three")
    refused(host, "volume rm nas/there@s", NOT_FOUND, "no snapshot nas/there@s")
    Node(host)("free_image", "vm-100-gone", 0, "raw")


def test_snapshot_name_that_is_taken(server, host, zpool):
    volume(host, "create nas/kept 8M")
    disk = host.map("nas/kept")
    disk.write(0, block("A"))
    volume(host, "snapshot nas/kept@s", "snapshot nas/kept@s")
    disk.write(0, block("B"))
    refused(host, "volume snapshot nas/kept@s", FAILURE, "has changed since")


def test_sizes_as_people_write_them(server, host, zpool):
    refused(host, "volume create nas/sized 32", USAGE, "32G")
    volume(host, "create nas/sized 8M", "resize nas/sized +8M")
    refused(host, "volume resize nas/sized +128", USAGE, "no unit")
    refused(host, "volume create nas/other +8M", USAGE, "+8M")
    assert volumes(host)["sized"]["size"] == 16 * MIB


def test_snapshots_named_by_other_programs(server, host, zpool):
    name, node = "vm-200-disk-0", Node(host)
    volume(host, f"create nas/{name} 8M")
    disk = host.map(f"nas/{name}")
    disk.write(0, block("A"))
    server.run(f"zfs snapshot {zpool}/flash/{name}@{SANOID}")
    disk.write(0, block("B"))
    disk.unmap()
    volume(host, f"rollback nas/{name}@{SANOID}",
           f"clone nas/{name}@{SANOID} restored")
    assert host.map("nas/restored").read(0, BLOCK) == block("A")

    node("volume_snapshot", name, "mine")
    assert set(node("volume_snapshot_info", name)) == {SANOID, "mine"}
    assert node.activate(name, "mine").read(0, BLOCK) == block("A")
    server.run(f"zfs snapshot {zpool}/flash/snap.mine.{name}@{SANOID}")
    node("volume_snapshot_delete", name, "mine")
    node.refuses("has clones", "free_image", name, 0, "raw")


def test_locked_pool_is_named(server, host, zpool):
    vault = f"{zpool}/vault"
    server.run("head -c 32 /dev/urandom >/tmp/key\n"
               "zfs create -o encryption=on -o keyformat=raw "
               f"-o keylocation=file:///tmp/key {vault}\n"
               f"rbdma pool add vault {vault} --allow @cluster")
    volume(host, "create nas/secret 8M --pool vault", "snapshot nas/secret@s")
    server.run("rbdma export stop secret; udevadm settle\n"
               f"zfs unload-key {vault}")
    for command in ("snapshot nas/secret@t", "rollback nas/secret@s",
                    "clone nas/secret@s copy", "resize nas/secret 16M",
                    "rm nas/secret --force", "create nas/new 8M --pool vault"):
        refused(host, f"volume {command} --timeout 40", FAILURE,
                f"zfs load-key {vault}")


def test_volumes_do_not_inherit_disabled_sync(server, host, zpool):
    server.run(f"zfs set sync=disabled {zpool}/flash")
    volume(host, "create nas/synced 8M --pool flash", "snapshot nas/synced@s",
           "clone nas/synced@s synced-too")
    assert server.run(f"zfs get -Ho value sync {zpool}/flash/synced "
                      f"{zpool}/flash/synced-too").stdout == "standard\n" * 2
