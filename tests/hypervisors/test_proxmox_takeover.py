# SPDX-License-Identifier: GPL-2.0
"""The plugin takes a disk only for a migration, or after HA's fence."""

import pytest

from lab.block import MIB, BlockDevice
from lab.helpers import BLOCK, block, exists, shorten_lease, status
from lab.waiting import wait_until

from .node import Node, set_cluster

pytestmark = pytest.mark.one_transport


def running_vm(server, hosts, vmid):
    """On the first host. Returns its volume's name, and its disk."""
    set_cluster(hosts, {vmid: "pve1"})
    name = f"vm-{vmid}-disk-0"
    server.export(server.data_disk(4 * MIB), name=name)
    disk = Node(hosts[0]).activate(name)
    disk.write(0, block("A"))
    return name, disk


def writers(server, name):
    return server.rbdma("export", "show", name, "--json").json()["writers"]


def silent_seconds(server):
    host, = (each for each in status(server)["hosts"] if each["name"] == "pve1")
    return (host["silent_ms"] or 0) / 1000


def test_running_vm_keeps_its_disk(server, host, host2):
    name, disk = running_vm(server, (host, host2), 110)
    other = Node(host2)
    other.refuses("being written by pve1", "activate_volume", name, None, {})

    # Its node is in the cluster, and has only lost its way to the server.
    shorten_lease(server)
    host.cables[0].cut()
    wait_until(lambda: silent_seconds(server) > 6, "the lease to run out")
    other.refuses("being written by pve1", "activate_volume", name, None, {})
    host.cables[0].mend()
    disk.write(0, block("B"))


@pytest.mark.slow
def test_ha_recovery_needs_no_command(server, host, host2):
    name, disk = running_vm(server, (host, host2), 111)
    disk.flush()
    shorten_lease(server)
    set_cluster((host, host2), {111: "pve2"}, offline=["pve1"])
    host.cables[0].cut()
    wait_until(lambda: silent_seconds(server) > 6, "the lease to run out")
    recovered = Node(host2).activate(name)
    assert writers(server, name) == ["pve2"]
    assert recovered.read(0, BLOCK) == block("A")


@pytest.mark.slow
def test_start_waits_for_the_old_node_to_let_go(server, host, host2):
    name, disk = running_vm(server, (host, host2), 112)
    set_cluster((host, host2), {112: "pve2"})
    host.start(f"sleep 20; rbdma unmap nas/{name}")
    Node(host2).activate(name)
    assert writers(server, name) == ["pve2"]


def start_swtpm(host, name):
    """For an incoming migration. It stores the state that it has been sent."""
    node = Node(host, migrated_from="pve1")
    host.run("modprobe -a dm_mod loop")
    node.activate(name)
    state = BlockDevice(host, node("map_volume", name))
    swtpm = host.start(f"exec sleep 1h <{state}")
    assert state.read(0, BLOCK) == block("A")
    state.write(BLOCK, block("T"))
    state.flush()
    return swtpm, state


def stop_swtpm(host, name, swtpm, state):
    swtpm.kill()
    swtpm.wait(check=False)
    Node(host)("deactivate_volume", name, None, {})
    assert not exists(host, state)
    assert not exists(host, f"/dev/rbdma/nas/{name}")
    wait_until(lambda: not host.run("losetup -a").stdout, "the copy to go")


@pytest.mark.slow
def test_failed_migration_leaves_the_tpm_alone(server, host, host2):
    name, disk = running_vm(server, (host, host2), 113)
    swtpm, state = start_swtpm(host2, name)
    disk.write(0, block("B"))
    stop_swtpm(host2, name, swtpm, state)
    assert disk.read(0, 2 * BLOCK) == block("B") + bytes(BLOCK)


@pytest.mark.slow
@pytest.mark.spoils_guests
def test_tpm_follows_a_migration(server, host, host2, zpool):
    name, disk = running_vm(server, (host, host2), 114)
    swtpm, state = start_swtpm(host2, name)
    # However long the migration takes, its handover must not lapse.
    entry, = (each for each in status(host2)["disks"] if each["export"] == name)
    assert entry["openers"] and entry["role"] == "successor"
    Node(host2).status()
    assert writers(server, name) == ["pve1"]

    set_cluster((host, host2), {114: "pve2"})
    Node(host2).status()
    assert writers(server, name) == ["pve2"]
    Node(host)("deactivate_volume", name, None, {})
    state.write(2 * BLOCK, block("U"))
    stored = block("A") + block("T") + block("U")
    assert host.map(f"nas/{name}", "--ro").read(0, 3 * BLOCK) == stored
    Node(host2).activate(name)
    stop_swtpm(host2, name, swtpm, state)
