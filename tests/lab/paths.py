# SPDX-License-Identifier: GPL-2.0
"""Where things are on the machine that runs the lab."""

import contextlib
import os
from pathlib import Path

LAB = Path(__file__).resolve().parent
TOP = LAB.parent.parent
BUILD = Path(os.environ.get("RBDMA_BUILD", TOP / "build")).resolve()


@contextlib.contextmanager
def short_path(path):
    """Yield another name for path that fits in a unix socket's address."""
    directory = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{directory}/{path.name}"
    finally:
        os.close(directory)
