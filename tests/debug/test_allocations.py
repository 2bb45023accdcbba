# SPDX-License-Identifier: GPL-2.0
"""A command that finds no memory leaves nothing behind, and I/O gets by."""

import pytest

from lab.helpers import (BLOCK, Load, block, counter, rdma_objects,
                         shorten_lease, show, tune, vmap_areas)
from lab.waiting import wait_until

from injector import PAGES, SLAB, Injector, gcov_code

pytestmark = [pytest.mark.one_transport, pytest.mark.verbs]


def visible(guest):
    return guest.run(
        "echo /sys/module/rbdma* /sys/class/rbdma_* /sys/class/rbdma_*/* "
        "/sys/block/rbdma*; cat /etc/rbdma/*.conf || :").stdout


def hidden_from_kmemleak(guest):
    return rdma_objects(guest), vmap_areas(guest)


def fail_each(injector, guest, command, undo, check=lambda: None, input=b""):
    """Return how many faults there were, and how many the command reported."""
    guest.run(f"{command}\n{undo}", input=input)
    before = visible(guest)
    refusals = 0
    for with_fault in injector.each_in_turn():
        result = with_fault(lambda: guest.run(command, False, input=input))
        if result.status:
            print(result.stderr, end="")
            refusals += 1
            assert result.stderr and not result.stdout, result
            wait_until(lambda: visible(guest) == before,
                       f"no trace of {result}", timeout=3)
            guest.run(command, input=input)
        check()
        guest.run(undo)
    print(f"{injector.faults} faults on {injector.guest.name}; "
          f"{refusals} failed '{command}'")
    return injector.faults, refusals


@pytest.mark.bare
def test_load(server):
    for module in ("rbdma_core", "rbdma", "rbdma_server"):
        faults, refusals = fail_each(Injector(server, SLAB, 2, gcov_code),
                                     server, f"modprobe {module}",
                                     f"rmmod {module}")
        assert faults >= refusals >= 3
        server.run(f"modprobe {module}")


def test_listen_enrol_and_export(server, host):
    backing = server.loop_disk()
    address = host.cables[1].server.address
    injector = Injector(server, SLAB, 2)
    for noun, name, rest, least in (
            ("listen", address, "", 3), ("host", "pve9", "", 2),
            ("export", "vm", f"{backing} --allow pve1", 3)):
        faults, refusals = fail_each(injector, server,
                                     f"rbdma {noun} add {name} {rest}",
                                     f"rbdma {noun} rm {name}")
        assert faults >= refusals >= least


@pytest.mark.parametrize("kind, depth", [(SLAB, 2), (PAGES, 1)])
@pytest.mark.parametrize("side", ["host", "server"])
def test_connect(server, host, side, kind, depth):
    guest = host if side == "host" else server
    shorten_lease(server)
    tune(host, "rbdma", queues=1)
    host.rbdma("server", "rm", "nas")
    wait_until(lambda: not rdma_objects(guest)["mr"] and
               not vmap_areas(guest), "the queues to go")
    before = hidden_from_kmemleak(guest)
    faults, _ = fail_each(
        Injector(guest, kind, depth), host, "rbdma server add nas "
        f"--token-file - --path {host.cables[0].server.address}",
        "rbdma server rm nas", input=server.tokens[host.name])
    assert faults >= 3
    wait_until(lambda: hidden_from_kmemleak(guest) == before, "all to be freed")


@pytest.mark.parametrize("side", ["host", "server"])
def test_map(server, host, side):
    def reads():
        assert host.run(f"head -c {BLOCK} /dev/rbdma0").data == block("A")

    export = server.export(server.loop_disk())
    export.backing.write(0, block("A"))
    injector = Injector(host if side == "host" else server, SLAB, 2)
    faults, refusals = fail_each(injector, host, f"rbdma map {export}",
                                 f"rbdma unmap {export}", reads)
    assert faults >= 8
    # A host asks again until its server has the memory.
    assert refusals >= 5 if side == "host" else refusals == 0
    assert show(export)["writers"] == []


def test_io_verifies_while_allocations_fail(server, host):
    disk = host.map(server.export(server.volatile_disk()))
    options = ("--rw=randwrite --bssplit=4k/50:16k/20:128k/30 --iodepth=16 "
               "--size=8M --verify=crc32c --verify_backlog=32")
    with Load(disk, options=options) as load:
        for guest in (host, server):
            for kind, depth in ((SLAB, 2), (PAGES, 3)):
                injector = Injector(guest, kind, depth)
                for percent in (30, 100):
                    injector.start(times=20, percent=percent)
                    wait_until(lambda: injector.left() <= 0, "the faults", 60)
                injector.stop()
                load.wait_for_progress()
    assert counter(disk, "unlogged_writes") and counter(disk, "retries")
