# SPDX-License-Identifier: GPL-2.0
"""The bound on a server's memory, and how a host frees a large replay log."""

import re
import time

import pytest

from lab.block import MIB
from lab.helpers import (checksum, connected_pair, counter, fio, fio_command,
                         fio_report, keep_writes_unflushed, tune)
from lab.waiting import wait_until

TRACING = "/sys/kernel/tracing"
EXTENTS = 2048


def reads_in_flight(device):
    return int(device.sysfs("inflight").split()[0])


def reads_delayed(backing):
    """A read that dm-delay holds is not yet counted as in flight."""
    status = backing.guest.run(f"dmsetup status {backing.name}")
    return int(status.stdout.split()[3])


@pytest.mark.one_transport
def test_large_io_keeps_to_a_bound_below_a_cpus_batch(server, host):
    backing = server.dm_disk(server.null_disk(1024 * MIB))
    disk = host.map(server.export(backing))
    tune(server, "rbdma_server", data_mib=1)
    lanes = int(server.run("nproc").stdout)
    disk.sysfs("queue/nomerges", 2)
    # udev's own reads of the device would be counted too.
    server.run("udevadm settle; udevadm control --stop-exec-queue")
    try:
        backing.load(f"delay {backing.lower} 0 600000")
        job = host.start(fio_command(
            [disk], "--rw=read --bs=256k --size=4M --iodepth=16 "
            "--cpus_allowed=0"))
        wait_until(lambda: not job.running() or reads_in_flight(disk) == 16,
                   "the reads to leave", 120)
        assert job.running(), job.wait(check=False)
        wait_until(lambda: reads_delayed(backing), "the reads to arrive")
        time.sleep(2)
        # Four fill the bound, and each other worker may still have one.
        assert 4 <= reads_delayed(backing) <= 4 + lanes - 1
    finally:
        backing.mend()
        server.run("udevadm control --start-exec-queue")
    assert fio_report(job.wait())["read"]["io_bytes"] == 4 * MIB


def frees_in_softirq(host, action):
    """How many extents the action frees in softirq context, and in all."""
    switch = f"{TRACING}/events/kmem/kmem_cache_free/enable"
    host.run(f"echo >{TRACING}/trace; echo 1 >{switch}")
    action()
    lines = host.run(f"echo 0 >{switch}; grep call_site=rbdma_ {TRACING}/trace"
                     ).stdout.splitlines()
    return sum(bool(re.search(r"\] ..s", line)) for line in lines), len(lines)


@pytest.mark.slow
def test_large_log_is_not_freed_in_softirq(one_cpu, watch):
    watch(one_cpu)
    server, host = connected_pair(one_cpu)
    keep_writes_unflushed(host)
    disk = host.map(server.export(server.volatile_disk()))
    disk.sysfs("queue/nomerges", 2)
    host.run(f"mount -t tracefs none {TRACING}")

    def zero():
        disk.write_zeroes(0, EXTENTS * 512)
        wait_until(lambda: counter(disk, "log_bytes") < 4096, "the log")

    def flush():
        disk.flush()
        wait_until(lambda: counter(disk, "log_bytes") == 0, "the log")

    for action in zero, flush:
        fio(disk, f"--rw=write --bs=512 --size={EXTENTS * 512} "
            "--iodepth=32")
        assert counter(disk, "unflushed_bytes") == EXTENTS * 512
        in_softirq, in_all = frees_in_softirq(host, action)
        assert in_all >= EXTENTS
        assert 0 < in_softirq <= EXTENTS // 4

    written = checksum(disk)
    server.power_cut()
    server.boot()
    assert checksum(disk) == written
    assert counter(disk, "replayed_writes") == 0
    one_cpu.clean()
