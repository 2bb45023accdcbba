# SPDX-License-Identifier: GPL-2.0
"""The images of one pool or namespace, and rbdma's records of them.

The records are JSON, under each image's id in the key-value map of one object.
So one read lists them all, and no copy of an image has its record. A record is
replaced only if it is still as it was read. Its fields are:

  server    the id of the server that owns the image, or "state"
  term      the term of that server in which the image last got a client
  client    the address of the kernel that may be writing to it, or of the
            process that is at work on a pending change; or ""
  volume    absent, or what volumes.py notes of a volume
  pending   absent, or a change that has begun and has to be finished
"""

import errno
import json
from dataclasses import dataclass
from typing import Any, Optional

import rados
import rbd

from .cluster import BUSY, DENIED, NOT_FOUND, Cluster, Failure

OBJECT = "rbdma.images"
FORMAT = 1
PAGE = 500


@dataclass(frozen=True)
class Server:
    id: str
    term: int = 0
    force: bool = False


# The owner of each image with a state directory. It has no terms, since
# Pacemaker alone says which machine is to have such an image.
STATE = "state"


class Overtaken(Failure):
    def __init__(self) -> None:
        super().__init__(BUSY, "another command has just changed that image",
                         "Try again.")


class Record(dict[str, Any]):
    def __init__(self, image_id: str, stored: str = "") -> None:
        super().__init__(json.loads(stored or "{}"))
        self.id, self.stored = image_id, stored


class Pool:
    def __init__(self, cluster: Cluster, name: str, server: Server) -> None:
        self.cluster, self.name, self.server = cluster, name, server
        self.ioctx = cluster.open(name)
        self.read_names()

    def read_names(self) -> None:
        self.names: dict[str, str] = {
            image["id"]: image["name"] for image in rbd.RBD().list2(self.ioctx)}
        self.ids = {name: key for key, name in self.names.items()}

    def id_of(self, name: str) -> str:
        if name not in self.ids:
            raise Failure(NOT_FOUND, f"Ceph has no image {self.name}/{name}")
        return self.ids[name]

    def open(self, image_id: str, read_only: bool = False) -> rbd.Image:
        return rbd.Image(self.ioctx, image_id=image_id, read_only=read_only)

    def watchers(self, image_id: str) -> set[str]:
        """The addresses of the clients that have the image open."""
        with self.open(image_id, read_only=True) as image:
            return {each["addr"].removeprefix("v1:").removeprefix("v2:")
                    for each in image.watchers_list()}

    def _read(self, after: str, key: Optional[str] = None) -> list[Record]:
        with rados.ReadOpCtx() as read:
            if key:
                found, _ = self.ioctx.get_omap_vals_by_keys(read, (key,))
            else:
                found, _ = self.ioctx.get_omap_vals(read, after, "", PAGE)
            try:
                self.ioctx.operate_read_op(read, OBJECT)
            except rados.ObjectNotFound:
                return []
            return [Record(key, value.decode()) for key, value in found]

    def record(self, image_id: str) -> Record:
        return (self._read("", image_id) or [Record(image_id)])[0]

    def records(self) -> list[Record]:
        """Those of this server."""
        records: list[Record] = []
        while page := self._read(records[-1].id if records else ""):
            records += page
        return [each for each in records if each["server"] == self.server.id]

    def check_own(self, record: Record) -> None:
        image = f"{self.name}/{self.names.get(record.id, record.id)}"
        if not record:
            raise Failure(DENIED, f"{image} no longer belongs to this server",
                          "To take it back, run 'rbdma export set' with "
                          "--device.")
        if record["format"] != FORMAT:
            raise Failure(DENIED, f"{image} is of a later release of rbdma")
        if record["server"] != self.server.id:
            raise Failure(DENIED, f"{image} " + (
                "holds a server's state" if record["server"] == STATE else
                f"belongs to the server {record['server']}"),
                f"Once that is done with it, run 'rbdma-ceph disown {image}'.")
        if record["term"] > self.server.term:
            raise Failure(DENIED, f"{image} has passed to another gateway",
                          "Only if that is off, and its state is lost, run "
                          "'rbdma pair leave' and 'rbdma state adopt' here.")

    def own_record(self, name: str) -> Record:
        record = self.record(self.id_of(name))
        self.check_own(record)
        return record

    def _replace(self, record: Record, text: str) -> None:
        with rados.WriteOpCtx() as write:
            write.new(rados.LIBRADOS_CREATE_IDEMPOTENT)
            write.omap_cmp(record.id, record.stored)
            if text:
                self.ioctx.set_omap(write, (record.id,), (text.encode(),))
            else:
                self.ioctx.remove_omap_keys(write, (record.id,))
            try:
                self.ioctx.operate_write_op(write, OBJECT)
            except rados.Error as error:
                if getattr(error, "errno", None) == errno.ECANCELED:
                    raise Overtaken() from None
                raise
        record.stored = text

    def store(self, record: Record) -> None:
        """The term rises only with the client, since that is when the old
        gateway is shut out."""
        record.setdefault("format", FORMAT)
        record.setdefault("server", self.server.id)
        record.setdefault("term", self.server.term)
        record.setdefault("client", "")
        self._replace(record, json.dumps(record))

    def drop(self, record: Record) -> None:
        self._replace(record, "")
