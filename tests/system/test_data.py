# SPDX-License-Identifier: GPL-2.0
"""What goes in comes out: every size, shape and kind of request."""

import os
from pathlib import Path

import pytest

from lab.block import GIB, KIB, MIB, TIB
from lab.helpers import (BLOCK, block, checksum, counter, export_counter, fails,
                         fio, keep_writes_unflushed, path_counter,
                         quick_and_full, write_fua)
from lab.paths import TOP

SIZES = (512, 3584, 4096, 16384, 16896, 65536, MIB, 4 * MIB)


@quick_and_full("inline_size", 16384, 0)
@quick_and_full("mib", 8, 136)
@pytest.mark.quick_on_all
def test_every_size_and_depth_verifies(server, host, mib, inline_size):
    """Only in the full run do the largest sizes fill all 128 tags."""
    backing = server.data_disk((mib + 1) * MIB)
    disk = host.map(server.export(backing))
    assert counter(disk, "inline_size") == 16384
    disk.sysfs("rbdma/inline_size", inline_size)

    jobs = []
    for size in SIZES:
        for depth in (1, 128):
            count = min(depth + 7, mib * MIB // size)
            jobs.append(f"--name={size} --stonewall --bs={size} "
                        f"--size={count * size} --iodepth={min(depth, count)}")
    result = host.run(
        "fio --thread --direct=1 --ioengine=libaio --rw=randwrite "
        "--verify=crc32c --verify_state_save=0 --iomem_align=512 "
        f"--offset=512 --filename={disk} {' '.join(jobs)}", timeout=600)
    assert result.stdout.count("err= 0") == len(jobs)
    fio(disk, "--rw=randwrite --verify=crc32c --iomem_align=512 "
        "--bsrange=512-128k --iodepth=128 --iodepth_batch=16 --size=8M")
    host.run(f"/usr/bin/python3 -S - {disk}",
             input=Path(__file__).with_name("scatter.py").read_text())

    assert checksum(disk) == checksum(backing)
    assert counter(disk, "rdma_requests") > 0
    assert (counter(disk, "inline_requests") > 0) == (inline_size > 0)
    assert counter(disk, "retries") == 0


@pytest.mark.slow
def test_filesystems_hold_a_source_tree(server, host):
    disk = host.map(server.export(server.data_disk(320 * MIB)))
    trees = [f"/outside{TOP}/kernel", f"/outside{TOP}/tools",
             "/usr/include/linux"]
    compare = "; ".join(f"diff -r {tree} /mnt/{os.path.basename(tree)}"
                        for tree in trees)
    for make, check in (("mkfs.ext4 -qF", "e2fsck -fn"),
                        ("mkfs.xfs -qf", "xfs_repair -n")):
        host.run(f"{make} {disk}; mount {disk} /mnt; cp -r {' '.join(trees)} "
                 f"/mnt; umount /mnt; {check} {disk}; mount {disk} /mnt; "
                 f"{compare}; umount /mnt", timeout=240)


def test_disks_follow_their_backing_devices(server, host):
    # Past 2 TiB a sector's number needs 33 bits. Past 4 TiB, the ext4 of Linux
    # 6.1 punches no holes in a loop device's file.
    for size, sector in ((528 * KIB, 512), (64 * MIB, 4096), (3 * TIB, 512)):
        backing = server.loop_disk(size, sector)
        disk = host.map(server.export(backing))
        assert disk.size() == size
        for limit in ("logical_block_size", "physical_block_size",
                      "rotational", "discard_granularity"):
            assert (disk.sysfs(f"queue/{limit}") ==
                    backing.sysfs(f"queue/{limit}")), limit

        last = os.urandom(sector)
        disk.write(size - sector, last)
        assert disk.read(size - sector, sector) == last
        assert backing.read(size - sector, sector) == last
        fails(disk.start_write(size, last), "No space left on device")
        assert disk.read(size, sector) == b""
        assert backing.size() == size

    # Past 4 GiB, a discard's length no longer fits in 32 bits.
    disk.discard(size - 5 * GIB, 5 * GIB)
    assert backing.read(size - sector, sector) == bytes(sector)

    plain = host.map(server.export(server.null_disk()))
    assert plain.sysfs("queue/rotational") == "0"
    assert plain.sysfs("queue/discard_max_bytes") == "0"


def test_each_kind_of_request_does_its_job(server, host):
    keep_writes_unflushed(host)
    backing = server.volatile_disk()
    export = server.export(backing)
    disk = host.map(export)

    disk.write(0, block("A", 4))
    assert backing.stored(0, BLOCK) == bytes(BLOCK)
    disk.flush()
    assert backing.stored(0, BLOCK) == block("A")

    flushes = export_counter(export, "flushes")
    write_fua(disk, MIB, "B")
    assert backing.stored(MIB, BLOCK) == block("B")
    assert export_counter(export, "flushes") == flushes, "it was not FUA"

    disk.write_zeroes(BLOCK, BLOCK)
    disk.discard(3 * BLOCK, BLOCK)
    assert disk.read(0, 3 * BLOCK) == block("A") + bytes(BLOCK) + block("A")
    assert export_counter(export, "write_zeroes") == 1
    assert export_counter(export, "discards") == 1

    cannot_zero = server.null_disk(memory_backed=1)
    assert cannot_zero.sysfs("queue/write_zeroes_max_bytes") == "0"
    export = server.export(cannot_zero)
    disk = host.map(export)
    disk.write(0, b"C" * 3 * MIB)
    disk.write_zeroes(512, 3 * MIB - 1024)
    assert (disk.read(0, 3 * MIB) ==
            b"C" * 512 + bytes(3 * MIB - 1024) + b"C" * 512)
    assert export_counter(export, "write_zeroes") == 1

    thin = server.thin_disk()
    disk = host.map(server.export(thin))
    thin.fill()
    for size in (BLOCK, MIB):
        fails(disk.start_write(0, b"D" * size), "No space left on device")
    thin.make_room()
    disk.write(0, block("D"))


@pytest.mark.connect(ipv6=True)
def test_small_requests_share_frames_over_ipv6(server, host):
    disk = host.map(server.export(server.null_disk()))
    assert host.get("/sys/class/rbdma_path/nas:0/address").startswith(b"[2001:")

    def totals():
        return [host.cables[0].packets(),
                *(path_counter(host, f"{what}_{way}") for way in
                  ("sent", "received") for what in ("records", "frames"))]

    for kind in ("read", "write"):
        before = totals()
        report = fio(disk, f"--rw=rand{kind} --bs=4k --iodepth=32 --size=24M")
        packets, sent, frames_sent, received, frames_received = (
            now - then for now, then in zip(totals(), before))
        requests = report[kind]["total_ios"]
        print(f"{kind}: {packets / requests:.2f} packets for each I/O, "
              f"{sent / frames_sent:.1f} requests and "
              f"{received / frames_received:.1f} replies in a frame")
        assert sent / frames_sent >= 2 and received / frames_received >= 2
        assert packets / requests <= 3
