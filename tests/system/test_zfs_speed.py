# SPDX-License-Identifier: GPL-2.0
"""What makes zvols slow: too few threads, a greedy neighbour, bad settings."""

import pytest

from lab.block import MIB
from lab.helpers import BLOCK, block, fio_command, fio_report, tune
from lab.storage import Backing
from lab.waiting import wait_until
from lab.zfs import Pool, Zvol

from doctor import findings

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

DEPTH = 64
ZVOL_DEPTH = 24
# Each read is of another block, and none looks like part of a stream.
MISSES = (f"--rw=randread --bs=16k --offset=1M --size=15M --iodepth={DEPTH} "
          f"--number_ios={DEPTH}")


class PoolOn(Backing):
    """A further pool, of the given vdevs, once a Pool has loaded ZFS."""

    def __init__(self, guest, name, vdevs):
        super().__init__(guest, name)
        guest.run("zpool create -m none -o ashift=12 -o cachefile=none "
                  f"-O compression=off {name} {vdevs}", timeout=120)
        guest.backings.append(self)

    def detach_script(self):
        return f"zpool export {self}"


def zvol_on_slow_disk(server, options):
    """Returns a zvol of which no data is cached, and the disk beneath it."""
    medium = server.dm_disk(server.data_disk(256 * MIB))
    PoolOn(server, "slow", medium)
    server.run(f"""
        zfs create -V 16M -o primarycache=metadata {options} slow/vm
        udevadm wait /dev/zvol/slow/vm
        dd if=/dev/urandom of=/dev/zvol/slow/vm bs=1M count=16 oflag=direct
        zpool sync slow; udevadm settle""", timeout=120)
    return Zvol(server, "/dev/zvol/slow/vm"), medium


def reads_in(device):
    """ZFS counts a request from when one of the threads has taken it."""
    name = device.guest.run(f"basename $(realpath {device})").stdout.strip()
    return int(device.guest.get(f"/sys/block/{name}/inflight").split()[0])


def start_misses(disk, zvol, expected):
    job = disk.guest.start(fio_command([disk], MISSES))
    wait_until(lambda: reads_in(disk) == DEPTH and reads_in(zvol) >= expected,
               f"{expected} reads to be in the zvol")
    return job


def test_cache_misses_overlap_without_volthreading(server, host):
    Pool(server)
    zvol, medium = zvol_on_slow_disk(server, "-o volthreading=off")
    disk = host.map(server.export(zvol))
    host.run("udevadm settle")

    medium.suspend()
    misses = start_misses(disk, zvol, ZVOL_DEPTH)
    assert reads_in(zvol) == ZVOL_DEPTH
    medium.resume()
    fio_report(misses.wait())

    # A read that needs no disk overtakes one that sleeps.
    disk.discard(0, MIB)
    server.run("zpool sync slow")
    medium.suspend()
    miss = disk.start_read(8 * MIB, BLOCK)
    wait_until(lambda: reads_in(zvol) == 1, "the read to sleep")
    assert disk.read(0, BLOCK) == bytes(BLOCK)
    assert miss.running()
    medium.resume()
    miss.wait()


def test_busy_zvol_leaves_threads_to_the_others(server, host):
    """By default ZFS starts threads only as further requests come or end, so it
    may leave some of a burst in its own queue, where they cannot be counted."""
    pool = Pool(server, spl="spl_taskq_thread_dynamic=0")
    neighbour = host.map(server.export(pool.zvol("vm")))
    zvol, medium = zvol_on_slow_disk(server, "")
    disk = host.map(server.export(zvol))
    host.run("udevadm settle")

    for depth in ZVOL_DEPTH, 3:
        tune(server, "rbdma_server", zvol_depth=depth)
        medium.suspend()
        misses = start_misses(disk, zvol, depth)
        neighbour.write(0, block("A"))
        assert neighbour.read(0, BLOCK) == block("A")
        assert reads_in(zvol) == depth
        medium.resume()
        fio_report(misses.wait())


def test_doctor_names_costly_zfs_settings(server):
    def fixes():
        found = [each for each in findings(server) if each["check"] == "zfs"]
        assert all(each["level"] == "warning" for each in found)
        return sorted(each["fix"] for each in found)

    pool = Pool(server)
    for name in "ab":
        server.export(pool.zvol(name))
    pool.zvol("unserved", options="-s -o sync=always")
    server.run(f"zfs set compression=zstd-fast-20 {pool}/a; "
               f"zfs set compression=zstd-3 {pool}/b")
    assert fixes() == []

    server.run(f"zfs set dedup=on primarycache=metadata {pool}; "
               f"zfs set sync=always compression=gzip-9 {pool}/a; "
               f"zfs set compression=zstd-19 {pool}/b")
    assert fixes() == [f"zfs set {change}" for change in (
        "compression=lz4 tank/a", "compression=lz4 tank/b", "dedup=off tank",
        "primarycache=all tank", "sync=standard tank/a")]
    server.run("\n".join(fixes()))
    assert fixes() == []

    server.run("for n in 1 2 3 4 5; do truncate -s 64M /tmp/disk$n; done")
    PoolOn(server, "z", "raidz2 /tmp/disk?")
    server.run("""
        zfs create -s -b 8K -V 8M z/small; zfs create -s -b 16K -V 8M z/large
        udevadm wait /dev/zvol/z/small /dev/zvol/z/large""", timeout=120)
    for name in "small", "large":
        server.export(Zvol(server, f"/dev/zvol/z/{name}"))
    fix, = fixes()
    assert "with blocks of 16" in fix
