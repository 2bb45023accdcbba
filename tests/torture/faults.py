# SPDX-License-Identifier: GPL-2.0
"""Failures and takeovers. Each is drawn before the run, and mends itself.

A fault names the resources that it uses, so that schedule.py can tell which
faults may overlap. No other fault may use a resource that is in a running
fault's "exclusive" set. Several faults may have one in their "shared" sets.
"""

from lab.waiting import in_parallel

from .rig import HOLDING, STALLING, VOLUMES
from .workload import MIXED, READS

SERVER_POWER = "server power"
CABLES = 5
ENDS = ("host", "server")


def cables_of(host):
    return {f"cable {2 * host}", f"cable {2 * host + 1}"}


def export_of(volume):
    """The resource that stands for who maps an export, and whether it runs."""
    return {f"export {volume}"}


def outage(random):
    """Draw a duration in seconds: either too short for the keepalives to
    notice, or long enough for them to."""
    return round(random.uniform(*random.choice([(0.1, 2), (4.5, 6)])), 1)


class Fault:
    shared = frozenset()

    def __str__(self):
        settings = (f"{name}={value}" for name, value in vars(self).items()
                    if name not in ("exclusive", "shared"))
        return " ".join([self.kind, *settings])


class CableFault(Fault):
    ends = ENDS

    def __init__(self, random, writers):
        self.cable = random.randrange(CABLES)
        self.seconds = outage(random)
        self.exclusive = {f"cable {self.cable}"}

    def run(self, rig):
        ports = [getattr(rig.lab.cables[self.cable], end) for end in self.ends]
        for port in ports:
            rig.command(port.guest, self.impair, port)
        rig.threads.sleep(self.seconds)
        for port in ports:
            rig.command(port.guest, self.mend, port)


class CablePull(CableFault):
    kind = "cable pull"

    def impair(self, port):
        port.set_carrier(False)

    def mend(self, port):
        port.set_carrier(True)


class Netem(CableFault):
    def __init__(self, random, writers):
        super().__init__(random, writers)
        self.ends = [random.choice(ENDS)]
        self.rule = random.choice(self.rules)

    def impair(self, port):
        port.netem(self.rule)

    def mend(self, port):
        port.netem()


class Loss(Netem):
    kind = "one-way loss"
    rules = ["loss 100%", "loss 100%", "loss 30%", "loss 3%"]


class Delay(Netem):
    kind = "delay"
    # None near rxe's timeout of 537 ms: it can warn, in rxe_completer(), when
    # it retries a READ whose answer is just coming in.
    rules = ["delay 20ms", "delay 50ms 40ms", "delay 150ms", "delay 3s"]


class DeviceRemoval(CableFault):
    def __init__(self, random, writers):
        super().__init__(random, writers)
        self.seconds = round(random.uniform(0, 2), 1)

    def impair(self, port):
        port.delete_device()

    def mend(self, port):
        port.add_device()


class HostDeviceRemoval(DeviceRemoval):
    kind = "host device removal"
    ends = ["host"]


class ServerDeviceRemoval(DeviceRemoval):
    kind = "server device removal"
    ends = ["server"]


class Stall(Fault):
    kind = "stall"

    def __init__(self, random, writers):
        self.volume = random.choice(STALLING)
        self.seconds = outage(random)
        self.exclusive = {f"backing {self.volume}"}

    def run(self, rig):
        backing = rig.volumes[self.volume].backing
        rig.command(rig.server, backing.suspend)
        rig.threads.sleep(self.seconds)
        rig.command(rig.server, backing.resume)


class HeldWrite(Fault):
    kind = "held write"

    def __init__(self, random, writers):
        self.seconds = outage(random)
        self.exclusive = {f"backing {HOLDING}"}

    def run(self, rig):
        backing = rig.volumes[HOLDING].backing
        rig.command(rig.server, backing.hold_next_write)
        rig.threads.sleep(self.seconds)
        rig.command(rig.server, backing.resume)


class OrphanedWrite(Fault):
    """A write is held in the backing device while its queue dies. It must not
    land on top of a later write to the same blocks."""

    kind = "orphaned write"

    def __init__(self, random, writers):
        self.exclusive = {f"backing {HOLDING}", *export_of(HOLDING),
                          *cables_of(writers[HOLDING])}
        self.shared = {SERVER_POWER}

    def run(self, rig):
        volume = rig.volumes[HOLDING]
        writer, backing = volume.writer, volume.backing
        ports = [cable.host for cable in writer.host.cables]
        writer.pause()
        backing.hold_next_write()
        held = writer.start("write")
        backing.wait_until_held()
        in_parallel(lambda port: port.delete_device(), ports)
        in_parallel(lambda port: port.add_device(), ports)
        rig.await_paths(writer.host)
        # A correct server answers neither write until the held one has ended.
        # These waits give a broken one the time to do so.
        rig.threads.within(1.5, lambda: writer.done(held))
        newer = writer.start("write", held.blocks)
        rig.threads.within(0.5, lambda: writer.done(newer))
        backing.resume()
        writer.wait(held, newer)
        rig.threads.sleep(0.2)
        writer.wait(writer.start("read", held.blocks))
        writer.mix = MIXED


def leave_writes_unflushed(rig, seconds):
    with rig.history.lock:
        for writer in (volume.writer for volume in rig.volumes):
            writer.avoid_flushes(seconds + 1)
            for _ in range(3 if writer.mix else 0):
                writer.start("write")
    rig.threads.sleep(seconds)


def lose_caches(rig):
    """The server has just lost its power."""
    with rig.history.lock:
        for volume in rig.volumes:
            rig.tell(volume, "lose_cache")
            for workload in (volume.writer, volume.reader):
                if workload.mix:
                    workload.read_all()


class ServerPowerCut(Fault):
    kind = "server power cut"

    def __init__(self, random, writers):
        self.unflushed_seconds = round(random.uniform(0.7, 1.5), 1)
        self.exclusive = {SERVER_POWER}

    def run(self, rig):
        leave_writes_unflushed(rig, self.unflushed_seconds)
        with rig.power[rig.server].exclusive():
            rig.server.power_cut()
            lose_caches(rig)
            # A zvol can be read only once its pool is imported.
            rig.server.boot(daemon=False)
            rig.check_stored()
            rig.server.start_daemon()


class HostPowerCut(Fault):
    kind = "host power cut"

    def __init__(self, random, writers):
        self.host = random.choice(writers)
        self.exclusive = set().union(*map(export_of, VOLUMES))

    def run(self, rig):
        host = rig.hosts[self.host]
        volumes = [v for v in rig.volumes if v.writer.host is host]
        with rig.power[host].exclusive():
            host.power_cut()
            rig.history.note(f"{host.name} is off")
            rig.loads.pop(host).close()
            for volume in volumes:
                rig.tell(volume, "allow_takeover")
                volume.writer.mix = None
                rig.workloads.remove(volume.writer)
            host.boot()
        rig.start_load(host)
        in_parallel(lambda volume: rig.claim(volume, host), volumes)


class Move(Fault):
    """The other host becomes the writer of an export."""

    def __init__(self, random, writers):
        self.volume = random.choice(VOLUMES)
        self.exclusive = export_of(self.volume)
        self.to = writers[self.volume] = 1 - writers[self.volume]

    def map_on_new_host(self, rig, volume, flag):
        rig.tell(volume, "allow_takeover")
        return rig.map(volume, rig.hosts[self.to], flag)


class Handover(Move):
    kind = "handover"

    def run(self, rig):
        volume = rig.volumes[self.volume]
        old = volume.writer
        # Other faults can silence the holder, and make this a failover.
        new, writes = self.map_on_new_host(rig, volume, "--handover")
        if not writes:
            rig.tell(volume, "cancel_takeover")
            new.mix = READS
            rig.threads.sleep(0.5)
            old.pause()
            old.wait(old.start("flush"))
            rig.tell(volume, "allow_takeover")
            new.wait(new.start("write"))
        rig.start_writer(volume, new)
        rig.unmap_dead_disk(volume, old)
        new.read_all()


class Failover(Move):
    kind = "failover"
    flag = "--failover"

    def __init__(self, random, writers):
        super().__init__(random, writers)
        # With no delay, the map finds the holder's lease still running.
        self.after = random.choice([0, 3.5])
        # If both hosts were cut off, each would wait for the other's map.
        self.exclusive |= {"a host is cut off", *cables_of(1 - self.to)}

    def run(self, rig):
        volume = rig.volumes[self.volume]
        old = volume.writer
        self.netem(rig, old.host, "loss 100%")
        rig.threads.sleep(self.after)
        new, writes = self.map_on_new_host(rig, volume, self.flag)
        if not writes:
            new.wait(new.start("write"))
        rig.start_writer(volume, new)
        old.start("write")
        rig.threads.sleep(1)
        self.netem(rig, old.host, "")
        rig.unmap_dead_disk(volume, old)
        new.read_all()

    def netem(self, rig, host, rule):
        in_parallel(lambda port: rig.command(port.guest, port.netem, rule),
                    [getattr(cable, end) for cable in host.cables
                     for end in ENDS])


class CutOffHandover(Failover):
    kind = "handover from a cut-off host"
    flag = "--handover"
