# SPDX-License-Identifier: GPL-2.0
"""A real Ceph cluster in one guest, and gateways as ceph.rst sets them up."""

import uuid
from pathlib import Path

from lab import manual
from lab.helpers import keep_writes_unflushed
from lab.image import KERNEL, run
from lab.paths import TOP
from lab.waiting import in_parallel, wait_until

from . import site

PORTS = {"a": 7471, "b": 7481}
CONFIG = """[global]
fsid = {fsid}
mon_host = {address}
mon_initial_members = a
public_addr = {address}
log_to_file = false
mon_cluster_log_to_file = false
osd_pool_default_size = 1
osd_pool_default_pg_num = 4
osd_pool_default_pg_autoscale_mode = off
osd_crush_chooseleaf_type = 0
mon_data = /state/mon
mgr_data = /state/mgr
mgr_module_path = /state/modules
mgr_initial_modules =
osd_data = /state/osd
osd_op_num_shards = 1
osd_mon_report_interval = 2
bluestore_block_size = 2G
bluestore_cache_autotune = false
bluestore_cache_size = 32M
"""


def add_to_image(lab):
    lab.image.add_tree(run(TOP / "scripts/lab-ceph", KERNEL).strip())
    run("cp", Path(__file__).with_name("inside") / "start-ceph",
        lab.image.stage / "usr/sbin")


def cable_of(gateway):
    """Its cable to Ceph."""
    return gateway.lab.ceph.cables[gateway.lab.servers.index(gateway)]


def add_route(gateway):
    """Call it after each boot."""
    gateway.run(f"ip route add default via {cable_of(gateway).host.address}")


def follow(lab, title, change=lambda text: text):
    manual.follow({guest.name: guest for guest in lab.guests},
                  [(change(name), change(command))
                   for name, command in manual.commands("ceph", title)])


def start(lab, gateways):
    lab.prepare([*gateways, *lab.hosts, lab.ceph], "rxe")
    config = CONFIG.format(fsid=uuid.uuid4(), address=lab.ceph.ports[0].address)
    lab.ceph.run("sysctl -q net.ipv4.ip_forward=1\n"
                 "mkdir /etc/ceph; cat >/etc/ceph/ceph.conf\n"
                 "start-ceph >/dev/console 2>&1", input=config, timeout=600)
    follow(lab, "Give the gateways a key")
    for gateway in gateways:
        add_route(gateway)
        gateway.run("mkdir /etc/ceph")
        gateway.put("/etc/ceph/ceph.conf", config)
        gateway.put("/etc/ceph/ceph.client.rbdma.keyring",
                    lab.ceph.get("/tmp/ceph.client.rbdma.keyring"))
    in_parallel(lambda guest: guest.start_daemon(), [*gateways, *lab.hosts])
    keep_writes_unflushed(lab.hosts[0])


def endpoint_of(gateway, name):
    cable = gateway.lab.hosts[0].cables[gateway.lab.servers.index(gateway)]
    return f"{cable.server.address}:{PORTS[name]}"


def make_server(gateway, name):
    host, address = gateway.lab.hosts[0], endpoint_of(gateway, name)
    gateway.listen(address)
    host.rbdma("server", "add", name, "--token-file", "-", "--path", address,
               input=gateway.add_host(host.name, "--group", "cluster"))


def wait_until_served_by(gateway, name, timeout=300):
    host, address = gateway.lab.hosts[0], endpoint_of(gateway, name)
    wait_until(lambda: [
        path["destination"] for path in site.paths(host)
        if (path["server"], path["state"]) == (name, "active")] == [address],
        f"{name} to be on {gateway.name}", timeout)
