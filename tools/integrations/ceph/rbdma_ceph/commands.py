# SPDX-License-Identifier: GPL-2.0
"""The command line.

rbdma's own programs run "rbdma-ceph serve SERVER-ID TERM VERB WORDS...", which
is private to them. A complaint is one line on standard error, and any hint is
a second.
"""

import fcntl
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Iterable, TypeVar

from . import changes, maps, volumes
from .cluster import (BUSY, ERRORS, THREADS, USAGE, Cluster, Failure,
                      failure_of, split)
from .pool import STATE, Pool, Server

HELP = """\
Usage: rbdma-ceph take|release|disown rbd://POOL[/NAMESPACE]/IMAGE [--force]

  take     Map an image that holds a server's state, and print its device. The
           machine that had it before is blocklisted. If that still has it open,
           this needs --force.
  release  Unmap such an image.
  disown   Let another server have an image that nobody has open."""

Item = TypeVar("Item")


def for_each(action: Callable[[Item], None], items: Iterable[Item]) -> None:
    """One that fails does not hold up the others."""
    with ThreadPoolExecutor(THREADS) as threads:
        jobs = [threads.submit(action, item) for item in items]
    for job in jobs:
        job.result()


class Pools:
    def __init__(self, server: Server, names: Iterable[str]) -> None:
        self._found: dict[str, Pool] = {}
        self._errors: dict[str, Exception] = {}
        wanted = set(names)
        try:
            cluster = Cluster()
        except ERRORS as error:
            self._errors = dict.fromkeys(wanted, error)
        for name in wanted - self._errors.keys():
            try:
                self._found[name] = Pool(cluster, name, server)
            except ERRORS as error:
                self._errors[name] = error

    def get(self, name: str) -> Pool:
        """Raises whatever has kept that pool from being opened."""
        if name in self._errors:
            raise self._errors[name]
        return self._found[name]


def map_images(server: Server, words: list[str]) -> None:
    """Each word is IMAGE=ID, IMAGE=claim or IMAGE=. One that fails loses any
    link, and leaves its complaint for "rbdma status" to show."""
    def map_one(word: str) -> None:
        image, _, how = word.partition("=")
        complaint = maps.COMPLAINTS / maps.file_name(image)
        try:
            maps.map_image(pools.get(split(image)[0]), image,
                           "" if how == "claim" else how, how == "claim")
        except ERRORS as error:
            maps.forget_name(image)
            complaint.parent.mkdir(parents=True, exist_ok=True)
            complaint.write_text(f"{failure_of(error)}\n")
            raise
        complaint.unlink(missing_ok=True)

    with maps.lock_all(fcntl.LOCK_SH):
        pools = Pools(server, (split(word.partition("=")[0])[0]
                               for word in words))
        for_each(map_one, words)


def release(server: Server, doomed: list[maps.Map]) -> None:
    """The devices go first, since that may work while Ceph does not answer. A
    record that keeps its client costs only an entry in the blocklist."""
    def clear_client(mapped: maps.Map) -> None:
        pool = pools.get(mapped.pool)
        record = pool.record(mapped.image_id)
        if record.get("client") == mapped.client:
            record["client"] = ""
            pool.store(record)

    if not doomed:
        return
    for_each(maps.unmap, doomed)
    pools = Pools(server, (each.pool for each in doomed))
    try:
        for_each(clear_client, doomed)
    except ERRORS as error:
        print(failure_of(error), file=sys.stderr)


def unmap_others(server: Server, kept: list[str]) -> None:
    try:
        lock = maps.lock_all(fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Failure(BUSY, "another command is mapping images") from None
    with lock:
        release(server, maps.unlink_others(kept))


def parse_marks(words: Iterable[str]) -> dict[str, str]:
    return dict(word.split("=", 1) for word in words)


def read_pool(pool: Pool, verb: str, words: list[str]) -> list[str]:
    if verb == "list":
        return list(volumes.listing(pool, words))
    if verb in ("describe", "describe-all"):
        return volumes.describe(pool, words, verb == "describe-all")
    if verb == "space":
        return [volumes.space(pool)]
    if verb == "get-mark":
        record = volumes.own_volume(pool, words[0])
        return [volumes.mark(pool, record, words[1])]
    raise Failure(USAGE, f"this rbdma-ceph cannot {verb}")


CHANGES: dict[str, Callable[..., None]] = {
    "create": lambda pool, name, size, *marks: changes.create(
        pool, name, int(size), parse_marks(marks)),
    "clone": lambda pool, name, snapshot, new, access, *marks: changes.clone(
        pool, name, snapshot, new, access == "ro", parse_marks(marks)),
    "copy": lambda pool, name, snapshot, new, *marks: changes.copy(
        pool, name, snapshot, new, parse_marks(marks)),
    "resize": lambda pool, name, size: changes.resize(pool, name, int(size)),
    "flatten": changes.flatten,
    "remove": changes.remove,
    "remove-snapshot": changes.remove_snapshot,
    "rename": changes.rename,
    "rollback": changes.rollback,
    "set-mark": changes.set_mark,
    "settle": changes.settle,
    "snapshot": changes.snapshot,
}


def serve(server: Server, verb: str, words: list[str]) -> None:
    if verb == "map":
        return map_images(server, words)
    if verb == "unmap-others":
        return unmap_others(server, words)
    pool = Pool(Cluster(), words[0], server)
    if verb in CHANGES:
        return CHANGES[verb](pool, *words[1:])
    for text in read_pool(pool, verb, words[1:]):
        print(text)


def administer(verb: str, image: str, force: bool) -> None:
    place, state = split(image)[0], Server(STATE, force=force)
    link = maps.STATE_LINKS / maps.file_name(image)
    with maps.lock_all(fcntl.LOCK_SH):
        if verb == "take":
            maps.map_image(Pool(Cluster(), place, state), image, claim=True)
            print(link.resolve())
        elif verb == "release":
            release(state, [each for each in maps.own_maps()
                            if each.device == link.resolve()])
            link.unlink(missing_ok=True)
        else:
            maps.disown(Pool(Cluster(), place, state), image)


def main(words: list[str]) -> int:
    try:
        plain = [word for word in words if word != "--force"]
        if len(plain) == 2 and plain[0] in ("take", "release", "disown"):
            administer(plain[0], plain[1], plain != words)
        elif len(words) >= 4 and words[0] == "serve":
            serve(Server(words[1], int(words[2])), words[3], words[4:])
        elif words in (["--help"], ["-h"]):
            print(HELP)
        else:
            raise Failure(USAGE, HELP)
    except ERRORS as error:
        failure = failure_of(error)
        print(f"{failure}\n{failure.hint}".strip(), file=sys.stderr)
        return failure.status
    return 0
