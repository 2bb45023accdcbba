# SPDX-License-Identifier: GPL-2.0
"""Maps images into this kernel, after shutting their last gateway out.

Each map has a Ceph client of its own, so blocklisting one disturbs no other. A
map may be written to only through its link, and that is made after the record
names its client. So the next gateway always finds the client to blocklist.
"""

import contextlib
import fcntl
import os
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .cluster import BUSY, FAILURE, NOT_FOUND, SCHEME, USER, Failure, split
from .pool import STATE, Overtaken, Pool, Record

RUN = Path("/run/rbdma/ceph")
# rbdma's programs read the first two directories.
LINKS, COMPLAINTS, STATE_LINKS = RUN / "links", RUN / "errors", RUN / "state"
BLKROSET = 0x125D
TRIES = 3


@dataclass(frozen=True)
class Map:
    device: Path
    fsid: str
    pool: str
    pool_id: int
    image_id: str
    client: str


def file_name(image: str) -> str:
    return image.removeprefix(SCHEME).replace("/", "+")


def lock(path: Path, kind: int) -> IO[str]:
    path.parent.mkdir(parents=True, exist_ok=True)
    file = open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
    fcntl.flock(file, kind)
    return file


def lock_all(kind: int) -> IO[str]:
    """Whoever holds it shared may have a map that no export has yet."""
    return lock(RUN.with_suffix(".lock"), kind)


def read_map(directory: Path) -> Map:
    def read(name: str) -> str:
        return (directory / name).read_text().strip()

    return Map(Path(f"/dev/rbd{directory.name}"), read("cluster_fsid"),
               f"{SCHEME}{read('pool')}/{read('pool_ns')}".rstrip("/"),
               int(read("pool_id")), read("image_id"), read("client_addr"))


def own_maps() -> list[Map]:
    """What the admin has mapped is left out."""
    maps = []
    for directory in Path("/sys/bus/rbd/devices").glob("*"):
        # Another thread may be unmapping it.
        with contextlib.suppress(OSError):
            options = (directory / "config_info").read_text().split()[1]
            if {f"name={USER}", "noshare"} <= set(options.split(",")):
                maps.append(read_map(directory))
    return maps


def maps_of(pool: Pool, image_id: str) -> list[Map]:
    wanted = pool.cluster.fsid, pool.ioctx.get_pool_id(), image_id
    return [each for each in own_maps()
            if (each.fsid, each.pool_id, each.image_id) == wanted]


def run_rbd(*words: str) -> str:
    result = subprocess.run(["rbd", "--id", USER, "device", *words],
                            capture_output=True, text=True)
    if result.returncode:
        last = result.stderr.strip().rpartition("\n")[2]
        raise Failure(FAILURE, f"cannot {words[0]} {words[-1]}: {last}",
                      "See 'dmesg'.")
    return result.stdout.strip()


def links() -> list[Path]:
    return [*LINKS.glob("*"), *STATE_LINKS.glob("*")]


def links_to(device: Path) -> list[Path]:
    return [link for link in links() if link.resolve() == device]


def link_to(device: Path, link: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    fresh = RUN / f"new-{link.name}"
    fresh.unlink(missing_ok=True)
    fresh.symlink_to(device)
    fresh.rename(link)


def forget_name(image: str) -> None:
    """The link would lead to whichever image has had this name before."""
    (LINKS / file_name(image)).unlink(missing_ok=True)


def unmap(mapped: Map) -> None:
    """The links go first, since the next map may get the device's number."""
    known = links_to(mapped.device)
    for link in known:
        link.unlink()
    try:
        run_rbd("unmap", str(mapped.device))
    except Failure:
        for link in known:
            link_to(mapped.device, link)
        raise


def release(pool: Pool, record: Record) -> None:
    """Unmaps the image here. A client that has gone needs no blocklisting."""
    for mapped in maps_of(pool, record.id):
        unmap(mapped)
        if mapped.client == record.get("client"):
            record["client"] = ""
            pool.store(record)


def shut_out(pool: Pool, record: Record, image: str) -> None:
    """Only a later term, or force, takes an image from a client that lives."""
    client = record.get("client")
    if not client:
        return
    if (not pool.server.force and record["term"] == pool.server.term and
            client in pool.watchers(record.id)):
        raise Failure(BUSY, f"{image} is still open at {client}",
                      "If that machine has died, Ceph notices within a minute.")
    pool.cluster.blocklist(client)


def check_unused(pool: Pool, image_id: str, image: str,
                 known: str = "") -> None:
    """Its user would go on writing, since no record names that client."""
    if users := pool.watchers(image_id) - {known}:
        raise Failure(BUSY, f"{image} is in use at {', '.join(sorted(users))}",
                      "Stop that VM, or unmap it there.")


def map_anew(pool: Pool, record: Record, image: str, claim: bool) -> Map:
    release(pool, record)
    if claim:
        check_unused(pool, record.id, image, record.get("client", ""))
    shut_out(pool, record, image)
    spec = f"{pool.name}/{pool.names[record.id]}".removeprefix(SCHEME)
    device = run_rbd("map", "--options", "noshare", spec)
    mapped = read_map(Path("/sys/bus/rbd/devices") /
                      device.removeprefix("/dev/rbd"))
    try:
        if mapped.image_id != record.id:
            pool.read_names()
            raise Overtaken()
        record.update(client=mapped.client, term=pool.server.term)
        pool.store(record)
    except Overtaken:
        unmap(mapped)
        raise
    return mapped


def acquire(pool: Pool, image: str, image_id: str, claim: bool) -> None:
    if image_id and image_id not in pool.names:
        raise Failure(NOT_FOUND, f"Ceph no longer has the image {image} with "
                      f"the id {image_id}", "See 'rbd trash ls'.")
    record = pool.record(image_id or pool.id_of(split(image)[1]))
    if record or not claim:
        pool.check_own(record)
    if "pending" in record:
        raise Failure(BUSY, f"a change to {image} has yet to be finished")
    # A client that Ceph has blocklisted no longer watches its image.
    working = [each for each in maps_of(pool, record.id)
               if each.client == record.get("client") and
               record["term"] == pool.server.term and
               each.client in pool.watchers(record.id)]
    mapped = working[0] if working else map_anew(pool, record, image, claim)
    # A map that is read-only would not keep Ceph from removing the image.
    if record.get("volume", {}).get("read_only"):
        with open(mapped.device, "rb") as file:
            fcntl.ioctl(file, BLKROSET, struct.pack("i", 1))
    directory = STATE_LINKS if pool.server.id == STATE else LINKS
    link_to(mapped.device, directory / file_name(image))


def map_image(pool: Pool, image: str, image_id: str = "",
              claim: bool = False) -> None:
    """With an id, the image is found even if it has been renamed. With claim,
    one that has no owner becomes this server's."""
    with lock(RUN / "locks" / file_name(image), fcntl.LOCK_EX):
        for _ in range(TRIES - 1):
            with contextlib.suppress(Overtaken):
                return acquire(pool, image, image_id, claim)
        return acquire(pool, image, image_id, claim)


def unlink_others(kept: list[str]) -> list[Map]:
    """Returns the maps that have no link any more."""
    names = set(map(file_name, kept))
    for path in [*LINKS.glob("*"), *COMPLAINTS.glob("*")]:
        if path.name not in names:
            path.unlink()
    linked = {link.resolve() for link in links()}
    return [each for each in own_maps() if each.device not in linked]


def disown(pool: Pool, image: str) -> None:
    record = pool.record(pool.id_of(split(image)[1]))
    if "pending" in record:
        raise Failure(BUSY, f"a change to {image} has yet to be finished")
    if record:
        check_unused(pool, record.id, image)
        if record["client"]:
            pool.cluster.blocklist(record["client"])
        pool.drop(record)
