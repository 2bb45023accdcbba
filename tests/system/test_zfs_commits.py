# SPDX-License-Identifier: GPL-2.0
"""A zvol's writes become durable by ZFS's commits, and reach the pool once."""

import signal
import time

import pytest

from lab.block import MIB
from lab.helpers import (BLOCK, FAILURE, block, counter, disk_status,
                         export_counter, fio_command, is_replaced, problems,
                         refused, tune, wait_for_state, wait_until_healthy,
                         write_fua)
from lab.waiting import wait_until
from lab.zfs import Pool, waits_for_commits

pytestmark = [pytest.mark.slow, pytest.mark.one_transport,
              pytest.mark.spoils_guests]

KSTAT = "/proc/spl/kstat/zfs"


def logged_records(server):
    """How many records ZFS has written to its intent logs."""
    return int(server.run(
        f"awk '$1 == \"zil_itx_count\" {{print $3}}' {KSTAT}/zil").stdout)


def stop_own_commits(pool):
    """From here on, ZFS commits only when it is asked to."""
    tune(pool.guest, "zfs", zfs_txg_timeout=3600)
    pool.guest.run(f"zpool sync {pool}")


def wait_until_retired(disk):
    wait_until(lambda: not disk_status(disk)["unflushed_bytes"],
               "the replay log to empty", 60)


def cut_power_of_both(server, host):
    """No replay log outlives this, so only what was durable is left."""
    host.power_cut()
    server.power_cut()
    server.boot()


def test_replay_log_is_retired_without_a_flush(server, host):
    tune(host, "rbdma", log_seconds=1)
    pool = Pool(server)
    zvol = pool.zvol("vm")
    disk = host.map(server.export(zvol))
    before = logged_records(server)

    # By ZFS's own commit; by the one that rbdmad starts when that is late; and
    # with no list of commits to look at.
    for number, setting in enumerate([{}, {"zfs_txg_timeout": 3600},
                                      {"zfs_txg_history": 0}]):
        tune(server, "zfs", **setting)
        disk.write(number * BLOCK, block("A"))
        # A flush that waits so long is not reported as stuck.
        wait_until(lambda: problems(host) + problems(server) or
                   not disk_status(disk)["unflushed_bytes"], "the commit", 60)
        assert (problems(host), problems(server)) == ("", "")
    assert logged_records(server) == before
    cut_power_of_both(server, host)
    assert zvol.read(0, 3 * BLOCK) == block("A", 3)


@pytest.mark.parametrize("sync", ["standard", "disabled"])
def test_retired_write_is_durable(server, host, sync):
    tune(host, "rbdma", log_seconds=1)
    pool = Pool(server)
    zvol = pool.zvol("vm", options=f"-s -o sync={sync}")
    disk = host.map(server.export(zvol))
    stop_own_commits(pool)
    disk.write(0, block("A"))
    wait_until_retired(disk)
    cut_power_of_both(server, host)
    assert zvol.read(0, BLOCK) == block("A")


def test_log_that_fills_or_must_end_does_not_wait(server, host):
    tune(host, "rbdma", log_seconds=3600, log_disk_mib=1)
    pool = Pool(server)
    zvol = pool.zvol("vm")
    disk = host.map(server.export(zvol))
    stop_own_commits(pool)
    txgs = server.get(f"{KSTAT}/{pool}/txgs")
    disk.write(0, block("A", 768))
    assert counter(disk, "unlogged_writes")
    wait_until(lambda: server.get(f"{KSTAT}/{pool}/txgs") != txgs, "a commit")

    # A frozen rbdmad never answers, and yet nothing waits for good.
    server.daemon.kill(signal.SIGSTOP)
    disk.write(0, block("B", 768))
    disk.flush()
    tune(host, "rbdma", log_seconds=1)
    for ending, own_flushes in ((disk.flush, 1),
                                (lambda: host.rbdma("rescan", disk.export), 0)):
        flushes = counter(disk, "background_flushes")
        disk.write(0, block("C"))
        wait_until(lambda: counter(disk, "background_flushes") > flushes,
                   "a patient flush")
        done = export_counter(disk.export, "flushes")
        ending()
        assert not disk_status(disk)["unflushed_bytes"]
        assert export_counter(disk.export, "flushes") > done + own_flushes

    # With none at all, the flush remains.
    server.daemon.kill(signal.SIGCONT)
    server.stop_daemon()
    before = logged_records(server)
    disk.write(BLOCK, block("D"))
    wait_until_retired(disk)
    assert logged_records(server) > before
    cut_power_of_both(server, host)
    assert zvol.read(0, 3 * BLOCK) == block("C") + block("D") + block("B")


@pytest.mark.parametrize("sync", ["standard", "disabled"])
def test_flush_and_fua_survive_a_blackout(server, host, sync):
    pool = Pool(server)
    # Each has a pool of its own, so that no commit helps the other.
    pools = [pool, Pool(server, name="other")]
    zvols = [each.zvol("vm", options=f"-s -o sync={sync}") for each in pools]
    flushed, forced = [host.map(server.export(zvol)) for zvol in zvols]
    for each in pools:
        stop_own_commits(each)
    write_fua(forced, 0, "A")
    flushed.write(0, block("A"))
    flushed.flush()
    cut_power_of_both(server, host)
    assert [zvol.read(0, BLOCK) for zvol in zvols] == [block("A")] * 2


def test_slow_commit_is_no_stall_while_no_guest_waits(server, host):
    """The log is past half of its bound, so its flush is not a patient one."""
    tune(host, "rbdma", log_seconds=3600, log_disk_mib=1)
    disk = host.map(server.export(Pool(server).zvol("vm")))
    server.daemon.kill(signal.SIGSTOP)
    disk.write(0, block("A", 160))
    time.sleep(13)
    status = disk_status(disk)
    assert counter(disk, "background_flushes") and status["unflushed_bytes"]
    assert problems(host) == ""
    wait_until_retired(disk)
    server.daemon.kill(signal.SIGCONT)


def test_writes_that_wait_for_a_commit_hold_up_no_others(server, host):
    """They are more than the server's workers may have memory for."""
    mib = 32
    zvol = Pool(server).zvol("vm", options="-s -o sync=disabled")
    disk = host.map(server.export(zvol))
    server.daemon.kill(signal.SIGSTOP)
    writes = host.start(fio_command(
        [disk], f"--sync=dsync --rw=write --bs=1M --size={mib}M "
        f"--iodepth={mib} --buffer_pattern=0x41"))
    last = (mib * MIB - 32 * BLOCK, 32 * BLOCK)
    wait_until(lambda: zvol.read(*last) == block("A", 32), "the last write", 60)
    assert disk.read(mib * MIB, 32 * BLOCK) == bytes(32 * BLOCK)
    assert writes.running()
    server.daemon.kill(signal.SIGCONT)
    writes.wait()


def test_sync_is_disabled_under_a_disk(server, host):
    pool = Pool(server)
    zvol, lost, risky = [pool.zvol(name) for name in ("vm", "lost", "risky")]
    disk, other = [host.map(server.export(each)) for each in (zvol, lost)]
    accepted = host.map(server.export(risky, "--unsafe-sync"))
    stop_own_commits(pool)

    disk.write(0, block("A"))
    server.run(f"zfs set sync=disabled {zvol.dataset} {risky.dataset}")
    wait_until(lambda: waits_for_commits(disk.export), "it to be reopened")
    disk.flush()
    wait_until_healthy(server)
    assert not waits_for_commits(accepted.export)

    # Without rbdmad its flushes wait, and the host says for what.
    server.stop_daemon()
    disk.write(BLOCK, block("B"))
    flush = disk.start_flush()
    wait_for_state(disk, "attaching")
    wait_until(lambda: "rbdmad is not running" in problems(host))
    assert "its flushes wait for rbdmad" in problems(server)
    accepted.write(0, block("A"))
    accepted.flush()

    # A change that rbdmad has not seen loses a flushed write, but not in
    # silence.
    server.run(f"zfs set sync=disabled {lost.dataset}")
    other.write(0, block("A"))
    other.flush()
    assert flush.running()
    server.power_cut()
    server.boot()
    flush.wait()
    assert disk.read(0, 2 * BLOCK) == block("A") + block("B")
    is_replaced(other)

    # An open zvol would go on ignoring flushes for a moment.
    name = accepted.export.name
    make_safe = f"export set {name} --safe-sync"
    refused(server, make_safe, FAILURE, "stop the export")
    server.run(f"rbdma export stop {name}; rbdma {make_safe}; "
               f"rbdma export start {name}", timeout=120)
    assert waits_for_commits(accepted.export)
    server.run(f"zfs set sync=standard {zvol.dataset}")
    wait_until(lambda: not waits_for_commits(disk.export), "it to be reopened")
    disk.flush()
    server.stop_daemon()
    disk.write(0, block("C"))
    disk.flush()
