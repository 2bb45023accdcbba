# SPDX-License-Identifier: GPL-2.0
"""A pair under Pacemaker, set up by the commands of pair.rst."""

import re
import textwrap

from hypervisors.pools import volume
from lab import manual
from lab.block import MIB
from lab.waiting import in_parallel, wait_until
from lab.zfs import load_script

from . import cluster, site

RESOURCE = """resource r0 {{
{settings}
volume 0 {{ device /dev/drbd0; disk /dev/vdb; meta-disk internal; }}
volume 1 {{ device /dev/drbd1; disk /dev/vdc; meta-disk internal; }}
on nas1 {{ address {first}:7789; }}
on nas2 {{ address {second}:7789; }}
}}
"""


class Pair:
    """It serves the volume vm100 and the LUN "lun", to two hosts."""

    def __init__(self, lab, layout):
        self.lab, self._layout = lab, layout
        self.first, self.second = lab.servers
        self.host, self.host2 = lab.hosts
        self.cluster = cluster.Cluster(lab.interlink.server, lab.interlink.host)
        self._guests = {guest.name: guest for guest in lab.guests}
        cluster.add_to_image(lab)
        if layout == "shared disks":
            pool, lun = (lab.shared_disk(size * MIB) for size in (512, 32))
        site.start(lab, hosts=2)
        in_parallel(lambda server: server.run(load_script(), timeout=300),
                    lab.servers)
        if layout == "DRBD":
            pool, lun = self._make_drbd()
        self.first.run(f"{site.ZPOOL} -m none tank {pool}\n"
                       "zfs create tank/vms\n"
                       "rbdma pool add flash tank/vms --allow @cluster\n"
                       f"rbdma export add lun {lun} --allow @cluster",
                       timeout=300)
        if layout == "shared disks":
            self.second.run(f"blockdev --rereadpt {pool}")
        volume(self.host, "create nas/vm100 32M")
        self.cluster.start()

    def _make_drbd(self):
        settings = re.search(r"^  net {.*?^  }",
                             manual.section("pair", "On DRBD"),
                             re.MULTILINE | re.DOTALL)[0]
        cable = self.lab.interlink
        for server in self.lab.servers:
            for size in 512, 32:
                server.data_disk(size * MIB)
            server.run("mkdir -p /var/lib/drbd; cat >/etc/drbd.conf; sync\n"
                       "modprobe drbd; drbdadm create-md r0; drbdadm up r0",
                       input="global { usage-count no; }\n" + RESOURCE.format(
                           settings=textwrap.dedent(settings),
                           first=cable.server.address,
                           second=cable.host.address), timeout=120)
        self.first.run("drbdadm wait-connect r0\n"
                       "drbdadm new-current-uuid --clear-bitmap r0/0\n"
                       "drbdadm new-current-uuid --clear-bitmap r0/1\n"
                       "drbdadm primary r0", timeout=120)
        return "/dev/drbd0", "/dev/drbd1"

    def follow(self, title, part=slice(None)):
        manual.follow(self._guests, manual.commands("pair", title)[part])

    def join(self):
        self.follow("Prepare the server")
        site.add_second_path(self.lab, self.host2)
        self.follow(f"On {self._layout}")
        self.cluster.settle(self.first)
        assert self.cluster.place(self.first, "nas") == self.first.name

    def other(self, server):
        return self.second if server is self.first else self.first

    def wait_until_active(self, server):
        site.wait_until_served_by(self.host2, server, timeout=600)
        self.cluster.settle(server)

    def bring_back(self, server):
        """Boots a machine that was fenced, which becomes the standby."""
        active = self.other(server)
        server.boot()
        server.run(f"{load_script()}mkdir -p /var/lib/drbd", timeout=300)
        self.cluster.join(server)
        self.cluster.wait_until_online(active)
        self._wait_until_redundant(active)

    def _wait_until_redundant(self, active):
        """While DRBD catches up, the standby has no data to take over with."""
        self.cluster.settle(active)
        if self._layout == "DRBD":
            wait_until(lambda: active.get("/proc/drbd").count(
                b"UpToDate/UpToDate") == 2, "DRBD to catch up", 600)
            wait_until(lambda: "drbd-fence-by-handler" not in active.run(
                "cibadmin -Q -o constraints").stdout, "DRBD's ban to end", 120)

    def switch(self, old):
        """This is "pcs node standby", without the time that pcs takes."""
        old.run(f"crm_standby --node {old.name} --update on")
        self.wait_until_active(self.other(old))
        old.run(f"crm_standby --node {old.name} --delete")
        self._wait_until_redundant(self.other(old))
