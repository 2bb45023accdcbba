# SPDX-License-Identifier: GPL-2.0
"""A virtual machine that can be booted, driven and cut off."""

import contextlib
import os
import re
import shlex
import uuid

from . import qemu
from .agent import Agent
from .block import GIB
from .cable import DRIVERS, Sink
from .console import Console
from .errors import CommandFailed, GuestDown, LabError
from .image import DEBUG, run
from .storage import Storage
from .waiting import wait_until


class Guest(Storage):
    def __init__(self, lab, name, data_disks):
        self.lab = lab
        self.name = name
        self.directory = lab.directory / name
        self.directory.mkdir()
        self.console = Console(name, self.directory / "console.log")
        self.ports = []
        self.shared_disks = []  # the files of disks that other guests see too
        self.qemu = None
        self._agent = None
        self._boot_id = None
        self._sink = None
        self.state = self.directory / "state.img"
        super().__init__(data_disks)

    def start(self, command, input=b""):
        """Run a script with "sh -e" in the background, and return its Job."""
        if not self._agent:
            raise GuestDown(f"{self.name} is off")
        data = input.encode() if isinstance(input, str) else input
        return self._agent.start(command, data)

    def run(self, command, check=True, timeout=60, input=b""):
        return self.start(command, input).wait(check, timeout)

    def put(self, path, data):
        self.run(f"cat >{shlex.quote(path)}", input=data)

    def get(self, path):
        return self.run(f"cat {shlex.quote(path)}").data

    def powered(self):
        return self.qemu is not None and self.qemu.running()

    def boot(self, storage=True, network=True):
        """Boot the guest. Without storage or network, call attach_storage() or
        configure_network() later."""
        if self.powered():
            raise LabError(f"{self.name} is already on")
        self._kill()
        self._boot_id = uuid.uuid4()
        if not self.state.exists():
            self._format_state()
        self.qemu = qemu.Qemu(self.directory, self._qemu_arguments(),
                              [port.wire for port in self.ports])
        self._agent = Agent(self, self.qemu.agent_socket)
        self._agent.hello.wait(timeout=120)
        self._sink.close()
        self._sink = None
        if DEBUG and not self.lab.model.systemd:
            self._copy_to_memory()
        for port in self.ports:
            port.restore_carrier()
        self.run("".join(port.netem_script() for port in self.ports))
        if network:
            self.configure_network()
        self.run(f"echo {self.name} >/proc/sys/kernel/hostname")
        if self.lab.model.systemd:
            self.run("systemctl start basic.target", timeout=180)
        else:
            self._start_udev()
        if storage:
            self.attach_storage()

    def _copy_to_memory(self):
        """Make the overlay copy the most used programs into memory. Opening
        files over 9p takes a quarter of a short command's time."""
        programs = ["/bin/sh", "/bin/cat", "/bin/dd", "/usr/sbin/rbdma"]
        libraries = run("ldd", self.lab.image.stage / "usr/sbin/rbdma")
        files = [*programs, *re.findall(r"/\S+", libraries)]
        self.run(shlex.join(["touch", "-c", *files]))

    def _start_udev(self):
        """Start udevd. It comes after the network, so that it spends no time on
        the NICs."""
        self.run("/lib/systemd/systemd-udevd --daemon --resolve-names=never")
        if self._slots:
            # Exports are stored by their disks' stable links.
            self.run("udevadm trigger --action=add --sysname-match='vd[b-z]'")

    def shut_down(self, timeout):
        """Power off in an orderly way. The guest has to run systemd."""
        self.start("systemctl poweroff")
        wait_until(lambda: self.lab.check_consoles() or not self.powered(),
                   f"{self.name} to power off", timeout)
        self.power_cut()

    def save_coverage(self):
        """Save the line counts, unless the guest hangs."""
        recorder = self.lab.image.coverage
        if recorder and self.powered():
            result = self.start(recorder.command).result(timeout=60)
            if result and result.status:
                raise CommandFailed(result)
            if result:
                recorder.record(self._boot_id, result.data)

    def power_cut(self):
        self.save_coverage()
        self._kill()

    def _kill(self):
        if self.qemu:
            self.qemu.kill()
        self.qemu = self._agent = None
        self._sink = self._sink or Sink(self.ports)

    def discard(self):
        """Power off, and forget all, so that the next boot is a first one."""
        self._kill()
        self.state.unlink(missing_ok=True)
        self.backings.clear()
        for port in self.ports:
            port.forget_faults()

    def configure_network(self, cards=True):
        """Give each NIC its addresses, and a device of the lab's transport."""
        batch = "".join(port.ip_batch() for port in self.ports)
        if not cards:
            self.run("ip -batch -", input=batch)
            return
        # On a real machine, udev loads the CPU's AES driver.
        modules = {DRIVERS.get(port.transport, "aesni_intel")
                   for port in self.ports}
        self.run("ip -batch -\n" + "".join(
            f"[ -d /sys/module/{module} ] || {{\n"
            f"modprobe -q crc32_generic || true; modprobe {module}; }}\n"
            for module in modules) +
            "".join(port.add_device_script() for port in self.ports),
            input=batch)

    def dump_blocked_tasks(self):
        with contextlib.suppress(LabError, OSError):
            self.qemu.sysrq("w")

    def last_words(self):
        return "\n".join(self.console.text().splitlines()[-20:])

    def _format_state(self):
        self.state.touch()
        os.truncate(self.state, 8 * GIB)
        run("mkfs.ext4", "-q", "-b", "4096", "-N", "8192", "-J", "size=16",
            "-E", "lazy_journal_init=1", self.state)

    def _qemu_arguments(self):
        return [*qemu.machine(self.lab.image, self.lab.model),
                *qemu.drive("state", self.state.name),
                *self.storage_arguments(),
                *(word for file in self.shared_disks
                  for word in qemu.shared_drive(file.stem, file)),
                *(word for port in self.ports
                  for word in port.qemu_arguments())]
