# SPDX-License-Identifier: GPL-2.0
"""The torture on real zvols, where ZFS's commits retire the replay logs."""

import signal

from lab.block import MIB
from lab.waiting import in_parallel
from lab.zfs import Pool, waits_for_commits

from . import blocks, faults, schedule, storage_faults
from .faults import SERVER_POWER, Fault, export_of, outage
from .rig import HOLDING, OPTIONS, VOLUMES, Rig, Volume
from .workload import SIZE

ZVOLS = [volume for volume in VOLUMES if volume != HOLDING]
SYNC_DISABLED = 1


class Zvol(Volume):
    def __init__(self, pool, index):
        self._pool = pool
        super().__init__(pool.guest, index)

    def make_backing(self, server):
        sync = "disabled" if self.index == SYNC_DISABLED else "standard"
        self.backing = self._pool.zvol(f"vm{self.index}", SIZE * blocks.BLOCK,
                                       f"-s -o sync={sync}")

    def stored(self):
        """Only after a power cut is this no more than what was durable."""
        return self.backing.read(0, SIZE * blocks.BLOCK)


class PoolStall(Fault):
    """The pool's disk holds a write, and with it a commit or a flush."""

    kind = "pool stall"
    shared = {SERVER_POWER}

    def __init__(self, random, writers):
        self.seconds = outage(random)
        self.exclusive = {"pool"}

    def run(self, rig):
        rig.pool.medium.hold_next_write()
        rig.threads.sleep(self.seconds)
        rig.pool.medium.resume()


class DaemonAway(Fault):
    """rbdmad is killed or frozen, so nobody reports commits for a while."""

    kind = "rbdmad away"

    def __init__(self, random, writers):
        self.killed = random.choice([False, True])
        self.seconds = outage(random)
        self.exclusive = {SERVER_POWER}.union(*map(export_of, VOLUMES))

    def run(self, rig):
        server = rig.server
        if self.killed:
            server.stop_daemon()
        else:
            server.daemon.kill(signal.SIGSTOP)
        rig.threads.sleep(self.seconds)
        if self.killed:
            server.start_daemon()
        else:
            server.daemon.kill(signal.SIGCONT)


class SyncChange(Fault):
    """The sync property changes under a zvol that is in use."""

    kind = "sync property changed"
    # A power cut before rbdmad has acted on the change fails the disks.
    shared = {SERVER_POWER}

    def __init__(self, random, writers):
        self.volume = random.choice(ZVOLS)
        self.exclusive = export_of(self.volume)

    def run(self, rig):
        volume = rig.volumes[self.volume]
        dataset = volume.backing.dataset
        disable = not waits_for_commits(volume.export)
        rig.server.run(f"zfs set sync={'disabled' if disable else 'standard'} "
                       f"{dataset}", timeout=120)
        rig.threads.until(lambda: waits_for_commits(volume.export) == disable,
                          f"{dataset} to be opened again", interval=0.3)
        volume.writer.wait(volume.writer.start("flush"))


# A zvol can be neither suspended nor exchanged, and power cuts matter most.
ROUND = {**{kind: count for kind, count in schedule.ROUND.items()
            if kind not in (faults.Stall, storage_faults.Swap)},
         faults.ServerPowerCut: 4, PoolStall: 3, DaemonAway: 3, SyncChange: 3}


class ZfsRig(Rig):
    def start(self):
        # The load is light, so the logs have to be small for it to fill them.
        in_parallel(lambda host: host.run(
            "mkdir -p /etc/modprobe.d\n"
            f"echo options rbdma log_disk_mib=1 log_seconds=1 >{OPTIONS}\n"
            "sync"), self.hosts)
        self.pool = Pool(self.server, 512 * MIB)
        super().start()

    def make_volume(self, index):
        if index in ZVOLS:
            return Zvol(self.pool, index)
        return super().make_volume(index)
