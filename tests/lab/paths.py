# SPDX-License-Identifier: GPL-2.0
"""Where things are on the machine that runs the lab."""

import os
from pathlib import Path

LAB = Path(__file__).resolve().parent
TOP = LAB.parent.parent
BUILD = Path(os.environ.get("RBDMA_BUILD", TOP / "build")).resolve()
