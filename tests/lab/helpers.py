# SPDX-License-Identifier: GPL-2.0
"""Loads and probes that many tests use."""

import itertools
import json
import signal

import pytest

from .block import KIB
from .product import Disk
from .waiting import SLOWDOWN, in_parallel, wait_until

BLOCK = 4 * KIB
FAILURE, USAGE, NOT_FOUND, BUSY, DENIED, UNREACHABLE, DEGRADED = range(1, 8)
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"

_numbers = itertools.count()


def quick_and_full(name, quick, full):
    """Run a test briefly in "make test", and at full size in test-all."""
    return pytest.mark.parametrize(
        name, [quick, pytest.param(full, marks=pytest.mark.slow)])


def block(letter, count=1):
    return letter.encode() * BLOCK * count


def fio_command(disks, options):
    jobs = " ".join(f"--name={n} --filename={d}" for n, d in enumerate(disks))
    return ("fio --thread --direct=1 --ioengine=libaio --group_reporting "
            f"--verify_state_save=0 --output-format=json {options} {jobs}")


def fio_report(result):
    report, = json.loads(result.stdout[result.stdout.index("{"):])["jobs"]
    assert report["error"] == 0 and "verify" not in result.stderr, result
    return report


def fio(disk, options):
    return fio_report(disk.guest.run(fio_command([disk], options), timeout=240))


def write_fua(disk, offset, letter):
    """Only an asynchronous O_DSYNC write is FUA with no flush after it."""
    fio(disk, f"--rw=write --offset={offset} --size={BLOCK} --bs={BLOCK} "
        f"--sync=dsync --buffer_pattern={ord(letter):#x}")


class Load:
    """fio in the background, for the length of a "with" block."""

    VERIFIED = ("--rw=randwrite --bssplit=4k/80:64k/20 --iodepth=8 --size=8M "
                "--verify=crc32c --verify_backlog=32 "
                f"--rate_iops={100 // SLOWDOWN}")

    def __init__(self, *disks, options=VERIFIED, startup=30):
        self._startup = startup
        self._disks = disks
        self._options = f"{options} --time_based --runtime=1h"

    def __enter__(self):
        self._job = self._disks[0].guest.start(
            f"exec {fio_command(self._disks, self._options)}")
        self.wait_for_progress(timeout=self._startup)
        return self

    def __exit__(self, kind, *_):
        if kind is None:
            assert self._job.running(), self._job.wait(check=False)
            self._job.kill(signal.SIGINT)
            self.report = fio_report(self._job.wait(check=False, timeout=120))

    def _completed(self):
        fields = self._disks[-1].sysfs("stat").split()
        return int(fields[0]) + int(fields[4])

    def wait_for_progress(self, requests=20, timeout=30):
        goal = self._completed() + requests
        wait_until(lambda: self._completed() >= goal, "I/O to flow", timeout)

    def worst_seconds(self):
        return max(self.report[kind]["lat_ns"]["max"]
                   for kind in ("read", "write")) / 1e9


def counter(disk, name):
    return int(disk.sysfs(f"rbdma/{name}"))


def path_counter(host, name, path=0):
    return int(host.get(f"/sys/class/rbdma_path/nas:{path}/{name}"))


def carrying(host, load, requests=200):
    """Which of the two paths carry the load's next requests."""
    def records():
        return [path_counter(host, "records_sent", path) for path in (0, 1)]

    before = records()
    load.wait_for_progress(requests)
    return [now - then > 5 for now, then in zip(records(), before)]


def export_counter(export, name):
    path = f"/sys/class/rbdma_export/{export.name}/{name}"
    return int(export.server.get(path))


def tune(guest, module, **parameters):
    for name, value in parameters.items():
        guest.put(f"/sys/module/{module}/parameters/{name}", str(value))


def keep_writes_unflushed(host):
    tune(host, "rbdma", log_seconds=3600)


def shorten_lease(server):
    tune(server, "rbdma_server", lease=5)


def status(guest):
    """The status, whether or not all is well."""
    return guest.rbdma("status", "--json", check=False).json()


def disk_status(disk):
    return next(entry for entry in status(disk.guest)["disks"]
                if entry["device"] == disk.path)


def problems(guest):
    return "\n".join(status(guest)["problems"])


def wait_until_healthy(guest, timeout=30):
    wait_until(lambda: status(guest)["healthy"], f"{guest.name} to be well",
               timeout)


def show(export):
    return export.server.rbdma("export", "show", export.name, "--json").json()


def exists(guest, path):
    return guest.run(f"[ -L {path} ] || [ -e {path} ]", False).status == 0


def stored(guest):
    """Each line of the config and the keys, behind its file's name."""
    lines = guest.run("[ ! -e /etc/rbdma ] || "
                      "grep -r '' /etc/rbdma || [ $? = 1 ]").stdout
    return "".join(sorted(lines.splitlines(keepends=True)))


def wait_for_state(disk, state, timeout=30):
    wait_until(lambda: disk.sysfs("rbdma/state") == state,
               f"{disk} to be {state}", timeout)


def wait_for_paths(host, *states):
    def reached():
        paths = host.rbdma("path", "ls", "--json").json()
        return tuple(path["state"] for path in paths) == states

    wait_until(reached, f"paths to be {states}")


def fails(job, message="Input/output error"):
    result = job.wait(check=False)
    assert result.status != 0 and message in result.stderr, result


def is_replaced(disk):
    """Asserts that it has failed, for a change to its export's contents."""
    wait_for_state(disk, "failed")
    assert "contents were changed" in disk_status(disk)["reason"]
    fails(disk.start_read(0, BLOCK))


def refused(guest, command, exit_status, message):
    result = guest.run(f"rbdma {command}", check=False)
    assert (result.status, result.stdout) == (exit_status, ""), result
    assert message in result.stderr, result


def checksum(device):
    result = device.guest.run(
        f"dd if={device} iflag=direct bs=1M status=none | cksum", timeout=240)
    # The status is cksum's, and two devices that cannot be read would agree.
    assert not result.stderr and int(result.stdout.split()[1]), result
    return result.stdout


def vmap_areas(guest):
    """How many areas vmap() has mapped. Each frame buffer is one."""
    lines = guest.get("/proc/vmallocinfo").decode().splitlines()
    return sum("vmap" in line.split() for line in lines)


def rdma_objects(guest):
    """How many of each kind of RDMA object the guest's kernel has."""
    totals = {}
    if not exists(guest, "/sys/class/infiniband"):
        return totals
    for device in guest.run("rdma -j resource show").json():
        for kind in ("pd", "cq", "qp", "cm_id", "mr"):
            totals[kind] = totals.get(kind, 0) + device[kind]
    return totals


def export_many(server, host, backings):
    """Export and map them all in one go. Returns the disks, in order."""
    names = [f"many{next(_numbers)}" for _ in backings]
    server.run("\n".join(
        f"rbdma export add {name} {backing} --force --allow {host.name}"
        for name, backing in zip(names, backings)), timeout=240)
    paths = host.run("\n".join(f"rbdma map nas/{name}" for name in names),
                     timeout=240).stdout.split()
    return [Disk(host, path, f"nas/{name}") for path, name in zip(paths, names)]


def connected_pair(lab):
    """Boots the lab's server and first host, as the usual fixtures do."""
    guests = server, host = lab.guests[:2]
    lab.prepare(guests, "rxe")
    in_parallel(lambda guest: guest.start_daemon(), guests)
    host.connect(server)
    return server, host
