# SPDX-License-Identifier: GPL-2.0
"""The connection to Ceph, and what can go wrong with it."""

import json
import re
from typing import Any

import rados
import rbd

USER = "rbdma"
SCHEME = "rbd://"
# These are rbdma's own exit statuses.
FAILURE, USAGE, NOT_FOUND, BUSY, DENIED = 1, 2, 3, 4, 5
# Ceph's default is an hour, but a frozen gateway may thaw at any time.
BLOCKLIST_SECONDS = 365 * 24 * 3600
# Most of a request to Ceph is waiting.
THREADS = 16
SETTINGS = {
    # Without these three, a call waits for ever while Ceph is down.
    "client_mount_timeout": "25",
    "rados_mon_op_timeout": "60",
    "rados_osd_op_timeout": "120",
    # Standard error is for our own complaint.
    "log_file": "",
    "log_to_stderr": "false",
    "err_to_stderr": "false",
    "admin_socket": "",
    # A snapshot then needs no protection to be cloned.
    "rbd_default_clone_format": "2",
}
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]*"


class Failure(Exception):
    def __init__(self, status: int, text: str, hint: str = "") -> None:
        super().__init__(text)
        self.status, self.hint = status, hint


ERRORS = (Failure, rados.Error, rbd.Error, OSError)


def failure_of(error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, (rados.TimedOut, rbd.Timeout)):
        return Failure(FAILURE, "Ceph does not answer", "See 'ceph status'.")
    if isinstance(error, (rados.PermissionError, rados.PermissionDeniedError,
                          rbd.PermissionError)):
        return Failure(DENIED, f"Ceph refuses client.{USER}: {error}",
                       f"See 'ceph auth get client.{USER}'.")
    return Failure(BUSY if isinstance(error, rbd.ImageBusy) else FAILURE,
                   str(error))


def split(image: str) -> tuple[str, str]:
    """Returns the pool, with any namespace, and the image's name in it."""
    if not re.fullmatch(f"{SCHEME}{NAME}(/{NAME}){{1,2}}", image):
        raise Failure(USAGE, f"'{image[:80]}' is not an RBD image, such as "
                      f"{SCHEME}vms/disk1")
    pool, _, name = image.rpartition("/")
    return pool, name


class Cluster:
    def __init__(self) -> None:
        try:
            self._rados = rados.Rados(rados_id=USER, conffile="", conf=SETTINGS)
            self._rados.connect()
        except rados.ObjectNotFound:
            raise Failure(NOT_FOUND, "/etc/ceph lacks ceph.conf or "
                          f"ceph.client.{USER}.keyring") from None
        self.fsid: str = self._rados.get_fsid()
        # This process, as Ceph's blocklist would name it.
        self.client: str = re.findall(r"(?:\[[0-9a-f:]+\]|[0-9.]+):\d+/\d+",
                                      self._rados.get_addrs())[0]

    def command(self, prefix: str, **arguments: Any) -> bytes:
        status, output, text = self._rados.mon_command(
            json.dumps({"prefix": prefix, **arguments}), b"")
        if status:
            raise Failure(FAILURE, f"'ceph {prefix}' has failed: {text}")
        return output

    def blocklist(self, client: str) -> None:
        """Whoever connects after this makes each OSD learn of it, before that
        OSD answers them."""
        self.command("osd blocklist", blocklistop="add", addr=client,
                     expire=float(BLOCKLIST_SECONDS))
        self._rados.wait_for_latest_osdmap()

    def open(self, pool: str) -> rados.Ioctx:
        name, _, namespace = pool.removeprefix(SCHEME).partition("/")
        try:
            ioctx = self._rados.open_ioctx(name)
        except rados.ObjectNotFound:
            raise Failure(NOT_FOUND, f"Ceph has no pool {name}") from None
        if namespace and not rbd.RBD().namespace_exists(ioctx, namespace):
            raise Failure(NOT_FOUND,
                          f"Ceph's pool {name} has no namespace {namespace}")
        ioctx.set_namespace(namespace)
        # A pool that is full would otherwise hold up even a removal.
        ioctx.set_osdmap_full_try()
        return ioctx
