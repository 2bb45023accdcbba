# SPDX-License-Identifier: GPL-2.0
"""rbdma-libvirt attaches and detaches the disks of a domain under libvirtd."""

import shlex
from xml.etree import ElementTree

import pytest

from lab.block import MIB
from lab.helpers import status
from lab.waiting import wait_until

from .vm import manual_stanza, start_libvirtd

# Neither a shell nor XML may make anything of this.
NAME = "a <vm> & $(its) 'name'"

# It never runs an instruction, since only its disks matter.
DOMAIN = """<domain type='qemu'>
<name>a &lt;vm> &amp; $(its) 'name'</name><memory unit='MiB'>8</memory>
<os><type machine='pc'>hvm</type></os><features><acpi/></features>
<devices><controller type='scsi' model='virtio-scsi'/>
<controller type='usb' model='none'/><memballoon model='none'/>
</devices></domain>"""

FAILING_VIRSH = """#!/bin/sh
[ "$3" = attach-device ] || exec /usr/bin/virsh "$@"
[ ! -e /dev/rbdma/nas/data ] || echo it is mapped >&2
exit 1
"""

# The hook would keep this for a second domain.
OTHER_LIST = "/run/rbdma/libvirt/5f5f5f5f-0000-4000-8000-000000000101.disks"


def virsh(host, verb, *rest):
    return host.run(shlex.join(["virsh", "-c", "qemu:///system", verb, NAME,
                                *rest]), timeout=300).stdout


def plug(host, verb, *rest, check=True):
    return host.run(shlex.join(["rbdma-libvirt", verb, NAME, *rest]), check,
                    timeout=300)


def refuses(host, message, *words):
    result = plug(host, *words, check=False)
    assert result.status and message in result.stderr, result


def disks(host, *flags):
    domain = ElementTree.fromstring(virsh(host, "dumpxml", *flags))
    return {disk.find("target").get("dev"): disk
            for disk in domain.iterfind("devices/disk")}


def roles(host):
    return {disk["export"]: disk["role"] for disk in status(host)["disks"]}


def stopped_domain_maps_nothing(host):
    assert plug(host, "attach", "nas/first", "--ro").stdout == "vda\n"
    assert roles(host) == {}
    virsh(host, "start", "--paused")
    assert roles(host) == {"first": "reader"}


def failures_leave_nothing(host):
    refuses(host, "not SERVER/EXPORT", "attach", "nas/a'/><b")
    refuses(host, "no export nas/third", "attach", "nas/third")
    refuses(host, "another disk as vda", "attach", "nas/data", "--target=vda")
    host.put(OTHER_LIST, "nas/data")
    refuses(host, "another domain", "attach", "nas/data")
    host.run(f"rm {OTHER_LIST}")
    # This disk gets mapped, and then libvirt fails to attach it.
    host.run("mkdir /tmp/bin; cat >/tmp/bin/virsh; chmod +x /tmp/bin/virsh",
             input=FAILING_VIRSH)
    result = host.run("PATH=/tmp/bin:$PATH rbdma-libvirt attach "
                      f"{shlex.quote(NAME)} nas/data", False, timeout=300)
    assert result.status and "it is mapped" in result.stderr, result
    assert roles(host) == {"first": "reader"}


def disk_is_attached(host):
    for _ in range(2):
        assert plug(host, "attach", "nas/data").stdout == "vdb\n"
    assert roles(host) == {"first": "reader", "data": "writer"}
    driver = ElementTree.fromstring(manual_stanza()).find("driver").attrib
    for found in disks(host), disks(host, "--inactive"):
        assert set(found) == {"vda", "vdb"}
        assert found["vdb"].find("driver").attrib == driver
        assert found["vdb"].find("shareable") is None


def detach_waits_for_the_guest(host):
    slot = int(disks(host)["vdb"].find("address").get("slot"), 16)
    refuses(host, "has not let go of vdb", "detach", "nas/data", "--timeout=0")
    assert "data" in roles(host)
    # A guest's ACPI code ejects a PCI device by writing to these two ports.
    for port, value in (0xae10, 0), (0xae08, 1 << slot):
        virsh(host, "qemu-monitor-command", "--hmp", f"o /w {port} {value}")
    wait_until(lambda: "vdb" not in disks(host), "the disk to be ejected", 120)
    plug(host, "detach", "nas/data")
    assert roles(host) == {"first": "reader"}
    assert set(disks(host, "--inactive")) == {"vda"}
    refuses(host, "has no disk nas/data", "detach", "nas/data")


def shared_disk_stays_for_another_domain(host):
    host.put(OTHER_LIST, "nas/quorum")
    plug(host, "attach", "nas/quorum", "--target=sda")
    assert disks(host)["sda"].find("shareable") is not None
    assert "stays mapped" in plug(host, "detach", "nas/quorum").stderr
    assert "quorum" in roles(host)
    host.run(f"rm {OTHER_LIST}; rbdma unmap nas/quorum")


def stop_unmaps_what_was_attached(host):
    """The domain is transient by then, and virsh has detached the disk."""
    virsh(host, "undefine")
    plug(host, "attach", "nas/data", "--target=sda")
    virsh(host, "detach-disk", "sda")
    virsh(host, "destroy")
    assert roles(host) == {}


@pytest.mark.slow
@pytest.mark.one_transport
@pytest.mark.spoils_guests
def test_disks_come_and_go(server, host):
    """One test, since under emulation libvirtd is slow to start."""
    for name, *flags in ["first"], ["data"], ["quorum", "--shared"]:
        server.export(server.data_disk(4 * MIB), *flags, name=name)
    start_libvirtd(host, kvm=False)
    host.put("/tmp/vm.xml", DOMAIN)
    host.run("virsh -c qemu:///system define /tmp/vm.xml", timeout=300)
    for event in (stopped_domain_maps_nothing, failures_leave_nothing,
                  disk_is_attached, detach_waits_for_the_guest,
                  shared_disk_stays_for_another_domain,
                  stop_unmaps_what_was_attached):
        event(host)
