# SPDX-License-Identifier: GPL-2.0
"""What "make torture" runs. The file's name keeps pytest from collecting it."""

import os

from .run import torture


def test_torture(cluster):
    torture(cluster, int(os.environ["RBDMA_SEED"]),
            int(os.environ["RBDMA_FAULTS"]), os.environ["RBDMA_BACKING"])
