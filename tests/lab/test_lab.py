# SPDX-License-Identifier: GPL-2.0
"""The lab's faults are real, and its alarms go off."""

import pytest

from lab.block import TIB
from lab.errors import CommandFailed, KernelWarning, Timeout

pytestmark = [pytest.mark.bare, pytest.mark.one_transport]

A, B, ZERO = (bytes([byte]) * 4096 for byte in b"AB\0")


def reaches(guest, address):
    return guest.run(f"busybox ping -c1 -W1 {address}", False).status == 0


def test_power_cut_loses_only_what_was_not_flushed(server, host):
    disk = server.volatile_disk()
    server.run("echo kept >/var/lib/rbdma/file; sync /var/lib/rbdma/file")
    disk.write(0, A)
    disk.flush()
    disk.write(4096, B)
    assert disk.read(0, 8192) == A + B
    server.power_cut()
    assert disk.stored(0, 8192) == A + ZERO
    server.boot(daemon=False)
    assert disk.read(0, 8192) == A + ZERO
    assert server.get("/var/lib/rbdma/file") == b"kept\n"
    assert reaches(server, host.cables[0].host.address)


def test_cables_fail_one_at_a_time(host):
    first, second = host.cables
    for fault in (first.pull, lambda: first.server.netem("loss 100%")):
        assert reaches(host, first.server.address)
        fault()
        assert not reaches(host, first.server.address)
        assert reaches(host, second.server.address6)
        first.mend()
        host.run(f"busybox ping -c1 -w10 -W10 {first.server.address6}")


def test_held_write_lands_on_top_of_a_later_one(server):
    disk = server.data_disk()
    disk.hold_next_write()
    held = disk.start_write(0, A)
    disk.wait_until_held()
    disk.write(0, B)
    assert held.running() and disk.stored(0, 4096) == B
    disk.resume()
    held.wait()
    assert disk.stored(0, 4096) == A


def test_full_disk_says_so(server):
    disk = server.thin_disk()
    disk.fill()
    with pytest.raises(CommandFailed, match="No space left"):
        disk.write(0, A)
    disk.make_room()
    disk.write(0, A)


def test_timeout_shows_where_a_task_is_blocked(server):
    disk = server.dm_disk(server.loop_disk(8 * TIB, sector_size=4096))
    disk.fail()
    with pytest.raises(CommandFailed, match="Input/output error"):
        disk.write(0, A)
    disk.mend()
    disk.suspend()
    with pytest.raises(Timeout):
        disk.write(0, A, timeout=2)
    assert "task:dd" in server.console.text()


def test_kernel_warning_fails_the_test(server):
    # A second report, before the power is cut, would count as unexpected.
    server.put("/proc/sys/kernel/hung_task_warnings", "1")
    server.put("/proc/sys/kernel/hung_task_timeout_secs", "1")
    with pytest.raises(KernelWarning, match="blocked for more than"):
        server.run("fsfreeze --freeze /state; touch /state/blocked")
    server.power_cut()
