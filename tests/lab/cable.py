# SPDX-License-Identifier: GPL-2.0
"""Point-to-point Ethernet between two guests, and its faults.

A cable is a pair of unix datagram sockets. The lab keeps both open and lends
one to each QEMU, so a cable outlives either guest and needs no relay.
"""

import contextlib
import select
import socket
import struct
import threading

from . import qemu

MTU = 4200  # room for RoCE's largest payload

# If rxe once fails to send a packet of the connection manager, the device
# receives no more of them until it is deleted and added again. A change of
# qdisc or of carrier makes sends fail for a moment. So the netem qdisc is there
# from the start, and is made to drop everything before a cable is pulled.
NETEM = "root handle 1: netem limit 100000 delay 0 0 rate 0 loss 0"
# The transports that have an RDMA device. The others are tcp and tcp-plain.
DRIVERS = {"rxe": "rdma_rxe", "siw": "siw"}
PORTS = {"rxe": 7471, "siw": 7471, "tcp": 7472, "tcp-plain": 7473}


def endpoint(transport, address):
    """Return the address as rbdma prints it, with its transport and port."""
    scheme = "" if transport in DRIVERS else f"{transport}://"
    host = f"[{address}]" if ":" in address else address
    return f"{scheme}{host}:{PORTS[transport]}"


class Port:
    """One end of a cable: a NIC, its addresses and its RDMA device."""

    def __init__(self, guest, wire, subnet, number):
        self.guest = guest
        self.wire = wire
        self.index = len(guest.ports)
        self.interface = f"eth{self.index}"
        self.address = f"192.0.2.{16 * subnet + number}"
        self.address6 = f"2001:db8:{subnet + 1}::{number}"
        self._subnet = subnet
        self._mac = f"52:54:00:00:{subnet:02x}:{number:02x}"
        self.forget_faults()
        guest.ports.append(self)

    @property
    def transport(self):
        """In a lab of "rxe+tcp", a host's two cables have one of those each."""
        transports = self.guest.lab.transport.split("+")
        return transports[self._subnet % len(transports)]

    @property
    def endpoint(self):
        return endpoint(self.transport, self.address)

    @property
    def device(self):
        return f"{self.transport}{self.index}"

    def forget_faults(self):
        self._carrier = True
        self._netem = ""

    def qemu_arguments(self):
        return qemu.nic(self.interface, self._mac, self.wire)

    def ip_batch(self):
        return (f"link set {self.interface} mtu {MTU} up\n"
                f"address replace {self.address}/28 dev {self.interface}\n"
                f"address replace {self.address6}/64 dev {self.interface}\n")

    def add_device_script(self):
        devices = "/sys/class/infiniband"
        script = f"[ -e {devices}/{self.device} ] || {{\n"
        for other in DRIVERS.keys() - {self.transport}:
            stale = f"{other}{self.index}"
            script += (f"[ ! -e {devices}/{stale} ] || "
                       f"rdma link delete {stale}\n")
        if self.transport in DRIVERS:
            script += (f"rdma link add {self.device} type {self.transport} "
                       f"netdev {self.interface}\n")
        return script + "}\n"

    def add_device(self):
        self.guest.run(self.add_device_script() if self.transport in DRIVERS
                       else f"ip link set {self.interface} up")

    def delete_device(self):
        """Over TCP this takes the NIC down, and ends its sockets at once."""
        self.guest.run(f"rdma link delete {self.device}"
                       if self.transport in DRIVERS else
                       f"ip link set {self.interface} down\n"
                       f"ss -Kt src {self.address} >/dev/null")

    def restore_carrier(self):
        self.guest.qemu.command("set_link", name=self.interface,
                                up=self._carrier)

    def set_carrier(self, up):
        before, self._carrier = self._carrier, up
        if up != before and self.guest.powered():
            self.guest.run(f"{self.netem_script()}"
                           f"ip neighbour flush dev {self.interface}")
            self.restore_carrier()

    def pull_without_warning(self):
        """Take the carrier away at once, until restore_carrier()."""
        self.guest.qemu.command("set_link", name=self.interface, up=False)

    def netem(self, rule=""):
        """Impair what this end sends: "delay 20ms loss 1%". "" mends it."""
        before, self._netem = self._netem, rule
        if rule != before and self.guest.powered():
            self.guest.run(self.netem_script())

    def netem_script(self):
        rule = self._netem if self._carrier else "loss 100%"
        return f"tc qdisc replace dev {self.interface} {NETEM} {rule}\n"

    @contextlib.contextmanager
    def dropping_large_packets(self):
        """Drop large packets, as a switch with a small MTU would."""
        qdisc = f"dev {self.interface} parent 1:1"
        self.guest.run(f"tc qdisc add {qdisc} tbf rate 1gbit burst 2000 "
                       "limit 100000")
        yield
        self.guest.run(f"tc qdisc delete {qdisc}")

    @contextlib.contextmanager
    def capture(self, length=64):
        """Yield a list. After the "with" block, it has the first bytes of each
        Ethernet frame that was on the wire."""
        frames, file = [], self.guest.directory / "capture.pcap"
        self.guest.qemu.command("object-add", **{
            "qom-type": "filter-dump", "id": "capture", "maxlen": length,
            "netdev": f"{self.interface}-wire", "file": str(file)})
        yield frames
        self.guest.qemu.command("object-del", id="capture")
        with open(file, "rb") as pcap:
            pcap.seek(24)
            while header := pcap.read(16):
                frames.append(pcap.read(struct.unpack("4I", header)[2]))

    def packets(self):
        """Return how many packets this end has sent and received."""
        counters = f"/sys/class/net/{self.interface}/statistics/[rt]x_packets"
        return sum(map(int, self.guest.run(f"cat {counters}").stdout.split()))


class Cable:
    def __init__(self, subnet, server, host):
        wires = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        for wire in wires:
            wire.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)
        self.server = Port(server, wires[0], subnet, 1)
        self.host = Port(host, wires[1], subnet, 2)
        self._ends = (self.server, self.host)

    def pull(self):
        """Both ends lose their carrier."""
        for end in self._ends:
            end.set_carrier(False)

    def plug(self):
        for end in self._ends:
            end.set_carrier(True)

    def netem(self, rule=""):
        for end in self._ends:
            end.netem(rule)

    def cut(self):
        """Packets vanish and neither end is told, as behind a dead switch."""
        self.netem("loss 100%")

    def mend(self):
        self.plug()
        self.netem()

    def packets(self):
        return self.host.packets()


class Sink:
    """Discards what is sent to a guest that is off, as a switch would."""

    def __init__(self, ports):
        self._wires = [port.wire for port in ports]
        self._stop, self._stopped = socket.socketpair()
        self._thread = threading.Thread(target=self._discard, daemon=True)
        self._thread.start()

    def _discard(self):
        watched = [self._stopped, *self._wires]
        while self._stopped not in (ready := select.select(watched, [], [])[0]):
            for wire in ready:
                with contextlib.suppress(BlockingIOError):
                    wire.recv(1, socket.MSG_DONTWAIT)

    def close(self):
        self._stop.close()
        self._thread.join()
        self._stopped.close()
