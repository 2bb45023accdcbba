# SPDX-License-Identifier: GPL-2.0
"""A write that is stuck in the server never lands on top of a newer one."""

import time

import pytest

from lab.helpers import BLOCK, block, shorten_lease, wait_for_paths


def write_command(disk, letter):
    return (f"head -c {BLOCK} /dev/zero | tr '\\0' {letter} | dd of={disk} "
            f"oflag=direct bs={BLOCK} iflag=fullblock status=none")


def let_it_land(backing, rewrite, seconds=15):
    """Give the rewrite time to map and overtake, if anything will let it."""
    time.sleep(seconds)
    backing.resume()
    rewrite.wait()
    backing.guest.run(f"sync {backing}")
    assert backing.stored(0, BLOCK) == block("N")


def export_with_a_stuck_write(server, host):
    """The lease is short, since the host is about to be replaced."""
    shorten_lease(server)
    backing = server.data_disk()
    export = server.export(backing)
    disk = host.map(export)

    backing.hold_next_write()
    disk.start_write(0, block("O"))
    backing.wait_until_held()
    return export


def remap_and_rewrite(host, export, *flags):
    return host.start(f"disk=$(rbdma map {export} --timeout 60 "
                      f"{' '.join(flags)}); {write_command('$disk', 'N')}")


@pytest.mark.quick_on_all
def test_after_a_cable_pull(server, host):
    backing = server.data_disk()
    disk = host.map(server.export(backing))
    neighbour = host.map(server.export(server.data_disk()))

    backing.hold_next_write()
    rewrite = host.start(f"{write_command(disk, 'O')}; "
                         f"{write_command(disk, 'N')}")
    backing.wait_until_held()
    host.cables[0].pull()
    wait_for_paths(host, "down")
    host.cables[0].plug()

    neighbour.write(0, block("A"))
    assert neighbour.read(0, BLOCK) == block("A")
    let_it_land(backing, rewrite, seconds=3)


@pytest.mark.one_transport
@pytest.mark.slow
def test_after_the_host_has_rebooted(server, host):
    export = export_with_a_stuck_write(server, host)
    host.power_cut()
    host.boot()
    wait_for_paths(host, "active")
    let_it_land(export.backing, remap_and_rewrite(host, export))


@pytest.mark.one_transport
@pytest.mark.slow
def test_after_another_host_has_taken_over(server, host, host2):
    export = export_with_a_stuck_write(server, host)
    host.cables[0].pull()
    time.sleep(6)
    let_it_land(export.backing, remap_and_rewrite(host2, export, "--handover"))
