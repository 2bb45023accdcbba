# SPDX-License-Identifier: GPL-2.0
"""The guests, exports and loads that the faults act on."""

import contextlib
import itertools
import os

from lab.block import MIB
from lab.errors import CommandFailed
from lab.waiting import in_parallel

from . import blocks, load
from .checker import Checker
from .crew import Crew, Hang
from .gate import Gate
from .workload import MIXED, READS, SIZE, TICK, Workload

LEASE = 5
OPTIONS = "/etc/modprobe.d/rbdma-torture.conf"
# With every fault mended, I/O has this long to flow again.
RECOVERY = 60
MAX_CROWDING = 6
STATE = "/var/lib/rbdma"

# Exit statuses. A host is denied while it looks like a copy of its last boot.
BUSY, DENIED, UNREACHABLE, DEGRADED = range(4, 8)
TRY_AGAIN = (BUSY, DENIED, UNREACHABLE)

# The exports, by what their backing devices can do.
VOLUMES = range(4)
STALLING = (1, 2)
WRITE_THROUGH = 2
HOLDING = 3


def first_writer(volume):
    return volume % 2


class Volume:
    """An export, with its checker and the workloads on its disks."""

    def __init__(self, server, index):
        make = server.data_disk if index == HOLDING else server.volatile_disk
        self.index = index
        self.medium = self.backing = make(SIZE * blocks.BLOCK)
        if index in STALLING:
            self.backing = server.dm_disk(self.medium)
        through = index == WRITE_THROUGH
        self.settings = ("--allow", "pve1,pve2,backup:ro", "--cache",
                         "write-through" if through else "replay")
        self.export = server.export(self.backing, *self.settings)
        self.checker = Checker(self.export.name, SIZE, through)
        self.maps = itertools.count(1)
        self.writer = self.reader = None
        self.backup = bytes(SIZE * blocks.BLOCK)  # as it was last checked

    @property
    def device(self):
        """A virtio disk can have another name once it has been unplugged."""
        return self.medium.link if self.index == HOLDING else self.backing.path


class Rig:
    def __init__(self, lab, seed, history):
        self.lab, self.server, self.hosts = lab, lab.server, lab.hosts[:2]
        self.seed = seed
        self.history = history
        self.crew = Crew()
        self.power = {guest: Gate() for guest in lab.guests}
        # The server's config and modules. It is taken before the power.
        self.config = Gate()
        self.state = self.decoy = None
        self.state_full = False
        self.volumes = []
        self.loads = {}
        self.workloads = []
        self._program = load.build(lab.directory)

    def start(self):
        def start_host(host):
            self.start_load(host)
            for volume in self.volumes:
                if host is self.lab.backup:
                    self.watch(volume)
                elif host is self.hosts[first_writer(volume.index)]:
                    self.claim(volume, host)

        self.server.run("mkdir -p /etc/modprobe.d\n"
                        f"echo options rbdma_server lease={LEASE} >{OPTIONS}\n"
                        "sync")
        self.state = self.server.filesystem(STATE, 16 * MIB)
        self.decoy = self.server.data_disk(SIZE * blocks.BLOCK)
        in_parallel(lambda guest: guest.start_daemon(), self.lab.guests)
        in_parallel(lambda host: host.connect(self.server, len(host.cables)),
                    self.lab.hosts)
        self.volumes = [Volume(self.server, index) for index in VOLUMES]
        self.crew.start(self._pace)
        in_parallel(start_host, self.lab.hosts)

    def finish(self):
        for volume in self.volumes:
            writer = volume.writer
            writer.pause(seconds=RECOVERY)
            writer.wait(writer.start("flush"), seconds=RECOVERY)
            volume.reader.pause(seconds=RECOVERY)
        self.check_stored()

    def stop(self):
        self.crew.stop()
        for running in list(self.loads.values()):
            running.close()

    def start_load(self, host):
        self.loads[host] = load.Load(host, self._program, self.crew)

    def command(self, guest, function, *arguments):
        """Call a function that needs the guest to be up."""
        with self.power[guest].shared():
            function(*arguments)

    @contextlib.contextmanager
    def operating(self, alone=False):
        """The server stays up, so a command and the news of it are one step."""
        with self.config.exclusive() if alone else self.config.shared():
            with self.power[self.server].shared():
                yield

    def attempt(self, guest, *words):
        result = guest.rbdma(*words, check=False, timeout=90)
        self.history.note(" ".join(str(result).split())[:400])
        return result

    def insist(self, guest, *words, until=(0,)):
        """Repeat a command that other faults may be in the way of."""
        results = []

        def settled():
            was_full = self.state_full
            result = self.attempt(guest, *words)
            results.append(result)
            if not (result.status in (*until, *TRY_AGAIN) or was_full or
                    self.state_full):
                raise CommandFailed(result)
            return result.status in until

        try:
            self.crew.until(settled, "a command", interval=0.3)
        except Hang as hang:
            raise Hang(f"{hang}: {results[-1]}") from None
        return results[-1]

    def tell(self, volume, event, *arguments):
        self.history.tell(volume.checker, event, *arguments)

    def map(self, volume, host, *flags):
        """Return a paused workload, and whether its disk is the writer."""
        disk = self.insist(host, "map", volume.export, *flags, "--json").json()
        workload = Workload(self, volume, host, disk["device"], "--ro" in flags)
        self.workloads.append(workload)
        if disk["role"] == "writer":
            self.tell(volume, "take_over", workload.name)
        return workload, disk["role"] == "writer"

    def claim(self, volume, host):
        self.appoint(volume, self.map(volume, host)[0])

    def appoint(self, volume, workload):
        workload.sweep()
        workload.mix = MIXED
        volume.writer = workload

    def watch(self, volume):
        """The backup host maps the export, and keeps reading it."""
        reader, _ = self.map(volume, self.lab.backup, "--ro")
        reader.sweep()
        reader.mix = READS
        volume.reader = reader

    def trespass(self, volume, *flags):
        """The other host tries to take the export from its live writer."""
        host, = set(self.hosts) - {volume.writer.host}
        if not self.insist(host, "map", volume.export, *flags,
                           until=(0, BUSY)).status:
            self.tell(volume, "take_over", host.name)

    def dismiss(self, workload):
        """A program keeps trying a disk that is dead, and then closes it."""
        workload.wait(*workload.probe())
        workload.close()
        self.workloads.remove(workload)

    def retire(self, volume, workload):
        self.dismiss(workload)
        self.insist(workload.host, "unmap", volume.export)

    def map_afresh(self, volume, host):
        """Replace both of the export's disks, which have to be dead."""
        in_parallel(lambda workload: self.retire(volume, workload),
                    [volume.writer, volume.reader])
        self.watch(volume)
        self.claim(volume, host)

    def await_paths(self, host, **limit):
        def all_active():
            paths = host.rbdma("path", "ls", "--json").json()
            return all(path["state"] == "active" for path in paths)

        self.crew.until(all_active, f"the paths of {host.name}", interval=0.3,
                        **limit)

    def await_recovery(self):
        """With no fault left, every path and every disk has to work."""
        def recover(volume):
            writer, reader = volume.writer, volume.reader
            writer.pause(seconds=RECOVERY)
            reads = reader.sweep()
            writer.wait(*writer.sweep(), seconds=RECOVERY)
            reader.wait(*reads, seconds=RECOVERY)
            writer.wait(writer.start("write"), seconds=RECOVERY)
            writer.mix = MIXED

        in_parallel(lambda host: self.await_paths(host, seconds=RECOVERY),
                    self.lab.hosts)
        in_parallel(recover, self.volumes)

    def check_stored(self, volumes=None):
        """Only while nothing can change those backing devices."""
        for volume in volumes or self.volumes:
            volume.backup = volume.medium.stored(0, SIZE * blocks.BLOCK)
            self.tell(volume, "stored",
                      blocks.values(volume.backup, volume.index))

    def _pace(self):
        """On a busy machine the bursts are as large, but further apart.

        I/O that takes all of a guest's time starves its commands, so the same
        faults would take several times as long.
        """
        while True:
            crowding = os.getloadavg()[0] / len(os.sched_getaffinity(0))
            self.crew.sleep(TICK * min(max(crowding, 1), MAX_CROWDING))
            for workload in list(self.workloads):
                workload.tick()
