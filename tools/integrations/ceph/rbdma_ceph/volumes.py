# SPDX-License-Identifier: GPL-2.0
"""The images that rbdma's volume commands have made, as its driver reads them.

The "volume" of a record has these fields:

  marks       what would be user properties on ZFS
  origin      for a clone, the id of an image and the name of its snapshot
  read_only
  owners      for the ids of snapshots, the read-only hosts that took them
  taking      the same for the name of one that is being taken
  copying     present while it may have the snapshot that a copy starts from
"""

import contextlib
import datetime
import json
import re
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Iterator, TypeVar

import rbd

from .cluster import FAILURE, NOT_FOUND, SCHEME, THREADS, Failure
from .pool import Pool, Record

Result = TypeVar("Result")


def scratch_prefix(pool: Pool) -> str:
    """An image has such a name until it is complete. No host can name it."""
    return f"rbdma+{pool.server.id}+"


def is_volume(pool: Pool, record: Record) -> bool:
    name = pool.names.get(record.id)
    return (name is not None and not name.startswith(scratch_prefix(pool)) and
            record.get("server") == pool.server.id and "volume" in record and
            "remove" not in record.get("pending", {}))


def is_copying(record: Record) -> bool:
    return "copying" in record.get("volume", {})


def volumes(pool: Pool, names: list[str]) -> list[Record]:
    """Those with these names, or else all."""
    records = pool.records() if not names else [
        pool.record(pool.ids[name]) for name in names if name in pool.ids]
    return [record for record in records if is_volume(pool, record)]


def own_volume(pool: Pool, name: str) -> Record:
    record = pool.own_record(name)
    if not is_volume(pool, record):
        raise Failure(NOT_FOUND, f"there is no volume {name}")
    return record


def line(*fields: Any) -> str:
    """The admin may have put any character into a name."""
    return "\t".join(re.sub(r"[\0-\x1f]", "?", str(each)) for each in fields)


def origin(pool: Pool, record: Record) -> str:
    parent, snapshot = record["volume"].get("origin", ("", ""))
    if parent not in pool.names:
        return "-"
    return f"{pool.name}/{pool.names[parent]}@{snapshot}"


def mark(pool: Pool, record: Record, key: str) -> str:
    if key == "origin":
        return origin(pool, record)
    return record["volume"]["marks"].get(key, "-")


def switch(value: bool) -> str:
    return "on" if value else "off"


def listing(pool: Pool, names: list[str]) -> Iterator[str]:
    place = (pool.cluster.fsid, pool.ioctx.get_pool_id(),
             pool.ioctx.get_namespace())
    yield line("pool", zlib.crc32(line(*place).encode()) + 1)
    records, prefix = pool.records(), scratch_prefix(pool)
    unfinished = {name.removeprefix(prefix) for name in pool.ids
                  if name.startswith(prefix)}
    unfinished |= {record["pending"]["name"] for record in records
                   if "pending" in record}
    unfinished |= {pool.names[record.id] for record in records
                   if is_copying(record) and record.id in pool.names}
    for name in sorted(unfinished):
        if not names or name in names:
            yield line("scratch", name)
    for record in records:
        name = pool.names.get(record.id)
        if is_volume(pool, record) and (not names or name in names):
            yield line("volume", name, int(record.id, 16),
                       switch(record["volume"]["read_only"]),
                       origin(pool, record), mark(pool, record, "rbdma:export"))


def snapshots(image: rbd.Image) -> list[dict[str, Any]]:
    """Oldest first, without those that Ceph keeps for itself."""
    return sorted((each for each in image.list_snaps() if each["namespace"] ==
                   rbd.RBD_SNAP_NAMESPACE_TYPE_USER),
                  key=lambda each: each["id"])


def owners(record: Record, image: rbd.Image) -> dict[str, str]:
    volume = record["volume"]
    found = {str(each["id"]): volume["owners"].get(str(each["id"])) or
             volume.get("taking", {}).get(each["name"])
             for each in snapshots(image)}
    return {key: host for key, host in found.items() if host}


def is_cloned(snapshot: rbd.Image) -> bool:
    try:
        return bool(list(snapshot.list_children2()))
    except rbd.PermissionError:
        # The clone is in a pool that our key does not open.
        return True


def seconds(moment: datetime.datetime) -> int:
    return int(moment.replace(tzinfo=datetime.timezone.utc).timestamp())


def bytes_used(image: rbd.Image) -> int:
    extents = []
    image.diff_iterate(0, image.size(), None,
                       lambda _, length, exists: extents.append(
                           length * exists),
                       include_parent=False, whole_object=True)
    return sum(extents)


def describe_image(pool: Pool, record: Record, image: rbd.Image,
                   with_snapshots: bool) -> Iterator[str]:
    """The fields are those of "enum description" in lib/volume/driver.h."""
    name, guid = f"{pool.name}/{pool.names[record.id]}", int(record.id, 16)
    object_size, takers = image.stat()["obj_size"], owners(record, image)
    yield line(name, image.size(), bytes_used(image), origin(pool, record),
               switch(record["volume"]["read_only"]),
               seconds(image.create_timestamp()), "-", guid, object_size, "off",
               0, 0, "-", mark(pool, record, "rbdma:protected"), "-")
    for each in snapshots(image) if with_snapshots else []:
        image.set_snap_by_id(each["id"])
        yield line(f"{name}@{each['name']}", each["size"], 0, "-", "on",
                   seconds(image.get_snap_timestamp(each["id"])),
                   "some" if is_cloned(image) else "-", guid,
                   object_size, "off", 0,
                   int(image.is_protected_snap(each["name"])), "-", "-",
                   takers.get(str(each["id"]), "-"))


def read_each(pool: Pool, names: list[str],
              read: Callable[[Record, rbd.Image], Result]) -> list[Result]:
    def read_one(record: Record) -> list[Result]:
        try:
            image = pool.open(record.id, read_only=True)
        except rbd.ImageNotFound:
            return []
        with image:
            return [read(record, image)]

    with ThreadPoolExecutor(THREADS) as threads:
        return [result for found in threads.map(read_one, volumes(pool, names))
                for result in found]


def describe(pool: Pool, names: list[str], with_snapshots: bool) -> list[str]:
    def read(record: Record, image: rbd.Image) -> list[str]:
        lines = []
        # Another command may be removing the volume, or a snapshot of it.
        with contextlib.suppress(*[] if names else [rbd.ImageNotFound]):
            for text in describe_image(pool, record, image, with_snapshots):
                lines.append(text)
        return lines

    return [text for lines in read_each(pool, names, read) for text in lines]


def space(pool: Pool) -> str:
    """What is used and free is that of Ceph's whole pool."""
    name = pool.name.removeprefix(SCHEME).partition("/")[0]
    report = json.loads(pool.cluster.command("df", detail="detail",
                                             format="json"))
    for each in report["pools"]:
        if each["name"] == name:
            used, free = each["stats"]["stored"], each["stats"]["max_avail"]
            if quota := each["stats"]["quota_bytes"]:
                free = min(free, max(quota - used, 0))
            return line(used, free, sum(
                read_each(pool, [], lambda _, image: image.size())))
    raise Failure(FAILURE, f"Ceph has no figures for {name} yet",
                  "See that a manager runs, in 'ceph status'.")
