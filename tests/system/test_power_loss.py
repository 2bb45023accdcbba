# SPDX-License-Identifier: GPL-2.0
"""The server loses its write cache, and no acknowledged write is lost."""

import os

import pytest

from lab.block import KIB, MIB
from lab.helpers import (BLOCK, DEGRADED, block, counter, disk_status, fails,
                         keep_writes_unflushed, tune, wait_for_state, write_fua)
from lab.waiting import wait_until

pytestmark = pytest.mark.usefixtures("unflushed")

SPAN = 2 * MIB


@pytest.fixture
def unflushed(host):
    keep_writes_unflushed(host)


def scribble(disk):
    """Leave unflushed writes that overlap in every way. Returns the result."""
    image = bytearray(b"x" * SPAN)
    disk.write(0, bytes(image))
    disk.flush()
    for offset, length, zeroes in (
            (0, MIB, False), (512, 512, False), (64 * KIB, 8 * KIB, True),
            (MIB - BLOCK, 64 * KIB, False), (60 * KIB, 6 * KIB, False),
            (MIB + 128 * KIB, 256 * KIB, True),
            (MIB + 200 * KIB, BLOCK, False)):
        data = bytes(length) if zeroes else os.urandom(length)
        image[offset:offset + length] = data
        if zeroes:
            # Unlike blkdiscard, this does not flush when it is done.
            disk.guest.run(f"xfs_io -c 'fzero {offset} {length}' {disk}")
        else:
            disk.write(offset, data)
    return bytes(image)


def test_flush_covers_writes_from_before_power_cuts(server, host):
    medium = server.volatile_disk()
    backing = server.dm_disk(medium)
    disk = host.map(server.export(backing))
    image = scribble(disk)
    assert disk_status(disk)["log_bytes"] >= MIB

    server.power_cut()
    assert medium.stored(0, SPAN) != image

    server.boot(daemon=False)
    backing.suspend()
    server.start_daemon()
    wait_for_state(disk, "replaying")
    server.power_cut()

    server.boot()
    assert disk.read(0, SPAN) == image
    assert counter(disk, "unflushed_bytes") > 0
    assert "replayed" in host.console.text()
    disk.flush()
    assert medium.stored(0, SPAN) == image
    assert counter(disk, "log_bytes") == 0


@pytest.mark.one_transport
@pytest.mark.slow
def test_each_cache_setting_and_a_flush_whose_reply_is_lost(server, host):
    def mapped(*flags):
        backing = server.volatile_disk()
        disk = host.map(server.export(backing, *flags))
        disk.write(0, block("A"))
        return backing, disk

    through_backing, through = mapped("--cache", "write-through")
    _, detecting = mapped("--cache", "detect")
    _, clean = mapped("--cache", "detect")
    clean.flush()
    backing, disk = mapped()
    assert through_backing.stored(0, BLOCK) == block("A")
    assert counter(through, "log_bytes") == counter(detecting, "log_bytes") == 0

    backing.medium.hold_next_write()
    flush = disk.start_flush()
    backing.medium.wait_until_held()
    host.cables[0].server.netem("loss 100%")
    backing.medium.resume()
    wait_until(lambda: backing.stored(0, BLOCK) == block("A"))
    later = disk.start_write(BLOCK, block("B"))
    server.power_cut()
    assert flush.running()
    host.cables[0].mend()
    server.boot()

    flush.wait()
    later.wait()
    assert disk.read(0, 2 * BLOCK) == block("A") + block("B")
    assert through.read(0, BLOCK) == clean.read(0, BLOCK) == block("A")
    fails(detecting.start_flush())
    assert "lost unflushed writes" in disk_status(detecting)["reason"]
    assert host.rbdma("status", check=False).status == DEGRADED


@pytest.mark.one_transport
def test_failed_flush_is_reported_and_its_losses_are_replayed(server, host):
    medium = server.volatile_disk()
    backing = server.dm_disk(medium)
    disk = host.map(server.export(backing))
    disk.write(0, block("A", 8))

    # A device whose flush fails may drop what it held.
    medium.write(0, block("x", 8))
    backing.load(f"flakey {medium} 0 0 1000 1 error_writes")
    fails(disk.start_flush())
    # While the replay fails too, no read may return the older data.
    fails(disk.start_read(0, BLOCK))
    assert "cannot be replayed" in host.console.text()

    backing.mend()
    wait_for_state(disk, "live")
    disk.flush()
    assert medium.stored(0, 8 * BLOCK) == block("A", 8)


@pytest.mark.one_transport
def test_replay_does_not_undo_a_later_fua_write(server, host):
    disk = host.map(server.export(server.volatile_disk()))
    disk.write(0, block("A", 3))
    write_fua(disk, BLOCK, "B")

    server.power_cut()
    read = disk.start_read(0, 3 * BLOCK)
    server.boot()
    assert read.wait().data == block("A") + block("B") + block("A")
    assert counter(disk, "replayed_writes") == 2


@pytest.mark.one_transport
def test_log_is_bounded_and_never_waited_for(server, host):
    backing = server.volatile_disk()
    export = server.export(backing)
    disk = host.map(export)

    tune(host, "rbdma", log_disk_mib=1)
    disk.write(0, block("A", 64))
    assert counter(disk, "background_flushes") == 0
    disk.write(MIB, block("B", 128))
    wait_until(lambda: counter(disk, "log_bytes") == 0, "a flush at half full")
    assert backing.stored(0, BLOCK) == block("A")

    # What has no room goes through.
    disk.write(0, block("C", 3))
    tune(host, "rbdma", log_disk_mib=0)
    disk.write(BLOCK, block("D"))
    assert counter(disk, "unlogged_writes") == 1
    assert backing.stored(BLOCK, BLOCK) == block("D")

    tune(host, "rbdma", log_disk_mib=64, log_seconds=1)
    disk.write(0, block("E"))
    wait_until(lambda: backing.stored(0, BLOCK) == block("E"), "a flush by age")

    keep_writes_unflushed(host)
    disk.write(0, block("F"))
    server.rbdma("export", "set", export.name, "--cache", "write-through")
    wait_until(lambda: disk_status(disk)["cache"] == "write-through")
    disk.write(BLOCK, block("G"))
    assert backing.stored(0, 2 * BLOCK) == block("F") + block("G")
