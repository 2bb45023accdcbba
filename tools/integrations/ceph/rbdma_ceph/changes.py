# SPDX-License-Identifier: GPL-2.0
"""Changes to volumes. The caller has made the checks, and holds their names.

Few of Ceph's operations are atomic. So a new image has a scratch name until it
is complete, and a removal or a rollback is noted in the record before it
begins. After a kill, settle() undoes the first kind and finishes the second.
"""

import contextlib
from typing import Any, Iterator, Optional

import rados
import rbd

from . import maps
from .cluster import FAILURE, Failure
from .pool import Pool, Record
from .volumes import is_copying, own_volume, owners, scratch_prefix, snapshots

# What a copy starts from. lib/volume/scratch.h hides such names from hosts.
SCRATCH_SNAPSHOT = "rbdma-transfer-copy"


def remove_snapshots(image: rbd.Image, after: int = -1) -> None:
    for each in snapshots(image):
        if each["id"] > after:
            image.remove_snap(each["name"])


def destroy(pool: Pool, record: Record) -> None:
    """Ceph moves an image to its trash first, so a kill may leave it there."""
    if record.id in pool.names:
        # This fails for an image that was never complete.
        with contextlib.suppress(rbd.ImageNotFound):
            with pool.open(record.id) as image:
                remove_snapshots(image)
        rbd.RBD().remove(pool.ioctx, pool.names[record.id])
    elif record.id in (each["id"] for each in rbd.RBD().trash_list(pool.ioctx)):
        rbd.RBD().trash_remove(pool.ioctx, record.id, force=True)
    pool.drop(record)


def note_pending(pool: Pool, record: Record, pending: dict[str, Any]) -> None:
    """This process becomes the client, and whoever goes on after it shuts it
    out. A frozen one could otherwise thaw, and roll back over newer data."""
    maps.shut_out(pool, record, f"{pool.name}/{pending['name']}")
    record.update(pending=pending, client=pool.cluster.client,
                  term=pool.server.term)
    pool.store(record)


def roll_back(image: rbd.Image, snapshot: str, resumed: bool) -> None:
    # Ceph rolls the object map back first. With that map, a second try would
    # overlook the objects that were made after the snapshot.
    if resumed and image.features() & rbd.RBD_FEATURE_OBJECT_MAP:
        image.rebuild_object_map()
    image.rollback_to_snap(snapshot)
    remove_snapshots(image, image.snap_get_id(snapshot))


def finish(pool: Pool, record: Record, resumed: bool) -> None:
    pending = record["pending"]
    if "remove" in pending:
        destroy(pool, record)
        return
    if record.id in pool.names:
        with pool.open(record.id) as image:
            roll_back(image, pending["rollback"], resumed)
    del record["pending"]
    record["client"] = ""
    pool.store(record)


def end_copying(pool: Pool, record: Record) -> None:
    """Ceph keeps a snapshot that is removed for as long as a clone needs it."""
    with contextlib.suppress(rbd.ImageNotFound), pool.open(record.id) as image:
        image.remove_snap(SCRATCH_SNAPSHOT)
    del record["volume"]["copying"]
    pool.store(record)


def settle(pool: Pool, name: str) -> None:
    for record in pool.records():
        if record.get("pending", {}).get("name") == name:
            pool.check_own(record)
            note_pending(pool, record, record["pending"])
            finish(pool, record, resumed=True)
        elif is_copying(record) and pool.names.get(record.id) == name:
            pool.check_own(record)
            end_copying(pool, record)
    pool.read_names()
    if image_id := pool.ids.get(scratch_prefix(pool) + name):
        if record := pool.record(image_id):
            pool.check_own(record)
        note_pending(pool, record, {"name": name, "remove": True})
        destroy(pool, record)
        pool.read_names()


def begin(pool: Pool, name: str, change: dict[str, Any]) -> None:
    record = own_volume(pool, name)
    maps.release(pool, record)
    maps.check_unused(pool, record.id, f"{pool.name}/{name}")
    note_pending(pool, record, {"name": name, **change})
    finish(pool, record, resumed=False)


def remove(pool: Pool, name: str) -> None:
    begin(pool, name, {"remove": True})


def rollback(pool: Pool, name: str, snapshot: str) -> None:
    begin(pool, name, {"rollback": snapshot})


def clear_name(pool: Pool, name: str) -> None:
    """Ceph renames in three steps. A kill between them leaves an object that
    reserves a name, though no image has that name."""
    reservation = f"rbd_id.{name}"
    try:
        # It holds an image's id, after four bytes of length.
        image_id = pool.ioctx.read(reservation)[4:].decode()
    except rados.ObjectNotFound:
        return
    pool.read_names()
    if image_id and name not in pool.ids and (
            image_id not in pool.names or
            pool.record(image_id).get("server") == pool.server.id):
        pool.ioctx.remove_object(reservation)


def prepare_name(pool: Pool, name: str) -> None:
    clear_name(pool, name)
    if name in pool.ids:
        raise Failure(FAILURE, f"the name {name} is taken by an image in Ceph "
                      "that is no volume of this server")
    maps.forget_name(f"{pool.name}/{name}")


@contextlib.contextmanager
def making(pool: Pool, name: str, marks: dict[str, str],
           **volume: Any) -> Iterator[str]:
    """Yields the name under which the image is to be made."""
    scratch = scratch_prefix(pool) + name
    settle(pool, name)
    clear_name(pool, scratch)
    prepare_name(pool, name)
    yield scratch
    with rbd.Image(pool.ioctx, scratch, read_only=True) as image:
        record = Record(image.id())
    record["volume"] = {"marks": marks, "owners": {}, "read_only": False,
                        **volume}
    pool.store(record)
    rbd.RBD().rename(pool.ioctx, scratch, name)


def create(pool: Pool, name: str, size: int, marks: dict[str, str]) -> None:
    with making(pool, name, marks) as scratch:
        rbd.RBD().create(pool.ioctx, scratch, size)


def clone(pool: Pool, source: str, snapshot: str, name: str, read_only: bool,
          marks: dict[str, str]) -> None:
    with making(pool, name, marks, read_only=read_only,
                origin=(own_volume(pool, source).id, snapshot)) as scratch:
        rbd.RBD().clone(pool.ioctx, source, snapshot, pool.ioctx, scratch)


def copy(pool: Pool, source: str, snapshot: str, name: str,
         marks: dict[str, str]) -> None:
    record = own_volume(pool, source)
    with making(pool, name, marks) as scratch:
        if not snapshot:
            record["volume"]["copying"] = True
            pool.store(record)
            with pool.open(record.id) as image:
                image.create_snap(SCRATCH_SNAPSHOT)
        rbd.RBD().clone(pool.ioctx, source, snapshot or SCRATCH_SNAPSHOT,
                        pool.ioctx, scratch)
        if not snapshot:
            end_copying(pool, own_volume(pool, source))
        with rbd.Image(pool.ioctx, scratch) as image:
            image.flatten()


def flatten(pool: Pool, name: str) -> None:
    record = own_volume(pool, name)
    with pool.open(record.id) as image:
        if image.overlap():
            image.flatten()
    record["volume"].pop("origin", None)
    pool.store(record)


def resize(pool: Pool, name: str, size: int) -> None:
    with pool.open(own_volume(pool, name).id) as image:
        image.resize(size, allow_shrink=False)


def rename(pool: Pool, name: str, new: str) -> None:
    record = own_volume(pool, name)
    prepare_name(pool, new)
    maps.release(pool, record)
    rbd.RBD().rename(pool.ioctx, name, new)


def note_taker(pool: Pool, record: Record, image: rbd.Image,
               taking: dict[str, str]) -> None:
    """A snapshot has no id until it is taken, so before, its name counts."""
    volume = record["volume"]
    if taking or volume.get("taking"):
        volume.update(owners=owners(record, image), taking=taking)
        pool.store(record)


def snapshot(pool: Pool, name: str, new: str, owner: str = "") -> None:
    record = own_volume(pool, name)
    with pool.open(record.id) as image:
        note_taker(pool, record, image, {new: owner} if owner else {})
        image.create_snap(new)
        note_taker(pool, record, image, {})


def remove_snapshot(pool: Pool, name: str, old: str) -> None:
    with pool.open(own_volume(pool, name).id) as image:
        image.remove_snap(old)


def set_mark(pool: Pool, name: str, key: str,
             value: Optional[str] = None) -> None:
    record = own_volume(pool, name)
    record["volume"]["marks"].pop(key, None)
    if value is not None:
        record["volume"]["marks"][key] = value
    pool.store(record)
