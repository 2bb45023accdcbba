# SPDX-License-Identifier: GPL-2.0
"""Sets up hundreds of disks from config files, as at a boot."""

import time
import uuid

from lab.product import Disk
from lab.waiting import wait_until


def null_devices(server, count):
    server.run(f"modprobe null_blk nr_devices={count} hw_queue_depth=32",
               timeout=600)


def append(guest, name, text):
    """Add to a config file, and have rbdmad apply it."""
    guest.stop_daemon()
    guest.run(f"cat >>/etc/rbdma/{name}", input=text)
    guest.start_daemon()


def export_all(server, allowed):
    """Export /dev/nullbN as nullN, to the host that "allowed" has for N."""
    append(server, "server.conf", "".join(
        f"[export null{n}]\nid = {uuid.uuid4()}\ndevice = /dev/nullb{n}\n"
        f"allow = {host}\n" for n, host in allowed.items()))


def count_disks(host):
    return int(host.run("set -- /sys/block/rbdma*; "
                        "[ -e $1 ] && echo $# || echo 0").stdout)


def map_all(host, names):
    """Returns the seconds until the last of them was a block device."""
    goal = count_disks(host) + len(names)
    began = time.monotonic()
    append(host, "host.conf", "".join(f"[map {name}]\n" for name in names))

    def mapped():
        time.sleep(0.5)
        return count_disks(host) == goal

    wait_until(mapped, f"{goal} disks", 1200)
    return time.monotonic() - began


def disk(host, name):
    path = host.run(f"realpath -e /dev/rbdma/{name}").stdout.strip()
    return Disk(host, path, name)
