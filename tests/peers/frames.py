# SPDX-License-Identifier: GPL-2.0
"""The framing that both fake peers share: frames, credits and keepalives."""

from collections import deque

from . import wire
from .relay import BUFFERS, Connection

# The relay reports a frame before it has posted that buffer again. So one
# buffer is never granted, and the module's next frame always finds one.
CREDITS = BUFFERS - 1


class Queue(Connection):
    def __init__(self, relay, release, number=None):
        super().__init__(relay, number)
        self.release = release
        self.running = False
        self.silent = False  # if set, not even keepalives are sent
        self.withholds_credits = False
        self.credits = 0
        self.credits_due = 0  # receive buffers not yet granted to the peer
        self.capsules = []
        self._outbox = deque()

    def start(self, credits, credits_due):
        with self.relay.lock:
            self.running = True
            self.credits, self.credits_due = credits, credits_due

    def post(self, *capsules, invalidate=0):
        """Send a frame, as soon as there is a credit for it."""
        with self.relay.lock:
            self.rkeys.update((capsule["tag"], capsule["rkey"])
                              for capsule in capsules if "rkey" in capsule)
            self._outbox.append((capsules, invalidate))
            self._send_pending()

    def post_bytes(self, data):
        """Send raw bytes, and pay a credit for them, so that the bytes are the
        only thing that is wrong."""
        with self.relay.lock:
            self.relay.wait(lambda: self.credits > 1, "a credit")
            assert not self.closed
            self.credits -= 1
            self.send(data)

    def _send_pending(self, due=False):
        while self.running and not self.silent:
            grant = 0 if self.withholds_credits else self.credits_due
            if (self.credits < (1 if grant else 2) or
                    not (due or self._outbox or grant > CREDITS // 2)):
                return
            capsules, rkey = self._outbox.popleft() if self._outbox else ((), 0)
            self.send(wire.frame(capsules, self.release, credits=grant), rkey)
            self.credits -= 1
            self.credits_due -= grant
            due = False

    def on_tick(self):
        if not self.closed:
            self._send_pending(due=True)

    def on_message(self, data):
        if not self.running:
            return self.on_greeting(data)
        capsules, credits = wire.parse_frame(data)
        self.credits += credits
        self.credits_due += 1
        assert self.credits_due <= CREDITS, "the module has sent with no credit"
        for capsule in capsules:
            if capsule.flags & wire.REMOTE:
                self.relay.name_region(capsule)
            self.on_capsule(capsule)
        self._send_pending()

    def on_greeting(self, data):
        self.messages.append(data)

    def on_capsule(self, capsule):
        self.capsules.append(capsule)
