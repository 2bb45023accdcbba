# SPDX-License-Identifier: GPL-2.0
"""The Debian packages, for guests that run systemd."""

import hashlib
import re
import shutil

from .image import run
from .paths import BUILD, TOP


class Packages:
    """The packages of "make deb". With later=True their version is higher, for
    testing an upgrade."""

    def __init__(self, directory, release, later=False):
        tree = directory / "tree"
        shutil.copytree(TOP, tree, ignore=lambda _, names: [
            name for name in names if name in (".git", BUILD.name)])
        config = (tree / "dkms.conf").read_text()
        self.version = re.search('PACKAGE_VERSION="(.*)"', config)[1]
        if later:
            (tree / "dkms.conf").write_text(
                config.replace(self.version, f"{self.version}.1"))
            self.version += ".1"
        run("make", "-C", tree, "deb", f"BUILD={directory}")
        self._debs = directory / "packages"
        self._modules = self._prebuild(directory, release)

    def _prebuild(self, directory, release):
        """An emulated compiler would take a quarter of an hour. So DKMS runs
        here, on the package's source, and a guest's DKMS finds its result."""
        deb, = self._debs.glob("rbdma-dkms_*.deb")
        run("dpkg-deb", "--extract", deb, directory / "root")
        sources = directory / "root/usr/src"
        digest = hashlib.sha256(b"".join(
            path.read_bytes() for path in sorted(sources.rglob("*"))
            if path.is_file())).hexdigest()[:12]
        archive = BUILD / "dkms" / f"{release}-{digest}.tar.gz"
        if not archive.exists():
            archive.parent.mkdir(parents=True, exist_ok=True)
            (directory / "dkms").mkdir()
            options = (f"rbdma/{self.version}", "-k", release, "--sourcetree",
                       sources, "--dkmstree", directory / "dkms")
            run("dkms", "build", *options)
            # A guest's kernel has its modules unpacked, and DKMS follows it.
            for module in (directory / "dkms").rglob("*.ko.xz"):
                run("xz", "--decompress", "--keep", module)
            run("dkms", "mktarball", *options, "--archive", archive)
        return archive

    def copy_to(self, guest):
        """Copy the packages into the guest's /root, in place of any others."""
        guest.run(f"rm -f /root/*.deb; cd /outside{self._debs}\n"
                  "cp rbdma-dkms_*.deb rbdma-tools_*.deb /root\n"
                  f"install -D /outside{self._modules} /usr/share/rbdma-dkms/"
                  f"rbdma-{self.version}.dkms.tar.gz")
