# SPDX-License-Identifier: GPL-2.0
"""The torture has a lab of its own, because it needs a third host."""

import pytest

from lab.topology import TwoServersWithBackup, WithBackup

from . import pair


@pytest.fixture
def backing():
    return "loop"


@pytest.fixture
def own_lab(backing):
    with TwoServersWithBackup() if backing == "pair" else WithBackup() as lab:
        if backing == "pair":
            pair.add_disks(lab)
        yield lab


@pytest.fixture
def cluster(own_lab, watch, transport):
    watch(own_lab)
    own_lab.prepare(own_lab.guests, transport)
    return own_lab
