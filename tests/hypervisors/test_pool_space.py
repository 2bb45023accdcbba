# SPDX-License-Identifier: GPL-2.0
"""status and metrics tell each pool's space, or why they cannot."""

import time

import pytest

from lab.block import GIB, MIB
from lab.helpers import FAILURE, problems, refused, status
from lab.prometheus import metrics
from lab.shapes import Shapes, check_metrics
from lab.waiting import SLOWDOWN, wait_until
from lab.zfs import Pool

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]


def gauges(server):
    return {name.removeprefix("rbdma_pool_"): value
            for name, value in metrics(server).items()
            if name.startswith("rbdma_pool_")}


def leave_free(server, percent):
    """Returns the status, with so much of the pool's quota free."""
    server.run("used=$(zfs get -Hpo value used tank/flash)\n"
               f"zfs set quota=$((used * 100 / {100 - percent})) tank/flash")
    return status(server)


def test_pool_shows_its_free_and_promised_space(server):
    Pool(server)
    server.add_host("pve1")
    server.run("""
        zfs create -p tank/flash/nested; zfs create -V 64M tank/flash/thick
        zfs create -sV 8M tank/flash/nested/other; zfs create -sV 8M tank/other
        zfs create -sV 2G tank/flash/thin; zfs snapshot tank/flash/thin@s
        rbdma pool add flash tank/flash --allow pve1""", timeout=120)
    refused(server, "pool add zvol tank/other --allow pve1", FAILURE, "a zvol")

    shapes, promised = Shapes(), 2 * GIB + 64 * MIB
    check_metrics(shapes.ask(server, "metrics", "{metric}"), of_pools=True)
    listed, = shapes.ask(server, "pool ls", "[stored_pool]")
    shown = shapes.ask(server, "status", "status")
    pool, = shown["pools"]
    assert (pool["state"], shown["notices"]) == ("up", [])
    assert pool["promised"] == listed["promised"] == promised
    used, available = map(int, server.run(
        "zfs list -Hpo used,available tank/flash").stdout.split())
    assert (pool["used"], pool["available"]) == \
        pytest.approx((used, available), abs=MIB)
    assert gauges(server) == pytest.approx({
        'up{pool="flash"}': 1, 'used_bytes{pool="flash"}': used,
        'available_bytes{pool="flash"}': available,
        'promised_bytes{pool="flash"}': promised}, rel=0.01)
    assert "PROMISED" in server.rbdma("status", check=False).stdout

    assert "are promised 2.1 GiB" in leave_free(server, 20)["notices"][0]
    server.run("zfs set volsize=16K tank/flash/thin")
    assert leave_free(server, 20)["notices"] == []
    assert "pool flash has only" in leave_free(server, 5)["notices"][0]
    full = leave_free(server, 0)
    assert full["pools"][0]["state"] == "full" and not full["healthy"]


def test_pool_that_cannot_answer_holds_nothing_up(server):
    def assert_down(cause):
        assert gauges(server) == {'up{pool="a"}': 0, 'up{pool="b"}': 0}
        began = time.monotonic()
        found = problems(server)
        assert time.monotonic() - began < 19 * SLOWDOWN
        assert f"pool a: {cause}" in found and f"pool b: {cause}" in found
        return found

    Pool(server)
    server.add_host("pve1")
    medium = server.dm_disk(server.data_disk(256 * MIB))
    server.run(f"""
        zpool create -m none -o cachefile=none frail {medium}
        for name in a b; do
            zfs create frail/$name
            rbdma pool add $name frail/$name --allow pve1
        done
        zfs create -sV 8M frail/lun; udevadm settle
        rbdma export add lun /dev/zvol/frail/lun --allow pve1
        rbdma export stop lun; udevadm settle; zpool export frail
        rbdma export start lun --force""", timeout=120)
    # The export goes on waiting without rbdmad, so status looks for its reason.
    server.stop_daemon()
    assert_down("ZFS has not imported frail")

    server.run(f"zpool import -d {medium} frail; udevadm settle", timeout=120)
    server.run("mv /usr/sbin/zfs /usr/sbin/zfs.real; "
               "cat >/usr/sbin/zfs; chmod +x /usr/sbin/zfs",
               input='#!/bin/sh\n[ $1 != list ] || exec sleep 1h\n'
               'exec /usr/sbin/zfs.real "$@"\n')
    assert_down("ZFS has not listed")
    server.run("mv /usr/sbin/zfs.real /usr/sbin/zfs")

    server.console.allow("Pool 'frail' (has encountered|was suspended)")
    medium.fail()
    change = server.start("zfs set atime=off frail")
    wait_until(lambda: b"SUSPENDED" in server.get(
        "/proc/spl/kstat/zfs/frail/state"), "ZFS to suspend the pool")
    assert "export lun is waiting: ZFS has suspended frail" in \
        assert_down("ZFS has suspended frail")
    medium.mend()
    server.run("zpool clear frail", timeout=120)
    change.wait()
    assert gauges(server)['up{pool="a"}'] == 1
    server.run("zpool export frail", timeout=120)
