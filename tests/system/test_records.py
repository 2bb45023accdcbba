# SPDX-License-Identifier: GPL-2.0
"""Writer records that are lost, restored, hidden, or cannot be stored."""

import pytest

from lab.helpers import (BLOCK, BUSY, NOT_FOUND, block, fails, refused,
                         shorten_lease, show, wait_for_state)
from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport

STATE = "/var/lib/rbdma"
COPIES = "/etc/rbdma/last-writers"
LOSE_STATE = f"find {STATE} -mindepth 1 -delete"
LOSE_EVERY_TRACE = f"{LOSE_STATE}; rm -rf {COPIES}"


def restart(server, meanwhile=":", *flags):
    server.stop_daemon()
    server.run(f"rmmod rbdma_server\n{meanwhile}")
    server.start_daemon(*flags)


def wait_for_loss(export, *hosts):
    wait_until(lambda: show(export)["record_lost"] == list(hosts),
               f"{hosts} to wait for a grant")


def assert_stays_fenced(disk):
    """Plug its host in again, and try all that might bring it back."""
    export = disk.export
    write = disk.start_write(0, block("X"))
    disk.guest.cables[0].plug()
    wait_until(lambda: not write.running() or
               disk.guest.name in show(export)["record_lost"])
    export.server.rbdma("export", "grant", export.name, disk.guest.name,
                        check=False)
    fails(write)
    assert export.backing.stored(0, BLOCK) != block("X")


@pytest.mark.parametrize("loss", [
    pytest.param(LOSE_STATE, id="state"),
    pytest.param(LOSE_EVERY_TRACE, id="all", marks=pytest.mark.slow)])
def test_lost_record_waits_for_a_grant(server, host, host2, loss):
    export = server.export(server.data_disk())
    disk = host.map(export)
    restart(server, loss)
    write = disk.start_write(0, block("A"))
    wait_for_loss(export, "pve1")

    for flags in "", "--failover", "--handover":
        refused(host2, f"map {export} {flags}", BUSY, "being written by pve1")
    refused(server, f"export grant {export.name} pve2", BUSY,
            "The last writer was pve1")
    assert write.running()
    server.rbdma("export", "grant", export.name)
    write.wait()
    refused(server, f"export grant {export.name}", BUSY, "needs no grant")


@pytest.mark.slow
def test_lost_record_protects_a_writer_that_is_cut_off(server, host, host2):
    kept, failed_over, released, new = (
        server.export(server.data_disk()) for _ in range(4))
    disk, old = host.map(kept), host.map(failed_over)
    host.map(released).unmap()
    # An older rbdmad kept no copies, and this one makes them when it starts.
    restart(server, f"rm -rf {COPIES}")
    host.rbdma("rescan", kept)
    host.cables[0].pull()
    restart(server, LOSE_STATE)

    host2.map(new, "--timeout", "20").write(0, block("N"))
    refused(host2, f"map {kept}", BUSY, "being written by pve1")
    shorten_lease(server)
    host2.map(failed_over, "--failover")
    host2.map(released)
    refused(host2, f"map {kept}", BUSY, "being written by pve1")
    refused(server, f"export grant {kept.name}", NOT_FOUND, "no writer waits")

    assert_stays_fenced(old)
    wait_for_loss(kept, "pve1")
    server.rbdma("export", "grant", kept.name, "pve1")
    disk.write(0, block("A"))


@pytest.mark.slow
@pytest.mark.parametrize("before, after", [
    pytest.param(None, LOSE_STATE, id="then_lost"),
    pytest.param(LOSE_STATE, ":", id="while_lost"),
    pytest.param(LOSE_EVERY_TRACE, LOSE_STATE, id="between_two_losses"),
    pytest.param(None, f"cp -a /tmp/records {STATE}", id="then_restored")])
def test_fenced_writer_never_comes_back(server, host, before, after):
    disk = host.map(server.export(server.data_disk()))
    server.run(f"cp -a {STATE}/records /tmp")
    host.cables[0].pull()
    if before:
        restart(server, before)
    server.rbdma("fence", "pve1")
    restart(server, after)
    assert_stays_fenced(disk)


@pytest.mark.slow
def test_later_writer_outranks_a_backup_of_everything(server, host, host2):
    export = server.export(server.data_disk())
    old = host.map(export)
    server.run(f"tar -cPf /tmp/backup {STATE} /etc/rbdma")
    host.cables[0].pull()
    server.rbdma("fence", "pve1")
    new = host2.map(export)
    restart(server, "tar -xPf /tmp/backup")

    wait_until(lambda: show(export)["record_lost"] or
               new.sysfs("rbdma/state") == "failed")
    refused(server, f"export grant {export.name}", BUSY, "is not back")
    host.cables[0].plug()
    wait_for_loss(export, "pve1", "pve2")
    server.rbdma("export", "grant", export.name)
    new.write(0, block("N"))
    wait_for_state(old, "failed")


@pytest.mark.slow
def test_backup_from_before_the_map_changes_nothing(server, host):
    kept, fenced = (server.export(server.data_disk()) for _ in range(2))
    host.map(fenced).unmap()
    host.map(kept)
    server.run(f"tar -cPf /tmp/backup {STATE} /etc/rbdma")
    host.stop_daemon()
    host.run("rbdma unmap --all; rmmod rbdma")
    kept_disk, fenced_disk = host.map(kept), host.map(fenced)
    host.cables[0].pull()
    restart(server, "tar -xPf /tmp/backup")
    shorten_lease(server)
    server.rbdma("fence", "pve1", fenced.name)
    restart(server)
    shorten_lease(server)

    assert_stays_fenced(fenced_disk)
    wait_for_loss(kept, "pve1")
    server.rbdma("export", "grant", kept.name)
    kept_disk.write(0, block("A"))


@pytest.mark.slow
def test_fence_needs_the_copy_once_the_record_has_gone(server, host):
    host.map(server.export(server.data_disk()))
    server.run(f"{LOSE_EVERY_TRACE}; touch {COPIES}")
    refused(server, "fence pve1 --timeout 3", BUSY, COPIES)
    server.run(f"rm {COPIES}")
    server.rbdma("fence", "pve1")


@pytest.mark.slow
def test_fence_is_not_stored_under_a_mountpoint(server, host):
    mount = "mount --bind /tmp/pool /tmp/dir"
    backing = server.data_disk()
    disk = host.map(server.export(backing))
    restart(server, "mkdir /tmp/pool /tmp/dir; "
            f"cp -a /etc/rbdma/. {STATE}/. /tmp/pool; {mount}",
            "--dir", "/tmp/dir")
    try:
        host.cables[0].pull()
        server.run("rbdma export stop --all; umount /tmp/dir")
        refused(server, "fence pve1 --timeout 3", BUSY, "is it mounted")
        assert server.run("ls /tmp/dir").stdout == ""

        server.run(mount)
        server.rbdma("fence", "pve1")
        restart(server, ":", "--dir", "/tmp/dir")
        server.rbdma("export", "start", "--all")
        assert_stays_fenced(disk)
    finally:
        server.run("umount /tmp/dir", check=False)


@pytest.mark.slow
def test_full_filesystem_does_not_block_a_fence(server, host, host2):
    export, new = (server.export(server.data_disk()) for _ in range(2))
    disk = host.map(export)
    restart(server, "mkdir /tmp/dir; mount -t tmpfs -o size=256k none /tmp/dir;"
            f"cp -a /etc/rbdma/. {STATE}/. /tmp/dir", "--dir", "/tmp/dir")
    try:
        host.rbdma("rescan", export)
        server.run("cat /dev/zero >/tmp/dir/ballast", check=False)
        server.rbdma("fence", "pve1", export.name, "--timeout", "10")
        fails(disk.start_write(0, block("X")))
        host2.map(export).write(0, block("N"))

        # An export's first record does need space.
        host2.rbdma("map", new, "--timeout", "1", check=False)
        refused(server, "fence pve2 --timeout 3", BUSY, "No space left")
        server.run("rm /tmp/dir/ballast")
        server.rbdma("fence", "pve2")
    finally:
        server.stop_daemon()
        server.run("umount /tmp/dir")
