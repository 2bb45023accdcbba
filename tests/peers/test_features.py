# SPDX-License-Identifier: GPL-2.0
"""A feature is in force on a queue only if both greetings have its bit."""

from dataclasses import replace

import pytest

from lab.helpers import BUSY

from . import wire

pytestmark = [pytest.mark.slow, pytest.mark.one_transport]


def test_server_names_its_own_features_and_keeps_them(server, host, fake_host):
    host.map(server.export(server.data_disk(), "--allow", "fake",
                           "--allow", host.name, name="vm"))
    fake_host.release = replace(wire.CURRENT, features=2**64 - 1)
    queue = fake_host.connect()
    welcome = queue.greet(queue.sign(queue.hello()))
    assert welcome.features == wire.FEATURE_FAILOVER

    claim = {"flags": wire.MAY_WRITE | wire.CLAIM | wire.HANDOVER | wire.CLEAN,
             "options": wire.OPT_FAILOVER, "epoch": 2**64 - 1}
    status = queue.attach("vm", **claim)
    if status == wire.EPOCH:
        claim["epoch"] = queue.attach_rsp.epoch
        status = queue.attach("vm", **claim)
    assert status == wire.BUSY


@pytest.mark.parametrize("features", [0, wire.FEATURE_FAILOVER],
                         ids=["without", "with"])
def test_host_reads_a_status_by_the_features(host, fake_server, features):
    """A server without the feature takes a failover for a handover. If that
    has to wait for a replay, the old writer is alive, and the map must fail."""
    fake = fake_server
    fake.release = replace(wire.CURRENT, features=features)
    fake.next_queue()
    job, queue, attach = fake.catch(
        wire.ATTACH, lambda: host.start("rbdma map fake/a --failover"))
    hello = wire.HELLO.unpack(queue.messages[0][32:])
    assert hello.features == wire.FEATURE_FAILOVER
    queue.post(queue.reply(attach, status=wire.WAIT_REPLAY))
    assert job.wait(check=False).status == (0 if features else BUSY)
