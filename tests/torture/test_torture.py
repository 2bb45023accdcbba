# SPDX-License-Identifier: GPL-2.0
"""A short torture: one fault of each kind."""

import pytest

from .run import torture
from .schedule import ROUND
from .workload import MIXED


@pytest.mark.rxe_only
@pytest.mark.connect(paths=2)
def test_promises_hold_through_each_kind_of_fault(lab, server, host, host2):
    counts = torture(lab, seed=1, count=len(ROUND))
    assert set(MIXED) <= set(counts)
