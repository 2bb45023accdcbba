# SPDX-License-Identifier: GPL-2.0
"""The limits of real cards, as their drivers report them in Linux 6.12.

card/limits.c holds a soft device to them. It never raises a limit.
card/faults.c makes it fail as a card can.
"""

from contextlib import contextmanager
from dataclasses import asdict, dataclass


@dataclass
class Card:
    send_sges: int
    recv_sges: int
    read_sges: int
    reads: int  # RDMA READs that a queue pair may have in flight
    key_pages: int  # in one registration
    keyless_sges: int = 0  # if not 0, a READ with more SGEs needs an MR
    page_sizes: int = 4096

    def kernel_arguments(self):
        return [f"lab_card.{name}={n}" for name, n in asdict(self).items()]

    def fit(self, port):
        """Replace the port's device by one with these limits. The lab's Model
        has to have a card."""
        port.delete_device()
        set_parameters(port.guest, **asdict(self))
        port.add_device()


def set_parameters(guest, **values):
    guest.run("cd /sys/module/lab_card/parameters\n" + "".join(
        f"echo {n} >{name}\n" for name, n in values.items()))


def parameter(guest, name):
    return int(guest.get(f"/sys/module/lab_card/parameters/{name}"))


@contextmanager
def card_fault(guest, **values):
    """Turn faults of card/faults.c on, for all of the guest's devices."""
    set_parameters(guest, **values)
    yield
    set_parameters(guest, **dict.fromkeys(values, 0))


@contextmanager
def crowded_bounce_buffers(guest):
    """Fragment the bounce buffers. Nothing larger than a page can then be
    mapped, and mapping a part of a page leaves a gap."""
    guest.run("echo 1 >/sys/module/lab_card/parameters/crowded")
    yield
    guest.run("echo 0 >/sys/module/lab_card/parameters/crowded")


CARDS = {
    "mlx4": Card(32, 32, 30, reads=16, key_pages=511),
    # Firmware gives the 3, which makes rdma_rw register nearly every READ.
    "mlx5": Card(30, 32, 30, reads=16, key_pages=65536, keyless_sges=3),
    "cxgb4": Card(17, 4, 1, reads=32, key_pages=128),
    # The X722, which is the weaker of this driver's two.
    "irdma": Card(3, 3, 1, reads=63, key_pages=262144),
}
