# SPDX-License-Identifier: GPL-2.0

import pytest

from lab.qemu import Model
from lab.topology import Gateways, TwoServers


@pytest.fixture
def two_servers(request):
    """A test may give the name of the second one as a parameter."""
    with TwoServers(Model(cpus=1, slub_debug=False),
                    getattr(request, "param", "nas2")) as lab:
        yield lab


@pytest.fixture
def machines(two_servers, watch):
    watch(two_servers)
    return two_servers


@pytest.fixture
def gateway_lab():
    with Gateways(Model(cpus=1, slub_debug=False)) as lab:
        yield lab


@pytest.fixture
def gateways(gateway_lab, watch):
    watch(gateway_lab)
    return gateway_lab
