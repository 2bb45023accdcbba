# SPDX-License-Identifier: GPL-2.0
"""When I/O is stuck, failing or at risk, status says so and names the cause."""

import re
import signal

import pytest

from lab.block import MIB
from lab.helpers import (BLOCK, DEGRADED, DENIED, NOBODY, block, fails, show,
                         stored, tune, wait_until_healthy)
from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport

STATE = "/var/lib/rbdma"


def problems(guest, user=NOBODY):
    result = guest.run(f"{user} rbdma status --json", check=False)
    found = result.json()["problems"]
    assert result.status == (DEGRADED if found else 0)
    return "\n".join(found)


def gauge(guest, name):
    value, = re.findall(rf"(?m)^rbdma_{name}\b\S* (\S+)$",
                        guest.rbdma("metrics").stdout)
    return float(value)


@pytest.mark.slow
def test_read_in_a_hung_device_is_reported_on_both_ends(server, host):
    backing = server.dm_disk()
    export = server.export(backing)
    disk = host.map(export)
    backing.suspend()
    read = disk.start_read(0, BLOCK)

    assert re.search("disk nas/vm100 is stuck: .* backing device",
                     wait_until(lambda: problems(host), "a problem"))
    device = show(export)["device"]
    assert re.search(f"export vm100 is stuck: .* pve1 .* {device}",
                     wait_until(lambda: problems(server), "a problem"))
    # A new request does not make the old one look young.
    later = disk.start_read(MIB, BLOCK)
    wait_until(lambda: gauge(server, "export_requests_in_flight") == 2)
    assert gauge(host, "disk_stalled_seconds") >= 10
    assert gauge(server, "export_stalled_seconds") >= 10

    backing.resume()
    read.wait()
    later.wait()
    assert (problems(host), problems(server)) == ("", "")
    assert gauge(host, "disk_stalled_seconds") == 0


@pytest.mark.slow
def test_one_stuck_write_is_reported_while_reads_flow(server, host):
    backing = server.data_disk()
    disk = host.map(server.export(backing))
    backing.hold_next_write()
    write = disk.start_write(0, block("A"))
    backing.wait_until_held()

    def reported():
        disk.read(MIB, BLOCK)
        return "is stuck" in problems(host) and "is stuck" in problems(server)

    wait_until(reported, "both ends to report it", 60)
    backing.resume()
    write.wait()
    assert (problems(host), problems(server)) == ("", "")


@pytest.mark.slow
def test_stuck_background_flush_is_reported(server, host):
    backing = server.dm_disk()
    disk = host.map(server.export(backing))
    tune(host, "rbdma", log_seconds=3600)
    disk.write(0, block("A"))
    backing.suspend()
    tune(host, "rbdma", log_seconds=1)
    assert "is stuck" in wait_until(lambda: problems(host), "a problem")
    backing.resume()
    wait_until_healthy(host)


@pytest.mark.slow
def test_full_pool_is_reported_until_a_write_succeeds(server, host):
    backing = server.thin_disk()
    disk = host.map(server.export(backing))
    backing.fill()
    fails(disk.start_write(0, block("A")), "No space left")

    # QEMU would pause the VM now. Time, a read and a new attach do not end the
    # problem.
    host.run("sleep 12")
    host.rbdma("rescan", disk.export)
    disk.read(0, BLOCK)
    assert re.search("nas/vm100 fails writes: .* no space", problems(host))
    assert re.search("vm100 fails writes of pve1: .* no space",
                     problems(server))
    assert gauge(host, "disk_failing") == gauge(server, "export_failing") == 1

    backing.make_room()
    disk.write(0, block("A"))
    assert (problems(host), problems(server)) == ("", "")
    assert gauge(host, "disk_failing") == gauge(server, "export_failing") == 0


@pytest.mark.slow
def test_failing_device_is_reported_until_its_disk_is_gone(server, host):
    backing = server.dm_disk()
    disk = host.map(server.export(backing))
    backing.fail()
    fails(disk.start_read(0, BLOCK))
    for guest in server, host:
        assert re.search("fails reads.* I/O error", problems(guest))
    backing.mend()
    disk.unmap()
    wait_until_healthy(server)


def test_state_directory_that_takes_no_record_is_reported(server):
    server.export(server.loop_disk())
    server.run(f"mount -t tmpfs -o size=1M small {STATE}")
    try:
        assert problems(server) == ""
        server.run(f"cat /dev/zero >{STATE}/ballast", check=False)
        assert f"may not be stored: {STATE} is full" in problems(server)
        assert gauge(server, "state_writable") == 0
        server.run(f"rm {STATE}/ballast; mount -o remount,ro {STATE}")
        assert "read-only" in problems(server)
    finally:
        server.run(f"umount {STATE}")
    assert problems(server) == "" and gauge(server, "state_writable") == 1


@pytest.mark.slow
def test_record_that_is_not_stored_is_reported(server, host):
    export = server.export(server.loop_disk())
    server.daemon.kill(signal.SIGSTOP)
    try:
        job = host.start(f"rbdma map {export} --timeout 120")
        assert "vm100 cannot change its writer" in wait_until(
            lambda: problems(server), "a problem")
    finally:
        server.daemon.kill(signal.SIGCONT)
    job.wait()
    assert problems(server) == ""


def test_missing_or_damaged_secrets_are_reported(server, host):
    for guest, path in ((server, "/etc/rbdma/hosts/pve1.key"),
                        (host, "/etc/rbdma/servers/nas.token")):
        guest.run(f"mv {path} /tmp/secret")
        assert f"{path}: No such file" in problems(guest)
        guest.run(f"umask 77; head -c 20 /tmp/secret >{path}")
        assert path in problems(guest, user="")
        guest.run(f"mv /tmp/secret {path}")
        assert problems(guest) == problems(guest, user="") == ""


def test_another_network_namespace_is_named_as_the_cause(server, host):
    export = server.export(server.loop_disk())
    disk = host.map(export, "--persist")
    before = stored(server), stored(host)

    for guest, commands in (
            (host, [f"unmap {export}", "unmap --all", "status", "rescan",
                    f"map {export}", "discover", "server rm nas", "metrics",
                    "doctor", "wait --timeout 1", "events --timeout 1"]),
            (server, ["status", "export ls", "fence pve1", "export stop --all",
                      "apply", "unload --force", "top"])):
        for command in commands:
            result = guest.run(f"unshare -n rbdma {command}", check=False)
            assert (result.status, result.stdout) == (DENIED, ""), result
            assert "network namespace" in result.stderr, result
    assert (stored(server), stored(host)) == before
    disk.write(0, block("A"))
