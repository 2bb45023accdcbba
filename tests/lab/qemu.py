# SPDX-License-Identifier: GPL-2.0
"""One QEMU process: its command line and its monitor."""

import contextlib
import json
import os
import re
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .cards import CARDS
from .errors import GuestDown, LabError
from .image import DEBUG
from .paths import short_path
from .waiting import deadline

CPUS = int(os.environ.get("RBDMA_CPUS", 2))
MEMORY_MIB = 2048 if DEBUG else 1024

# Check only the slab caches that the modules use. Checking the rest, or
# recording every allocation's stack, makes each command several times slower.
SLUB_DEBUG = "slub_debug=FZP,kmalloc-*,bio*,sgpool*;FZPU,rbdma*"

KERNEL_ARGUMENTS = [
    "console=ttyS0", "loglevel=5", "panic=-1", "sysrq_always_enabled",
    "net.ifnames=0", "loop.max_loop=0", "null_blk.nr_devices=0",
    # An emulated CPU is too erratic for the kernel's checks of its timers.
    "no_timer_check", "tsc=reliable",
    # Before 8.1, QEMU may keep running a breakpoint that another CPU put in
    # the kernel's code for a moment, and the kernel dies of it. Nearly all
    # such patching happens during boot, so the other CPUs join after that.
    "maxcpus=1",
    # The rest only saves time.
    "mitigations=off", "nokaslr", "cryptomgr.notests", "init_on_alloc=0",
    "audit=0", "lsm=capability", "random.trust_cpu=on", "noresume",
    # With random addresses, the emulator would translate each program anew
    # whenever it runs.
    "norandmaps",
    *os.environ.get("RBDMA_APPEND", "").split(),
]

SYSTEMD_ARGUMENTS = ["systemd.show_status=no", "systemd.log_color=no",
                     "systemd.journald.forward_to_console=yes"]

# QEMU is killed when the thread that started it ends, so all guests are started
# by this one, which lasts as long as the process.
_spawner = ThreadPoolExecutor(1)


@dataclass
class Model:
    """What kind of guests a lab boots."""

    cpus: int = CPUS
    slub_debug: bool = not DEBUG
    icount: str = ""  # QEMU's -icount, to count a guest's instructions
    plugin: str = ""  # a file for QEMU's -plugin
    append: tuple = ()  # kernel arguments that override the lab's
    nested: bool = False  # with what KVM needs, for VMs of its own
    systemd: bool = False  # a whole machine, with no rbdma installed yet
    card: str = os.environ.get("RBDMA_CARD", "")  # its limits, and real DMA
    bounce: bool = False  # all of that DMA goes through bounce buffers


def accelerator(model):
    # Before 8.0, an emulated CMPXCHG16B can leave rubbish in the flags. If an
    # interrupt follows, the kernel dies of a double fault in its allocator.
    emulated = ["-cpu", "Westmere,+rdrand,-cx16"]
    if model.nested:
        emulated = ["-cpu", "EPYC,+svm,+npt,-cx16"]
    if model.icount:
        return ["-accel", "tcg", "-icount", model.icount, *emulated]
    # Some sandboxes offer a /dev/kvm that cannot run a stock kernel.
    if (os.access("/dev/kvm", os.R_OK | os.W_OK) and
            re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())):
        return ["-accel", "kvm", "-cpu", "host"]
    return ["-accel", "tcg,thread=multi", *emulated]


def machine(image, model):
    extra = [SLUB_DEBUG] if model.slub_debug else []
    extra += SYSTEMD_ARGUMENTS if model.systemd else []
    extra += CARDS[model.card].kernel_arguments() if model.card else []
    # On a busy machine, a guest that measures its own clock can be wrong by a
    # factor of ten, and all of its timeouts with it.
    extra += [] if model.icount else [f"tsc_early_khz={image.tsc_khz}"]
    extra += ["swiotlb=force"] if model.bounce else []
    return [
        "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
        "-machine", "q35,smm=off,sata=off,smbus=off", *accelerator(model),
        "-smp", str(model.cpus), "-m", str(MEMORY_MIB),
        "-kernel", image.vmlinux, "-initrd", image.initrd,
        "-append", " ".join([*extra, *KERNEL_ARGUMENTS, *model.append]),
        *(["-plugin", model.plugin] if model.plugin else []),
        "-chardev", "socket,id=console,path=console.sock,server=on,wait=off,"
        "logfile=console.log,logappend=on",
        "-serial", "chardev:console",
        "-serial", "unix:shell.sock,server=on,wait=off",
        *share("outside", "/"), *share("stage", image.stage),
    ]


def share(tag, path):
    return ["-virtfs", f"local,path={path},mount_tag={tag},readonly=on,"
            "security_model=none,multidevs=remap"]


def drive(name, file):
    # Killing QEMU loses nothing that it has written, so it need not sync.
    return ["-drive", f"if=none,id={name},file={file},format=raw,"
            "cache=unsafe,discard=unmap,werror=report",
            "-device", f"virtio-blk-pci,drive={name},serial={name}"]


def shared_drive(name, file):
    """Other guests have the file open too."""
    return ["-drive", f"if=none,id={name},file={file},format=raw,cache=unsafe,"
            "file.locking=off", "-device",
            f"virtio-blk-pci,drive={name},serial={name},share-rw=on"]


def nic(name, mac, wire):
    return ["-netdev", f"socket,id={name}-wire,fd={wire.fileno()}",
            "-device", f"virtio-net-pci,id={name},netdev={name}-wire,"
            f"mac={mac},romfile=,rx_queue_size=1024"]


class Qemu:
    def __init__(self, directory, arguments, wires):
        self.agent_socket, agent = socket.socketpair()
        self._monitor, monitor = socket.socketpair()
        self._monitor.settimeout(60)
        self._replies = self._monitor.makefile()
        self._lock = threading.Lock()
        command = [
            "setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", *arguments,
            "-chardev", f"socket,id=monitor,fd={monitor.fileno()}",
            "-mon", "monitor,mode=control",
            "-chardev", f"socket,id=agent,fd={agent.fileno()}",
            "-device", "virtio-serial-pci,max_ports=2",
            "-device", "virtserialport,chardev=agent",
        ]
        self._directory = directory
        self._log = directory / "qemu.log"
        with agent, monitor, open(self._log, "a") as log:
            self._process = _spawner.submit(
                subprocess.Popen, command, cwd=directory, stdout=log,
                stderr=log, stdin=subprocess.DEVNULL, start_new_session=True,
                pass_fds=[s.fileno() for s in (agent, monitor, *wires)],
            ).result()
        self.command("qmp_capabilities")

    def command(self, verb, **arguments):
        request = json.dumps({"execute": verb, "arguments": arguments})
        with self._lock:
            try:
                self._monitor.sendall(request.encode())
                for reply in map(json.loads, self._replies):
                    if "error" in reply:
                        raise LabError(f"{request}: {reply['error']['desc']}")
                    if "return" in reply:
                        return reply["return"]
            except ConnectionError:
                pass
        raise GuestDown(f"QEMU has exited: {self._log.read_text()}")

    def human_command(self, line):
        return self.command("human-monitor-command", **{"command-line": line})

    def sysrq(self, key):
        """Send a SysRq as a break on the serial console, which works even when
        the guest's userspace hangs."""
        with socket.socket(socket.AF_UNIX) as console:
            with short_path(self._directory / "console.sock") as path:
                console.connect(path)
            self.command("chardev-send-break", id="console")
            console.sendall(key.encode())
            console.settimeout(2)
            expired = deadline(20)
            with contextlib.suppress(TimeoutError):
                for _ in console.makefile("rb"):
                    if expired():
                        break

    def running(self):
        return self._process.poll() is None

    def kill(self):
        self._process.kill()
        self._process.wait()
        self._replies.close()
        self._monitor.close()
