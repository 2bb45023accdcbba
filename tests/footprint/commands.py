# SPDX-License-Identifier: GPL-2.0
"""How the cost of a server's commands grows from 1,000 exports to 4,000."""

import os
import uuid
from pathlib import Path

import pytest

COUNTS = (1000, 4000)
CONF = "/etc/rbdma/server.conf"


def guest_cpu_seconds(guest):
    """QEMU's own CPU time, which other load on this machine does not add to."""
    fields = Path(f"/proc/{guest.qemu._process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def cost(guest, command):
    before = guest_cpu_seconds(guest)
    guest.run(f"rbdma {command} >/dev/null || [ $? = 7 ]", timeout=1200)
    return guest_cpu_seconds(guest) - before


def measure(server, count, head, spare):
    """The exports are stopped, as a guest has no room for so many devices."""
    server.put(CONF, head + "".join(
        f"[export e{n}]\nid = {uuid.uuid4()}\ndevice = /dev/none{n}\n"
        "allow = pve1\nstopped = yes\n" for n in range(count)))
    costs = {
        "apply, adding all": cost(server, "apply"),
        "apply, no change": cost(server, "apply"),
        "status": cost(server, "status"),
        "export add": cost(server, f"export add one {spare} --allow pve1"),
    }
    assert len(server.rbdma("export", "ls", "--json", timeout=240).json()) == \
        count + 1
    server.run("rmmod rbdma_server", timeout=600)
    return costs


@pytest.mark.one_transport
@pytest.mark.bare
def test_commands(server):
    """It reports. A linear cost grows at most fourfold."""
    # It would spend the guest's time on an event for each export.
    server.run("udevadm control --stop-exec-queue")
    server.add_host("pve1")
    head, spare = server.get(CONF).decode(), server.loop_disk()
    few, many = (measure(server, count, head, spare) for count in COUNTS)
    print(f"\nCPU seconds with   {COUNTS[0]:7} {COUNTS[1]:7} exports   ratio")
    for name in few:
        print(f"{name:18} {few[name]:7.2f} {many[name]:7.2f} "
              f"{many[name] / few[name]:15.1f}")
    server.power_cut()
