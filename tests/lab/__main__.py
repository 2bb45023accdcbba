# SPDX-License-Identifier: GPL-2.0
"""Boot a server and a host with rbdma installed but not started."""

import os

from .shells import stay
from .topology import Lab

with Lab() as lab:
    lab.prepare([lab.server, lab.hosts[0]],
                os.environ.get("RBDMA_TRANSPORT", "rxe"))
    stay(lab)
