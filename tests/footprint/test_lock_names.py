# SPDX-License-Identifier: GPL-2.0
"""locks.py needs the debug kernel. This notices a renamed lock without it."""

from .lock_names import DISK, HOST, SERVER, declared


def test_the_locks_that_are_watched_exist():
    assert HOST | SERVER | {DISK} <= declared()


def test_each_way_to_declare_a_lock_is_found():
    assert {"&conn->lock", "rbdma_lock", "rbdma_queues_lock", "rbdma_wait.lock",
            "rbdma_exports.xa_lock"} <= declared()
