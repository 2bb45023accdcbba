# SPDX-License-Identifier: GPL-2.0
"""How long a host takes to list many volumes, beside "zfs list"."""

import statistics
import time

import pytest

from hypervisors.pools import hand_over, volumes

VOLUMES, SNAPSHOTS, TURNS = 120, 50, 3

pytestmark = [pytest.mark.one_transport, pytest.mark.spoils_guests]


def seconds(guest, command):
    start = time.monotonic()
    guest.run(f"{command} >/dev/null", timeout=900)
    return time.monotonic() - start


def test_listing(server, host):
    zpool = hand_over(server, [host])
    # The lab's small cache would measure the disk, and not the two programs.
    server.run(f"echo {512 << 20} >/sys/module/zfs/parameters/zfs_arc_max\n"
               f"zfs create {zpool}/flash\n"
               f"seq {VOLUMES} | xargs -P 8 -I % zfs create -s -V 8M "
               f"-o volmode=dev {zpool}/flash/vm%\n"
               f"seq {SNAPSHOTS} | xargs -I % zfs snapshot -r {zpool}/flash@%\n"
               f"rbdma pool add flash {zpool}/flash --allow @cluster",
               timeout=3000)
    listed = volumes(host, timeout=900).values()
    assert [len(each["snapshots"]) for each in listed] == [SNAPSHOTS] * VOLUMES

    turns = [(seconds(server, f"zfs list -r -t volume,snapshot {zpool}/flash"),
              seconds(host, "rbdma volume ls nas --json"))
             for _ in range(TURNS)]
    theirs, ours = map(statistics.median, zip(*turns))
    print(f"\nzfs list {theirs:.1f} s, volume ls {ours:.1f} s: "
          f"{ours / theirs:.2f} times; turns {turns}")
