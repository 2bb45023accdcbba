# SPDX-License-Identifier: GPL-2.0
"""An admin manages volumes from a host, and never logs in to the server."""

import pytest

from lab.block import KIB, MIB
from lab.helpers import (BLOCK, BUSY, DENIED, FAILURE, NOT_FOUND, UNREACHABLE,
                         USAGE, block, exists, keep_writes_unflushed, refused,
                         wait_for_state)
from lab.shapes import Shapes
from lab.waiting import wait_until

from .pools import (exports, hand_over, leftovers, make_zfs_fatal, volume,
                    volumes, workers)

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]


def twice(host, command):
    host.run(f"rbdma volume {command}; rbdma volume {command}", timeout=120)


def test_life_of_a_volume(server, host, host2):
    zpool = hand_over(server, (host, host2), "flash", "disk")
    pools = host.rbdma("volume", "pools", "nas", "--json").json()
    assert [pool["name"] for pool in pools] == ["flash", "disk"]
    assert all(pool["available"] > 512 * MIB for pool in pools)
    refused(host, "volume create nas/a 16M", USAGE, "--pool")
    twice(host, "create nas/a 16M --pool flash")
    twice(host, "create nas/efi 528K --pool disk")
    refused(host, "volume create nas/a 8M --pool flash", FAILURE, "exists")
    refused(host, "volume create nas/a 16M --pool disk", FAILURE, "taken")
    refused(host, "volume rename nas/typo efi", NOT_FOUND, "typo")
    assert volumes(host)["efi"]["size"] == 528 * KIB
    zpool.zvol("disk/a")
    refused(host, "volume rm nas/a", USAGE, "--pool")
    volume(host, "rm nas/a --pool disk")

    disk = host.map("nas/a")
    twice(host, "resize nas/a 32M")
    assert disk.size() == 32 * MIB
    refused(host, "volume resize nas/a 16M", USAGE, "shrink")
    keep_writes_unflushed(host)
    disk.write(0, block("A"))
    twice(host2, "snapshot nas/a@one")
    disk.write(0, block("B"))
    twice(host2, "clone nas/a@one backup --ro")
    backup = host2.map("nas/backup", "--ro")
    assert backup.read(0, BLOCK) == block("A")

    for command in "rollback nas/a@one", "rename nas/a b":
        refused(host2, f"volume {command}", BUSY, "mapped on pve1")
    server.rbdma("export", "stop", "backup")
    wait_for_state(backup, "attaching")
    refused(host, "volume rm nas/backup", BUSY, "mapped on pve2")
    server.rbdma("export", "start", "backup")
    refused(host, "volume rm nas/a@one", BUSY, "clones")
    assert disk.read(0, BLOCK) == block("B")
    backup.unmap()
    disk.unmap()
    server.rbdma("export", "stop", "a")
    refused(host, "volume rollback nas/a@one", BUSY, "admin has stopped")
    server.rbdma("export", "start", "a")
    host.rbdma("volume", "snapshot", "nas/a@two")
    refused(host, "volume rollback nas/a@one", BUSY, "a@two")
    twice(host, "rollback nas/a@one --force")

    server.rbdma("export", "set", "a", "--iops", 500)
    twice(host, "rename nas/a b")
    assert server.rbdma("export", "show", "b", "--json").json()["iops"] == 500
    assert volumes(host)["backup"]["origin"] == "b@one"
    disk = host2.map("nas/b")
    assert disk.read(0, BLOCK) == block("A")
    disk.unmap()

    volume(host, "rm nas/backup")
    refused(host, "volume rm nas/b", BUSY, "--force")
    volume(host, "rm nas/b --force", "rm nas/efi")
    assert leftovers(server, zpool) == []


def test_a_mistyped_name_gets_the_nearest_real_ones(server, host):
    zpool = hand_over(server, [host], "flash")
    server.run(f"zfs create {zpool}/flush\n"
               f"rbdma pool add flush {zpool}/flush --allow pve1:ro\n"
               f"zfs create {zpool}/flesh; rbdma host add other\n"
               f"rbdma pool add flesh {zpool}/flesh --allow other")
    volume(host, "create nas/vm100 8M", "create nas/vm101 8M",
           "create nas/data 8M", "snapshot nas/vm100@mon",
           "snapshot nas/vm100@tue")

    # The pool "flesh" is as near as the others, but this host may not see it.
    for command, status, meant in (
            ("resize nas/vm10 16M", NOT_FOUND, "nas/vm100 or nas/vm101"),
            ("rm nas/dta", NOT_FOUND, "nas/data"),
            ("snapshot nas/vm100@wed dtaa", NOT_FOUND, "nas/data"),
            ("rollback nas/vm100@teu", NOT_FOUND, "nas/vm100@tue"),
            ("send nas/vm100@tue --from mno", NOT_FOUND, "mon"),
            ("ls nas --pool flsh", NOT_FOUND, "flash or flush"),
            ("move nas/data flahs", NOT_FOUND, "flash"),
            ("create nas/new 8M --pool flsh", DENIED, "flash or flush")):
        refused(host, f"volume {command}", status, f"Did you mean {meant}?")
    result = host.rbdma("volume", "rm", "nas/nothing", check=False)
    assert result.status == NOT_FOUND and "Did you" not in result.stderr


def test_json_keeps_its_keys_and_types(server, host):
    shapes, zpool = Shapes(), hand_over(server, [host], "flash")
    shapes.ask(server, f"pool add flash {zpool}/flash --iops 900 --bandwidth 1G"
               " --block-size 4096", "added_pool")
    shapes.ask(server, "pool ls", "[stored_pool]")

    for command in "create nas/a 8M", "snapshot nas/a@s", "clone nas/a@s b":
        assert host.run(f"rbdma volume {command} --json").stdout == ""
    assert shapes.ask(host, "volume pools nas", "[pool]")
    assert len(shapes.ask(host, "volume ls nas", "[volume]")) == 2
    assert len(shapes.ask(host, "volume ls nas/a", "[volume]")) == 1
    # interfaces/test_volumes.py fills these two.
    assert shapes.always_empty() == {"stored_pool.thin_pool", "snapshot.owner"}


def test_operations_that_were_cut_short_are_finished(server, host):
    zpool = hand_over(server, [host], "flash")
    make_zfs_fatal(server)

    for command, step, disk in (("create nas/a 8M", "create", "a"),
                                ("snapshot nas/a@s", "snapshot", None),
                                ("rollback nas/a@s", "rollback", "a"),
                                ("clone nas/a@s c", "clone", "c"),
                                ("rename nas/c d", "rename", "d"),
                                ("rm nas/d", "destroy", None),
                                ("rm nas/a --force", "destroy", None)):
        server.run(f"touch /tmp/before-{step} /tmp/after-{step}")
        result = host.run(" || ".join([f"rbdma volume {command}"] * 3),
                          check=False, timeout=180)
        # The second try has destroyed the zvol, and any sync ends the removal.
        assert result.status == (NOT_FOUND if step == "destroy" else 0), result
        assert not exists(server, f"/tmp/after-{step}")
        if disk:
            host.map(f"nas/{disk}").unmap()
    assert leftovers(server, zpool) == []


def test_snapshot_waits_for_writes_that_the_server_lost(server, host, host2):
    hand_over(server, (host, host2), "flash")
    host.rbdma("volume", "create", "nas/a", "8M")
    keep_writes_unflushed(host)
    disk = host.map("nas/a")
    server.run("echo 3600 >/sys/module/zfs/parameters/zfs_txg_timeout; "
               "sync; zpool sync")
    disk.write(0, block("A"))
    for cable in host.cables:
        cable.pull()
    server.power_cut()
    server.boot(daemon=False)

    refused(host2, "volume snapshot nas/a@s", UNREACHABLE, "rbdmad")
    server.start_daemon()
    refused(host2, "volume snapshot nas/a@s", BUSY, "pve1 may hold writes")
    snapshot = host2.start("rbdma volume snapshot nas/a@s")
    host.cables[0].plug()
    snapshot.wait()
    host2.rbdma("volume", "clone", "nas/a@s", "copy")
    assert host2.map("nas/copy").read(0, BLOCK) == block("A")


def test_a_pool_gives_nothing_else(server, host, host2):
    zpool = hand_over(server, (host, host2), "flash")
    server.export(zpool.zvol("private"), name="private")
    server.export(zpool.zvol("flash/lent"), name="other-name")
    server.run(f"zfs snapshot {zpool}/flash/lent@s")
    server.rbdma("export", "stop", "other-name")
    before = leftovers(server, zpool)

    refused(host, "volume rm nas/private", NOT_FOUND, "no volume")
    refused(host, "volume create nas/private 8M", FAILURE, "taken")
    refused(host, "volume resize nas/private 1G", NOT_FOUND, "no volume")
    refused(host, "volume rollback nas/lent@s", BUSY, "other-name")
    server.rbdma("host", "set", host2.name, "--group", "")
    refused(host2, "volume create nas/a 8M", DENIED, "no pool")
    assert volumes(host2) == {}
    assert leftovers(server, zpool) == before


SLOW_ZFS = """#!/bin/sh
if [ $1 = destroy ]; then
    touch /tmp/began
    until [ -e /tmp/go ]; do sleep 1; done
fi
exec /usr/sbin/zfs.real "$@"
"""


def test_a_slow_command_delays_no_other_volume(server, host):
    zpool = hand_over(server, [host], "flash")
    volume(host, "create nas/slow 8M", "create nas/a 8M")
    server.run("mv /usr/sbin/zfs /usr/sbin/zfs.real; "
               "cat >/usr/sbin/zfs; chmod +x /usr/sbin/zfs", input=SLOW_ZFS)
    removal = host.start("rbdma volume rm nas/slow")
    wait_until(lambda: exists(server, "/tmp/began"), "the removal", 60)

    volume(host, "snapshot nas/a@s", "clone nas/a@s b", "rollback nas/a@s")
    refused(host, "volume snapshot nas/slow@s --timeout 3", BUSY, "in time")
    wait_until(lambda: workers(server) == 1, "that request to be dropped")
    # rbdmad goes on with its scans, and they leave the held export alone.
    zpool.zvol("flash/by-hand")
    wait_until(lambda: "by-hand" in exports(server), "a scan", 60)
    assert exports(server)["slow"]["state"] == "stopped" and removal.running()

    server.run("touch /tmp/go")
    removal.wait()
    assert set(volumes(host)) == set(exports(server)) == {"a", "b", "by-hand"}


def test_60_volumes_at_once(server, host):
    zpool = hand_over(server, [host], "flash")
    names = "\n".join(f"nas/v{number}" for number in range(60))

    def at_once(command):
        host.run(f"xargs -P 0 -I % rbdma {command}", input=names, timeout=1500)

    at_once("volume create % 16M --sparse --timeout 1200")
    at_once("map % --timeout 120")
    assert [disk["state"] for disk in host.status()["disks"]] == ["live"] * 60
    at_once("unmap % --timeout 120")
    at_once("volume rm % --timeout 1200")
    assert leftovers(server, zpool) == [] and host.status()["disks"] == []
    assert not exists(host, "/dev/rbdma/nas")
