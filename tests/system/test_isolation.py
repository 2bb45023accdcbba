# SPDX-License-Identifier: GPL-2.0
"""Hung disks and a shortage of memory stop nobody else."""

import time

import pytest

from lab.block import MIB
from lab.helpers import (Load, checksum, counter, export_many, fio_command,
                         fio_report, keep_writes_unflushed, path_counter, tune)
from lab.waiting import wait_until

# Both the inline and the RDMA way, which have resources of their own.
NEIGHBOUR = "--rw=randrw --bssplit=4k/70:128k/30 --iodepth=1 --rate_iops=10"


def hang(server, host, hung, healthy, depth, seconds):
    lower = server.null_disk(256 * MIB)
    backings = [server.dm_disk(lower) for _ in range(hung + healthy)]
    tune(host, "rbdma", queue_depth=depth)
    # As if the hung disks had used up all the memory for large I/O. A small
    # limit would not do, since each CPU may pass it by some megabytes.
    tune(server, "rbdma_server", data_mib=0)
    # Submitting to the first one sleeps, as it does with a zvol.
    disks = export_many(server, host,
                        [server.loop_over(backings[0]), *backings[1:]])
    for backing in backings[:hung]:
        backing.suspend()

    stuck = host.start(fio_command(
        disks[:hung], "--rw=randrw --bssplit=4k/70:128k/30 --norandommap "
        f"--iodepth={depth} --number_ios={depth}"))
    wait_until(lambda: sum(map(int, disks[hung - 1].sysfs("inflight").split()))
               > depth * 0.9, "the queue to fill", 120)
    with Load(*disks[hung:], options=NEIGHBOUR) as load:
        time.sleep(seconds)
    print(f"worst request: {load.worst_seconds():.2f} s")
    assert load.worst_seconds() < 1
    assert stuck.running()

    for backing in backings[:hung]:
        backing.resume()
    fio_report(stuck.wait(timeout=240))
    assert path_counter(host, "connects") == 1


@pytest.mark.one_transport
@pytest.mark.parametrize("seconds", [6, 90])
@pytest.mark.slow
def test_one_hung_disk_does_not_stall_its_neighbour(server, host, seconds):
    hang(server, host, hung=1, healthy=1, depth=1024, seconds=seconds)


@pytest.mark.slow
@pytest.mark.one_transport
def test_fifty_hung_disks_do_not_stall_ten(server, host):
    host.console.allow(r"blocked for more than \d+ seconds")
    hang(server, host, hung=50, healthy=10, depth=64, seconds=90)


@pytest.mark.one_transport
@pytest.mark.slow
def test_writeback_goes_on_with_little_memory(server, host):
    backing = server.data_disk(96 * MIB)
    disk = host.map(server.export(backing))
    # With no swap, a tmpfs is as far out of reclaim's reach as VMs are.
    host.run("mount -t tmpfs -o size=100% none /mnt; "
             "echo 3 >/proc/sys/vm/drop_caches; "
             "free=$(awk '/MemAvailable/ { print int($2 / 1024) }' "
             "/proc/meminfo); fallocate -l $((free - 32))M /mnt/ballast",
             timeout=120)
    # Or the kernel would go on allowing as many dirty pages as before.
    host.run("for ratio in 19 20; do echo $ratio >/proc/sys/vm/dirty_ratio; "
             "done")
    keep_writes_unflushed(host)
    try:
        writer = host.start(f"yes rbdma | dd of={disk} bs=1M count=96 "
                            "iflag=fullblock conv=fsync status=none")
        wait_until(lambda: backing.stored(20 * MIB, 1) != b"\0", "writeback",
                   120)
        host.cables[0].pull()
        wait_until(lambda: "is down" in host.console.text(), "the path to drop")
        assert writer.running()
        assert counter(disk, "log_bytes") < 16 * MIB
        host.cables[0].plug()
        writer.wait(timeout=180)
    finally:
        host.run("umount /mnt")
    assert checksum(backing) == host.run(
        f"yes rbdma | head -c {96 * MIB} | cksum").stdout
    assert "Out of memory" not in host.console.text()
