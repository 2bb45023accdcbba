# SPDX-License-Identifier: GPL-2.0
"""The modules' locks, by the names that lockdep gives them."""

import re

from lab.paths import TOP

# Each of these locks belongs to one queue, or for a worker to one CPU. All
# others count as shared.
HOST = {"&queue->lock", "&disk->tables[i].lock", "&mrs->lock"}
SERVER = {"&queue->lock", "&queue->reply_lock", "&budget->lock",
          "&cache->lock", "&worker->lock"}
DISK = "&disk->lock"

# The macros that declare a lock, and the name that lockdep then gives it.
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
