# SPDX-License-Identifier: GPL-2.0
"""Which of rbdma's locks an I/O takes, from the debug kernel's statistics."""

import re
import time

import pytest

from lab.helpers import fio_command, fio_report

from .lock_names import DISK, HOST, SERVER, declared

RARELY = 0.05
IDLE_SECONDS = 20


def acquisitions(guest):
    """Count the acquisitions of every lock that the modules declare, so that a
    new lock in the I/O path is noticed."""
    ours = declared()
    counts = {}
    for line in guest.get("/proc/lock_stat").decode().splitlines():
        row = re.match(r" *(\S+?)(?:#\d+)?:((?: +[\d.]+){12})$", line)
        if row and row[1] in ours:
            counts[row[1]] = counts.get(row[1], 0) + int(row[2].split()[7])
    return counts


def rates(guests, work):
    """Call work(). Return the seconds that it took, and each guest's
    acquisitions a second."""
    began = time.monotonic()
    for guest in guests:
        guest.put("/proc/sys/kernel/lock_stat", "1")
        guest.put("/proc/lock_stat", "0")
    work()
    counts = list(map(acquisitions, guests))
    seconds = time.monotonic() - began
    return seconds, [{name: count / seconds for name, count in each.items()}
                     for each in counts]


def per_io(server, disks, options):
    """Run one job on each of two CPUs, and so on two queues. Return the locks
    that the queues share and that I/O takes often."""
    host = disks[0].guest
    report = {}
    # Timers take every lock a few times a second. Emulated I/O is so slow that
    # this matters, so measure the idle rate and subtract it.
    _, idle = rates((host, server), lambda: time.sleep(IDLE_SECONDS))
    seconds, busy = rates((host, server), lambda: report.update(fio_report(
        host.run(fio_command(
            disks, f"{options} --iodepth=16 --io_size=6M --norandommap "
            "--cpus_allowed=0,1 --cpus_allowed_policy=split"), timeout=600))))
    requests = report["read"]["total_ios"] + report["write"]["total_ios"]
    shared = set()
    print(f"\n{options}: {requests} requests")
    for guest, ticks, loaded in zip((host, server), idle, busy):
        for name in SERVER if guest is server else HOST:
            assert loaded.get(name, 0) > ticks.get(name, 0), name
        for name, rate in sorted(loaded.items()):
            each = (rate - ticks.get(name, 0)) * seconds / requests
            print(f"  {guest.name:5} {name:24} {each:z6.2f}")
            if name not in HOST | SERVER and each > RARELY:
                shared.add(name)
    return shared


@pytest.mark.one_transport
def test_locks(server, host):
    plain = host.map(server.export(server.null_disk()))
    logged = host.map(server.export(server.volatile_disk()))
    mixed = "--bssplit=4k/95:64k/5"
    assert not per_io(server, [plain] * 2, f"--rw=randrw {mixed}")
    assert not per_io(server, [logged] * 2, f"--rw=randread {mixed}")
    # The log is one for each disk, and so is its lock.
    assert per_io(server, [logged] * 2, f"--rw=randwrite {mixed}") == {DISK}
