# SPDX-License-Identifier: GPL-2.0
"""Faults of the server's devices and state files, which no command causes."""

from lab.storage import MappedDisk, VolatileDisk

from . import blocks
from .checker import Violation
from .faults import SERVER_POWER, cables_of, export_of
from .operator_faults import Eviction, Fence, Interruption, Reload
from .rig import HOLDING, STALLING, STATE, VOLUMES
from .workload import SIZE

RECORDS = f"{STATE}/records"
COPIES = "/etc/rbdma/last-writers"


class Vanish(Interruption):
    """The device is deleted under the running export, and returns."""

    kind = "device vanishes"
    volumes = [HOLDING]

    def __init__(self, random, writers):
        super().__init__(random, writers)
        self.exclusive |= {f"backing {HOLDING}"}
        self.shared = {SERVER_POWER}

    def act(self, rig, volume):
        volume.medium.unplug()
        rig.tell(volume, "suspend")
        self.probe_and_sleep(rig, volume)
        rig.tell(volume, "resume")
        volume.medium.plug()
        self.await_io(volume)


class Swap(Interruption):
    """Another device takes the name of the export's own, for a while."""

    kind = "device swapped"
    volumes = [0, 0, *STALLING]

    def __init__(self, random, writers):
        super().__init__(random, writers)
        self.exclusive |= {f"backing {self.volume}", "decoy"}

    def act(self, rig, volume):
        server, own = rig.server, volume.backing
        if isinstance(own, MappedDisk):
            other = MappedDisk(server, own.number, rig.decoy, uuid="decoy")
        else:
            other = VolatileDisk(server, own.number, rig.decoy)
            # A loop device also comes back under another number.
            volume.backing = VolatileDisk(server, own.number ^ 64, own.medium)
        self.stop(rig, volume)
        rig.command(server, server.exchange, own, other)
        self.start(rig, volume, "--force")
        self.probe_and_sleep(rig, volume)
        rig.tell(volume, "resume")
        rig.command(server, server.exchange, other, volume.backing)
        self.await_io(volume)
        if any(rig.decoy.stored(0, SIZE * blocks.BLOCK)):
            raise Violation(f"{volume.export.name} has written to the device "
                            "that was in the place of its own")


class Restore(Interruption, Eviction):
    """An older copy is written to the device while the export is stopped."""

    kind = "device restored"

    def act(self, rig, volume):
        backup = volume.backup
        self.stop(rig, volume)
        self.probe_and_sleep(rig, volume)
        with rig.operating():
            rig.server.run(f"dd of={volume.device} bs=1M iflag=fullblock "
                           "oflag=direct conv=fsync,nocreat status=none",
                           input=backup)
            rig.tell(volume, "replace", blocks.values(backup, volume.index))
        self.start(rig, volume)
        rig.map_afresh(volume, rig.hosts[self.to])


class LostRecord(Reload):
    """The server restarts without an export's writer record."""

    kind = "lost record"

    def __init__(self, random, writers):
        super().__init__(random, writers)
        self.volume = random.choice(VOLUMES)
        self.damage = random.choice(["rm", "truncate -s 30"])
        self.copy_too = random.choice([False, True])
        self.exclusive |= export_of(self.volume)
        self.shared = cables_of(writers[self.volume])

    def run(self, rig):
        volume = rig.volumes[self.volume]
        writer = volume.writer
        # The faults before this one may have left the writer silent.
        rig.await_paths(writer.host)
        writer.wait(writer.start("write"))
        super().run(rig)
        # This claim races with the writer's own attempt to attach again.
        rig.try_rival_map(volume)
        rig.threads.until(
            lambda: writer.host.name in self.show(rig)["record_lost"],
            f"{writer} to ask for its record", interval=0.3)
        rig.try_rival_map(volume, "--failover")
        with rig.operating():
            rig.retry(rig.server, "export", "grant", volume.export.name,
                      writer.host.name)
        writer.wait(writer.start("write"))

    def show(self, rig):
        name = rig.volumes[self.volume].export.name
        return rig.server.rbdma("export", "show", name, "--json").json()

    def while_unloaded(self, rig):
        name = self.show(rig)["id"]
        for directory in [RECORDS, COPIES] if self.copy_too else [RECORDS]:
            rig.server.run(f"{self.damage} {directory}/{name}\n"
                           f"sync -f {directory}")


class FullState(Fence):
    """No record can be stored for a while, and a fence is ordered then."""

    kind = "full state directory"

    def __init__(self, random, writers):
        super().__init__(random, writers)
        self.seconds = round(random.uniform(0.5, 3), 1)
        self.exclusive |= {STATE}

    def act(self, rig, volume):
        # Take the config lock before filling the filesystem. A fault that held
        # it exclusively could be waiting for free space, and we could not get
        # past it to make that space.
        with rig.config.shared():
            rig.state_full = True
            rig.command(rig.server, rig.state.fill)
            rig.tell(volume, "allow_takeover")
            with rig.operating():
                fenced = not rig.attempt(rig.server, *self.command(volume),
                                         "--timeout", 1).status
                if fenced:
                    rig.tell(volume, "fence")
            rig.threads.sleep(self.seconds)
            rig.command(rig.server, rig.state.make_room)
            rig.state_full = False
        if fenced:
            self.replace_writer(rig, volume)
        else:
            super().act(rig, volume)
