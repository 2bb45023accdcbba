# SPDX-License-Identifier: GPL-2.0
"""Outages delay I/O. They fail it only where the operator asked for that."""

import re
import time

import pytest

from lab.block import MIB
from lab.helpers import (BLOCK, UNREACHABLE, Load, block, disk_status, fails,
                         keep_writes_unflushed, refused, status, wait_for_paths,
                         wait_for_state)
from lab.waiting import wait_until

# Each round is on the disk, and read back from there, before the next.
CHURN = """cd /mnt; n=0
while [ ! -e /tmp/stop ]; do
    n=$((n + 1))
    head -c 300k /dev/urandom | tee /tmp/$((n % 8)) >$((n % 8))
    [ $((n % 3)) != 0 ] || sync -f .
    dd if=$((n % 8)) iflag=direct bs=300k status=none | cmp - /tmp/$((n % 8))
    echo $n >/tmp/rounds
done"""


@pytest.mark.one_transport
@pytest.mark.parametrize("outage", [6, 300])
@pytest.mark.slow
def test_filesystem_lives_through_outages(server, host, outage):
    # Its tasks are meant to wait for longer than the watchdog likes.
    host.console.allow(r"blocked for more than \d+ seconds")
    backing = server.volatile_disk()
    disk = host.map(server.export(backing))
    host.run(f"mkfs.ext4 -q {disk}; mount -o errors=remount-ro {disk} /mnt")
    churn = host.start(CHURN)

    def goes_on():
        host.run("rm -f /tmp/rounds")
        for _ in range(4):
            wait_until(lambda: not churn.running() or host.run(
                "rm /tmp/rounds", False).status == 0, "a round", 60)
        assert churn.running(), churn.wait(check=False)

    goes_on()
    server.power_cut()
    server.boot(storage=False)
    wait_until(lambda: "backing device" in disk_status(disk)["reason"])
    time.sleep(outage / 5)
    backing.attach()
    goes_on()

    server.run("rmmod rbdma_server; modprobe rbdma_server")
    goes_on()

    host.cables[0].cut()
    time.sleep(outage)
    host.cables[0].mend()
    goes_on()

    host.run("touch /tmp/stop")
    churn.wait()
    host.run(f"umount /mnt; e2fsck -fn {disk}; mount {disk} /mnt; "
             "for n in 0 1 2 3 4 5 6 7; do cmp /mnt/$n /tmp/$n; done")
    # A path that is down may quote the name of a CM event, "address error".
    log = re.sub(r"path to \S+ is down: .*", "", host.console.text())
    # As a word: the watchdog's traces name functions that have it in them.
    assert not re.search(r"(?i)\berrors?\b", log)


@pytest.mark.one_transport
def test_operator_can_end_the_wait(server, host):
    keep_writes_unflushed(host)
    limited, forced = (host.map(server.export(server.volatile_disk()))
                       for _ in range(2))
    for disk in (limited, forced):
        disk.write(0, block("A", 2))
    host.cables[0].pull()
    waiting = [disk.start_read(0, BLOCK) for disk in (limited, forced)]
    wait_for_paths(host, "down")

    host.rbdma("set", limited.export, "--fail-after", 1)
    fails(waiting[0])
    fails(limited.start_flush())
    refused(host, f"unmap {limited.export} --timeout 1", UNREACHABLE, "--force")
    assert waiting[1].running()
    given_up, = forced.unmap("--force", "--json").json()
    assert given_up["unflushed_bytes"] == 2 * BLOCK
    fails(waiting[1])

    host.cables[0].plug()
    wait_for_state(limited, "live")
    assert limited.read(0, BLOCK) == block("A")
    wait_until(lambda: not status(server)["exports"][1]["writers"],
               "the forced unmap to reach the server")


@pytest.mark.slow
def test_forced_unmap_ends_though_the_backing_device_hangs(server, host):
    backing = server.dm_disk()
    disk = host.map(server.export(backing), "--fail-after", 1)
    neighbour = host.map(server.export(server.data_disk()))
    backing.suspend()
    stuck = [disk.start_read(0, MIB), disk.start_write(MIB, block("A"))]
    time.sleep(3)
    assert all(job.running() for job in stuck), "a slow device is no failure"

    with Load(neighbour) as load:
        disk.unmap("--force")
        for job in stuck:
            fails(job)
        load.wait_for_progress()
    remap = host.start(f"rbdma map {disk.export} --timeout 60")
    time.sleep(1)
    assert remap.running(), "it must wait for what the old disk left"
    backing.resume()
    remap.wait()


@pytest.mark.one_transport
def test_host_sees_a_grown_export(server, host):
    backing = server.data_disk()
    disk = host.map(server.export(backing))
    watch = host.start(f"while read n </sys/block/{disk.path[5:]}/size; "
                       "[ $n = 131072 ]; do sleep 0.05; done")
    backing.resize(96 * MIB)
    watch.wait(timeout=2)
    disk.write(96 * MIB - BLOCK, block("A"))

    backing.resize(128 * MIB)
    size = host.run(f"rbdma rescan {disk.export} >/dev/null; "
                    f"blockdev --getsize64 {disk}")
    assert int(size.stdout) == 128 * MIB
