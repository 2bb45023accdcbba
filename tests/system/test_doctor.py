# SPDX-License-Identifier: GPL-2.0
"""doctor finds each fault that the lab can have, and its fix mends it."""

import re

import pytest

from lab.helpers import fio, wait_for_paths
from lab.waiting import wait_until

from doctor import findings, finds, is_well

pytestmark = pytest.mark.one_transport


def test_doctor_is_quiet_until_something_breaks(server, host):
    export = server.export(server.loop_disk())
    host.map(export)
    assert is_well(server) and is_well(host)
    assert "ok       paths" in host.rbdma("doctor").stdout

    server.run("chmod 644 /etc/rbdma/hosts/pve1.key")
    server.run(finds(server, "keys", "pve1.key").split(",")[0])
    assert is_well(server)


@pytest.mark.slow
def test_service_config_and_keys(server, host):
    host.stop_daemon()
    assert "systemctl" in finds(host, "config", "rbdmad is not running")
    host.start_daemon()
    host.run("cd /etc/rbdma; cp host.conf /tmp; echo 'a = b' >>host.conf")
    finds(host, "config", "host.conf:")
    host.run("cp /tmp/host.conf /etc/rbdma")

    server.rbdma("host", "rekey", host.name)
    finds(server, "keys", "yet to use its new key", "warning")
    server.run("rm /etc/rbdma/hosts/pve1.key")
    token = server.run(finds(server, "keys", "pve1.key")).stdout
    assert "rbdma host token" in finds(host, "paths", "key")
    host.rbdma("server", "set", "nas", "--token-file", "-", input=token)
    assert is_well(server) and is_well(host)


@pytest.mark.slow
@pytest.mark.spoils_guests
@pytest.mark.verbs
def test_cables_addresses_and_cards(server, host):
    cable = host.cables[0]
    cable.pull()
    finds(server, "ports", "eth0 has no link")
    assert "cable" in finds(host, "paths", cable.server.address)
    cable.plug()

    server.run(f"ip address del {cable.server.address}/28 dev eth0")
    finds(server, "addresses", "no interface has the address")
    host.run(f"ip address del {cable.host.address}/28 dev eth0")
    finds(host, "addresses", "no route")
    for guest in server, host:
        guest.configure_network()

    host.run("ip address add 192.0.2.9/28 dev eth1")
    host.run(finds(host, "arp", "eth0 and eth1").split(" (")[0])
    assert "arp" not in [each["check"] for each in findings(host)]
    host.run("ip address del 192.0.2.9/28 dev eth1")

    for guest in server, host:
        for port in guest.ports:
            port.delete_device()
        finds(guest, "cards", "no RDMA device")
        guest.run(re.search("'(rbdma .*)'", finds(
            guest, "addresses", "eth0, which has no RDMA device"))[1])
    wait_for_paths(host, "active")
    assert is_well(server) and is_well(host)


@pytest.mark.slow
@pytest.mark.spoils_guests
@pytest.mark.verbs
def test_mtus_and_lost_packets(server, host):
    disk = host.map(server.export(server.null_disk()))
    cable = host.cables[0]
    with cable.server.dropping_large_packets():
        assert "MTU of 4200" in finds(host, "paths", "MTU")

    server.run("ip link set eth0 mtu 1500")
    assert "MTU of 4200" in finds(host, "paths", "MTU")
    server.configure_network()
    wait_until(lambda: is_well(host))

    cable.server.netem("loss 5%")
    fio(disk, "--rw=read --bs=16k --size=2M --iodepth=8")
    cable.mend()
    assert "--tos" in finds(host, "loss", "lost packets", "warning")


@pytest.mark.slow
@pytest.mark.spoils_guests
def test_modules_for_the_next_boot(server):
    server.run("touch /boot/vmlinuz-$(uname -r)")
    assert is_well(server)
    server.run("touch /boot/vmlinuz-99.1-amd64")
    assert "dkms install" in finds(server, "next-kernel", "99.1-amd64")
    server.run("echo 1 >/sys/module/module/parameters/sig_enforce")
    assert "mokutil" in finds(server, "signing", "not signed")


@pytest.mark.slow
def test_backing_devices(server):
    disk, gone = server.data_disk(), server.loop_disk()
    server.export(disk)
    disk.sysfs("queue/write_cache", "write through")
    server.run(finds(server, "backing", "send it no flushes"))

    export = server.export(gone)
    server.rbdma("export", "stop", export.name)
    gone.detach()
    server.rbdma("export", "start", export.name, "--force")
    finds(server, "backing", "not set up yet")
    gone.attach()
    wait_until(lambda: is_well(server))
