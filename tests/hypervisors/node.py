# SPDX-License-Identifier: GPL-2.0
"""A Proxmox node, which calls the plugin under "perl -T"."""

import json
import os
import shlex
from pathlib import Path

from lab.block import BlockDevice
from lab.waiting import wait_until

HERE = Path(__file__).with_name("proxmox")
# Directories with Proxmox's own modules can take the stand-ins' place.
LIBRARIES = os.environ.get("RBDMA_PROXMOX_LIBS", str(HERE)).split(":")


class Node:
    def __init__(self, host, migrated_from=""):
        self.host = host
        self._environment = ["env", f"PVE_MIGRATED_FROM={migrated_from}"]

    def run(self, *call, **options):
        includes = [f"-I/outside{path}" for path in LIBRARIES]
        return self.host.run(shlex.join([
            *self._environment, "perl", "-T", *includes,
            f"/outside{HERE}/node.pl", json.dumps(call)]),
            timeout=180, **options)

    def __call__(self, *call):
        values, = self.run(*call).json()
        return values[0] if len(values) == 1 else values

    def refuses(self, message, *call):
        result = self.run(*call, check=False)
        assert result.status and message in result.stderr, result

    def status(self):
        """pvestatd, too, asks again if the server was slow."""
        def ask():
            result = self.run("status", {}, check=False)
            if "took too long" in result.stderr:
                return None
            assert result.status == 0, result
            return result.json()[0]

        return wait_until(ask, "the storage to be active", 180)

    def activate(self, volume, snapshot=None):
        self("activate_volume", volume, snapshot, {})
        return BlockDevice(self.host, self("path", volume, snapshot)[0])


def set_cluster(hosts, guests, offline=()):
    """Tells the hosts each guest's node, and which nodes are online."""
    state = {"guests": guests, "online": {
        host.name: int(host.name not in offline) for host in hosts}}
    for host in hosts:
        host.put("/tmp/cluster.json", json.dumps(state))
