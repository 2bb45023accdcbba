# SPDX-License-Identifier: GPL-2.0
"""Polled queues, and what a queue keeps while it is idle."""

import pytest

from lab.helpers import Load, checksum, fio, path_counter, tune, wait_for_paths
from lab.waiting import wait_until

POLLED = "--ioengine=io_uring --hipri"


def frame_buffers(guest):
    """Each is 16 pages and a guard page, and nothing else maps that many."""
    return int(guest.run("grep -c ' 69632 rbdma_buffer_alloc' "
                         "/proc/vmallocinfo").stdout)


def completion_softirqs(host):
    return int(host.run(
        "awk '/IRQ_POLL/ { for (i = 2; i <= NF; i++) n += $i; print n }' "
        "/proc/softirqs").stdout)


def polled_disk(server, host, backing):
    tune(host, "rbdma", queues=1, poll_queues=1)
    host.connect(server)
    disk = host.map(server.export(backing))
    assert disk.sysfs("queue/io_poll") == "1"
    return disk


@pytest.fixture
def daemons(server, host):
    server.start_daemon()
    host.start_daemon()
    host.run("modprobe rbdma")


@pytest.mark.bare
@pytest.mark.verbs
@pytest.mark.slow
def test_polled_io_verifies_and_takes_no_interrupts(server, host, daemons):
    backing = server.volatile_disk()
    disk = polled_disk(server, host, backing)
    before = completion_softirqs(host)
    report = fio(disk, f"{POLLED} --rw=randwrite --verify=crc32c --size=2M "
                 "--bssplit=4k/95:64k/5 --iodepth=2")
    requests = report["read"]["total_ios"] + report["write"]["total_ios"]
    assert completion_softirqs(host) - before < requests / 4
    disk.flush()
    assert checksum(disk) == checksum(backing)


@pytest.mark.bare
@pytest.mark.slow
def test_polled_queue_lives_through_idling_and_outages(server, host, daemons):
    disk = polled_disk(server, host, server.volatile_disk())
    frames = path_counter(host, "frames_received")
    wait_until(lambda: path_counter(host, "frames_received") > frames + 20,
               "keepalives")
    assert path_counter(host, "connects") == 1

    with Load(disk, options=f"{Load.VERIFIED} {POLLED}") as load:
        host.cables[0].pull()
        wait_for_paths(host, "down")
        host.cables[0].plug()
        load.wait_for_progress()


@pytest.mark.slow
@pytest.mark.one_transport
def test_idle_queue_gives_its_spare_frames_back(server, host):
    queues = host.rbdma("path", "ls", "--json").json()[0]["queues"]
    disk = host.map(server.export(server.data_disk()))

    def each_side_has(frames):
        return frame_buffers(host) == frame_buffers(server) == frames

    def busy():
        """The server also has buffers to lend, for writes and for reads."""
        return frame_buffers(host) == 11 * queues and \
            13 * queues <= frame_buffers(server) <= 27 * queues

    for _ in range(2):
        with Load(disk, options=f"{Load.VERIFIED} --numjobs={queues} "
                  f"--cpus_allowed=0-{queues - 1} --cpus_allowed_policy=split "
                  "--offset_increment=8M"):
            wait_until(busy, "more frames")
        wait_until(lambda: each_side_has(5 * queues), "fewer frames", 40)
    assert path_counter(host, "connects") == 1
