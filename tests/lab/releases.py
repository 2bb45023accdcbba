# SPDX-License-Identifier: GPL-2.0
"""Puts the first release in a guest, or the current one back."""

import functools

from .errors import LabError
from .image import KERNEL, PRODUCT_MODULES, run
from .paths import TOP

FIRST, CURRENT = "first", "current"


@functools.cache
def _first_release():
    return run(TOP / "scripts/lab-release", KERNEL).strip()


def _root(guest, release):
    return _first_release() if release == FIRST else guest.lab.image.stage


def _modules(guest):
    return f"/lib/modules/{guest.lab.image.release}/extra"


def install(guest, release):
    """Install a release until the guest's next boot. The programs and modules
    that are running stay as they are."""
    root = f"/outside{_root(guest, release)}"
    copy = "cp --remove-destination"
    guest.run(f"{copy} {root}/usr/sbin/rbdma* /usr/sbin\n"
              f"{copy} {root}{_modules(guest)}/rbdma*.ko {_modules(guest)}\n"
              "rm /usr/lib/udev/rules.d/*-rbdma*\n"
              f"{copy} {root}/usr/lib/udev/rules.d/* /usr/lib/udev/rules.d\n"
              "udevadm control --reload")


def boot(guest, release):
    guest.boot(storage=False, daemon=False)
    if release == FIRST:
        install(guest, release)
    guest.attach_storage()
    guest.start_daemon()


def loaded(guest):
    """Which release's modules are in the kernel, by their source checksums."""
    running = set(guest.run("cat /sys/module/rbdma*/srcversion").stdout.split())
    for release in (CURRENT, FIRST):
        files = (f"{_root(guest, release)}{_modules(guest)}/{name}.ko"
                 for name in PRODUCT_MODULES)
        if running <= set(run("modinfo", "-F", "srcversion", *files).split()):
            return release
    raise LabError(f"{guest.name} has modules of no one release")
