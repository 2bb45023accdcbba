# SPDX-License-Identifier: GPL-2.0
"""Whole machines go from the first release's packages to these, under load."""

import pytest

from lab.block import MIB
from lab.helpers import (BLOCK, Load, block, keep_writes_unflushed, status,
                         wait_until_healthy)
from lab.packages import Packages
from lab.product import Disk
from lab.qemu import Model
from lab.topology import Lab
from lab.waiting import in_parallel

FIRST_RELEASE = "ceaf183b555d1ceb082c13bbc93703cce66f071e"
# An emulated machine that installs packages has little time to spare.
LIGHT = f"{Load.VERIFIED} --rate_iops=5"
RELOAD = "rbdma unload && rbdma apply"


@pytest.fixture
def machines():
    with Lab(Model(cpus=1, slub_debug=False, systemd=True)) as lab:
        yield lab


def module_versions(guest):
    return set(guest.run("cat /sys/module/rbdma*/version").stdout.split())


@pytest.mark.slow
def test_one_machine_at_a_time_upgrades_under_load(machines, watch, tmp_path):
    watch(machines)
    server, host = guests = machines.guests[:2]
    old = Packages(tmp_path / "old", machines.image.release,
                   commit=FIRST_RELEASE)
    new = Packages(tmp_path / "new", machines.image.release)
    machines.prepare(guests, "rxe")
    in_parallel(old.install, guests)
    host.connect(server)
    export = server.export(server.data_disk(), name="vm100")
    disk = host.map(export, "--persist")
    keep_writes_unflushed(host)
    disk.write(16 * MIB, block("A"))

    with Load(disk, options=LIGHT) as load:
        new.install(server)
        load.wait_for_progress()
        assert module_versions(server) == {old.version}
        server.run(RELOAD)
        load.wait_for_progress(timeout=60)
        assert module_versions(server) == {new.version} != {old.version}
        new.install(host)
        load.wait_for_progress()
        assert module_versions(host) == {old.version}

    host.run(RELOAD)
    assert module_versions(host) == {new.version}
    disk = Disk(host, "/dev/rbdma/nas/vm100", "nas/vm100")
    assert disk.read(16 * MIB, BLOCK) == block("A")
    disk.write(16 * MIB, block("B"))
    disk.flush()

    for guest in guests:
        guest.shut_down(timeout=180)
    in_parallel(lambda guest: guest.boot(), guests)
    host.rbdma("wait", "--timeout", 180, timeout=200)
    assert disk.read(16 * MIB, BLOCK) == block("B")
    for guest in guests:
        wait_until_healthy(guest)
        assert status(guest)["notices"] == []
