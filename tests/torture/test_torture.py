# SPDX-License-Identifier: GPL-2.0
"""Short tortures, with at most one fault of each kind."""

import pytest

from . import pair, zfs
from .run import torture
from .schedule import ROUND
from .storage_faults import Vanish
from .workload import MIXED

pytestmark = [pytest.mark.lab, pytest.mark.one_transport]


def test_promises_hold_through_the_main_faults(cluster):
    counts = torture(cluster, seed=1, count=list(ROUND).index(Vanish) + 1)
    assert set(MIXED) <= set(counts)


@pytest.mark.slow
@pytest.mark.over("rxe+tcp", "tcp-plain")
def test_promises_hold_with_tcp(cluster):
    counts = torture(cluster, seed=1, count=len(ROUND))
    assert {kind.kind for kind in ROUND} <= set(counts)


@pytest.mark.slow
def test_promises_hold_through_each_kind_of_fault(cluster):
    counts = torture(cluster, seed=1, count=len(ROUND))
    assert {kind.kind for kind in ROUND} <= set(counts)


@pytest.mark.slow
def test_promises_hold_on_zvols(cluster):
    counts = torture(cluster, seed=1, count=len(zfs.ROUND), backing="zfs")
    assert {kind.kind for kind in zfs.ROUND} <= set(counts)


@pytest.mark.slow
@pytest.mark.parametrize("backing", ["pair"])
def test_promises_hold_through_failovers(cluster, backing):
    counts = torture(cluster, seed=1, count=200, backing=backing)
    assert {kind.kind for kind in pair.ROUND} <= set(counts)
