# SPDX-License-Identifier: GPL-2.0
"""The modules' locks, by the names that lockdep gives them."""

import re

from lab.paths import TOP

# One queue has each of these to itself. Every other lock counts as shared.
HOST = {"&queue->lock", "&disk->windows[i].lock", "&mrs->lock"}
SERVER = {"&queue->lock", "&link->outbox_lock", "&share->lock"}
DISK = "&disk->lock"

# How a lock comes to be, and what lockdep then calls it.
DECLARATIONS = {
    r"(?:spin_lock_init|mutex_init|rwlock_init|init_rwsem|init_waitqueue_head)":
        "{}",
    r"(?:DEFINE_(?:MUTEX|SPINLOCK|RWLOCK)|DECLARE_RWSEM)": "{}",
    r"DECLARE_WAIT_QUEUE_HEAD": "{}.lock",
    r"DEFINE_XARRAY\w*": "{}.xa_lock",
}


def declared():
    source = "".join(path.read_text() for path in TOP.glob("kernel/**/*.[ch]"))
    return {name.format(argument) for macro, name in DECLARATIONS.items()
            for argument in re.findall(rf"\b{macro}\(([^()]+)\);", source)}
