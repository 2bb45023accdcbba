# SPDX-License-Identifier: GPL-2.0
"""Where the benchmark runs: in two guests, or on two real machines."""

import contextlib
from dataclasses import dataclass, field, replace
from pathlib import Path

from lab.errors import LabError
from lab.image import KERNEL, run
from lab.paths import TOP
from lab.qemu import Model
from lab.remote import Remote
from lab.topology import Lab

from .loads import CLEAR
from .tally import build_plugin

PROBE = Path(__file__).parent / "probe"


@dataclass
class Site:
    """Each link is a pair of IPv4 addresses: the server's and the host's."""

    server: object
    host: object
    links: list
    devices: dict = field(default_factory=dict)  # the backing ones, by number
    zvols: object = None  # a Zvols, if that is what they are

    def sides(self):
        return {"host": self.host, "server": self.server}

    def interface(self, machine):
        """Return the interface with this machine's address on the first
        link."""
        address = self.links[0][machine is self.host]
        found = machine.run(f"ip -o address show to {address}").stdout.split()
        if not found:
            raise LabError(f"{machine.name} does not have {address}")
        return found[1]

    def device(self, machine):
        """The RDMA device and port of that interface."""
        interface = self.interface(machine)
        for link in machine.run("rdma -j link show").json():
            if link.get("netdev") == interface:
                return link["ifname"], link["port"]
        # IPoIB is tied to its card only in sysfs.
        net = f"/sys/class/net/{interface}"
        device, port = machine.run(
            f"ls {net}/device/infiniband; cat {net}/dev_port").stdout.split()
        return device, int(port) + 1

    def shape(self, qdisc):
        """Do nothing: a real card bypasses the kernel's shapers, and its wire
        is the limit anyway."""


class Guests(Site):
    def shape(self, qdisc):
        for guest in (self.server, self.host):
            guest.run("".join(f"tc qdisc replace dev eth{n} root {qdisc}\n"
                              for n in (0, 1)))

    def load_probe(self, machine, device):
        machine.run(f"modprobe bench_probe device={device}")

    @contextlib.contextmanager
    def paused(self):
        with contextlib.ExitStack() as stack:
            for guest in self.sides().values():
                guest.qemu.command("stop")
                stack.callback(guest.qemu.command, "cont")
            yield


@contextlib.contextmanager
def guests(count_instructions=False):
    with Lab(Model(cpus=1, slub_debug=False)) as lab:
        if count_instructions:
            # The guests' clocks run as on a CPU of 1 GHz, however busy this
            # machine is. They clear new memory, as Debian's kernels do.
            lab.model = replace(lab.model, icount="shift=0",
                                plugin=build_plugin(lab.directory),
                                append=("init_on_alloc=1",))
        modules = run(TOP / "scripts/bench-modules", KERNEL).strip()
        lab.image.add_modules(modules)
        host = lab.hosts[0]
        lab.prepare([lab.server, host], "rxe")
        site = Guests(lab.server, host, [
            (cable.server.address, cable.host.address)
            for cable in host.cables])
        site.shape(CLEAR)
        yield site


class Machines(Site):
    def load_probe(self, machine, device):
        directory = machine.run("mktemp -d").stdout.strip()
        for file in PROBE.iterdir():
            machine.run(f"cat >{directory}/{file.name}", input=file.read_text())
        machine.run(f"trap 'rm -r {directory}' EXIT\n"
                    f"make -C /lib/modules/$(uname -r)/build M={directory} "
                    "bench_probe.ko\n"
                    f"insmod {directory}/bench_probe.ko device={device}",
                    timeout=600)


def machines(server, host, links):
    site = Machines(Remote(server), Remote(host), links)
    for machine in site.sides().values():
        busy = machine.run(
            "cd /sys/module; for name in rbdma_core null_blk nvmet rnbd_server "
            "target_core_mod; do [ ! -d $name ] || echo $name; done").stdout
        if busy:
            raise LabError(f"{machine.name} has {', '.join(busy.split())} "
                           "loaded. The benchmark needs those to itself.")
    return site
