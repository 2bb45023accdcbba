# SPDX-License-Identifier: GPL-2.0
"""A server and a host of a test's own, for when their CPUs matter."""

from lab.waiting import in_parallel


def connected_pair(lab):
    """Boots the lab's server and first host, as the usual fixtures do."""
    guests = server, host = lab.guests[:2]
    lab.prepare(guests, "rxe")
    in_parallel(lambda guest: guest.start_daemon(), guests)
    host.connect(server)
    return server, host
