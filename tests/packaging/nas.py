# SPDX-License-Identifier: GPL-2.0
"""A stand-in for TrueNAS, and files in the layouts that TrueNAS uses."""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path

from building import Machine
from lab.image import run
from lab.paths import TOP

FACTS = "usr/lib/extension-release.d/extension-release.rbdma"
RELOADS = ["udevadm control --reload", "systemctl daemon-reload"]
REFRESH = "systemd-sysext refresh"
RESTARTED = [REFRESH, *RELOADS, "systemctl restart rbdmad.service"]
UNDISTURBED = [*RELOADS, "systemctl start rbdmad.service"]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def squash(directory, path):
    run("mksquashfs", directory, path, "-noappend", "-comp", "lz4", "-quiet",
        "-no-progress")


def pack_update(path, root, version, kernel, digest="sha1", **changes):
    """Make an update file, whose manifest has the changes."""
    with tempfile.TemporaryDirectory(dir=path.parent) as name:
        inner = Path(name, "rootfs.squashfs")
        squash(root, inner)
        checksum = hashlib.new(digest, inner.read_bytes()).hexdigest()
        write(Path(name, "manifest.json"), json.dumps({
            "version": version, "kernel_version": kernel,
            "checksums": {inner.name: checksum}, **changes}))
        squash(name, path)
    return path


class Nas(Machine):
    """Only a guest can mount and merge, so here both just unpack."""

    def __init__(self, directory, kernel, release=None):
        super().__init__(directory)
        self.pool = directory / "my [pool]"
        self.image = self.pool / "rbdma.raw"
        self.merged = self.run_dir / "extensions/rbdma.raw"
        self.etc = directory / "etc"
        self._facts = directory / "facts"
        for path in (self.pool, self.etc, self._facts):
            path.mkdir()
        shutil.copy(TOP / "tools/integrations/truenas/rbdma-start", self.pool)
        self.mounts += ["--bind", self.etc, "/etc", "--tmpfs", "/usr/lib",
                        "--bind", self._facts, "/usr/lib/extension-release.d"]
        for path in Path("/usr/lib").glob("*-linux-gnu"):
            self.mounts += ["--ro-bind", path, path]
        self.mock("mount", 'shift 4; unsquashfs -q -n -f -d "$2" "$1"')
        self.mock("umount", 'rm -r "$1/usr"')
        self.mock("systemd-sysext", "unsquashfs -cat /run/extensions/rbdma.raw"
                  f" {FACTS} >/{FACTS}")
        self.boot(kernel, release)

    def boot(self, kernel, release=None):
        """Forget what was merged. Only TrueNAS has a release."""
        self.mock("uname", f"echo {kernel}")
        if release:
            write(self.etc / "version", release)
        self.merged.unlink(missing_ok=True)
        (self._facts / Path(FACTS).name).unlink(missing_ok=True)

    def deliver(self, kernel, release="", version="1"):
        """Replace rbdma.raw with an image that has only the facts."""
        root = self.directory / "image"
        write(root / FACTS, f"SYSEXT_VERSION_ID={version}\n"
              f"RBDMA_KERNEL={kernel}\nRBDMA_TRUENAS={release}\n")
        squash(root, self.image)
        return self.image.read_bytes()

    def start(self):
        done = self.attempt(self.pool / "rbdma-start")
        done.calls = [call for call in done.calls
                      if call.startswith(("systemd", "systemctl", "udevadm"))]
        return done

    def install(self, *arguments, **options):
        """Deliver an image, and run the script as the manual says to."""
        image = self.deliver(*arguments, **options)
        done = self.start()
        assert done.returncode == 0, done.stderr
        return image

    def started_image(self):
        done = self.start()
        assert (done.returncode, done.calls) == (0, RESTARTED), done.stderr
        return self.merged.read_bytes()
