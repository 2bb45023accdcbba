# SPDX-License-Identifier: GPL-2.0
"""The memory of both sides, with as many queues as an idle path can have."""

import time

import pytest

from lab.block import MIB
from lab.helpers import Load, tune
from lab.memory import memory, memory_at_rest

from . import fleet

QUEUES, HOSTS, DISKS = 8, 3, 60
# For a queue to count as idle, and to have given its spare frames back.
IDLE_SECONDS = 20
LOAD = "--rw=randrw --bssplit=4k/60:16k/20:1m/20 --iodepth=4"


class MemoryGauge:
    def __init__(self, guest):
        self._guest = guest
        self.reset()

    def reset(self):
        self._zero = memory_at_rest(self._guest)

    def at_rest(self):
        return (memory_at_rest(self._guest) - self._zero) / MIB

    def now(self):
        return (memory(self._guest) - self._zero) / MIB


def enrol(server, host, number):
    """Add the server under one more name. The server sees another host."""
    host.rbdma("server", "add", f"nas{number}", "--token-file", "-",
               input=server.tokens[f"host{number}"])
    path, = host.rbdma("path", "ls", f"nas{number}", "--json").json()
    assert path["queues"] == QUEUES


def map_share(host, number):
    names = [f"nas{number}/null{number * DISKS + n}" for n in range(DISKS)]
    fleet.map_all(host, names)
    return names


@pytest.mark.bare
@pytest.mark.one_transport
def test_memory(server, host):
    assert host.run("nproc").stdout == f"{QUEUES}\n"
    # Take most CPUs offline, since sixteen busy vCPUs would starve each other.
    # Their per-CPU memory stays allocated.
    for guest in (server, host):
        guest.run("echo 0 | tee /sys/devices/system/cpu/cpu[2-7]/online")
    fleet.null_devices(server, HOSTS * DISKS)
    on_server, on_host = MemoryGauge(server), MemoryGauge(host)
    server.start_daemon()
    host.start_daemon()
    tune(host, "rbdma", queues=QUEUES)
    server.listen(host.cables[0].server.address)
    for number in range(HOSTS):
        server.add_host(f"host{number}")
    fleet.export_all(server, {n: f"host{n // DISKS}"
                              for n in range(HOSTS * DISKS)})
    rows = []

    # The aim is 4 MiB, but 8 queues on rxe take more. The limit of 6 MiB keeps
    # that from getting worse.
    for number in range(HOSTS):
        before = on_server.at_rest(), on_host.at_rest()
        enrol(server, host, number)
        rows += [(f"idle connection {number + 1}, {side}",
                  gauge.at_rest() - then, 6) for side, gauge, then in
                 zip(("server", "host"), (on_server, on_host), before)]
    names = map_share(host, 0)
    rows += [(f"host with {DISKS} idle disks", on_host.at_rest(), 128)]

    peaks = []
    with Load(*(fleet.disk(host, name) for name in names), options=LOAD,
              startup=600):
        for _ in range(10):
            peaks.append((on_server.now(), on_host.now()))
            time.sleep(1)
    # The documented bounds. These devices have no cache, so there is no log.
    rows += [(f"server, {DISKS} disks under load", max(p[0] for p in peaks),
              64 + 256 + DISKS * (4 + QUEUES)),
             (f"host, {DISKS} disks under load", max(p[1] for p in peaks),
              128 + DISKS * 3)]

    for number in range(1, HOSTS):
        map_share(host, number)
    time.sleep(IDLE_SECONDS)
    rows += [(f"server with {HOSTS} hosts of {DISKS} disks",
              on_server.at_rest(), 64)]

    for what, mib, limit in rows:
        print(f"\n{what:36} {mib:6.1f} MiB of {limit}", end="")
    for guest in (server, host):
        guest.power_cut()
    assert [what for what, mib, limit in rows if mib > limit] == []
