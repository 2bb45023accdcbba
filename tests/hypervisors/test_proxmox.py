# SPDX-License-Identifier: GPL-2.0
"""The plugin under "perl -T", on a real server. Each task makes the calls that
qemu-server makes for it, in the same order."""

import pytest

from lab.block import KIB, MIB, BlockDevice
from lab.helpers import BLOCK, block, fails, status

from .node import (Node, activations, deactivations, results, set_age,
                   set_cluster, set_config)
from .pools import (hand_over, hand_over_tiers, leftovers, volume, volumes,
                    zfs_get)

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

DISK, EFI, CLOUD_INIT = "vm-100-disk-0", "vm-100-disk-1", "vm-100-cloudinit"
# No block size divides this, as with an image that was imported.
SIZE = 4 * MIB + 512
DRIVES = f"""efidisk0: flash:{EFI},size=528K
ide2: flash:{CLOUD_INIT},media=cdrom
scsi0: flash:{DISK},size={SIZE}
scsi1: local-lvm:vm-100-disk-7,size=1G
"""


def device(node, name):
    return BlockDevice(node.host, f"/dev/rbdma/nas/{name}")


def mapped(node):
    return {disk["export"]: disk for disk in status(node.host)["disks"]}


def vm_is_created(server, one, two):
    shared, (total, free, used, active), *names = one.task(
        ("shared",), ("status", {}),
        ("alloc_image", 100, "raw", CLOUD_INIT, 4096),
        ("alloc_image", 100, "raw", None, SIZE / KIB),
        ("alloc_image", 100, "raw", None, 528))
    assert shared == active == 1 and total == free + used > 512 * MIB
    assert names == [CLOUD_INIT, DISK, EFI]
    one.refuses("exists", "alloc_image", 100, "raw", DISK, SIZE / KIB)
    one.refuses("valid name", "alloc_image", 100, "raw", "vm-100-a;b", 1024)


def start_waits_for_the_server(server, one, two):
    """Proxmox 8 asks for this size before it activates anything."""
    one.host.cables[0].cut()
    one.refuses("nas", "status", {})
    start = one.begin(("volume_size_info", CLOUD_INIT),
                      *activations(CLOUD_INIT, CLOUD_INIT, DISK, EFI))
    assert start.result(timeout=20) is None
    one.host.cables[0].mend()
    assert results(start)[0][0] == 4 * MIB
    assert {name: disk["size"] for name, disk in mapped(one).items()} == {
        CLOUD_INIT: 4 * MIB, DISK: SIZE, EFI: 528 * KIB}
    device(one, DISK).write(0, block("A"))


def disks_get_one_snapshot(server, one, two):
    set_config(one.host, 100, DRIVES + "".join(
        f"\n[{name}]\n{DRIVES}snapstate: prepare\n"
        for name in ("broken", "first")))
    # It fails at scsi1, so Proxmox knows of no snapshot of the EFI disk.
    one.task(("volume_snapshot", DISK, "broken"),
             ("volume_snapshot_delete", DISK, "broken"))
    one.task(("volume_snapshot", DISK, "first"),
             ("volume_snapshot", EFI, "first"))
    taken = dict(line.split() for line in server.run(
        "zfs list -Ht snapshot -o name,createtxg").stdout.splitlines())
    assert set(taken) == {f"tank/flash/{name}@first" for name in (DISK, EFI)}
    assert len(set(taken.values())) == 1


def vm_migrates(server, one, two):
    Node(two.host, migrated_from="pve1").task(
        *activations(CLOUD_INIT, DISK, EFI))
    device(one, DISK).write(0, block("B"))
    set_cluster((one.host, two.host), {100: "pve2"})
    assert device(two, DISK).read(0, BLOCK) == block("B")
    device(two, DISK).write(0, block("C"))
    fails(device(one, DISK).start_write(0, block("D")))
    one.task(*deactivations(EFI, CLOUD_INIT, DISK))
    assert not mapped(one)


def disk_grows(server, one, two):
    two.task(*activations(DISK), ("volume_size_info", DISK, 5),
             ("volume_resize", DISK, 4 * MIB + 5 * KIB, 1))
    assert mapped(two)[DISK]["size"] == 4 * MIB + 5 * KIB


def vm_is_cloned_and_rolled_back(server, one, two):
    *_, copy = two.task(*deactivations(DISK, EFI, CLOUD_INIT),
                        ("full_clone", DISK, None, 101))
    assert device(two, copy).read(0, BLOCK) == block("C")
    assert mapped(two)[copy]["size"] == mapped(two)[DISK]["size"]
    server.run(f"zfs snapshot tank/flash/{DISK}@later")
    two.refuses("later snapshots", "volume_rollback_is_possible", DISK, "first")
    server.run(f"zfs destroy tank/flash/{DISK}@later")
    two.task(("free_image", copy, 0, "raw"),
             ("volume_rollback_is_possible", DISK, "first", []),
             ("volume_snapshot_rollback", DISK, "first"))


def snapshot_is_cloned_on_the_server(server, one, two):
    possible, _, clone = two.task(
        ("volume_has_feature", "clone", DISK, "first"),
        ("activate_volume", DISK, "first", {}),
        ("clone_image", DISK, 101, "first"))
    assert (possible, clone) == (1, "vm-101-disk-0")
    assert device(two, f"snap.first.{DISK}").read(0, BLOCK) == block("A")
    disk = one.activate(clone)
    two("volume_snapshot_delete", DISK, "first")
    assert zfs_get(server, f"tank/flash/{clone}", "origin") == ["-"]
    assert disk.read(0, BLOCK) == block("A")
    one("free_image", clone, 0, "raw")


def vm_becomes_a_template(server, one, two):
    *_, base = two.task(("free_image", EFI, 0, "raw"),
                        ("free_image", CLOUD_INIT, 0, "raw"),
                        ("create_base", DISK))
    _, clone = one.task(*activations(base), ("clone_image", base, 101, None))
    assert clone == "base-100-disk-0/vm-101-disk-0"
    assert two.activate(base).read(0, BLOCK) == block("A")
    one.activate(clone).write(BLOCK, block("E"))
    volid, images = one.task(("rename_volume", clone, 102, None),
                             ("list_images", None, None, {}))
    clone = volid.removeprefix("flash:")
    assert [(image["volid"], image["vmid"]) for image in images] == [
        (f"flash:{base}", "100"), (f"flash:{clone}", "102")]

    # To another storage or cluster, and back.
    _, volid = one.task(
        ("volume_export", "/tmp/stream", clone, "raw+size", None, None, 0),
        ("volume_import", "/tmp/stream", "vm-102-disk-0", "raw+size", None,
         None, 0, 1))
    assert volid == "flash:vm-102-disk-1"
    assert one.activate("vm-102-disk-1").read(0, 2 * BLOCK) == \
        block("A") + block("E")

    two("deactivate_volume", base, None, {})
    one.refuses("has clones", "free_image", base, 1, "raw")
    one.task(*(("free_image", name, 0, "raw")
               for name in ("vm-102-disk-1", clone, base)))


def test_life_of_a_vm_and_its_template(server, host, host2):
    """One test, since under emulation ZFS is slow to start."""
    zpool = hand_over(server, (host, host2), "flash")
    set_cluster((host, host2), {100: "pve1"})
    one, two = Node(host), Node(host2)
    for event in (vm_is_created, start_waits_for_the_server,
                  disks_get_one_snapshot, vm_migrates, disk_grows,
                  vm_is_cloned_and_rolled_back,
                  snapshot_is_cloned_on_the_server, vm_becomes_a_template):
        event(server, one, two)
    assert leftovers(server, zpool) == []
    assert mapped(one) == mapped(two) == {}


def storage_sets_options(server, one, two):
    Node(one.host, options={
        "blocksize": "32k", "rbdma-compression": "zstd", "rbdma-iops": 900,
        "rbdma-bandwidth": "200M", "rbdma-provisioning": "thick", "sparse": 1,
    })("alloc_image", 100, "raw", None, 1024)
    assert volumes(one.host)[DISK].items() >= {
        "volblocksize": 32 * KIB, "compression": "zstd", "iops": 900,
        "bandwidth": 200 * MIB, "provisioning": "thick", "shared": False,
    }.items()


def moved_volume_keeps_its_volid(server, one, two):
    disk = one.activate(DISK)
    disk.write(0, block("A"))
    volume(one.host, f"move nas/{DISK} disk")
    *_, size, _, _ = one.task(
        ("volume_resize", DISK, 2 * MIB, 1), ("volume_size_info", DISK, 5),
        ("volume_snapshot", DISK, "first"),
        ("activate_volume", DISK, "first", {}))
    assert size[0] == 2 * MIB
    assert device(one, f"snap.first.{DISK}").read(0, BLOCK) == block("A")

    # A rescan has found it under its new storage too.
    set_config(one.host, 100, f"scsi0: flash:{DISK}\nunused0: disk:{DISK}\n")
    Node(one.host, pool="disk").refuses(
        f"same volume as flash:{DISK}", "free_image", DISK, 0, "raw")
    one.refuses("exists", "alloc_image", 100, "raw", DISK, 2048)
    assert disk.read(0, BLOCK) == block("A")


def protected_volume_stays(server, one, two):
    assert one.task(("update_volume_attribute", DISK, "protected", 1),
                    ("get_volume_attribute", DISK, "protected"))[1] == 1
    one.refuses("protected", "volume_rollback_is_possible", DISK, "first", [])
    one.refuses("protected", "free_image", DISK, 0, "raw")
    one.task(("update_volume_attribute", DISK, "protected", 0),
             ("free_image", DISK, 0, "raw"))
    assert not volumes(one.host)


def disk_is_shared(server, one, two):
    """It is VM 100's, and VMs on the other node have it too."""
    Node(one.host, options={"rbdma-shared": 1}).task(
        ("alloc_image", 100, "raw", None, 1024), *activations(DISK))
    Node(two.host, migrated_from="pve1").activate(DISK).write(0, block("A"))
    device(one, DISK).write(BLOCK, block("B"))
    assert device(two, DISK).read(0, 2 * BLOCK) == block("A") + block("B")

    # One of those VMs stops, while another runs.
    qemu = two.host.start(f"exec sleep 1h <{device(two, DISK)}")
    set_age(two.host, DISK, "-90 sec")
    two.task(*deactivations(DISK), ("status", {}))
    assert DISK in mapped(two)
    qemu.kill()
    qemu.wait(check=False)


def only_a_stray_is_unmapped(server, one, two):
    # A VM is starting, and has yet to open the disk.
    two.task(*activations(DISK), ("status", {}))
    assert DISK in mapped(two)
    # Its own VM is coming in, and then it is not.
    set_age(two.host, DISK, "-90 sec")
    for pid_file, left in ("touch", {DISK}), ("rm", set()):
        two.host.run("mkdir -p /run/qemu-server\n"
                     f"{pid_file} /run/qemu-server/100.pid")
        two.status()
        assert set(mapped(two)) == left


def recovery_fences_no_sharer(server, one, two):
    set_cluster((one.host, two.host), {100: "pve2"}, offline=["pve1"])
    two.activate(DISK).write(0, block("C"))
    device(one, DISK).write(BLOCK, block("D"))
    two.refuses("mapped on pve1", "free_image", DISK, 0, "raw")
    server.rbdma("fence", "pve1", DISK)
    one.host.rbdma("unmap", f"nas/{DISK}", "--force")
    two("free_image", DISK, 0, "raw")


def test_options_moves_and_shared_disks(server, host, host2):
    """One test, for the same reason."""
    zpools = hand_over_tiers(server, (host, host2))
    set_cluster((host, host2), {100: "pve1"})
    for event in (storage_sets_options, moved_volume_keeps_its_volid,
                  protected_volume_stays, disk_is_shared,
                  only_a_stray_is_unmapped, recovery_fences_no_sharer):
        event(server, Node(host), Node(host2))
    assert [leftovers(server, zpool) for zpool in zpools] == [[], []]
