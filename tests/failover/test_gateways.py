# SPDX-License-Identifier: GPL-2.0
"""Two shares and a spare under real Pacemaker, set up as in ceph.rst."""

import pytest

from hypervisors.ledger import Ledger
from lab import manual
from lab.helpers import wait_until_healthy
from lab.waiting import wait_until

from . import ceph, cluster

pytestmark = pytest.mark.slow


def for_share_b(text):
    """Share b is on gw2, so there gw1 is one of the other machines."""
    for old, new in [("gw1", "gw0"), ("gw2", "gw1"), ("gw0", "gw2"),
                     (".17", ".1:7481"), (".33", ".33:7481"), ("-a", "-b"),
                     ("/srv/a", "/srv/b"), (" a ", " b ")]:
        text = text.replace(old, new)
    return text


def set_up_shares(lab):
    cluster.add_to_image(lab)
    ceph.add_to_image(lab)
    ceph.start(lab, lab.servers)
    ceph.make_server(lab.servers[0], "a")
    ceph.make_server(lab.servers[1], "b")
    ceph.follow(lab, "Serve images")
    lab.servers[1].run("rbd --id rbdma create vms/other --size 1G\n"
                       "rbdma export add other rbd://vms/other --allow pve1",
                       timeout=300)
    ceph.follow(lab, "Make a share movable")
    ceph.follow(lab, "Make a share movable", for_share_b)


def hand_to_pacemaker(lab):
    nodes = cluster.Cluster(*(ceph.cable_of(gateway).server
                              for gateway in lab.servers))
    nodes.start()
    listed = manual.commands("ceph", "Hand the shares to Pacemaker")
    second = [(name, for_share_b(command)) for name, command in listed
              if "new.xml" in command]
    manual.follow({guest.name: guest for guest in lab.servers}, listed + second)
    nodes.settle(lab.server)
    assert [nodes.place(lab.server, name) for name in "ab"] == ["gw1", "gw2"]
    return nodes


def move(nodes, name, old, new):
    old.run(f"crm_standby --node {old.name} --update on")
    ceph.wait_until_served_by(new, name, 600)
    old.run(f"crm_standby --node {old.name} --delete")
    nodes.settle(old)
    assert not old.run("ls /sys/bus/rbd/devices").stdout


def fail_over_and_back(lab, nodes, ledger):
    first, second, spare = lab.servers
    first.power_cut()
    ceph.wait_until_served_by(spare, "a", 600)
    ledger.wait_for_more()
    assert "listed 3" in lab.ceph.run("ceph osd blocklist ls 2>&1").stdout

    first.boot()
    ceph.add_route(first)
    nodes.join(first)
    nodes.wait_until_online(spare)
    nodes.settle(spare)
    move(nodes, "a", spare, first)
    ledger.wait_for_more()
    move(nodes, "b", second, spare)


def blocklist_a_gateway(lab, nodes, gateway):
    """That shuts it out of its state too, so only a restart helps."""
    def clients():
        return set(gateway.run("cat /sys/bus/rbd/devices/*/client_addr",
                               check=False).stdout.split())

    before = clients()
    for client in before:
        lab.ceph.run(f"ceph osd blocklist add {client}", timeout=300)
    wait_until(lambda: len(clients() - before) == len(before), "new maps", 600)
    nodes.settle(gateway)


def test_gateways(gateways):
    set_up_shares(gateways)
    nodes = hand_to_pacemaker(gateways)
    host = gateways.hosts[0]
    with Ledger(*map(host.map, ["a/data", "a/vm100", "b/other"]),
                pause=2) as ledger:
        fail_over_and_back(gateways, nodes, ledger)
        blocklist_a_gateway(gateways, nodes, gateways.servers[2])
    host.run("rbdma volume snapshot a/vm100@after", timeout=300)
    for guest in host, *gateways.servers:
        wait_until_healthy(guest)
