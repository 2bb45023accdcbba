# SPDX-License-Identifier: GPL-2.0
"""What "make torture" runs. Under this name, pytest does not find it alone."""

import os

import pytest

from .run import torture


@pytest.mark.connect(paths=2)
def test_torture(lab, server, host, host2):
    torture(lab, int(os.environ["RBDMA_SEED"]), int(os.environ["RBDMA_FAULTS"]))
