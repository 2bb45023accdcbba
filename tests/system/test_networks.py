# SPDX-License-Identifier: GPL-2.0
"""TCP paths on the networks that hypervisors have, and across restarts."""

import pytest

from lab.helpers import Load, status, wait_for_paths
from lab.waiting import in_parallel, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.bare, pytest.mark.spoils_guests,
              pytest.mark.over("tcp")]

SERVER = "198.51.100.1", "2001:db8:100::1"
HOST = "198.51.100.2", "2001:db8:100::2"
ROUTED = "203.0.113.2", "2001:db8:200::2"
ROUTER = "203.0.113.1", "2001:db8:200::1"

# As on Proxmox: a bridge on a VLAN on a bond of both NICs. They take a NIC's
# MAC address, as guests from one image would make up the same one. No switch
# joins the two cables, so both bonds have to prefer the same cable.
STACK_UP = """
mac=$(cat /sys/class/net/eth0/address)
ip link add bond0 address $mac type bond mode active-backup miimon 100
for nic in eth0 eth1; do
    ip link set $nic down; ip address flush dev $nic
    ip link set $nic master bond0
done
ip link set bond0 type bond primary eth0
ip link add link bond0 name bond0.10 type vlan id 10
ip link add vmbr0 address $mac type bridge
ip link set bond0.10 master vmbr0
for link in bond0 bond0.10 vmbr0; do ip link set $link up; done
"""
STACK_DOWN = "ip link delete vmbr0; ip link delete bond0"


def assign(interface, addresses, options=""):
    return "".join(f"ip {options} address add {address}/{length} "
                   f"dev {interface} {'nodad' if ':' in address else ''}\n"
                   for address, length in zip(addresses, (24, 64)))


def connect_over_both_families(server, host):
    in_parallel(lambda guest: guest.start_daemon(), (server, host))
    for address in SERVER:
        server.rbdma("listen", "add", address)
    host.rbdma("server", "add", "nas", "--token-file", "-",
               input=server.add_host(host.name))
    wait_for_paths(host, "active", "active")
    return host.map(server.export(server.data_disk()))


def test_bridge_on_vlan_on_bond_through_restarts(server, host):
    scripts = {server: STACK_UP + assign("vmbr0", SERVER),
               host: STACK_UP + assign("vmbr0", HOST)}
    in_parallel(lambda guest: guest.run(scripts[guest]), (server, host))

    def listeners():
        return {row["state"] for row in status(server)["listeners"]}

    with Load(connect_over_both_families(server, host)) as load:
        for end in host.cables[0].server, host.cables[0].host:
            end.pull_without_warning()
        load.wait_for_progress(200)
        host.cables[0].host.restore_carrier()
        host.cables[0].server.restore_carrier()

        for guest in server, host:
            guest.run(STACK_DOWN)
            wait_for_paths(host, "down", "down")
            if guest is server:
                wait_until(lambda: listeners() == {"down"})
            guest.run(scripts[guest])
            wait_for_paths(host, "active", "active")
            load.wait_for_progress()
    assert listeners() == {"up"}


def test_through_a_router_with_a_smaller_mtu(server, host):
    """The router is a network namespace in the host, with the host's NIC."""
    server.run(assign("eth0", SERVER) + "".join(
        f"ip route add {address} via {via}\n"
        for address, via in zip(ROUTED, HOST)))
    host.run("ip netns add router; ip link set eth0 netns router\n"
             "ip link add lan type veth peer name lan netns router\n"
             "ip link set lan mtu 1400 up\n"
             "ip -n router link set lan mtu 1400 up\n"
             "ip -n router link set eth0 up\n"
             "ip netns exec router sysctl -q net.ipv4.ip_forward=1 "
             "net.ipv6.conf.all.forwarding=1\n" +
             assign("eth0", HOST, "-n router") +
             assign("lan", ROUTER, "-n router") + assign("lan", ROUTED) +
             "".join(f"ip route add {address} via {via}\n"
                     for address, via in zip(SERVER, ROUTER)))

    with Load(connect_over_both_families(server, host)) as load:
        load.wait_for_progress(200)
        host.run("ip -n router link set eth0 down")
        wait_for_paths(host, "down", "down")
        host.run("ip -n router address flush dev eth0\n"
                 "ip -n router link set eth0 up\n" +
                 assign("eth0", HOST, "-n router"))
        wait_for_paths(host, "active", "active")
        load.wait_for_progress()
    # The lab cleans up through this NIC.
    host.run("ip -n router link set eth0 netns 1")
