# SPDX-License-Identifier: GPL-2.0
"""Asking "rbdma doctor"."""

import re

from lab.helpers import DEGRADED


def findings(guest):
    result = guest.rbdma("doctor", "--json", check=False, timeout=120)
    found = result.json()
    problems = [each for each in found if each["level"] == "problem"]
    assert result.status == (DEGRADED if problems else 0), result
    assert all(each["fix"] for each in found)
    return found


def finds(guest, check, text, level="problem"):
    """Returns the fix."""
    found = findings(guest)
    fixes = [each["fix"] for each in found if text in each["text"] and
             (each["check"], each["level"]) == (check, level)]
    assert fixes, found
    return fixes[0]


def is_well(guest):
    """A card's counters of losses outlive the test that caused them."""
    return [each for each in findings(guest) if each["check"] != "loss"] == []


def quoted(fix):
    return re.search("'(.*?)'", fix)[1]
