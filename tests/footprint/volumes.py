# SPDX-License-Identifier: GPL-2.0
"""How long a host takes to list many volumes, beside "zfs list"."""

import json
import statistics
import time

import pytest

from hypervisors.pools import hand_over

VOLUMES, SNAPSHOTS, TURNS = 120, 50, 3
LIST = "rbdma volume ls nas --json --timeout 600"

pytestmark = [pytest.mark.one_transport, pytest.mark.spoils_guests]


def seconds(guest, command):
    start = time.monotonic()
    guest.run(f"{command} >/tmp/listing", timeout=900)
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
    ratios = []
    for _ in range(TURNS):
        theirs = seconds(server, f"zfs list -rt volume,snapshot {zpool}/flash")
        ours = seconds(host, LIST)
        listed = json.loads(host.get("/tmp/listing"))
        assert [len(each["snapshots"]) for each in listed] == \
            [SNAPSHOTS] * VOLUMES
        ratios.append(ours / theirs)
        print(f"\nzfs list {theirs:.1f} s, volume ls {ours:.1f} s", flush=True)
    print(f"median: {statistics.median(ratios):.2f} times")
