# SPDX-License-Identifier: GPL-2.0
"""Maps and unmaps the disks of libvirt's domains, for the hook and the command.

Each running domain has a list of the disks that were mapped for it. A disk is
listed before it is mapped, and is unmapped only when no list has it. So one
domain's stop cannot take a disk that another has yet to open.
"""

import contextlib
import fcntl
import json
import re
import subprocess
import sys
import time
import uuid
from pathlib import Path
from typing import Iterable, Iterator
from xml.etree.ElementTree import Element

RBDMA = "/usr/sbin/rbdma"
BUSY = 4
STATE = Path("/run/rbdma/libvirt")


def rbdma(*words: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([RBDMA, *words], stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, check=False)


def name_of(source: Element) -> str:
    """Returns the SERVER/EXPORT of a <source>, or "" if it is not rbdma's."""
    match = re.fullmatch(r"/dev/rbdma/(\w[^/]*/[^/]+)", source.get("dev", ""))
    return match[1] if match else ""


def disks(domain: Element) -> "dict[str, bool]":
    """Returns each SERVER/EXPORT, and whether the domain writes to it."""
    found: dict[str, bool] = {}
    for disk in domain.iterfind("devices/disk"):
        for source in disk.iter("source"):
            name = name_of(source)
            # The other sources are those of its backing chain.
            writes = source in list(disk) and disk.find("readonly") is None
            if name:
                found[name] = found.get(name, False) or writes
    return found


def mapped() -> "dict[str, dict[str, object]]":
    report = json.loads(rbdma("status", "--json").stdout)
    return {disk["name"]: disk for disk in report["disks"]}


def list_of(domain: Element) -> Path:
    return STATE / f"{uuid.UUID(domain.findtext('uuid'))}.disks"


def read_list(path: Path) -> "set[str]":
    try:
        return set(path.read_text().split())
    except FileNotFoundError:
        return set()


def write_list(path: Path, names: "set[str]") -> None:
    """The caller holds the lock."""
    if names:
        path.write_text("\n".join(sorted(names)))
    elif path.exists():
        path.unlink()


def listed_by_others(own: Path) -> "set[str]":
    return {name for path in STATE.glob("*.disks") if path != own
            for name in read_list(path)}


@contextlib.contextmanager
def locked() -> Iterator[None]:
    """The hook takes this lock too, so its holder must not call libvirt."""
    STATE.mkdir(parents=True, exist_ok=True)
    with open(STATE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def map_all(wanted: "dict[str, bool]", incoming: bool = False,
            seconds: int = 0, failover: bool = False) -> int:
    """Waits that many seconds for all of them together, or else for each as
    long as "rbdma map" does. After a failure the caller releases them."""
    deadline = time.monotonic() + seconds
    before = mapped()
    for name, writes in wanted.items():
        disk = before.get(name, {"role": None, "state": None})
        # The domain's first write would take the disk from a live writer.
        is_successor = writes and disk["role"] == "successor"
        if is_successor and not incoming and not failover:
            sys.exit(f"rbdma: another host still writes {name}. If that host "
                     f"is dead, run 'rbdma map {name} --failover' first.")
        if disk["role"] and disk["state"] != "failed" and not (
                (writes and disk["role"] == "reader") or
                (is_successor and not incoming)):
            continue
        flags = (["--ro"] if not writes else ["--handover"] if incoming else
                 ["--failover"] if failover else [])
        if seconds:
            left = max(10, round(deadline - time.monotonic()))
            flags += ["--timeout", str(left)]
        result = rbdma("map", name, *flags)
        if result.returncode:
            sys.stderr.write(result.stderr)
            return 1
    return 0


def release(path: Path, names: Iterable[str]) -> int:
    """Takes the disks off a domain's list. It unmaps them, but not one that is
    persistent, or open, or listed for another domain."""
    status = 0
    with locked():
        write_list(path, read_list(path).difference(names))
        free = set(names) - listed_by_others(path)
        for name, disk in mapped().items():
            if name in free and not disk["persistent"]:
                # It has written nothing, and must not stay to take over.
                flags = ["--force"] if disk["role"] == "successor" else []
                result = rbdma("unmap", name, *flags)
                if result.returncode not in (0, BUSY):
                    sys.stderr.write(result.stderr)
                    status = 1
    return status
