# SPDX-License-Identifier: GPL-2.0
"""Machines start from the files of format 1."""

import subprocess

import pytest

from lab.helpers import status, wait_for_paths
from lab.pinned import V1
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
