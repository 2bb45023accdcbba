# SPDX-License-Identifier: GPL-2.0
"""status, top, events and metrics say what really happens."""

import json
import re

import pytest

from lab.block import KIB
from lab.helpers import (BLOCK, NOBODY, Load, block, export_many, fails, fio,
                         keep_writes_unflushed, wait_for_paths)
from lab.prometheus import metrics
from lab.waiting import wait_until

pytestmark = pytest.mark.one_transport


def top(guest, flags=""):
    return guest.run(f"{NOBODY} rbdma top --json {flags}").json()


def follow_events(guest):
    """Returns a function that gives those seen so far."""
    job = guest.start(f"exec {NOBODY} rbdma events --json")
    # The fourth column of a generic netlink socket is its groups.
    wait_until(lambda: re.search(r"^\S+ +16 +\d+ +0*[1-9a-f]", guest.get(
        "/proc/net/netlink").decode(), re.MULTILINE), "a subscriber")
    return lambda: list(map(json.loads, job.output().splitlines()))


def test_metrics_count_every_request(server, host):
    backing = server.dm_disk()
    disk = host.map(server.export(backing))
    fio(disk, "--rw=write --bs=8k --size=400k --iodepth=4")
    backing.fail()
    fails(disk.start_read(0, BLOCK))

    for guest, kind, labels in ((host, "disk", 'server="nas",export="vm100"'),
                                (server, "export",
                                 'host="pve1",export="vm100"')):
        found = metrics(guest)
        name, writes = f"rbdma_{kind}", f'{labels},op="write"'
        assert found[f"{name}_bytes_total{{{writes}}}"] == 400 * KIB
        assert found[f'{name}_errors_total{{{labels},op="read"}}'] == 1
        assert found[f"{name}_requests_in_flight{{{labels}}}"] == 0
        buckets = [value for key, value in found.items() if key.startswith(
            f"{name}_request_duration_seconds_bucket{{{writes}")]
        assert buckets == sorted(buckets) and buckets[-1] == 50
        assert found[f"{name}_throttled_seconds_total{{{writes}}}"] == 0
        assert found["rbdma_problems"] == 1
    assert found['rbdma_export_writer{export="vm100",host="pve1"}'] == 1


@pytest.mark.slow
def test_throttled_time_is_not_the_devices(server, host):
    backing = server.dm_disk()
    disk = host.map(server.export(backing, "--iops", 5))
    backing.load(f"delay {backing.lower} 0 50")

    # A large write is fetched after it has been throttled, and a read is not.
    with Load(disk, options="--rw=randrw --bs=64k --iodepth=8"):
        for guest in host, server:
            line, = top(guest, "--interval 1")
            assert line["throttled_us"] > 800_000 > line["device_us"] > 45_000
            assert line["throttled_us"] + line["device_us"] == \
                pytest.approx(line["backing_us"], abs=1)

    disks, exports = metrics(host), metrics(server)
    for op in "read", "write":
        on_host = f'{{server="nas",export="vm100",op="{op}"}}'
        on_server = f'{{host="pve1",export="vm100",op="{op}"}}'
        throttled, device = parts = [
            exports[f"rbdma_export_{part}_seconds_total{on_server}"]
            for part in ("throttled", "device")]
        assert throttled > device > 0
        assert parts == [disks[f"rbdma_disk_{part}_seconds_total{on_host}"]
                         for part in ("throttled", "device")]
        assert throttled + device == pytest.approx(
            disks[f"rbdma_disk_backing_seconds_total{on_host}"])


@pytest.mark.slow
@pytest.mark.connect(paths=2)
def test_each_path_has_its_own_traffic_and_latency(server, host):
    disk = host.map(server.export(server.null_disk()))
    wait_for_paths(host, "active", "active")
    far, near = (path["destination"] for path in
                 host.rbdma("path", "ls", "--json").json())

    def reads(found, name, path):
        return found.get(f'rbdma_path_{name}{{server="nas",source="",'
                         f'destination="{path}",op="read"}}')

    host.cables[0].netem("delay 50ms")
    with Load(disk, options="--rw=randread --bs=8k --iodepth=4 --rate_iops=60"):
        lines = {line["name"]: line
                 for line in top(host, "--by-path --interval 1")}
    assert lines[f"nas {far}"]["network_us"] > 95_000 > \
        lines[f"nas {near}"]["network_us"]
    before = metrics(host)
    carried = [reads(before, "bytes_total", path) for path in (far, near)]
    assert all(carried) and sum(carried) == before[
        'rbdma_disk_bytes_total{server="nas",export="vm100",op="read"}']

    # An idle host takes its first path, so this read waits for a failover.
    host.cables[0].cut()
    disk.read(0, BLOCK)
    after = metrics(host)
    grown = {name: value - before.get(name, 0) for name, value in after.items()}
    assert [reads(grown, "bytes_total", path)
            for path in (far, near)] == [0, BLOCK]
    assert reads(grown, "request_duration_seconds_sum", near) < 1 < grown[
        'rbdma_disk_request_duration_seconds_sum'
        '{server="nas",export="vm100",op="read"}']

    # A path that gets the number of a removed one starts from nothing.
    host.cables[0].mend()
    host.rbdma("path", "rm", "nas", far)
    host.rbdma("path", "add", "nas", far)
    assert reads(metrics(host), "bytes_total", far) is None


@pytest.mark.slow
def test_top_tells_the_network_from_the_backing_device(server, host):
    backing = server.dm_disk()
    disk = host.map(server.export(backing))
    host.map(server.export(server.loop_disk()))

    with Load(disk, options="--rw=randread --bs=8k --iodepth=4") as load:
        backing.load(f"delay {backing.lower} 0 200")
        load.wait_for_progress()
        busy, idle = top(host)
        assert (busy["name"], idle["name"]) == ("nas/vm100", "nas/vm101")
        assert busy["backing_us"] > 190_000 > busy["network_us"]
        assert 2 < busy["depth"] < 6 and 0 < busy["read_iops"] < 24
        assert abs(busy["read_bandwidth"] / 8 / KIB - busy["read_iops"]) < 1
        assert (idle["read_iops"], idle["latency_us"]) == (0, None)
        by_host, = top(server, "--by-host")
        assert by_host["name"] == host.name and by_host["backing_us"] > 190_000

        backing.mend()
        host.cables[0].netem("delay 50ms")
        load.wait_for_progress()
        busy, _ = top(host)
        assert busy["network_us"] > 95_000 > busy["backing_us"]
        assert "NETWORK" in host.rbdma("top", "--interval", 1).stdout


@pytest.mark.slow
def test_events_tell_of_a_power_cut(server, host):
    keep_writes_unflushed(host)
    on_host, on_server = follow_events(host), follow_events(server)
    disk = host.map(server.export(server.volatile_disk()))
    wait_until(lambda: ("writer-began", "pve1", "vm100") in [
        (each["event"], each["host"], each["export"]) for each in on_server()])
    disk.write(0, block("A"))
    server.power_cut()
    wait_for_paths(host, "down")
    server.boot()
    disk.flush()
    disk.unmap()

    wait_until(lambda: on_host()[-1]["event"] == "disk-unmapped")
    story = ["disk-mapped", "path-down", "path-up", "disk-replayed",
             "disk-unmapped"]
    seen = iter(each["event"] for each in on_host())
    assert all(event in seen for event in story), on_host()
    log = host.run("dmesg").stdout
    assert all(each["text"] in log for each in on_host())


@pytest.mark.slow
def test_status_of_60_disks_fits_a_screen(server, host):
    export_many(server, host, [server.null_disk() for _ in range(60)])
    for guest, heading in ((server, "Exports that pve1 writes (60)"),
                           (host, "Disks that this host writes on nas (60)")):
        lines = guest.rbdma("status").stdout.splitlines()
        assert f"{heading}:" in lines and lines[-1] == "All is well."
        assert len(lines) <= 24 and max(map(len, lines)) <= 80, lines
        assert len(guest.rbdma("status", "--all").stdout.splitlines()) > 60
