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
    """A node's use of one storage, whose options are those of storage.cfg."""

    def __init__(self, host, migrated_from="", pool="flash", options=None):
        self.host = host
        self._environment = ["env", f"PVE_MIGRATED_FROM={migrated_from}"]
        self._storage = {"server": "nas", "pool": pool, **(options or {})}

    def begin(self, *calls):
        """Makes the calls in one process, as a task does. Returns its Job."""
        includes = [f"-I/outside{path}" for path in LIBRARIES]
        return self.host.start(shlex.join([
            *self._environment, "perl", "-T", *includes,
            f"/outside{HERE}/node.pl",
            *map(json.dumps, (self._storage, *calls))]))

    def run(self, *call, check=True):
        return self.begin(call).wait(check, 180)

    def task(self, *calls):
        """Returns the result of each call."""
        return results(self.begin(*calls))

    def __call__(self, *call):
        return self.task(call)[0]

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
        _, path = self.task(("activate_volume", volume, snapshot, {}),
                            ("path", volume, snapshot))
        return BlockDevice(self.host, path[0])


def results(job):
    lists = json.loads(job.wait(timeout=300).stdout.splitlines()[-1])
    return [values[0] if len(values) == 1 else values for values in lists]


def activations(*volumes):
    return [("activate_volume", volume, None, {}) for volume in volumes]


def deactivations(*volumes):
    return [("deactivate_volume", volume, None, {}) for volume in volumes]


def set_cluster(hosts, guests, offline=()):
    """Tells the hosts each guest's node, and which nodes are online."""
    state = {"guests": guests, "online": {
        host.name: int(host.name not in offline) for host in hosts}}
    for host in hosts:
        host.put("/tmp/cluster.json", json.dumps(state))


def set_config(host, vmid, text):
    """Stores the config of a VM on that host, where only that host sees it."""
    directory = f"/etc/pve/nodes/{host.name}/qemu-server"
    host.run(f"mkdir -p {directory}; cat >{directory}/{vmid}.conf", input=text)


def set_age(host, volume, when):
    """Makes it seem that the volume was mapped then, as in "-90 sec"."""
    host.run(f"udevadm settle; touch -h -d '{when}' /dev/rbdma/nas/{volume}")
