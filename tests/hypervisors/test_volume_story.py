# SPDX-License-Identifier: GPL-2.0
"""A real VM comes over from iSCSI, moves, is backed up, and is restored."""

import pytest

from lab.block import MIB
from lab.helpers import connected_pair
from lab.qemu import Model
from lab.topology import Lab
from lab.waiting import wait_until

from .pools import datasets, hand_over_tiers, volume
from .vm import Image, Vm, start_libvirtd

pytestmark = pytest.mark.slow


@pytest.fixture
def nested():
    with Lab(Model(nested=True, slub_debug=False)) as lab:
        yield lab


def test_adopt_move_back_up_and_restore(nested, watch, tmp_path):
    watch(nested)
    server, host = connected_pair(nested)
    image = Image(nested, tmp_path)
    flash, _ = hand_over_tiers(server, [host])
    server.run("zfs create tank/iscsi")
    server.run(f"dd if=/outside{image.disk} bs=1M oflag=direct "
               f"of={flash.zvol('iscsi/vm100', 32 * MIB)} conv=sparse,fsync",
               timeout=120)
    server.rbdma("pool", "add", "iscsi", "tank/iscsi", "--allow", "@cluster")
    start_libvirtd(host)
    vm = Vm(image, "vm100")
    vm.define(host)
    vm.virsh(host, "start")
    vm.wait_for_a_lap(host)

    volume(host, "move nas/vm100 disk")
    assert datasets(server) == {"slow/disk/vm100"}
    vm.wait_for_a_lap(host)

    assert vm.ask(host, "echo precious >/letter; sync; echo ok") == "ok"
    volume(host, "snapshot nas/vm100@mon", "send nas/vm100@mon >/tmp/mon")
    assert vm.ask(host, "rm /letter; sync; echo ok") == "ok"
    last = vm.last(host)
    volume(host, "snapshot nas/vm100@tue",
           "send nas/vm100@tue --from mon >/tmp/tue")

    volume(host, "clone nas/vm100@mon monday")
    monday = host.map("nas/monday")
    # The journal of a filesystem that was in use has to be replayed first.
    host.run(f"e2fsck -p {monday} || [ $? = 1 ]", timeout=120)
    assert host.run(f"debugfs -R 'cat /letter' {monday}").stdout == "precious\n"
    monday.unmap()

    vm.virsh(host, "destroy")
    volume(host, "rm nas/monday", "rm nas/vm100 --force",
           "receive nas/vm100 --pool flash </tmp/mon",
           "receive nas/vm100 </tmp/tue")
    host.run("rm /tmp/vm100.log")
    vm.virsh(host, "start")
    wait_until(lambda: vm.last(host, "found") >= last, "every write", 300)
    vm.wait_for_a_lap(host, after=last)
    assert vm.ask(host, "[ -e /letter ] || echo gone") == "gone"
