# SPDX-License-Identifier: GPL-2.0
"""The restores of backups.rst work as they are printed."""

import pytest

from lab import manual
from lab.block import MIB
from lab.helpers import (BLOCK, BUSY, block, checksum, exists,
                         keep_writes_unflushed, refused, wait_until_healthy)
from lab.waiting import wait_until

from .pools import exports, volume, volumes

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

ARCHIVE = "/tmp/rbdma-server.tar"


def printed(heading):
    """The commands of a section, with their files in /tmp."""
    return [f"cd /tmp; {command.replace('/root/', '/tmp/')}"
            for _, command in manual.commands("backups", heading)]


def back_up(host):
    """Returns the disk, which has A on Monday, and B after it on Tuesday."""
    volume(host, "create nas/vm100 8M")
    disk = host.map("nas/vm100")
    snapshot, send, *later = printed("Sending backups")[:5]
    disk.write(0, block("A"))
    host.run(f"{snapshot}\n{send}", timeout=120)
    disk.write(MIB, block("B"))
    host.run("\n".join(later), timeout=120)
    return disk


def test_received_volume_takes_the_place_of_the_old_one(server, host, zpool):
    disk = back_up(host)
    tuesday = checksum(disk)
    disk.write(0, block("X"))
    *receives, aside, into_place = printed("The whole volume, from streams")
    host.run("\n".join(receives), timeout=120)
    assert host.run(aside, check=False).status == BUSY
    disk.unmap()
    host.run(f"{aside}\n{into_place}", timeout=120)

    assert set(volumes(host)) == {"vm100", "vm100-old"}
    restored = host.map("nas/vm100")
    assert checksum(restored) == tuesday
    assert host.map("nas/vm100-old").read(0, BLOCK) == block("X")

    # The series of incremental streams goes on from the restored volume.
    restored.write(0, block("C"))
    volume(host, "snapshot nas/vm100@wed",
           "send nas/vm100@wed --from tue >/tmp/wed.zfs")
    server.power_cut()
    server.boot()
    assert restored.read(0, BLOCK) == block("C")
    wait_until_healthy(server)


def test_zfs_receive_keeps_the_export_of_a_volume(server, host, zpool):
    back_up(host).unmap()
    server.rbdma("export", "set", "vm100", "--allow", "pve1")
    for stream in "/tmp/mon.zfs", "/tmp/tue.zfs":
        server.put(stream, host.get(stream))
    server.run("\n".join(printed("On the server, with ``zfs receive``"))
               .replace("flash/", f"{zpool}/").replace("/vms", "/flash"),
               timeout=120)

    assert exports(server)["vm100"]["allow"] == ["pve1"]
    disk = host.map("nas/vm100")
    assert disk.read(0, BLOCK) + disk.read(MIB, BLOCK) == \
        block("A") + block("B")


def test_read_only_clone_closes_without_a_warning(server, host, zpool):
    """ZFS fails every flush of a read-only zvol."""
    volume(host, "create nas/vm 8M", "snapshot nas/vm@s",
           "clone nas/vm@s view --ro")
    seal = f"/var/lib/rbdma/contents/{exports(server)['view']['id']}.seal"
    assert server.rbdma("export", "stop", "view").stderr == ""
    assert exists(server, seal)
    server.rbdma("export", "start", "view")
    assert host.rbdma("volume", "rm", "nas/view").stderr == ""


def test_wiped_server_comes_back_from_its_archive(server, host, host2, zpool):
    pack, *unpack, grant = printed("The server's config and keys")[2:]
    own = host2.map(server.export(zpool.zvol("own"), name="own"))
    server.run(pack)
    archive = server.get(ARCHIVE)
    # A volume that is newer than the archive comes back too.
    volume(host, "create nas/vm100 8M")
    before = {name: each["id"] for name, each in exports(server).items()}
    keep_writes_unflushed(host)
    disk = host.map("nas/vm100")
    server.run("echo 3600 >/sys/module/zfs/parameters/zfs_txg_timeout; "
               "zpool sync")
    disk.write(0, block("A"))

    server.power_cut()
    server.state.unlink()
    server.boot()
    assert not exists(server, "/etc/rbdma/server.conf")
    write = disk.start_write(MIB, block("B"))
    server.put(ARCHIVE, archive)
    assert server.run("\n".join(unpack), timeout=120).stderr == ""
    wait_until(lambda: {name: each["record_lost"] for name, each in
                        exports(server).items()} ==
               {"vm100": ["pve1"], "own": ["pve2"]}, "both writers", 60)
    assert write.running()

    refused(server, "export grant vm100 pve2", BUSY, "not the last writer")
    server.run(f"{grant}; rbdma export grant own pve2")
    write.wait()
    assert disk.read(0, BLOCK) + disk.read(MIB, BLOCK) == \
        block("A") + block("B")
    own.write(0, block("C"))
    assert {name: each["id"] for name, each in exports(server).items()} == \
        before
    volume(host2, "snapshot nas/vm100@after")
    for guest in server, host, host2:
        wait_until_healthy(guest)
