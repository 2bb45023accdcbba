# SPDX-License-Identifier: GPL-2.0
"""The checker, on made-up histories of an export with one block."""

import copy
import errno

import pytest

from . import blocks
from .checker import Checker, Operation, Violation

CANDIDATES = (0, 1, 2, 3, blocks.TORN, blocks.PADDING, "stray:1000001")
USES = [("read", "old"), ("write", "old"), ("read", "backup")]


class Export(Checker):
    def __init__(self, **options):
        super().__init__("vm100", 1, **options)
        self.map("old")
        self.map("backup", read_only=True)
        self.take_over("old")

    def fail_over(self):
        self.allow_takeover()
        self.take_over("new")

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
    export.fail_over()
    assert export.may_read("new") == export.may_store() == {2}


def test_losing_both_may_lose_unflushed_writes_once(export):
    export.lose_cache()
    export.fail_over()
    assert export.may_read("new") == {1, 2}
    export.do("read", 1, "new")
    assert export.may_read("new") == {1}


def test_io_after_a_lost_cache_proves_the_replay(export):
    export.lose_cache()
    export.do("read", 2)
    export.fail_over()
    assert export.may_read("new") == {2}


def test_a_late_answer_does_not_prove_the_replay(export):
    read = export.start("read")
    export.lose_cache()
    export.end(read, 0, [2])
    export.fail_over()
    assert export.may_read("new") == {1, 2}


def test_a_successor_may_miss_what_the_holder_has_yet_to_replay(export):
    assert export.may_read("new") == {2}
    read = export.start("read", disk="new")
    export.lose_cache()
    assert export.may_return(read) == export.may_read("new") == {1, 2}


def test_an_unanswered_write_lands_before_the_takeover_or_never(export):
    export.start("write", 3)
    export.fail_over()
    assert export.may_read("new") == {2, 3}
    export.do("read", 2, "new")
    assert export.may_read("new") == {2}


def test_a_first_write_takes_over_and_no_ghost_follows_it(export):
    export.start("write", 3)
    export.allow_takeover()
    export.do("write", 1, "new")
    export.do("zero", 0, "new")
    assert export.may_read("new") == {0}


def test_a_replaced_writer_changes_nothing(export):
    earlier = export.start("zero")
    export.fail_over()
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
    export.allow_takeover()
    export.do("write", 3, error=errno.EIO)
    with pytest.raises(Violation, match="nothing had fenced"):
        export.cancel_takeover()


def test_a_reader_waits_for_the_replay(export):
    read = export.start("read", disk="backup")
    export.lose_cache()
    assert export.may_return(read) == export.may_read("backup") == {2}


def test_a_reader_may_miss_writes_that_may_never_be_replayed(export):
    export.lose_cache()
    read = export.start("read", disk="backup")
    export.allow_takeover()
    assert export.may_return(read) == export.may_read("backup") == {1, 2}


def test_a_reader_outlasts_a_change_of_writer(export):
    read = export.start("read", disk="backup")
    export.fail_over()
    export.do("write", 3, "new")
    assert export.may_return(read) == {2, 3, blocks.TORN}
    assert export.may_read("backup") == {3}


def test_a_takeover_excuses_no_error_of_a_reader(export):
    export.allow_takeover()
    with pytest.raises(Violation, match="nothing had fenced"):
        export.do("read", disk="backup", error=errno.EIO)


def test_a_stop_flushes(export):
    export.close()
    assert export.may_store() == {2}


def test_a_stop_cannot_flush_what_has_yet_to_be_replayed(export):
    export.lose_cache()
    export.close()
    assert export.may_store() == {1, 2}
    assert export.may_read() == {2}


def test_the_padding_of_a_short_read_is_not_data(export):
    export.do("zero")
    with pytest.raises(Violation, match="has padding in block 0"):
        export.do("read", blocks.PADDING)


@pytest.mark.parametrize("verb, disk", USES)
def test_io_waits_while_the_contents_are_missing(export, verb, disk):
    earlier = export.start("read", disk=disk)
    export.suspend()
    export.end(earlier, 0, [2])
    with pytest.raises(Violation, match="contents were missing"):
        export.do(verb, 2, disk)
    with pytest.raises(Violation, match="nothing had fenced"):
        export.do(verb, 2, disk, errno.EIO)


def test_io_that_has_waited_goes_on_with_the_same_contents(export):
    export.suspend()
    read = export.start("read")
    export.resume()
    assert export.may_return(read) == {2}


@pytest.mark.parametrize("verb, disk", USES)
def test_io_fails_once_the_contents_are_replaced(export, verb, disk):
    export.suspend()
    waiting = export.start(verb, 1, disk)
    export.replace([1])
    export.do(verb, 1, disk, errno.EIO)
    with pytest.raises(Violation, match="contents were missing"):
        export.end(waiting, 0, [1])
    with pytest.raises(Violation, match="contents had been replaced"):
        export.do(verb, 1, disk)


def test_nothing_is_replayed_into_replaced_contents(export):
    export.suspend()
    export.start("write", 3)
    export.replace([0])
    export.take_over("new")
    assert export.may_read("new") == export.may_store() == {0}


@pytest.mark.parametrize("verb, disk", USES)
def test_a_removed_export_fails_its_disks_and_keeps_its_data(export, verb,
                                                             disk):
    export.announce_removal()
    export.do("read", disk=disk, error=errno.EIO)
    export.remove()
    export.take_over("new")
    assert export.may_read("new") == export.may_store() == {2}
    with pytest.raises(Violation, match="had been removed"):
        export.do(verb, 2, disk)


def test_a_disk_that_is_unmapped_by_force_returns_nothing(export):
    export.start("write", 3)
    export.allow_takeover()
    export.force_unmap()
    assert export.may_read() == set()
    assert export.may_read("backup") == {2, 3, blocks.TORN}


def test_a_fenced_writer_changes_nothing(export):
    export.allow_takeover()
    export.fence()
    with pytest.raises(Violation, match="had been replaced"):
        export.do("write", 3)
    assert export.may_store() == {2}


def test_no_map_takes_the_export_from_a_live_writer(export):
    with pytest.raises(Violation, match="no migration and no order"):
        export.take_over("new")


def test_no_write_takes_the_export_once_a_migration_is_off(export):
    export.allow_takeover()
    export.cancel_takeover()
    with pytest.raises(Violation, match="no migration and no order"):
        export.do("write", 3, "new")


def test_one_order_allows_one_takeover(export):
    export.fail_over()
    with pytest.raises(Violation, match="no migration and no order"):
        export.take_over("third")


def test_a_block_tells_its_write_and_its_address():
    tag = 7 << blocks.ADDRESS_BITS | blocks.address(2, 1)
    block = blocks.WORDS.pack(*((tag + i * blocks.STRIDE) % 2**64
                                for i in range(blocks.BLOCK // 8)))
    data = bytes(blocks.BLOCK) + block + block + block[:-512] + bytes(512)
    assert blocks.values(data, 2) == [0, 7, f"stray:{tag:x}", blocks.TORN]
