# SPDX-License-Identifier: GPL-2.0
"""Paths share the load, fail without an error, and come back."""

import pytest

from lab.helpers import (BLOCK, BUSY, Load, block, carrying, fio, path_counter,
                         refused, status, wait_for_paths)
from lab.waiting import wait_until


@pytest.mark.slow
@pytest.mark.connect(paths=2)
def test_either_path_can_be_lost_under_load(server, host):
    disk = host.map(server.export(server.data_disk()))
    first, second = host.cables
    wait_for_paths(host, "active", "active")

    with Load(disk) as load:
        assert carrying(host, load) == [True, True]
        for lose, mend, states in (
                (first.pull, first.plug, ("down", "active")),
                (second.cut, second.mend, ("active", "down")),
                (first.host.delete_device, first.host.add_device,
                 ("down", "active")),
                (second.server.delete_device, second.server.add_device,
                 ("active", "down"))):
            lose()
            wait_for_paths(host, *states)
            load.wait_for_progress()
            mend()
            wait_for_paths(host, "active", "active")
        assert carrying(host, load) == [True, True]
    print(f"worst request: {load.worst_seconds():.1f} s")
    assert load.worst_seconds() < 7


@pytest.mark.one_transport
@pytest.mark.slow
def test_backup_path_takes_over_and_gives_back(server, host):
    disk = host.map(server.export(server.data_disk()))
    main, backup = (cable.server.address for cable in host.cables)
    server.listen(backup)

    with Load(disk) as load:
        host.rbdma("path", "add", "nas", backup, "--priority", 1)
        wait_for_paths(host, "active", "standby")
        assert carrying(host, load) == [True, False]

        host.cables[0].pull()
        wait_for_paths(host, "down", "active")
        assert carrying(host, load) == [False, True]

        host.cables[0].plug()
        wait_for_paths(host, "active", "standby")
        assert carrying(host, load) == [True, False]

        host.rbdma("path", "rm", "nas", main)
        load.wait_for_progress()
        refused(host, f"path rm nas {backup}", BUSY, "last path")
    assert load.worst_seconds() < 7


@pytest.mark.slow
def test_saturated_slow_path_is_not_taken_for_dead(server, host):
    disk = host.map(server.export(server.null_disk()))
    host.cables[0].netem("rate 25mbit")
    for kind in ("read", "write"):
        fio(disk, f"--rw={kind} --bs=1M --iodepth=32 --size=32M")
    assert path_counter(host, "connects") == 1


@pytest.mark.one_transport
@pytest.mark.slow
def test_path_that_drops_large_packets_carries_nothing(server, host):
    disk = host.map(server.export(server.data_disk()))
    end = host.cables[1].server
    server.listen(end.address)
    with end.dropping_large_packets():
        host.rbdma("path", "add", "nas", end.address)

        def reason():
            return status(host)["servers"][0]["paths"][1]["reason"] or ""

        wait_until(lambda: "MTU" in reason(), "the path to be diagnosed")
        disk.write(0, block("A", 64))
        assert disk.read(0, 64 * BLOCK) == block("A", 64)
        assert path_counter(host, "connects", 1) == 0
    wait_for_paths(host, "active", "active")
