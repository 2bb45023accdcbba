# SPDX-License-Identifier: GPL-2.0
"""Guests that run rbdma, driven only through its commands."""

import shlex
from dataclasses import dataclass

from .block import BlockDevice
from .cable import endpoint
from .errors import LabError
from .guest import Guest
from .waiting import wait_until


class Node(Guest):
    """What servers and hosts have in common."""

    def __init__(self, lab, name, data_disks):
        super().__init__(lab, name, data_disks)
        self.daemon = None

    def rbdma(self, *words, **options):
        """Run the CLI. The options are those of run()."""
        return self.run(shlex.join(["rbdma", *map(str, words)]), **options)

    def status(self):
        return self.rbdma("status", "--json").json()

    def start_daemon(self, *flags):
        """Start rbdmad, with its log on the console, and wait for it."""
        self.run("rm -f /run/rbdma/ready")
        self.daemon = self.start(
            f"exec {shlex.join(['rbdmad', *flags])} >/dev/console 2>&1")

        def ready():
            if not self.daemon.running():
                raise LabError(f"rbdmad has exited:\n{self.last_words()}")
            return self.run("[ -e /run/rbdma/ready ]", False).status == 0

        wait_until(ready, f"rbdmad on {self.name}", timeout=60)

    def stop_daemon(self):
        daemon, self.daemon = self.daemon, None
        if daemon and daemon.running():
            daemon.kill()
            daemon.wait(check=False)

    def boot(self, storage=True, daemon=True, network=True):
        super().boot(storage, network)
        if daemon and not self.lab.model.systemd:
            self.start_daemon()

    def clean(self):
        """Leave the guest as if it had just booted for the first time."""
        self.run("lab-clean processes disks")
        self.stop_daemon()
        self.run("lab-clean modules")
        self.remove_storage()
        self.run("lab-clean files")


@dataclass
class Export:
    server: "Server"
    name: str
    backing: BlockDevice
    known_as: str = ""  # the hosts' name for the server, if not the guest's

    def __str__(self):
        return f"{self.known_as or self.server.name}/{self.name}"


class Server(Node):
    def __init__(self, lab, name):
        super().__init__(lab, name, data_disks=6)
        self._forget_config()

    def _forget_config(self):
        self.tokens = {}
        self._addresses = set()
        self._exports = 0

    def listen(self, address):
        if address not in self._addresses:
            self.rbdma("listen", "add", address)
            self._addresses.add(address)

    def add_host(self, name, *flags):
        self.tokens[name] = self.rbdma("host", "add", name, *flags).stdout
        return self.tokens[name]

    def export(self, backing, *flags, name=None):
        """Without --allow, every host added so far may use the export."""
        name = name or f"vm{100 + self._exports}"
        self._exports += 1
        if self.tokens and "--allow" not in flags:
            flags += ("--allow", ",".join(self.tokens))
        if isinstance(backing, BlockDevice) and not backing.has_identity:
            flags += ("--force",)
        self.rbdma("export", "add", name, backing, *flags)
        return Export(self, name, backing)

    def clean(self):
        super().clean()
        self._forget_config()

    def discard(self):
        super().discard()
        self._forget_config()


class Disk(BlockDevice):
    def __init__(self, host, path, export):
        super().__init__(host, path)
        self.export = export

    def unmap(self, *flags, **options):
        return self.guest.rbdma("unmap", self.export, *flags, **options)


class Host(Node):
    def __init__(self, lab, name):
        super().__init__(lab, name, data_disks=0)
        self.cables = []

    def connect(self, server, paths=1, ipv6=False):
        """Enrol with the server, over this host's first cables."""
        flags = []
        for port in (cable.server for cable in self.cables[:paths]):
            address = endpoint(port.transport,
                               port.address6 if ipv6 else port.address)
            server.listen(address)
            flags += ["--path", address]
        self.rbdma("server", "add", server.name, "--token-file", "-", *flags,
                   input=server.add_host(self.name))

    def map(self, export, *flags, **options):
        path = self.rbdma("map", export, *flags, **options).stdout.strip()
        return Disk(self, path, export)
