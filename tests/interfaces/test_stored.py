# SPDX-License-Identifier: GPL-2.0
"""Machines start from the files that each release has stored."""

import subprocess

import pytest

from lab.helpers import BUSY, refused, shorten_lease, status, wait_for_paths
from lab.pinned import V0_2, V1
from lab.shapes import Shapes
from lab.waiting import wait_until

pytestmark = [pytest.mark.one_transport, pytest.mark.slow, pytest.mark.bare,
              pytest.mark.verbs]


def test_stored_files_reach_the_kernel_whole(server, host):
    files = subprocess.check_output(["tar", "-c", "-C", V1, "stored"])
    for guest, other in (server, "host"), (host, "server"):
        guest.run(f"cd /tmp; tar -xo; rm stored/{other}.conf", input=files)
        guest.start_daemon("--dir", "/tmp/stored")

    now = status(server)
    assert [(each["name"], each["state"], each["epoch"], each["writers"],
             each["successor"], each["hosts"]) for each in now["exports"]] == [
        ("vm100", "waiting", 41, ["pve2"], "pve1",
         ["pve1", "pve2", "backup:ro"]),
        ("Shared_lvm-1.0", "waiting", 5000000000, ["pve1", "pve2"], None,
         ["pve1", "pve2"]),
        ("isos", "stopped", 2, [], None, ["pve1:ro"])]
    assert [each["state"] for each in now["listeners"]] == ["up"] * 3

    wait_for_paths(host, "active", "standby", "standby", "down")
    wait_until(lambda: not status(server)["hosts"][0]["rekeying"])
    assert [each["export"] for each in
            host.rbdma("discover", "nas", "--json").json()] == \
        ["vm100", "Shared_lvm-1.0", "isos"]


def test_state_directory_of_0_2_serves_as_one_of_a_pair(server, host):
    files = subprocess.check_output(["tar", "-c", "-C", V0_2, "stored"])
    for guest in server, host:
        guest.run("cd /mnt; tar -xo; chmod -R go-w stored", input=files)
    host.run("cd /mnt/stored; mkdir -p /etc/rbdma; "
             "cp -r host.conf servers /etc/rbdma")
    for guest in server, host:
        guest.start_daemon()
    server.rbdma("pair", "join")

    start = "pair start /mnt/stored"
    server.run("touch /mnt/stored/unfinished")
    refused(server, start, BUSY, "did not end")
    server.run("rm /mnt/stored/unfinished")
    assert "is a copy" in server.run(f"rbdma {start}", check=False).stderr
    server.run("sed -i /^identity/d /mnt/stored/term")
    assert int(server.run(f"rbdma {start}").stdout) == 1798776125002

    shapes = Shapes()
    now = shapes.ask(server, "status", "status")
    assert (now["pair"], now["state_directory"]) == ("active", "/mnt/stored")
    assert [(each["name"], each["state"], each["epoch"], each["writers"])
            for each in now["exports"]] == [
        ("commits", "waiting", 1798776107042, ["pve1"]),
        ("lost", "waiting", 1798776122714, ["pve1"]),
        ("scratch", "stopped", 0, []), ("db", "waiting", 0, []),
        ("view", "stopped", 0, []), ("lun", "stopped", 0, []),
        ("lvview", "stopped", 0, [])]
    assert [(each["transport"], each["state"], each["machine"])
            for each in now["listeners"]] == [
        ("rdma", "up", None), ("tcp", "up", None), ("tcp-plain", "up", None),
        ("tcp", "up", None), ("rdma", "standby", "nas2"),
        ("tcp", "standby", "nas2")]
    # The records name an earlier boot of the host, whose lease has to end.
    shorten_lease(server)
    wait_for_paths(host, "active", "standby", "unused", "unused", "standby")
    assert "nas1 has never been reached by backup" in [
        each["text"] for each in shapes.ask(server, "doctor", "[finding]")]
