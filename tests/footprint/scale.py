# SPDX-License-Identifier: GPL-2.0
"""How memory, the time to map and one disk's speed go with 600 disks."""

import statistics

import pytest

from lab.block import KIB
from lab.helpers import fio
from lab.memory import memory_at_rest

from . import fleet

STEPS = (1, 60, 300, 600)


def iops(disk):
    return statistics.median(
        fio(disk, "--rw=randread --bs=4k --iodepth=32 --time_based "
            "--ramp_time=1 --runtime=3")["read"]["iops"] for _ in range(3))


@pytest.mark.one_transport
def test_scale(server, host):
    """Print the figures. It sets no limit, since a test cannot tell a trend in
    them from noise."""
    fleet.null_devices(server, STEPS[-1])
    print("\ndisks   each one added: host KiB, server KiB, ms to map   IOPS")
    for first, count in zip((0, *STEPS), STEPS):
        added = range(first, count)
        before = [memory_at_rest(guest) for guest in (host, server)]
        fleet.export_all(server, dict.fromkeys(added, host.name))
        seconds = fleet.map_all(host, [f"nas/null{n}" for n in added])
        on_host, on_server = (
            (memory_at_rest(guest) - then) / KIB / len(added)
            for guest, then in zip((host, server), before))
        print(f"{count:5} {on_host:26.0f} {on_server:11.0f} "
              f"{1000 * seconds / len(added):10.0f} "
              f"{iops(fleet.disk(host, 'nas/null0')):6.0f}")
    disks = host.status()["disks"]
    assert [disk["state"] for disk in disks] == ["live"] * STEPS[-1]
    for guest in (server, host):
        guest.power_cut()
