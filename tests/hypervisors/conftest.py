# SPDX-License-Identifier: GPL-2.0

import pytest

from .pools import hand_over


@pytest.fixture
def zpool(server, guests):
    """Its dataset "flash" is the pool of every host that the test names."""
    return hand_over(server, guests[1:], "flash")
