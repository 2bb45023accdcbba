# SPDX-License-Identifier: GPL-2.0
"""The hook gives a handover only to a migration that may go ahead."""

import pytest

from lab.helpers import BLOCK, block, status
from lab.qemu import Model
from lab.topology import Triangle
from lab.waiting import in_parallel

from .vm import start_libvirtd

HOOK = "/etc/libvirt/hooks/qemu.d/rbdma"

# It never runs an instruction, since only its disk matters.
DOMAIN = """<domain type='qemu'>
<name>vm</name><uuid>5f5f5f5f-0000-4000-8000-000000000100</uuid>
<metadata><app:note xmlns:app="urn:example">kept</app:note></metadata>
<memory unit='MiB'>8</memory><os><type>hvm</type></os>
<devices><disk type='block' device='disk'>
<driver name='qemu' type='raw' cache='none'/>
<source dev='/dev/rbdma/nas/vm100'/><target dev='vda' bus='virtio'/></disk>
<controller type='usb' model='none'/><memballoon model='none'/>
</devices></domain>"""


def hook(host, step, xml):
    return host.run(f"/outside{host.lab.image.stage}{HOOK} vm {step} begin -",
                    input=xml, check=False)


def roles(host):
    return [disk["role"] for disk in status(host)["disks"]]


@pytest.mark.one_transport
def test_start_is_not_taken_for_a_migration(server, host, host2):
    host.map(server.export(server.data_disk(), name="vm100"))
    # libvirt refuses this migration, and calls no other hook for it.
    assert hook(host2, "migrate", DOMAIN).status == 0
    result = hook(host2, "prepare", DOMAIN)
    assert result.status and "being written by pve1" in result.stderr, result

    incoming = hook(host2, "migrate", DOMAIN).stdout
    assert hook(host2, "prepare", incoming).status == 0
    assert roles(host2) == ["successor"]


@pytest.mark.one_transport
def test_migration_finds_no_disk_to_copy_onto(server, host, host2):
    export = server.export(server.data_disk(), name="vm100")
    host.map(export)
    host2.map(export, "--handover")
    assert hook(host2, "migrate", DOMAIN).status == 0
    assert roles(host2) == []


@pytest.mark.one_transport
@pytest.mark.slow
def test_backing_chain_is_writable_only_if_mapped_so(server, host):
    """The manual has this as the way to a "virsh blockcommit"."""
    export = server.export(server.data_disk(), name="vm100")
    source = "<source dev='/dev/rbdma/nas/vm100'/>"
    overlaid = DOMAIN.replace(source, "<source dev='/dev/overlay'/>"
                              f"<backingStore>{source}</backingStore>")
    for role in "reader", "writer":
        if role == "writer":
            host.map(export)
        assert hook(host, "prepare", overlaid).status == 0
        assert roles(host) == [role]
        assert hook(host, "release", overlaid).status == 0
        assert roles(host) == []


def virsh(host, command, **options):
    return host.run(f"virsh -c qemu:///system {command}", timeout=300,
                    **options)


class Pair:
    """Two hosts that know the domain, of which the first has started it."""

    def __init__(self, lab):
        self.server, self.source, self.target = lab.guests
        self._address = lab.cables[2].host.address
        lab.prepare(lab.guests, "rxe")
        in_parallel(lambda guest: guest.start_daemon(), lab.guests)
        for host in self.source, self.target:
            host.connect(self.server)
        self.export = self.server.export(self.server.data_disk(4 << 20))
        in_parallel(self._define, (self.source, self.target))
        virsh(self.source, "start vm --paused")

    @staticmethod
    def _define(host):
        start_libvirtd(host, kvm=False)
        host.put("/tmp/vm.xml", DOMAIN)
        virsh(host, "define /tmp/vm.xml")

    def migrate(self, flags):
        return virsh(self.source, f"migrate vm {flags} qemu+tcp://"
                     f"{self._address}/system tcp://{self._address}",
                     check=False)

    def writers(self):
        export, = status(self.server)["exports"]
        return export["writers"], export["successor"]

    def start_is_refused(self):
        result = virsh(self.target, "start vm --paused", check=False)
        assert result.status and "pve1" in result.stderr, result
        assert self.writers() == (["pve1"], None)


def start_follows_a_refused_migration(pair):
    result = pair.migrate("--live --copy-storage-all")
    assert result.status and "cannot precreate storage" in result.stderr, result
    pair.start_is_refused()


def start_follows_an_offline_migration(pair):
    assert pair.migrate("--offline --persistent").status == 0
    pair.start_is_refused()


def storage_is_copied_onto_itself(pair):
    """The admin answers libvirt's refusal by mapping the disk."""
    pair.target.map(pair.export, "--handover")
    result = pair.migrate("--live --copy-storage-all")
    assert pair.writers() == (["pve1"], None) and result.status, result


def domain_migrates(pair):
    disk = pair.source.map(pair.export)
    disk.write(0, block("A"))
    result = pair.migrate("--live")
    assert result.status == 0, result
    assert pair.writers() == (["pve2"], None)
    assert pair.target.map(pair.export).read(0, BLOCK) == block("A")
    assert "kept</app:note>" in virsh(pair.target, "dumpxml vm").stdout


@pytest.fixture
def triangle():
    with Triangle(Model(slub_debug=False)) as lab:
        yield lab


@pytest.mark.slow
def test_only_a_migration_hands_over(triangle, watch):
    """One test, since under emulation libvirtd is slow to start."""
    watch(triangle)
    pair = Pair(triangle)
    for event in (start_follows_a_refused_migration,
                  start_follows_an_offline_migration,
                  storage_is_copied_onto_itself, domain_migrates):
        event(pair)
