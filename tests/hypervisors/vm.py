# SPDX-License-Identifier: GPL-2.0
"""libvirtd in a guest, and a small VM that writes and verifies for ever."""

import re
import shutil
import textwrap
import uuid
from pathlib import Path

from lab import manual
from lab.block import KIB, MIB
from lab.image import run
from lab.waiting import wait_until

HERE = Path(__file__).with_name("inside")
MODULES = "virtio_pci", "virtio_blk", "ext4"
BALLAST = 8 * MIB
DOMAIN = """<domain type='kvm'>
<name>{name}</name><uuid>{uuid}</uuid><memory unit='MiB'>160</memory>
<os><type>hvm</type><kernel>/outside{kernel}</kernel>
<initrd>/outside{initrd}</initrd><cmdline>console=ttyS0 quiet no_timer_check
mitigations=off cryptomgr.notests lsm=capability tsc=reliable</cmdline></os>
<features><acpi/></features>
<devices>{disk}<controller type='usb' model='none'/><memballoon model='none'/>
<serial type='file'><source path='/tmp/{name}.log' append='on'/></serial>
<serial type='unix'><source mode='bind' path='/tmp/{name}.sock'/></serial>
</devices></domain>"""


def manual_stanza():
    page = manual.section("libvirt")
    stanza = re.search(r" +<disk .*?</disk>", page, re.DOTALL)[0]
    return textwrap.dedent(stanza)


def start_libvirtd(host, kvm=True):
    if kvm:
        host.run("modprobe kvm_amd || modprobe kvm_intel")
    host.run("id libvirt-qemu || useradd -rU libvirt-qemu\n"
             "mkdir -p /etc/libvirt /var/log/libvirt")
    host.put("/etc/libvirt/qemu.conf", 'user = "root"\ngroup = "root"\n'
             'security_driver = "none"\nstdio_handler = "file"\n'
             "namespaces = []\ncgroup_controllers = []\nseccomp_sandbox = 0\n")
    host.put("/etc/libvirt/libvirtd.conf",
             'listen_tls = 0\nlisten_tcp = 1\nauth_tcp = "none"\n'
             'auth_unix_rw = "none"\nkeepalive_interval = -1\n'
             f'host_uuid = "{uuid.uuid4()}"\n')
    # /etc has its own layer in a guest, over which the stage does not lie.
    host.run("install -D -t /etc/libvirt/hooks/qemu.d "
             f"/outside{host.lab.image.stage}/etc/libvirt/hooks/qemu.d/rbdma")
    host.run("libvirtd --daemon --listen; virsh -c qemu:///system version",
             timeout=300)


class Image:
    """A root filesystem, and a kernel that mounts it from the first disk."""

    def __init__(self, lab, directory):
        self.kernel = lab.image.vmlinux
        self.initrd = directory / "initrd"
        self.disk = directory / "disk"
        lab.image.pack_initrd(self.initrd, MODULES, HERE / "init")
        root = directory / "root"
        for name in "bin", "dev", "proc":
            (root / name).mkdir(parents=True)
        shutil.copy("/bin/busybox", root / "bin")
        run("gcc", "-O1", "-D_GNU_SOURCE", "-static", "-s", "-o",
            root / "scribe", HERE / "scribe.c")
        (root / "ballast").write_bytes(b"x" * BALLAST)
        (root / "ring").write_bytes(bytes(256 * KIB))
        run("mkfs.ext4", "-q", "-b", "4096", "-d", root, self.disk, "32M")
        # Or the ring would be a hole, and each first write a journal's matter.
        run("debugfs", "-wR", "fallocate /ring 0 63", self.disk)


class Vm:
    """Its disk is the stanza that the manual gives."""

    def __init__(self, image, name):
        self.name = name
        self._xml = DOMAIN.format(
            name=name, uuid=uuid.uuid4(), kernel=image.kernel,
            initrd=image.initrd,
            disk=manual_stanza().replace("vm100", name))

    def virsh(self, host, verb, rest="", **options):
        return host.run(f"virsh -c qemu:///system {verb} {self.name} {rest}",
                        **{"timeout": 300, **options})

    def define(self, host):
        host.put(f"/tmp/{self.name}.xml", self._xml)
        host.run(f"virsh -c qemu:///system define /tmp/{self.name}.xml",
                 timeout=300)

    def console(self, host):
        text = host.run(f"cat /tmp/{self.name}.log", False).stdout
        assert not re.search("FAILED|I/O error|EXT4-fs error", text), text
        return text

    def last(self, host, word="wrote"):
        numbers = re.findall(rf"{word} (\d+)\s", self.console(host))
        return max(map(int, numbers), default=0)

    def wait_for_a_lap(self, host, after=0):
        """By then it has checked every block that it wrote before."""
        wait_until(lambda: self.last(host) > after, "the VM to write", 300)
        goal = self.last(host) + 64 + 8
        wait_until(lambda: self.last(host) >= goal, "the VM to go round", 300)
        return goal

    def ask(self, host, command):
        """Runs a command in the VM, and returns the word that it prints."""
        mark = uuid.uuid4().hex[:8]
        # QEMU drops what it has not read when the socket closes.
        typist = host.start(
            f"exec socat -u -,ignoreeof UNIX-CONNECT:/tmp/{self.name}.sock",
            input=f"\necho {mark}=$({command})=\n")
        answer = re.compile(f"{mark}=(\\w*)=")
        word = wait_until(lambda: answer.search(self.console(host)), command,
                          120)[1]
        typist.kill()
        return word
