# SPDX-License-Identifier: GPL-2.0
"""Pacemaker restarts a libvirt domain on the other host."""

import pytest

from hypervisors.test_libvirt_takeover import DOMAIN, virsh
from hypervisors.vm import start_libvirtd
from lab import manual
from lab.helpers import BLOCK, block, shorten_lease
from lab.qemu import Model
from lab.topology import Triangle
from lab.waiting import in_parallel, wait_until

from . import cluster, site


@pytest.fixture
def triangle():
    with Triangle(Model(cpus=1, slub_debug=False)) as lab:
        yield lab


def prepare(host):
    start_libvirtd(host, kvm=False)
    # The usual agent finds the name only on a line of its own.
    host.put("/etc/libvirt/vm100.xml",
             DOMAIN.replace(">vm</name>", ">vm100</name>\n"))


@pytest.mark.slow
def test_domain_fails_over_with_no_map(triangle, watch):
    watch(triangle)
    server, *hosts = triangle.guests
    cluster.add_to_image(triangle)
    triangle.prepare(triangle.guests, "rxe")
    in_parallel(lambda guest: guest.start_daemon(), triangle.guests)
    for host in hosts:
        host.connect(server)
    export = server.export(server.data_disk(4 << 20))
    shorten_lease(server)
    in_parallel(prepare, hosts)
    nodes = cluster.Cluster(triangle.cables[2].server, triangle.cables[2].host)
    nodes.start()
    manual.follow({"pve1": hosts[0]},
                  manual.commands("pair", "VMs under Pacemaker"))
    nodes.settle(hosts[0])
    old, new = sorted(hosts, key=lambda host: host.name != nodes.place(
        hosts[0], "vm100"))
    assert site.writers(server, "vm100") == ([old.name], None)
    old.map(export).write(0, block("A"))

    nodes.switch.works.clear()
    old.power_cut()
    wait_until(lambda: nodes.switch.requests, "a request to fence", 300)
    by_hand = virsh(new, "create /etc/libvirt/vm100.xml", check=False)
    assert by_hand.status and old.name in by_hand.stderr, by_hand

    nodes.switch.works.set()
    wait_until(lambda: nodes.place(new, "vm100") == new.name, "the VM", 400)
    assert site.writers(server, "vm100") == ([new.name], None)
    assert new.map(export).read(0, BLOCK) == block("A")
