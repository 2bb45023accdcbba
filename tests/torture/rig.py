# SPDX-License-Identifier: GPL-2.0
"""The guests, exports and loads that the faults act on."""

import itertools

from lab.errors import CommandFailed
from lab.waiting import in_parallel

from . import blocks, load
from .checker import Checker
from .crew import Crew, Hang
from .power import Power
from .workload import MIXED, SIZE, TICK, Workload

LEASE = 5
OPTIONS = "/etc/modprobe.d/rbdma-torture.conf"
# With every fault mended, I/O has this long to flow again.
RECOVERY = 60
# Busy, denied (as a copy of the host's last boot) and unreachable.
TRY_AGAIN = (4, 5, 6)

# The exports, by what their backing devices can do.
VOLUMES = range(4)
STALLING = (1, 2)
WRITE_THROUGH = 2
HOLDING = 3


def first_writer(volume):
    return volume % 2


class Volume:
    """An export, with its checker and the workload of its writer."""

    def __init__(self, server, index):
        make = server.data_disk if index == HOLDING else server.volatile_disk
        self.index = index
        self.medium = self.backing = make(SIZE * blocks.BLOCK)
        if index in STALLING:
            self.backing = server.dm_disk(self.medium)
        through = index == WRITE_THROUGH
        self.export = server.export(self.backing, "--cache",
                                    "write-through" if through else "replay")
        self.checker = Checker(self.export.name, SIZE, through)
        self.maps = itertools.count(1)
        self.writer = None


class Rig:
    def __init__(self, lab, seed, history):
        self.lab, self.server, self.hosts = lab, lab.server, lab.hosts
        self.seed = seed
        self.history = history
        self.crew = Crew()
        self.power = {guest: Power() for guest in lab.guests}
        self.volumes = []
        self.loads = {}
        self.workloads = []
        self._program = load.build(lab.directory)

    def start(self):
        def start_host(number):
            self.start_load(self.hosts[number])
            for volume in self.volumes:
                if first_writer(volume.index) == number:
                    self.claim(volume, self.hosts[number])

        self.server.run(
            f"echo {LEASE} >/sys/module/rbdma_server/parameters/lease\n"
            "mkdir -p /etc/modprobe.d\n"
            f"echo options rbdma_server lease={LEASE} >{OPTIONS}; sync")
        self.volumes = [Volume(self.server, index) for index in VOLUMES]
        self.crew.start(self._pace)
        in_parallel(start_host, range(len(self.hosts)))

    def finish(self):
        for volume in self.volumes:
            writer = volume.writer
            writer.pause(seconds=RECOVERY)
            writer.wait(*writer.sweep(), seconds=RECOVERY)
            writer.wait(writer.start("flush"), seconds=RECOVERY)
        self.check_stored()
        self.server.run(f"rm {OPTIONS}")

    def stop(self):
        self.crew.stop()
        for running in list(self.loads.values()):
            running.close()

    def start_load(self, host):
        self.loads[host] = load.Load(host, self._program, self.crew)

    def command(self, guest, function, *arguments):
        """Call a function that needs the guest to be up."""
        with self.power[guest].steady():
            function(*arguments)

    def tell(self, volume, event, *arguments):
        self.history.tell(volume.checker, event, *arguments)

    def map(self, volume, host, *flags):
        """Return a paused workload, and whether its disk is the writer."""
        disk = self._insist(host, "map", volume.export, *flags)
        workload = Workload(self, volume, host, disk["device"])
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

    def unmap(self, volume, workload):
        workload.close()
        self.workloads.remove(workload)
        self._insist(workload.host, "unmap", volume.export)

    def await_paths(self, host, **limit):
        def all_active():
            paths = host.rbdma("path", "ls", "--json").json()
            return all(path["state"] == "active" for path in paths)

        self.crew.until(all_active, f"the paths of {host.name}", interval=0.3,
                        **limit)

    def await_recovery(self):
        """With no fault left, every path and every disk has to work."""
        for host in self.hosts:
            self.await_paths(host, seconds=RECOVERY)
        for volume in self.volumes:
            writer = volume.writer
            writer.pause(seconds=RECOVERY)
            writer.wait(*writer.sweep(), writer.start("write"),
                        seconds=RECOVERY)
            writer.mix = MIXED

    def check_stored(self):
        """Only while nothing can change the backing devices."""
        for volume in self.volumes:
            data = volume.medium.stored(0, SIZE * blocks.BLOCK)
            self.tell(volume, "stored", blocks.values(data, volume.index))

    def _insist(self, host, *words):
        """Repeat a command that other faults may be in the way of."""
        results = []

        def succeeds():
            result = host.rbdma(*words, "--json", check=False, timeout=90)
            results.append(result)
            if result.status:
                self.history.note(" ".join(str(result).split()))
                if result.status not in TRY_AGAIN:
                    raise CommandFailed(result)
            return not result.status

        try:
            self.crew.until(succeeds, "a command", interval=0.3)
        except Hang as hang:
            raise Hang(f"{hang}: {results[-1]}") from None
        return results[-1].json()

    def _pace(self):
        while True:
            self.crew.sleep(TICK)
            for workload in list(self.workloads):
                workload.tick()
