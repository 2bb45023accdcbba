# SPDX-License-Identifier: GPL-2.0
"""The guests, exports and loads that the faults act on."""

import contextlib
import itertools
import os

from lab.block import MIB
from lab.cable import endpoint
from lab.errors import CommandFailed
from lab.waiting import in_parallel

from . import blocks, load
from .checker import Checker
from .shared_lock import SharedLock
from .threads import Hang, ThreadGroup
from .workload import MIXED, READS, SIZE, TICK, Workload

LEASE = 5
OPTIONS = "/etc/modprobe.d/rbdma-torture.conf"
# With every fault mended, I/O has this long to flow again.
RECOVERY = 60
MAX_LOAD_FACTOR = 6
STATE = "/var/lib/rbdma"

# Exit statuses. A host that has just rebooted is denied for a while, because
# the server cannot yet tell it from a second machine with its key.
BUSY, DENIED, UNREACHABLE, DEGRADED = range(4, 8)
TRY_AGAIN = (BUSY, DENIED, UNREACHABLE)

# The numbers of the exports, by what their backing devices can do.
VOLUMES = range(4)
STALLING = (1, 2)
WRITE_THROUGH = 2
HOLDING = 3


def first_writer(volume):
    return volume % 2


class Volume:
    """An export, with its checker and the workloads on its disks."""

    def __init__(self, server, index):
        self.index = index
        self.make_backing(server)
        through = index == WRITE_THROUGH
        self.settings = ("--allow", "pve1,pve2,backup:ro", "--cache",
                         "write-through" if through else "replay")
        self.export = server.export(self.backing, *self.settings)
        self.checker = Checker(self.export.name, SIZE, through)
        self.maps = itertools.count(1)
        self.writer = self.reader = None
        self.backup = bytes(SIZE * blocks.BLOCK)  # contents at the last check

    def make_backing(self, server):
        holding = self.index == HOLDING
        make = server.data_disk if holding else server.volatile_disk
        self.medium = self.backing = make(SIZE * blocks.BLOCK)
        if self.index in STALLING:
            self.backing = server.dm_disk(self.medium)

    def stored(self):
        return self.medium.stored(0, SIZE * blocks.BLOCK)

    @property
    def device(self):
        """A virtio disk can have another name once it has been unplugged."""
        return self.medium.link if self.index == HOLDING else self.backing.path


class Rig:
    def __init__(self, lab, seed, history):
        self.lab, self.server, self.hosts = lab, lab.server, lab.hosts[:2]
        self.seed = seed
        self.history = history
        self.threads = ThreadGroup()
        self.power = {guest: SharedLock() for guest in lab.guests}
        # Guards the server's config and modules. To avoid a deadlock, always
        # take it before the server's lock in self.power.
        self.config = SharedLock()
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
                    self.start_reader(volume)
                elif host is self.hosts[first_writer(volume.index)]:
                    self.claim(volume, host)

        self.server.run("mkdir -p /etc/modprobe.d\n"
                        f"echo options rbdma_server lease={LEASE} >{OPTIONS}\n"
                        "sync")
        self.connect()
        self.volumes = [self.make_volume(index) for index in VOLUMES]
        self.threads.start(self._pace)
        in_parallel(start_host, self.lab.hosts)

    def connect(self):
        self.state = self.server.filesystem(STATE, 16 * MIB)
        self.decoy = self.server.data_disk(SIZE * blocks.BLOCK)
        in_parallel(lambda guest: guest.start_daemon(), self.lab.guests)
        in_parallel(lambda host: host.connect(self.server, len(host.cables)),
                    self.lab.hosts)
        # The backup host has one cable, so that carries a path of each kind.
        for transport in self.lab.transport.split("+")[1:]:
            address = endpoint(transport,
                               self.lab.backup.cables[0].server.address)
            self.server.listen(address)
            self.lab.backup.rbdma("path", "add", "nas", address)

    def make_volume(self, index):
        return Volume(self.server, index)

    def finish(self):
        for volume in self.volumes:
            writer = volume.writer
            writer.pause(seconds=RECOVERY)
            writer.wait(writer.start("flush"), seconds=RECOVERY)
            volume.reader.pause(seconds=RECOVERY)
        self.check_stored()

    def stop(self):
        self.threads.stop()
        for running in list(self.loads.values()):
            running.close()

    def clean(self):
        self.lab.clean()
        self.lab.check_leaks()

    def start_load(self, host):
        self.loads[host] = load.Load(host, self._program, self.threads)

    def command(self, guest, function, *arguments):
        """Call a function that needs the guest to be up."""
        with self.power[guest].shared():
            function(*arguments)

    @contextlib.contextmanager
    def operating(self, alone=False):
        """Keep the server up, so that no power cut falls between a command and
        the moment when the checker is told of it."""
        with self.config.exclusive() if alone else self.config.shared():
            with self.power[self.server].shared():
                yield

    def attempt(self, guest, *words):
        result = guest.rbdma(*words, check=False, timeout=90)
        self.history.note(" ".join(str(result).split())[:400])
        return result

    def retry(self, guest, *words, until=(0,)):
        """Repeat a command until it has one of these exit statuses. Other
        faults may make it fail for a while."""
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
            self.threads.until(settled, "a command", interval=0.3)
        except Hang as hang:
            raise Hang(f"{hang}: {results[-1]}") from None
        return results[-1]

    def tell(self, volume, event, *arguments):
        self.history.tell(volume.checker, event, *arguments)

    def map(self, volume, host, *flags):
        """Return a paused workload, and whether its disk is the writer."""
        disk = self.retry(host, "map", volume.export, *flags, "--json").json()
        workload = Workload(self, volume, host, disk["device"], "--ro" in flags)
        self.workloads.append(workload)
        if disk["role"] == "writer":
            self.tell(volume, "take_over", workload.name)
        return workload, disk["role"] == "writer"

    def claim(self, volume, host):
        self.start_writer(volume, self.map(volume, host)[0])

    def start_writer(self, volume, workload):
        workload.read_all()
        workload.mix = MIXED
        volume.writer = workload

    def start_reader(self, volume):
        """The backup host maps the export, and keeps reading it."""
        reader, _ = self.map(volume, self.lab.backup, "--ro")
        reader.read_all()
        reader.mix = READS
        volume.reader = reader

    def try_rival_map(self, volume, *flags):
        """The other host tries to take the export from its live writer."""
        host, = set(self.hosts) - {volume.writer.host}
        if not self.retry(host, "map", volume.export, *flags,
                          until=(0, BUSY)).status:
            self.tell(volume, "take_over", host.name)

    def close_dead_disk(self, workload):
        """Try I/O on a disk that has to be dead, and then close it."""
        workload.wait(*workload.probe())
        workload.close()
        self.workloads.remove(workload)

    def unmap_dead_disk(self, volume, workload):
        self.close_dead_disk(workload)
        self.retry(workload.host, "unmap", volume.export)

    def map_afresh(self, volume, host):
        """Replace both of the export's disks, which have to be dead."""
        in_parallel(lambda workload: self.unmap_dead_disk(volume, workload),
                    [volume.writer, volume.reader])
        self.start_reader(volume)
        self.claim(volume, host)

    def paths_are_up(self, paths):
        return all(path["queues"] for path in paths)

    def await_paths(self, host, **limit):
        def all_up():
            return self.paths_are_up(host.rbdma("path", "ls", "--json").json())

        self.threads.until(all_up, f"the paths of {host.name}",
                           interval=0.3, **limit)

    def await_recovery(self):
        """With no fault left, every path and every disk has to work."""
        def recover(volume):
            writer, reader = volume.writer, volume.reader
            writer.pause(seconds=RECOVERY)
            reads = reader.read_all()
            writer.wait(*writer.read_all(), seconds=RECOVERY)
            reader.wait(*reads, seconds=RECOVERY)
            writer.wait(writer.start("write"), seconds=RECOVERY)
            writer.mix = MIXED

        in_parallel(lambda host: self.await_paths(host, seconds=RECOVERY),
                    self.lab.hosts)
        in_parallel(recover, self.volumes)

    def check_stored(self, volumes=None):
        """Check the backing devices. Nothing may be writing to them."""
        for volume in volumes or self.volumes:
            volume.backup = volume.stored()
            self.tell(volume, "stored",
                      blocks.values(volume.backup, volume.index))

    def _pace(self):
        """Start bursts of I/O, which are further apart on a busy machine.

        I/O that took all of a guest's time would starve its commands, and the
        same faults would take several times as long.
        """
        while True:
            load_factor = os.getloadavg()[0] / len(os.sched_getaffinity(0))
            self.threads.sleep(TICK * min(max(load_factor, 1), MAX_LOAD_FACTOR))
            for workload in list(self.workloads):
                workload.tick()
