# SPDX-License-Identifier: GPL-2.0
"""What the packaging tests share: builds, and a machine to try scripts on."""

import os
import re
import subprocess
from pathlib import Path

from lab.image import debian_kernel, run
from lab.paths import BUILD, TOP

OUT = BUILD / "packaging"
PACKAGES = OUT / "packages"
VERSION = re.search(r'(?m)^PACKAGE_VERSION="(.*)"',
                    (TOP / "dkms.conf").read_text())[1]
MODULES = ["rbdma", "rbdma_core", "rbdma_server"]

UNITS = ["rbdmad", "rbdma", "rbdma-maps", "rbdma-shutdown"]
TOOLS = {
    "usr/sbin/rbdma", "usr/sbin/rbdmad",
    *(f"usr/lib/systemd/system/{unit}.service" for unit in UNITS),
    "usr/lib/systemd/system/shutdown.target.wants/rbdma-shutdown.service",
    "usr/lib/udev/rules.d/59-rbdma.rules",
    "usr/lib/udev/rules.d/63-rbdma-exports.rules",
    "usr/share/man/man8/rbdma.8", "usr/share/man/man8/rbdmad.8",
    "usr/share/man/man5/rbdma.conf.5",
    "usr/share/bash-completion/completions/rbdma",
    "usr/share/rbdma/rbdma.rules.yml", "usr/share/rbdma/rbdma.dashboard.json",
}


def make(*arguments, build=OUT):
    return run("make", "-s", "-C", TOP, f"BUILD={build}", *arguments)


def kernel_release():
    return debian_kernel().name


def for_kernel():
    """The arguments that have make build for the lab's kernel."""
    return f"KVER={kernel_release()}", f"KDIR={debian_kernel()}/build"


def canonical(paths):
    """The names that files have with a merged /usr, and uncompressed."""
    names = (str(path).lstrip("./").removesuffix(".gz") for path in paths)
    return {re.sub("^lib/", "usr/lib/", name) for name in names}


def files(root):
    return canonical(path.relative_to(root) for path in root.rglob("*")
                     if not path.is_dir())


def module_source():
    """The files that a DKMS package has to hold."""
    names = run("git", "ls-files", "--cached", "--others", "--exclude-standard",
                "Kbuild", "dkms.conf", "include", "kernel", cwd=TOP).split()
    return {f"usr/src/rbdma-{VERSION}/{name}" for name in names}


class Machine:
    """This one, read-only and with its own /run. Mocks log their calls."""

    def __init__(self, directory):
        self.directory = directory
        self.run_dir = directory / "run"
        self.mounts = []
        self._bin = directory / "bin"
        self._log = directory / "calls"
        self._bin.mkdir()
        (self.run_dir / "systemd/system").mkdir(parents=True)
        for name in ("systemctl", "service", "invoke-rc.d", "rmmod", "modprobe",
                     "rbdma", "udevadm", "logger"):
            self.mock(name)

    def mock(self, name, script=""):
        path = self._bin / name
        path.write_text(f'#!/bin/sh\necho {name} "$@" >>{self._log}\n{script}')
        path.chmod(0o755)

    def replace_kernels(self, directory):
        """Show that directory as /usr/lib/modules. This machine may have no
        such mount point, so all of /usr/lib is put together anew."""
        self.mounts += ["--tmpfs", "/usr/lib",
                        "--ro-bind", directory, "/usr/lib/modules"]
        for path in Path("/usr/lib").iterdir():
            if path.is_symlink():
                self.mounts += ["--symlink", os.readlink(path), path]
            elif path.name != "modules":
                self.mounts += ["--ro-bind", path, path]

    def attempt(self, *command):
        """Return the finished process, with the mocks' log as its calls."""
        self._log.write_text("")
        done = subprocess.run(
            ["bwrap", "--unshare-all", "--uid", "0", "--gid", "0",
             "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
             "--bind", self.run_dir, "/run",
             "--bind", self.directory, self.directory, *self.mounts, *command],
            env={"PATH": f"{self._bin}:{os.defpath}:/usr/sbin",
                 "TMPDIR": self.directory},
            capture_output=True, text=True)
        done.calls = self._log.read_text().splitlines()
        return done

    def run(self, *command):
        done = self.attempt(*command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done
