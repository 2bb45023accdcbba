# SPDX-License-Identifier: GPL-2.0
"""Check the recovery protocol with spin; see Documentation/model.rst."""

import functools

import pytest

from model.verifier import IncompleteSearch, Verifier

ONE_FAULT = {"FAULTS": 1}
ZVOL = {**ONE_FAULT, "ZVOL": 1}
FAILOVER = {**ONE_FAULT, "FAILOVERS": 1}
QUIET = dict.fromkeys(
    ["CUTS", "BAD_FLUSHES", "SILENCES", "UNMAPS", "DAEMON_DEATHS"], 0)
NO_TRACE = {**QUIET, "RECORD_LOSSES": 2, "TRACELESS": 1}

# For each search: its model, its settings, and the outcomes that it has to
# meet.
SEARCHES = {
    "one_fault": ("data", ONE_FAULT, """
        retried late_request_refused attach_waited_for_write replayed fua
        flush_error stale_at_end read_held read_not_held flush_kept_newer
        write_after_failed_write"""),
    "two_faults": ("data", {"FUAS": 0},
                   "power_cut_in_replay old_attach_refused"),
    "one_write": ("data", {"WRITES": 1, "FUAS": 0, "READS": 0, "FAULTS": 3},
                  "power_cut_in_replay"),
    "two_blocks": ("data", {**ONE_FAULT, "BLOCKS": 2}, "replayed_two"),
    "three_writes": ("data", {**ONE_FAULT, "WRITES": 3}, "replayed fua"),
    "log_full": ("data", {**ONE_FAULT, "LOG_FULL": 1, "FUAS": 0}, "log_full"),
    "detect": ("data", {**ONE_FAULT, "DETECT": 1}, "loss_detected"),
    "zvol": ("data", {**ZVOL, "READS": 0},
             "committed commit_given_up row_was_missing replayed flush_error"),
    "zvol_reads": ("data", {**ZVOL, "FUAS": 0, "CUTS": 0}, "committed"),
    "sync_disabled": ("data", {**ZVOL, "IGNORES_FLUSHES": 1, "READS": 0},
                      "committed daemon_gone replayed fua"),
    "host_lost": ("data", {"UNMAPS": 1, "REBOOTS": 1, "READS": 0, "FUAS": 0},
                  "forced_unmap reboot write_after_failed_write"),
    "writers": ("writers", {}, """
        busy took_over fenced released replayed called_off reader_read
        successor_read successor_waited change_waited_for_write
        claim_in_doubt_failed old_attach_refused store_repeated
        restart_after_store"""),
    "failover": ("writers", FAILOVER, "failover handover_lapsed"),
    "no_options": ("writers", {**FAILOVER, "IGNORES_OPTIONS": 1},
                   "host_refused_failover"),
    "stops": ("writers", {**QUIET, "STOPS": 1, "POWER_CUTS": 0, "FENCES": 0},
              "clean_stop replaced"),
    "record_lost": ("writers", {**QUIET, "RECORD_LOSSES": 1, "SILENCES": 1},
                    "wrote_after_grant lost_is_not_new"),
    "no_trace": ("writers", NO_TRACE, "wrote_after_grant grant_chose barred"),
}

# Each row has a search that passes, a switch, and the promise that the search
# has to find broken once that switch is set.
SWITCHES = [
    ("one_fault", "NO_DRAIN", 3),
    ("one_fault", "NO_GENERATION_CHECK", 3),
    ("one_fault", "NO_SETTLE", 1),
    ("one_fault", "NO_SERIAL_WRITES", 1),
    ("one_fault", "NO_REPLAY", 2),
    ("one_fault", "NO_QUIET_REPLAY", 1),
    ("one_fault", "NO_NEW_ID", 2),
    ("one_fault", "NO_STOP_ON_NEW_ID", 2),
    ("one_fault", "NO_STALE_AT_END", 2),
    ("one_fault", "NO_HOLD_READS", 1),
    ("one_fault", "NO_SINGLE_FLUSH", 2),
    ("one_fault", "NO_FRESH_FLUSH", 2),
    ("one_fault", "NO_FLUSH_MARK", 2),
    ("one_fault", "NO_TRIM", 2),
    ("one_fault", "NO_TRIM_AT_ACK", 2),
    ("one_fault", "DEVICE_FUA", 2),
    ("one_write", "NO_LATE_ADOPT", 2),
    ("two_blocks", "NO_SETTLE_TO_FAIL", 3),
    ("log_full", "NO_FUA_WHEN_FULL", 2),
    ("zvol", "NO_OPEN_TXG", 2),
    ("zvol", "NO_BIRTH_CHECK", 2),
    ("zvol", "NO_TICKET", 2),
    ("zvol", "NO_LOSSLESS_FLUSH", 2),
    ("sync_disabled", "NO_COMMIT_ONLY", 2),
    ("host_lost", "NO_LASTING_NEXUS", 3),
    ("host_lost", "NO_CLOSE_OLD_QUEUES", 3),
    ("writers", "NO_IGNORE_OLD", 2),
    ("writers", "NO_STOP", 4),
    ("writers", "NO_DRAIN", 4),
    ("writers", "NO_NOT_YET", 4),
    ("writers", "NO_STORE_FIRST", 4),
    ("writers", "NO_FINISH_STORE", 2),
    ("writers", "NO_TAKEOVER_FLUSH", 2),
    ("writers", "NO_CALL_OFF", 2),
    ("writers", "NO_WAIT_FOR_REPLAY", 1),
    ("writers", "NO_PURE_RESUME", 4),
    ("writers", "NO_CAS", 4),
    ("writers", "NO_DOUBT", 4),
    ("writers", "NO_DOUBT_AFTER_NOT_YET", 4),
    ("writers", "NO_SUCCESSOR_FLUSH", 2),
    ("writers", "NO_READER_WAIT", 1),
    ("writers", "READER_LEASE", 1),
    ("failover", "NO_FAILOVER_CHECK", 5),
    ("failover", "NO_LAPSE", 5),
    ("no_options", "NO_SUCCESSOR_CHECK", 5),
    ("stops", "NO_NEW_ID_AT_STOP", 1),
    ("stops", "NO_CONTENTS_TAG", 6),
    ("record_lost", "NO_COPY", 5),
    ("record_lost", "NO_LOST_BUSY", 5),
    ("record_lost", "NO_KNOWN_EPOCH", 4),
    ("no_trace", "NO_BAR", 4),
    ("no_trace", "NO_CLOCK", 4),
    ("no_trace", "BLIND_GRANT", 4),
    ("no_trace", "NO_GRANT_TO_LATEST", 4),
]

LARGE = {
    "two_faults": ("data", {}),
    "three_faults": ("data", {"FAULTS": 3, "FUAS": 0, "READS": 0}),
    "three_writes": ("data", {"WRITES": 3, "READS": 0}),
    "two_blocks": ("data", {"BLOCKS": 2, "FUAS": 0, "READS": 0}),
    "zvol": ("data", {"ZVOL": 1, "READS": 0}),
    "sync_disabled": ("data", {"ZVOL": 1, "IGNORES_FLUSHES": 1}),
    "writers": ("writers", {"FAULTS": 4}),
    "operator": ("writers", {"FAULTS": 3, "FAILOVERS": 1, "STOPS": 1}),
    "record_lost": ("writers", {"FAULTS": 3, "RECORD_LOSSES": 2}),
    "no_trace": ("writers", {"FAULTS": 3, "RECORD_LOSSES": 1, "TRACELESS": 1}),
}


@pytest.fixture(scope="module")
def verifier(tmp_path_factory):
    @functools.cache
    def build(model):
        return Verifier(model, tmp_path_factory.mktemp(model))
    return build


def check_kept(result):
    assert result.broken is None, result.output
    print(result.states, "states")


@pytest.mark.parametrize("search", SEARCHES)
def test_promises_hold(verifier, search):
    model, settings, outcomes = SEARCHES[search]
    result = verifier(model).search(settings)
    check_kept(result)
    assert set(outcomes.split()) <= result.reached


@pytest.mark.parametrize("search, switch, promise", SWITCHES)
def test_switch_breaks_promise(verifier, search, switch, promise):
    model, settings, _ = SEARCHES[search]
    only = {f"PROMISE_{n}": int(n == promise) for n in range(1, 7)}
    result = verifier(model).search({**settings, **only, switch: 1})
    assert result.broken == promise, result.output


@pytest.mark.parametrize("model", ["data", "writers"])
def test_every_switch_and_outcome_is_used(verifier, model):
    ours = {name for name in SEARCHES if SEARCHES[name][0] == model}
    tried = {row[1] for row in SWITCHES if row[0] in ours}
    wanted = {word for name in ours for word in SEARCHES[name][2].split()}
    assert {s for s in verifier(model).settings if s.startswith("NO_")} <= tried
    assert verifier(model).outcomes == wanted


def test_cut_off_search_is_no_pass(verifier):
    with pytest.raises(IncompleteSearch):
        verifier("writers").search({}, depth=20)


@pytest.mark.slow
@pytest.mark.parametrize("search", LARGE)
def test_promises_hold_in_larger_bounds(verifier, search):
    model, settings = LARGE[search]
    check_kept(verifier(model).search(settings, hash_bits=24))
