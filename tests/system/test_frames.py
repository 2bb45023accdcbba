# SPDX-License-Identifier: GPL-2.0
"""Data that stays in a queue's buffers, and frames that lose a packet."""

import pytest

from lab.helpers import (Load, checksum, fio, fio_command, fio_report,
                         path_counter, tune, wait_for_paths)
from lab.waiting import wait_until

DEPTH = 32
# Odd sizes put payloads across the ends of chunks, and off their pages.
SMALL = ("--rw=randwrite --bsrange=512-16k --verify=crc32c --size=2M "
         f"--iodepth={DEPTH}")
BUSY = f"{SMALL} --verify_backlog=64"


@pytest.fixture
def one_queue(server, host):
    server.start_daemon()
    host.start_daemon()
    host.run("modprobe rbdma")
    tune(host, "rbdma", queues=1)
    host.connect(server)


def writes_in_flight(disk):
    return int(disk.sysfs("inflight").split()[1])


@pytest.mark.bare
@pytest.mark.slow
@pytest.mark.parametrize("outage", [False, True], ids=["up", "outage"])
def test_hung_writes_keep_their_data_while_frames_flow(server, host, one_queue,
                                                       outage):
    backing = server.dm_disk(server.data_disk())
    hung = host.map(server.export(backing))
    neighbour = host.map(server.export(server.data_disk()))
    hung.sysfs("queue/nomerges", 2)

    with Load(neighbour, options=BUSY) as load:
        load.wait_for_progress(300)
        backing.suspend()
        stuck = host.start(fio_command([hung], SMALL))
        wait_until(lambda: writes_in_flight(hung) == DEPTH, "the writes")
        load.wait_for_progress(300)
        if outage:
            host.cables[0].pull()
            wait_for_paths(host, "down")
            host.cables[0].plug()
            load.wait_for_progress(300)
        backing.resume()
        fio_report(stuck.wait(timeout=120))
    hung.flush()
    assert checksum(hung) == checksum(backing)
    assert path_counter(host, "connects") == 1 + outage


@pytest.mark.slow
@pytest.mark.one_transport
@pytest.mark.verbs
def test_lost_packet_does_not_wait_for_the_ack_timeout(server, host):
    """At depth 1, no other request's packet follows the one that is lost. So
    without a probe, one request in 50 would take half a second."""
    disk = host.map(server.export(server.null_disk()))
    options = "--rw=randread --bs=512 --iodepth=1 --cpus_allowed=0"
    fio(disk, f"{options} --number_ios=200")
    host.cables[0].netem("loss 1%")
    report = fio(disk, f"{options} --number_ios=2000")
    assert report["read"]["clat_ns"]["percentile"]["99.000000"] < 0.3e9
    assert path_counter(host, "connects") == 1
