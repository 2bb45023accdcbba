# SPDX-License-Identifier: GPL-2.0
"""A guest's metrics, as Prometheus would take them."""

from .helpers import NOBODY
from .image import run
from .paths import TOP

PROMTOOL = TOP / "scripts/promtool"


def metrics(guest):
    """Returns the value of each series, by its name and labels as printed."""
    text = guest.run(f"{NOBODY} rbdma metrics").stdout
    run(PROMTOOL, "check", "metrics", input=text)
    return {name: float(value) for name, value in
            (line.rsplit(" ", 1) for line in text.splitlines()
             if line[0] != "#")}
