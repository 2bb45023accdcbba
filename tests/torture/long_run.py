# SPDX-License-Identifier: GPL-2.0
"""What "make torture" runs. Under this name, pytest does not find it alone."""

import os

from .run import torture


def test_torture(cluster):
    torture(cluster, int(os.environ["RBDMA_SEED"]),
            int(os.environ["RBDMA_FAULTS"]))
