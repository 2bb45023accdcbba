# SPDX-License-Identifier: GPL-2.0
"""Waiting, with limits that suit the kernel under test."""

import time
from concurrent.futures import ThreadPoolExecutor

from .errors import Timeout
from .image import DEBUG

SLOWDOWN = 10 if DEBUG else 1


def deadline(seconds):
    """Return a function that tells whether the time is up."""
    end = time.monotonic() + seconds * SLOWDOWN
    return lambda: time.monotonic() > end


def wait_until(condition, what="the condition", timeout=30):
    """Poll until condition() is true, and return its value."""
    expired = deadline(timeout)
    while not (value := condition()):
        if expired():
            raise Timeout(f"waited {timeout} s for {what}")
        time.sleep(0.1)
    return value


def in_parallel(function, items):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(function, items))
