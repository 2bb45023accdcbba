# SPDX-License-Identifier: GPL-2.0
"""One server and two hosts, each host with two cables to the server."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

from .cable import Cable
from .image import DEBUG, KERNEL, Image, run
from .paths import BUILD, TOP
from .product import Host, Server
from .qemu import Model
from .waiting import in_parallel


class Lab:
    """A guest boots when it is first needed, and is then used again."""

    SERVER = "nas"

    def __init__(self, model=None):
        (BUILD / "lab").mkdir(parents=True, exist_ok=True)
        self.directory = Path(tempfile.mkdtemp(prefix="", dir=BUILD / "lab"))
        self.transport = "rxe"
        self.model = model or Model()
        self.server = Server(self, self.SERVER)
        self.hosts = [Host(self, "pve1"), Host(self, "pve2")]
        self.guests = [self.server, *self.hosts]
        self.cables = []
        self._in_use = []
        self._lay_cables()

    def _lay_cables(self):
        for host in self.hosts:
            for _ in range(2):
                self._join(self.server, host)

    def _join(self, server, host):
        cable = Cable(len(self.cables), server, host)
        self.cables.append(cable)
        host.cables.append(cable)

    def __enter__(self):
        # So that a run which is killed still removes its disk images.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            self.image = Image(self.directory, self.model.systemd)
            if self.model.card:
                self.image.add_modules(
                    run(TOP / "scripts/lab-card", KERNEL).strip())
        except BaseException:
            shutil.rmtree(self.directory)
            raise
        self.discard()
        return self

    def __exit__(self, *exception):
        self.discard()
        shutil.rmtree(self.directory)

    def prepare(self, guests, transport):
        """Make the guests ready, with no part of rbdma running yet."""
        def prepare_one(guest):
            guest.console.begin_test()
            if guest.powered():
                guest.configure_network()
            else:
                guest.boot(daemon=False)

        self.transport = transport
        self._in_use = guests
        in_parallel(prepare_one, guests)

    def clean(self):
        """Undo a test. A warning on the way raises an error."""
        for guest in self._in_use:
            if not guest.powered():
                guest.discard()
        guests = [guest for guest in self._in_use if guest.powered()]
        for cable in self.cables:
            cable.mend()
        for guest in guests:
            guest.mend_storage()
        in_parallel(Host.clean, [g for g in guests if g in self.hosts])
        if self.server in guests:
            self.server.clean()
        self.check_consoles()
        in_parallel(lambda guest: guest.save_coverage(), guests)

    def check_leaks(self):
        """Fail if a guest has leaked memory since its boot. This is slow."""
        if DEBUG:
            in_parallel(lambda guest: guest.run("lab-clean leaks", timeout=120),
                        [guest for guest in self.guests if guest.powered()])

    def discard(self):
        for guest in self.guests:
            guest.discard()

    def check_consoles(self):
        for guest in self.guests:
            guest.console.check()

    def dump_blocked_tasks(self):
        in_parallel(lambda guest: guest.dump_blocked_tasks(),
                    [guest for guest in self.guests if guest.powered()])

    def save_consoles(self, name):
        """Keep the consoles, from the start of the test, and say where."""
        directory = BUILD / "failures" / name
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        for guest in self._in_use or self.guests:
            (directory / f"{guest.name}.log").write_text(guest.console.text())
        return directory


class WithBackup(Lab):
    """Has a third host, with one cable to the server."""

    def __init__(self, model=None):
        super().__init__(model)
        self.backup = Host(self, "backup")
        self.hosts.append(self.backup)
        self.guests.append(self.backup)
        self._join(self.server, self.backup)


class Triangle(Lab):
    """No switch: one cable between each two of the three."""

    def _lay_cables(self):
        for host in self.hosts:
            self._join(self.server, host)
        self._join(*self.hosts)


class TwoServers(Lab):
    """Each host has one cable to each server, and a third joins those two."""

    SERVER = "nas1"

    def __init__(self, model=None, partner="nas2"):
        self._partner_name = partner
        super().__init__(model)

    def _lay_cables(self):
        self.partner = Server(self, self._partner_name)
        self.servers = [self.server, self.partner]
        self.guests.append(self.partner)
        self._lay_host_cables()
        self.interlink = Cable(len(self.cables), *self.servers)
        self.cables.append(self.interlink)

    def _lay_host_cables(self):
        for host in self.hosts:
            for server in self.servers:
                self._join(server, host)

    def shared_disk(self, size):
        """Returns its path in both servers. Call it before they boot."""
        file = self.directory / f"shared{len(self.server.shared_disks)}.img"
        file.touch()
        os.truncate(file, size)
        for server in self.servers:
            server.shared_disks.append(file)
        return f"/dev/disk/by-id/virtio-{file.stem}"


class TwoServersWithBackup(TwoServers):
    def _lay_host_cables(self):
        self.backup = Host(self, "backup")
        self.hosts.append(self.backup)
        self.guests.append(self.backup)
        super()._lay_host_cables()


class Gateways(Lab):
    """Three servers. Each has one cable to the only host, and one to a guest
    for Ceph, which also routes between them."""

    SERVER = "gw1"

    def _lay_cables(self):
        self.servers = [self.server, Server(self, "gw2"), Server(self, "gw3")]
        self.ceph = Host(self, "ceph")
        del self.hosts[1:]
        self.guests = [*self.servers, *self.hosts, self.ceph]
        for guest in *self.hosts, self.ceph:
            for server in self.servers:
                self._join(server, guest)
