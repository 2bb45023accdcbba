# SPDX-License-Identifier: GPL-2.0
"""The torture on a failover pair. It takes the place of Pacemaker, and gives
the commands that the resource agent gives."""

from lab.block import MIB, BlockDevice
from lab.product import Export
from lab.storage import VolatileDisk
from lab.waiting import in_parallel

from . import blocks, faults, operator_faults
from .faults import SERVER_POWER, Fault
from .rig import LEASE, OPTIONS, VOLUMES, Rig, Volume
from .workload import SIZE

DIR = "/mnt/state"


def add_disks(lab):
    """Call it before the guests boot."""
    lab.shared_disk(16 * MIB)
    for _ in VOLUMES:
        lab.shared_disk(SIZE * blocks.BLOCK)


def shared(server, number):
    """The first is for the state. They follow a server's six data disks."""
    disk = BlockDevice(server, f"/dev/vd{chr(ord('h') + number)}")
    disk.stored = lambda offset, length: (
        server.shared_disks[number].read_bytes()[offset:offset + length])
    return disk


class SharedVolume(Volume):
    """Each server has a volatile cache of its own above the shared disk."""

    def make_backing(self, server):
        self.medium = self.backing = VolatileDisk(
            server, self.index, shared(server, 1 + self.index))

    @property
    def device(self):
        return self.backing.path


class Takeover(Fault):
    def __init__(self, random, writers):
        self.exclusive = {SERVER_POWER}

    def run(self, rig):
        with rig.config.exclusive():
            old = rig.server
            new, = set(rig.lab.servers) - {old}
            self.prepare(rig)
            with rig.power[old].exclusive():
                self.end(rig, old)
                rig.check_stored()
                rig.server = new
                rig.attach(new)
                rig.term = int(new.rbdma("pair", "start", DIR, "--term",
                                         rig.term).stdout)
                if not old.powered():
                    old.boot()

    def prepare(self, rig):
        faults.leave_writes_unflushed(rig, 1)


class ServerDies(Takeover):
    kind = "failover to the standby"

    def end(self, rig, old):
        old.power_cut()
        faults.lose_caches(rig)


class PlannedSwitch(Takeover):
    kind = "planned switch"

    def end(self, rig, old):
        rig.term = int(old.rbdma("pair", "stop", DIR).stdout)
        for volume in rig.volumes:
            rig.tell(volume, "close")
            old.run(volume.backing.detach_script())
        old.run(f"umount {DIR}")


ROUND = {
    ServerDies: 4,
    faults.HostPowerCut: 1,
    faults.Handover: 5,
    PlannedSwitch: 4,
    faults.Failover: 2,
    faults.CablePull: 8,
    faults.Loss: 6,
    faults.Delay: 4,
    faults.HostDeviceRemoval: 2,
    faults.ServerDeviceRemoval: 2,
    operator_faults.ForcedUnmap: 2,
    operator_faults.RefusedFailover: 2,
    operator_faults.StopAndStart: 2,
    operator_faults.Fence: 3,
    operator_faults.RemoveAndAdd: 2,
    faults.CutOffHandover: 1,
}


class PairRig(Rig):
    term = 0

    def attach(self, server):
        server.run("\n".join([
            f"mkdir -p {DIR}; mount {shared(server, 0)} {DIR}",
            *(VolatileDisk(server, volume, shared(server, 1 + volume))
              .attach_script() for volume in VOLUMES)]))

    def connect(self):
        first, second = self.lab.servers
        second.run("mkdir -p /etc/modprobe.d\n"
                   f"echo options rbdma_server lease={LEASE} >{OPTIONS}; sync")
        in_parallel(lambda guest: guest.start_daemon(), self.lab.guests)
        first.run(f"mkfs.ext4 -q {shared(first, 0)}")
        self.attach(first)
        for host in self.lab.hosts:
            own, other = (cable.server.endpoint for cable in host.cables)
            first.listen(own)
            first.rbdma("listen", "add", other, "--on", second.name)
            host.rbdma("server", "add", "nas", "--token-file", "-", "--path",
                       own, "--path", other, input=first.add_host(host.name))
        first.rbdma("state", "move", DIR)
        for server in first, second:
            server.rbdma("pair", "join")

    def make_volume(self, index):
        volume = SharedVolume(self.server, index)
        volume.export = Export(self.server, volume.export.name, volume.backing,
                               "nas")
        return volume

    def paths_are_up(self, paths):
        return paths[self.lab.servers.index(self.server)]["queues"]

    def clean(self):
        self.lab.check_consoles()
