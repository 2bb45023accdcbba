# SPDX-License-Identifier: GPL-2.0
"""The plugin under "perl -T", in Proxmox's order of calls, on a real server."""

import pytest

from lab.block import MIB
from lab.helpers import BLOCK, block, fails, status

from .node import Node
from .pools import hand_over, leftovers

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]


def test_life_of_a_vm_and_its_template(server, host, host2):
    zpool = hand_over(server, (host, host2), "flash")
    one, two = Node(host), Node(host2)
    total, free, used, active = one.status()
    assert one("shared") == active == 1 and total == free + used > 512 * MIB

    name = one("alloc_image", 100, "raw", None, 16 * 1024)
    assert name == "vm-100-disk-0"
    one.refuses("exists", "alloc_image", 100, "raw", name, 16 * 1024)
    one.refuses("valid name", "alloc_image", 100, "raw", "vm-100-a;b", 1024)
    disk = one.activate(name)
    disk.write(0, block("A"))
    one("volume_resize", name, 32 * MIB, 1)
    assert disk.read(31 * MIB, BLOCK) == bytes(BLOCK)
    assert two("volume_size_info", name, 60)[:2] == [32 * MIB, "raw"]
    one("volume_snapshot", name, "first")

    # Its guest is another node's, so the map goes once it is no longer young.
    for when, qemu, left in (("+1 hour", "rm -f", 1), ("-90 sec", "touch", 1),
                             ("-90 sec", "rm", 0)):
        host.run(f"udevadm settle; touch -h -d '{when}' {disk}\n"
                 f"mkdir -p /run/qemu-server; {qemu} /run/qemu-server/100.pid")
        one.status()
        assert len(status(host)["disks"]) == left
    one.activate(name)

    # A live migration.
    moved = Node(host2, migrated_from="pve1").activate(name)
    disk.write(0, block("B"))
    assert moved.read(0, BLOCK) == block("B")
    moved.write(0, block("C"))
    fails(disk.start_write(0, block("D")))
    one("deactivate_volume", name, None, {})

    # A full clone from the snapshot, and then a rollback.
    assert two("volume_has_feature", "copy", name, "first") == 1
    assert two.activate(name, "first").read(0, BLOCK) == block("A")
    two("volume_snapshot", name, "second")
    two.refuses("second", "volume_rollback_is_possible", name, "first", [])
    two("volume_snapshot_delete", name, "second")
    two("volume_snapshot_rollback", name, "first")
    two("volume_snapshot_delete", name, "first")

    base = two("create_base", name)
    clone = one("clone_image", base, 101, None)
    assert clone == "base-100-disk-0/vm-101-disk-0"
    assert [node.activate(base).read(0, BLOCK) for node in (one, two)] == \
        [block("A")] * 2
    one.activate(clone).write(BLOCK, block("E"))
    clone = one("rename_volume", clone, 102, None).removeprefix("flash:")
    assert [(image["volid"], image["vmid"], image["size"]) for image in
            two("list_images", None, None, {})] == [
        (f"flash:{base}", "100", 32 * MIB), (f"flash:{clone}", "102", 32 * MIB)]

    # To another storage or cluster, and back.
    one("volume_export", "/tmp/stream", clone, "raw+size", None, None, 0)
    copy = one("volume_import", "/tmp/stream", "vm-102-disk-0", "raw+size",
               None, None, 0, 1).removeprefix("flash:")
    assert copy == "vm-102-disk-1"
    assert one.activate(copy).read(0, 2 * BLOCK) == block("A") + block("E")

    two("deactivate_volume", base, None, {})
    one.refuses("has clones", "free_image", base, 1, "raw")
    for volume in copy, clone, base:
        one("free_image", volume, 0, "raw")
    assert leftovers(server, zpool) == []
    assert status(host)["disks"] == status(host2)["disks"] == []

    host.cables[0].cut()
    one.refuses("nas", "status", {})
