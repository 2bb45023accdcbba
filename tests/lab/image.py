# SPDX-License-Identifier: GPL-2.0
"""What a guest boots: a kernel, an initrd and the staged product."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

from . import coverage
from .errors import LabError
from .paths import BUILD, LAB, TOP

KERNEL = os.environ.get("RBDMA_KERNEL", "6.12")
DEBUG = KERNEL in ("debug", "kasan")
MODULES = os.environ.get("RBDMA_MODULES")

PRODUCT_MODULES = ["rbdma_core", "rbdma", "rbdma_server"]
BOOT_MODULES = ["virtio_pci", "virtio_console", "virtio_blk", "virtio_net",
                "9pnet_virtio", "9p", "overlay", "ext4", "configfs", "loop",
                "lab_static_keys"]


def run(*command, **options):
    environment = dict(os.environ, MAKEFLAGS="")
    environment["PATH"] += ":/usr/sbin"
    return subprocess.run(command, check=True, stdout=subprocess.PIPE,
                          text=True, env=environment, **options).stdout


def debian_kernel(series="6.12"):
    """The lib/modules/RELEASE of a kernel that is unpacked in the cache."""
    root = Path(run(TOP / "scripts/debian-kernel", series).strip())
    modules, = (root / "lib/modules").iterdir()
    return modules


class Image:
    """The staged product is a private copy, so that a later build cannot
    disturb running guests."""

    def __init__(self, directory, systemd=False):
        self._kernel = Path(run(TOP / "scripts/lab-kernel", KERNEL).strip())
        self.release, = os.listdir(self._kernel / "modules")
        self.vmlinux = self._kernel / "vmlinux"
        self.stage = directory / "stage"
        self.initrd = directory / "initrd"
        self.coverage = None

        # Guests have a merged /usr, which a real lib/ would hide.
        shutil.copytree(self._kernel / "modules",
                        self.stage / "usr/lib/modules")
        (self.stage / "lib").symlink_to("usr/lib")
        # DKMS, in a guest, builds only for a kernel that has headers.
        (self.stage / "lib/modules" / self.release / "build").symlink_to(
            self._kernel / "build")
        if not systemd:
            self._install_product()
        self.add_modules(run(TOP / "scripts/lab-static-keys", KERNEL).strip())
        self._install_helpers()
        run("gcc", "-O1", "-o", directory / "tsc_khz", LAB / "tsc_khz.c")
        self.tsc_khz = int(run(directory / "tsc_khz"))
        self.pack_initrd(self.initrd, BOOT_MODULES, LAB / "inside/init",
                         *[LAB / "inside/with-systemd"] if systemd else [])

    def _install_product(self):
        modules = [] if MODULES else ["install-modules"]
        counted = DEBUG and not MODULES
        with open(BUILD / "lab/lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            run("env", *(coverage.ENVIRONMENT if counted else []),
                "make", "-s", f"-j{os.cpu_count()}", "-C", TOP, *modules,
                "install-programs", "install-libvirt", "install-proxmox",
                "install-pacemaker", "install-ceph",
                f"BUILD={BUILD}", f"DESTDIR={self.stage}", "PREFIX=/usr",
                f"KVER={self.release}", f"KDIR={self._kernel}/build",
                "CONFIG_DEBUG_INFO_BTF_MODULES=")
            if counted:
                self.coverage = coverage.Recorder(BUILD / self.release,
                                                  self.stage.parent / "notes")

        extra = self.stage / "lib/modules" / self.release / "extra"
        extra.mkdir(exist_ok=True)
        for name in PRODUCT_MODULES:
            module = extra / f"{name}.ko"
            if MODULES:
                with open(module, "wb") as file:
                    subprocess.run(["xz", "-dcf", self._prebuilt(name)],
                                   stdout=file, check=True)
            run("objcopy", "--strip-debug", "--remove-section=.BTF", module)

    def add_modules(self, directory):
        """Add the directory's modules. Call it before the guests boot."""
        for module in Path(directory).glob("*.ko"):
            shutil.copy(module, self.stage / "lib/modules" / self.release)
        run("depmod", "-b", self.stage, self.release)

    def add_tree(self, directory):
        """Lay its /usr over the guests'. Call it before they boot."""
        run("cp", "-a", "--remove-destination", f"{directory}/usr", self.stage)
        run("depmod", "-b", self.stage, self.release)

    @staticmethod
    def _prebuilt(name):
        for suffix in (".ko", ".ko.xz"):
            for module in (TOP / MODULES).rglob(name + suffix):
                return module
        raise LabError(f"no {name}.ko under RBDMA_MODULES={MODULES}")

    def _install_helpers(self):
        sbin = self.stage / "usr/sbin"
        sbin.mkdir(exist_ok=True)
        shutil.copy(LAB / "inside/lab-clean", sbin)
        run("gcc", "-O1", "-Wall", "-Werror", "-static", "-s",
            "-o", sbin / "lab-agent", LAB / "inside/agent.c")

    def pack_initrd(self, initrd, wanted, *scripts):
        root = initrd.with_suffix(".d")
        (root / "bin").mkdir(parents=True)
        (root / "modules").mkdir()
        shutil.copy("/bin/busybox", root / "bin")
        for script in scripts:
            shutil.copy(script, root)
        # Newer kernels need no module for that checksum.
        crc = [path.stem for path in self.stage.glob(
            "lib/modules/*/crc32c_generic.ko")]
        plan = run("modprobe", "--config=/dev/null", "--show-depends", "-a",
                   "-d", self.stage, "-S", self.release, *crc, *wanted)
        modules = [line.split()[1] for line in plan.splitlines()
                   if line.startswith("insmod")]
        for order, module in enumerate(dict.fromkeys(modules)):
            shutil.copy(module, root / f"modules/{order:02}.ko")
        names = "\n".join(str(path.relative_to(root))
                          for path in sorted(root.rglob("*")))
        run("cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0",
            "-F", initrd, input=names, cwd=root)
