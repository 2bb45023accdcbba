# SPDX-License-Identifier: GPL-2.0
"""A remote disk from start to finish, in two guests. Run by "make demo"."""

import argparse
import sys

from lab.block import MIB
from lab.errors import LabError
from lab.shells import stay
from lab.topology import Lab
from lab.waiting import in_parallel

FILES = "/usr/include/linux"
FIO = ("fio --name={0} --rw={0} --filename=/mnt/fio --size=16M --bs=4k "
       "--direct=1 --ioengine=libaio --iodepth=32 --runtime=5 --time_based "
       "| grep IOPS")


def say(text):
    print(f"\n{text}", flush=True)


def show(guest, command):
    print(f"{guest.name + '#':6}{command}", flush=True)
    result = guest.run(f"cd /tmp; {command}", timeout=180)
    print(result.stdout + result.stderr, end="", flush=True)
    return result.stdout.strip()


def set_up(server, host):
    """Return the device that the host sees."""
    backing = server.data_disk(512 * MIB)
    say(f"The server exports {backing} to one host.")
    show(server, f"rbdma listen add {host.cables[0].server.address}")
    show(server, f"rbdma host add {host.name} > {host.name}.token")
    show(server, f"rbdma export add vm100 {backing} --allow {host.name}")

    say("The token is copied to the host, which maps the export.")
    token = f"{host.name}.token"
    host.put(f"/tmp/{token}", server.get(f"/tmp/{token}"))
    show(host, f"rbdma server add {server.name} --token-file {token}")
    show(host, f"rbdma discover {server.name}")
    return show(host, f"rbdma map {server.name}/vm100")


def use(server, host, disk):
    say("It is a disk like any other.")
    show(host, f"mkfs.ext4 -q {disk}")
    show(host, f"mount {disk} /mnt")
    show(host, f"cp -r {FILES} /mnt")

    say("Mounting it afresh empties the cache: these reads cross the wire.")
    show(host, "umount /mnt")
    show(host, f"mount /dev/rbdma/{server.name}/vm100 /mnt")
    show(host, f"diff -r {FILES} /mnt/linux; "
         "echo $(find /mnt/linux -type f | wc -l) files match")

    say("The RDMA card is software here, so these figures are not a card's.")
    show(host, FIO.format("randwrite"))
    show(host, FIO.format("randread"))

    say("What each side sees:")
    show(host, "rbdma status")
    show(server, "rbdma status")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stay", action="store_true",
                        help="end in the two guests' shells")
    arguments = parser.parse_args()

    say("Building rbdma, and booting a server and a host with soft RoCE.")
    with Lab() as lab:
        server, host = guests = [lab.server, lab.hosts[0]]
        try:
            lab.prepare(guests, "rxe")
            in_parallel(lambda guest: guest.start_daemon(), guests)
            use(server, host, set_up(server, host))
            if arguments.stay:
                stay(lab)
            else:
                say("Done. 'make demo STAY=1' leaves you in the guests.")
                lab.clean()
        except LabError as error:
            sys.exit(f"{error}\nconsoles: {lab.save_consoles('demo')}")


if __name__ == "__main__":
    main()
