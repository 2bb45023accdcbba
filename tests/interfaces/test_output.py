# SPDX-License-Identifier: GPL-2.0
"""JSON, metrics, exit statuses, sysfs and udev are those of release 1."""

import json
import re

import pytest

from lab.helpers import NOBODY, Load, block, show, wait_for_state
from lab.pinned import table
from lab.shapes import Shapes, check_metrics
from lab.waiting import wait_until

pytestmark = [pytest.mark.one_transport, pytest.mark.verbs]

RFC_3339 = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d"


def check_sysfs(server, host):
    for directory, files in table("sysfs").items():
        guest = server if re.search("server|export", directory) else host
        names = " ".join(file.lstrip("+$") for file in files)
        found = guest.run(f"cd /sys/{directory}; stat -c %a {names}; "
                          f"cat {names}").stdout.splitlines()
        assert len(found) == 2 * len(files)
        for file, mode, value in zip(files, found, found[len(files):]):
            assert mode == "644" or (mode == "444" and file[0] != "+"), file
            assert value.isdigit() != (file[0] == "$"), file


def check_udev(disk):
    id_ = show(disk.export)["id"]
    found = disk.guest.run(f"udevadm info {disk}").stdout.splitlines()
    assert set(found) >= {
        "S: rbdma/nas/vm100", f"S: disk/by-id/rbdma-{id_}", "E: ID_MODEL=rbdma",
        "E: RBDMA_SERVER=nas", "E: RBDMA_EXPORT=vm100", "E: RBDMA_HOST_USE=0",
        f"E: RBDMA_UUID={id_}", f"E: ID_SERIAL=rbdma-{id_}",
        f"E: ID_SERIAL_SHORT={id_}", f"E: ID_WWN=uuid.{id_}"}


def test_status_metrics_and_sysfs_are_those_of_release_1(server, host):
    shapes = Shapes()
    disk = host.map(server.export(server.loop_disk()))
    disk.write(0, block("A"))

    check_sysfs(server, host)
    check_udev(disk)
    metrics = {}
    for guest in server, host:
        shapes.ask(guest, "status", "status")
        metrics |= shapes.ask(guest, "metrics", "{metric}")
    # Pools need ZFS, so hypervisors/test_pool_space.py checks theirs.
    check_metrics(metrics, of_pools=False)


@pytest.mark.slow
def test_every_json_key_keeps_its_type(server, host, host2):
    shapes, cable = Shapes(), host.cables[0]
    events = [guest.start("exec rbdma events --json")
              for guest in (server, host)]
    export = server.export(server.dm_disk(), "--iops=9000", "--bandwidth=1G")
    shapes.ask(server, "host add other --group all", "token")
    for verb in "token", "rekey":
        shapes.ask(server, f"host {verb} other", "token")
    shapes.ask(host, f"map {export}", "disk")
    disk = host.map(export)
    host2.map(export, "--handover")
    with Load(disk):
        shapes.ask(host, "top --interval 1", "[load]")
    shapes.ask(host, "discover", "[offer]")
    shapes.ask(server, f"export show {export.name}", "export")

    server.rbdma("listen", "add", "192.0.2.14", "--force")
    server.rbdma("listen", "add", "192.0.2.13", "--force", "--on", "other")
    host.rbdma("path", "add", "nas", "192.0.2.13", "--on", "other")
    host.rbdma("path", "add", "nas",
               f"{cable.host.address},{cable.server.address}:7472")
    server.rbdma("export", "stop", export.name)
    export.backing.detach()
    server.rbdma("export", "start", export.name, "--force")
    wait_for_state(disk, "attaching")
    for guest, nouns in ((server, ("listen", "host", "export")),
                         (host, ("server", "path"))):
        shapes.ask(guest, "status", "status")
        for noun in nouns:
            shapes.ask(guest, f"{noun} ls",
                       f"[{noun.replace('listen', 'listener')}]")
    export.backing.attach()
    shapes.ask(server, "doctor", "[finding]")
    server.run("sed -i s/9000/8000/ /etc/rbdma/server.conf")
    shapes.ask(server, "apply --dry-run", "[step]")
    cable.pull()
    shapes.ask(host, f"unmap {export} --force --timeout 1", "[unmapped]")

    for job in events:
        for event in map(json.loads, wait_until(job.output).splitlines()):
            shapes.check("event", event)
            assert re.fullmatch(RFC_3339, event["time"])
    # test_stored.py has the status of a pair, with its state directory.
    assert shapes.always_empty() == {
        "status.notices", "status.pools", "status.pair",
        "status.state_directory", "export.record_lost"}


def test_exit_statuses_keep_their_numbers(server, host):
    export = server.export(server.loop_disk())
    host.map(export)
    server.stop_daemon()

    for status, (guest, command) in enumerate([
            (host, "rbdma server ls"),
            (host, f"rbdma map {export} --ro"),
            (host, "rbdma map"),
            (host, "rbdma map nas/none"),
            (host, "rbdma server rm nas"),
            (host, f"{NOBODY} rbdma unmap {export}"),
            (server, f"rbdma fence {host.name}"),
            (server, "rbdma status")]):
        assert guest.run(command, check=False).status == status, command
