# SPDX-License-Identifier: GPL-2.0
"""What an operator does to an export while its disks are in use."""

import re

from .faults import SERVER_POWER, Fault, cables_of, export_of
from .rig import DEGRADED, VOLUMES

CONFIG = "/etc/rbdma/server.conf"


class OperatorFault(Fault):
    volumes = VOLUMES

    def __init__(self, random, writers):
        self.volume = random.choice(self.volumes)
        self.exclusive = export_of(self.volume)

    def run(self, rig):
        self.act(rig, rig.volumes[self.volume])


class Interruption(OperatorFault):
    """The export is away for a while, and its disks have to wait."""

    def __init__(self, random, writers):
        super().__init__(random, writers)
        self.seconds = round(random.uniform(0.3, 2.5), 1)

    def stop(self, rig, volume):
        # Leave an unflushed write in the host's log, so that a wrong replay
        # would show.
        volume.writer.avoid_flushes(2)
        volume.writer.wait(volume.writer.start("write"))
        with rig.operating():
            rig.retry(rig.server, "export", "stop", volume.export.name)
            self.stopped(rig, volume)

    def stopped(self, rig, volume):
        rig.tell(volume, "close")
        rig.tell(volume, "suspend")
        rig.check_stored([volume])

    def probe_and_sleep(self, rig, volume):
        volume.writer.probe()
        volume.reader.probe()
        rig.threads.sleep(self.seconds)

    def start(self, rig, volume, *flags):
        with rig.operating():
            rig.retry(rig.server, "export", "start", volume.export.name,
                      *flags)

    def await_io(self, volume):
        volume.writer.wait(*volume.writer.read_all())


class StopAndStart(Interruption):
    kind = "stop and start"

    def act(self, rig, volume):
        self.stop(rig, volume)
        self.probe_and_sleep(rig, volume)
        rig.tell(volume, "resume")
        self.start(rig, volume)


class Apply(Interruption):
    """A line of server.conf is edited and applied, and then put back."""

    kind = "apply"
    edits = [("iops", "20"), ("cache", "write-through"), ("stopped", "yes")]

    def __init__(self, random, writers):
        super().__init__(random, writers)
        self.key, self.value = random.choice(self.edits)

    def act(self, rig, volume):
        with rig.operating(alone=True):
            before = self.apply(rig, volume, f"{self.key} = {self.value}\n")
            if self.key == "stopped":
                self.stopped(rig, volume)
        self.probe_and_sleep(rig, volume)
        rig.retry(volume.writer.host, "apply")
        rig.tell(volume, "resume")
        with rig.operating(alone=True):
            self.apply(rig, volume, before)

    def apply(self, rig, volume, line):
        """Put the line in place of the key's present one, and return that."""
        header = f"[export {volume.export.name}]\n"
        head, tail = rig.server.get(CONFIG).decode().split(header)
        section, bracket, rest = tail.partition("[")
        setting = re.compile(rf"^{self.key} =.*\n", re.MULTILINE)
        text = head + header + line + setting.sub("", section) + bracket + rest
        rig.server.run(f"cat >{CONFIG}.edit; sync {CONFIG}.edit\n"
                       f"mv {CONFIG}.edit {CONFIG}; sync -f {CONFIG}",
                       input=text)
        # Another fault may have an export waiting for its device.
        rig.retry(rig.server, "apply", until=(0, DEGRADED))
        return "".join(setting.findall(section))


class Reload(Fault):
    """The server's modules are unloaded and loaded, as for an upgrade."""

    kind = "unload and apply"

    def __init__(self, random, writers):
        self.exclusive = {SERVER_POWER}

    def run(self, rig):
        with rig.operating(alone=True):
            rig.retry(rig.server, "unload")
            for volume in rig.volumes:
                rig.tell(volume, "close")
            rig.check_stored()
            self.while_unloaded(rig)
            rig.retry(rig.server, "apply", "--force", until=(0, DEGRADED))

    def while_unloaded(self, rig):
        pass


class RefusedFailover(OperatorFault):
    kind = "failover from a live writer"

    def __init__(self, random, writers):
        super().__init__(random, writers)
        self.shared = {SERVER_POWER, *cables_of(writers[self.volume])}

    def act(self, rig, volume):
        writer = volume.writer
        # The faults before this one may have left the writer silent.
        rig.await_paths(writer.host)
        rig.try_rival_map(volume, "--failover")
        rig.try_rival_map(volume)
        writer.wait(writer.start("write"))


class Eviction(OperatorFault):
    """The writer's disk fails for good. Either host then maps the export."""

    def __init__(self, random, writers):
        super().__init__(random, writers)
        self.to = writers[self.volume] = random.randrange(2)


class Fence(Eviction):
    kind = "fence"

    def act(self, rig, volume):
        rig.tell(volume, "allow_takeover")
        with rig.operating():
            rig.retry(rig.server, *self.command(volume))
            rig.tell(volume, "fence")
        self.replace_writer(rig, volume)

    def command(self, volume):
        return "fence", volume.writer.host.name, volume.export.name

    def replace_writer(self, rig, volume):
        rig.unmap_dead_disk(volume, volume.writer)
        rig.claim(volume, rig.hosts[self.to])


class ForcedUnmap(Eviction):
    """The program keeps the old disk open, also once there is a new one."""

    kind = "forced unmap"

    def act(self, rig, volume):
        old = volume.writer
        rig.tell(volume, "allow_takeover")
        rig.retry(old.host, "unmap", volume.export, "--force", "--timeout", 1)
        rig.tell(volume, "force_unmap")
        old.wait(*old.probe())
        old.pause()
        rig.claim(volume, rig.hosts[self.to])
        rig.close_dead_disk(old)


class RemoveAndAdd(Eviction):
    kind = "remove and add"

    def act(self, rig, volume):
        name = volume.export.name
        rig.tell(volume, "announce_removal")
        with rig.operating():
            rig.retry(rig.server, "export", "rm", name, "--force")
            rig.tell(volume, "remove")
            rig.check_stored([volume])
        with rig.operating():
            rig.retry(rig.server, "export", "add", name, volume.device,
                      *volume.settings)
        rig.map_afresh(volume, rig.hosts[self.to])
