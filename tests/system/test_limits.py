# SPDX-License-Identifier: GPL-2.0
"""An export keeps to its IOPS and bandwidth limits, and nobody else does."""

import time

import pytest

from lab.block import KIB, MIB
from lab.helpers import (BLOCK, USAGE, Load, block, export_counter, fio_command,
                         fio_report, refused)
from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport

SMALL = "--rw=randrw --bs=4k --iodepth=32"
# A large write passes through its worker twice, and has to count once.
LARGE = "--rw=randrw --bs=64k --iodepth=16"
REQUESTS, BYTES = ("reads", "writes"), ("read_bytes", "write_bytes")


def limit(export, *flags):
    export.server.rbdma("export", "set", export.name, *flags)


def limits(export):
    shown, = export.server.rbdma("export", "ls", "--json").json()
    return shown["iops"], shown["bandwidth"]


def stall(export):
    """At this rate, each request takes more than an hour to pay for."""
    limit(export, "--bandwidth", "1")


def rate(export, counters, seconds, flags=None):
    """By the server's own clock. The flags are set once it has started."""
    change = f"rbdma export set {export.name} {flags}" if flags else ":"
    files = f"/proc/uptime {' '.join(counters)} /proc/uptime"
    lines = export.server.run(
        f"cd /sys/class/rbdma_export/{export.name}; cat {files}; "
        f"{change}; sleep {seconds}; cat {files}").stdout.splitlines()
    values = [float(line.split()[0]) for line in lines]
    first, last = values[:len(values) // 2], values[len(values) // 2:]
    result = (sum(last[1:-1]) - sum(first[1:-1])) / (last[-1] - first[0])
    print(f"{export.name}: {result:.1f} {'+'.join(counters)} a second")
    return result


def wait_for_backlog(export, action):
    before = export_counter(export, "throttled")
    result = action()
    wait_until(lambda: export_counter(export, "throttled") > before,
               "a request to be held back")
    return result


@pytest.mark.slow
def test_limits_are_stored_kept_to_and_lifted(server, host):
    export = server.export(server.null_disk(), "--iops", "40",
                           "--bandwidth", "1m")
    refused(server, f"export set {export.name} --bandwidth 1X", USAGE, "200M")
    server.stop_daemon()
    server.run("rmmod rbdma_server")
    server.start_daemon()
    assert limits(export) == (40, MIB)
    disk = host.map(export)

    with Load(disk, options=SMALL) as load:
        # From a standstill, so that no stall of the lab can add to the count.
        stall(export)
        assert rate(export, REQUESTS, 2, "--bandwidth none") <= 40 * 1.1
        stall(export)
        wait_for_backlog(export, lambda: host.rbdma("rescan", disk))
        assert 0 < rate(export, BYTES, 2,
                        "--iops 0 --bandwidth 64K") <= 64 * KIB * 1.1

        stall(export)
        server.rbdma("export", "stop", export.name, "--timeout", 10)
        wait_for_backlog(
            export, lambda: server.rbdma("export", "start", export.name))
        limit(export, "--bandwidth", "0")
        load.wait_for_progress()
    assert limits(export) == (None, None)


@pytest.mark.slow
def test_limits_are_reached_and_spare_the_neighbour(server, host):
    export = server.export(server.null_disk(), "--iops", "50")
    other = server.export(server.null_disk())
    disk, neighbour = host.map(export), host.map(other)

    for options in SMALL, LARGE, "--rw=randread --bs=4k --iodepth=1":
        with Load(disk, options=options):
            assert rate(export, REQUESTS, 8) == pytest.approx(50, rel=0.1)

    limit(export, "--bandwidth", "1M")
    with Load(disk, options=LARGE):
        assert rate(export, BYTES, 8) == pytest.approx(MIB, rel=0.1)
        with Load(neighbour, options=SMALL):
            assert rate(other, REQUESTS, 4) > 2 * 50
    assert export_counter(other, "throttled") == 0

    # Idle time is not saved up.
    time.sleep(3)
    report = fio_report(host.run(fio_command(
        [disk], "--rw=randread --bs=4k --iodepth=32 --number_ios=200")))
    assert report["read"]["iops"] <= 50 * 1.1


@pytest.mark.slow
def test_limits_let_a_huge_request_a_flush_and_an_unload_pass(server, host):
    export = server.export(server.loop_disk(), "--bandwidth", "1")
    disk = host.map(export)

    disk.write(0, block("A", 16), timeout=20)
    write = wait_for_backlog(export, lambda: disk.start_write(0, block("B")))
    disk.flush(timeout=20)
    assert write.running()

    server.run("rmmod rbdma_server; modprobe rbdma_server", timeout=20)
    write.wait()
    assert export.backing.read(0, 2 * BLOCK) == block("B") + block("A")
    limit(export, "--bandwidth", "none")
