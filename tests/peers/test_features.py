# SPDX-License-Identifier: GPL-2.0
"""A feature is in force on a queue only if both greetings have its bit."""

from dataclasses import replace

import pytest

from system.helpers import BUSY

from . import wire

pytestmark = [pytest.mark.slow, pytest.mark.rxe_only]


def ask_for_failover(fake, features):
    """Return the status of the attach, and its queue."""
    fake.release = replace(wire.CURRENT, features=features)
    queue = fake.connect()
    welcome = queue.greet(queue.sign(queue.hello()))
    assert welcome.features == wire.FEATURE_FAILOVER
    claim = {"flags": wire.MAY_WRITE | wire.CLAIM | wire.HANDOVER | wire.CLEAN,
             "options": wire.OPT_FAILOVER}
    assert queue.attach("vm", epoch=2**64 - 1, **claim) == wire.EPOCH
    return queue.attach("vm", epoch=queue.attach_rsp.epoch, **claim), queue


def test_server_honours_an_option_only_with_its_feature(server, host,
                                                        fake_host):
    host.map(server.export(server.data_disk(), "--allow", "fake",
                           "--allow", host.name, name="vm"))
    status, _ = ask_for_failover(fake_host, 2**64 - 1)
    assert status == wire.BUSY
    status, queue = ask_for_failover(fake_host, 2**64 - 2)
    assert (status, queue.attach_rsp.role) == (wire.OK, wire.SUCCESSOR)


@pytest.mark.parametrize("features", [0, wire.FEATURE_FAILOVER])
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
