# SPDX-License-Identifier: GPL-2.0
"""A real VM under libvirt and KVM, through all that can happen to it."""

import pytest

from lab.block import MIB
from lab.helpers import (checksum, keep_writes_unflushed, problems,
                         shorten_lease, status)
from lab.qemu import Model
from lab.topology import Triangle
from lab.waiting import in_parallel, wait_until

from .pools import hand_over
from .vm import BALLAST, Image, Vm, start_libvirtd

pytestmark = pytest.mark.slow


class Cluster:
    """Two hosts with libvirtd, and a VM that runs on the first."""

    def __init__(self, lab, directory):
        self.server, *self.hosts = lab.guests
        self.link = lab.cables[2]
        lab.prepare(lab.guests, "rxe")
        in_parallel(lambda guest: guest.start_daemon(), lab.guests)
        for host in self.hosts:
            host.connect(self.server)
        zpool = hand_over(self.server, self.hosts, "flash")
        in_parallel(start_libvirtd, self.hosts)

        host = self.hosts[0]
        self.image = Image(lab, directory)
        host.rbdma("volume", "create", "nas/vm100", "32M")
        disk = host.map("nas/vm100")
        host.run(f"dd if=/outside{self.image.disk} of={disk} bs=1M oflag=direct"
                 " conv=sparse", timeout=120)
        disk.unmap()
        self.zvol = zpool.find("flash/vm100")
        self.vm = Vm(self.image, "vm100")
        in_parallel(self.vm.define, self.hosts)
        self.vm.virsh(host, "start")
        self.vm.wait_for_a_lap(host)

    def writers(self):
        export, *_ = status(self.server)["exports"]
        return export["writers"], export["successor"]

    def migration(self, source):
        address = (self.link.host if source is self.hosts[0] else
                   self.link.server).address
        return source.start(
            f"virsh -c qemu:///system migrate vm100 --live --auto-converge "
            f"qemu+tcp://{address}/system tcp://{address}")


def server_loses_power(cluster, vm, pve1, pve2):
    server = cluster.server
    keep_writes_unflushed(pve1)
    server.run("echo 3600 >/sys/module/zfs/parameters/zfs_txg_timeout; sync")
    # In the middle of a lap, where some writes are unflushed.
    wait_until(lambda: 8 <= vm.last(pve1) % 64 <= 24, "unflushed writes", 120)
    server.power_cut()
    server.boot()
    vm.wait_for_a_lap(pve1)
    assert "replayed" in pve1.console.text()


def disk_grows_and_is_trimmed(cluster, vm, pve1, pve2):
    pve1.rbdma("volume", "resize", "nas/vm100", "48M")
    vm.virsh(pve1, "blockresize", "vda 48M")
    wait_until(lambda: vm.ask(pve1, "blockdev --getsize64 /dev/vda") ==
               str(48 * MIB), "the VM to see the size", 120)

    before = cluster.zvol.referenced()
    assert vm.ask(pve1, "rm /ballast; sync; fstrim / && echo ok") == "ok"
    wait_until(lambda: cluster.zvol.referenced() < before - BALLAST * 3 // 4,
               "the pool to have the space")


def clone_boots(cluster, vm, pve1, pve2):
    last = vm.last(pve1)
    pve2.run("rbdma volume snapshot nas/vm100@s; "
             "rbdma volume clone nas/vm100@s vm101", timeout=120)
    clone = Vm(cluster.image, "vm101")
    clone.define(pve2)
    clone.virsh(pve2, "start")
    clone.wait_for_a_lap(pve2)
    assert clone.last(pve2, "found") >= last
    clone.virsh(pve2, "destroy")


def second_start_is_refused(cluster, vm, pve1, pve2):
    result = vm.virsh(pve2, "start", check=False)
    assert result.status and "being written by pve1" in result.stderr, result
    assert status(pve2)["disks"] == []


def migration_is_cancelled(cluster, vm, pve1, pve2):
    vm.virsh(pve1, "migrate-setspeed", 1)
    job = cluster.migration(pve1)
    wait_until(lambda: "Data processed" in vm.virsh(pve1, "domjobinfo").stdout,
               "the migration to run", 300)
    assert cluster.writers() == (["pve1"], "pve2")
    vm.virsh(pve1, "domjobabort")
    assert job.wait(check=False, timeout=300).status
    assert cluster.writers() == (["pve1"], None)
    vm.wait_for_a_lap(pve1)


def vm_migrates_and_returns(cluster, vm, pve1, pve2):
    for source, target in (pve1, pve2), (pve2, pve1):
        vm.virsh(source, "migrate-setspeed", 1000)
        cluster.migration(source).wait(timeout=600)
        vm.wait_for_a_lap(target, after=vm.last(source))
        assert cluster.writers() == ([target.name], None)
        assert status(source)["disks"] == []


def host_is_cut_off(cluster, vm, pve1, pve2):
    shorten_lease(cluster.server)
    pve1.cables[0].cut()
    # While the server still hears the writer, a failover is refused.
    wait_until(lambda: "pve1, which is not connected" in problems(
        cluster.server), "the server to miss pve1")
    last = vm.last(pve1)
    pve2.map("nas/vm100", "--failover")
    vm.virsh(pve2, "start")
    wait_until(lambda: vm.last(pve2, "found") >= last, "every write", 300)
    vm.wait_for_a_lap(pve2, after=last)
    vm.virsh(pve2, "suspend")
    before = checksum(cluster.zvol)
    pve1.cables[0].mend()
    wait_until(lambda: "I/O error" in vm.virsh(
        pve1, "domstate", "--reason").stdout, "the old VM to be stopped", 120)
    assert checksum(cluster.zvol) == before
    vm.virsh(pve1, "destroy")
    assert status(pve1)["disks"] == []
    vm.virsh(pve2, "resume")
    vm.wait_for_a_lap(pve2)


@pytest.fixture
def triangle():
    with Triangle(Model(nested=True, slub_debug=False)) as lab:
        yield lab


def test_life_of_a_vm(triangle, watch, tmp_path):
    """One test, since under emulation the cluster takes minutes to start."""
    watch(triangle)
    cluster = Cluster(triangle, tmp_path)
    for event in (server_loses_power, disk_grows_and_is_trimmed, clone_boots,
                  second_start_is_refused, migration_is_cancelled,
                  vm_migrates_and_returns, host_is_cut_off):
        event(cluster, cluster.vm, *cluster.hosts)
