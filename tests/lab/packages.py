# SPDX-License-Identifier: GPL-2.0
"""The Debian packages, for guests that run systemd."""

import hashlib
import re
import shutil

from .image import debian_kernel, run
from .paths import BUILD, TOP


class Packages:
    """The packages of "make deb", from the checkout or from a commit. With
    later=True their version is higher, for testing an upgrade."""

    def __init__(self, directory, release, later=False, commit=None):
        tree = directory / "tree"
        if commit:
            run("git", "clone", "-q", "--no-checkout", TOP, tree)
            run("git", "-C", tree, "checkout", "-q", commit)
        else:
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
            run("dkms", "build", *options, "--kernelsourcedir",
                debian_kernel() / "build")
            # A guest's kernel has its modules unpacked, and DKMS follows it.
            for module in (directory / "dkms").rglob("*.ko.xz"):
                run("xz", "--decompress", "--keep", module)
            run("dkms", "mktarball", *options, "--archive", archive)
        return archive

    def install(self, guest):
        """Install the packages with the README's command."""
        guest.run(f"rm -f /root/*.deb; cd /outside{self._debs}\n"
                  "cp rbdma-dkms_*.deb rbdma-tools_*.deb /root\n"
                  f"install -D /outside{self._modules} /usr/share/rbdma-dkms/"
                  f"rbdma-{self.version}.dkms.tar.gz")
        command, = re.findall(r"(?m)^all# +(.*)$",
                              (TOP / "README.md").read_text())
        guest.run(f"cd /root; {command}; sync", timeout=600)
