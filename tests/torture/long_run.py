# SPDX-License-Identifier: GPL-2.0
"""What "make torture" runs. The file's name keeps pytest from collecting it."""

import os

import pytest

from .run import torture


@pytest.mark.parametrize("backing", [os.environ.get("RBDMA_BACKING")])
def test_torture(cluster, backing):
    torture(cluster, int(os.environ["RBDMA_SEED"]),
            int(os.environ["RBDMA_FAULTS"]), backing)
