# SPDX-License-Identifier: GPL-2.0
"""The checker, on made-up histories of an export with one block."""

import copy
import errno

import pytest

from . import blocks
from .checker import Checker, Operation, Violation

CANDIDATES = (0, 1, 2, 3, blocks.TORN, "stray:1000001")


class Export(Checker):
    def __init__(self, **options):
        super().__init__("vm100", 1, **options)
        self.take_over("old")

    def start(self, verb, value=0, disk="old"):
        op = Operation(disk, verb, 0, int(verb != "flush"), value)
        self.begin(op)
        return op

    def do(self, verb, value=0, disk="old", error=0):
        self.end(self.start(verb, value, disk), error, [value])

    def accepted(self, attempt):
        values = set(CANDIDATES)
        for value in CANDIDATES:
            try:
                attempt(value)
            except Violation:
                values.remove(value)
        return values

    def may_return(self, read):
        def attempt(value):
            export, op = copy.deepcopy((self, read))
            export.end(op, 0, [value])

        return self.accepted(attempt)

    def may_read(self, disk="old"):
        return self.may_return(self.start("read", disk=disk))

    def may_store(self):
        return self.accepted(lambda value: self.stored([value]))


@pytest.fixture
def export():
    """It has 1 flushed, and 2 acknowledged."""
    export = Export()
    export.do("write", 1)
    export.do("flush")
    export.do("write", 2)
    return export


def test_a_read_returns_the_last_acknowledged_write(export):
    assert export.may_read() == {2}
    export.do("zero")
    assert export.may_read() == {0}


def test_a_read_beside_a_write_returns_either_or_a_mix(export):
    before = export.start("read")
    write = export.start("write", 3)
    during = export.start("read")
    export.end(write)
    assert export.may_return(before) == {2, 3, blocks.TORN}
    assert export.may_return(during) == {2, 3, blocks.TORN}
    assert export.may_read() == {3}


def test_overlapping_writes_land_in_either_order_but_only_one(export):
    slow = export.start("write", 3)
    export.do("zero")
    export.end(slow)
    assert export.may_read() == {0, 3}
    export.do("read", 0)
    assert export.may_read() == {0}


def test_a_flush_covers_only_what_was_acknowledged_before_it(export):
    assert export.may_store() == {1, 2}
    write = export.start("write", 3)
    flush = export.start("flush")
    export.end(write)
    export.end(flush)
    assert export.may_store() == {2, 3}


def test_fua_is_durable(export):
    export.do("fua", 3)
    assert export.may_store() == {3}


def test_write_through_is_durable():
    export = Export(write_through=True)
    export.do("write", 1)
    assert export.may_store() == {1}


def test_losing_the_cache_alone_loses_nothing(export):
    export.lose_cache()
    assert export.may_read() == {2}


def test_losing_the_log_alone_loses_nothing(export):
    export.take_over("new")
    assert export.may_read("new") == export.may_store() == {2}


def test_losing_both_may_lose_unflushed_writes_once(export):
    export.lose_cache()
    export.take_over("new")
    assert export.may_read("new") == {1, 2}
    export.do("read", 1, "new")
    assert export.may_read("new") == {1}


def test_io_after_a_lost_cache_proves_the_replay(export):
    export.lose_cache()
    export.do("read", 2)
    export.take_over("new")
    assert export.may_read("new") == {2}


def test_a_late_answer_does_not_prove_the_replay(export):
    read = export.start("read")
    export.lose_cache()
    export.end(read, 0, [2])
    export.take_over("new")
    assert export.may_read("new") == {1, 2}


def test_a_successor_may_miss_what_the_holder_has_yet_to_replay(export):
    assert export.may_read("new") == {2}
    read = export.start("read", disk="new")
    export.lose_cache()
    assert export.may_return(read) == export.may_read("new") == {1, 2}


def test_an_unanswered_write_lands_before_the_takeover_or_never(export):
    export.start("write", 3)
    export.take_over("new")
    assert export.may_read("new") == {2, 3}
    export.do("read", 2, "new")
    assert export.may_read("new") == {2}


def test_a_first_write_takes_over_and_no_ghost_follows_it(export):
    export.start("write", 3)
    export.do("write", 1, "new")
    export.do("zero", 0, "new")
    assert export.may_read("new") == {0}


def test_a_replaced_writer_changes_nothing(export):
    earlier = export.start("zero")
    export.take_over("new")
    export.end(earlier)
    export.do("write", 3, error=errno.EIO)
    assert export.may_read("new") == export.may_store() == {0, 2}
    with pytest.raises(Violation, match="had been replaced"):
        export.do("write", 3)


@pytest.mark.parametrize("verb", ["read", "write", "flush"])
def test_an_error_needs_a_reason(export, verb):
    with pytest.raises(Violation, match="nothing had fenced"):
        export.do(verb, error=errno.EIO)


def test_a_handover_excuses_errors_only_if_it_fences(export):
    export.challenge()
    export.do("write", 3, error=errno.EIO)
    with pytest.raises(Violation, match="nothing had fenced"):
        export.spare()


def test_a_block_tells_its_write_and_its_address():
    tag = 7 << blocks.ADDRESS_BITS | blocks.address(2, 1)
    block = blocks.WORDS.pack(*((tag + i * blocks.STRIDE) % 2**64
                                for i in range(blocks.BLOCK // 8)))
    data = bytes(blocks.BLOCK) + block + block + block[:-512] + bytes(512)
    assert blocks.values(data, 2) == [0, 7, f"stray:{tag:x}", blocks.TORN]
