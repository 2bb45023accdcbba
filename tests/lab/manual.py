# SPDX-License-Identifier: GPL-2.0
"""Runs the manual's commands as they are printed."""

import re

from .paths import TOP

# A prompt, and a command that goes on over the lines that are indented further.
COMMAND = re.compile(r"^( +)(\w+)# +(.*(?:\n\1 .*)*)", re.MULTILINE)


def section(page, title=None):
    """A whole page, a section with its subsections, or one subsection."""
    text = (TOP / f"Documentation/{page}.rst").read_text()
    if title is None:
        return text
    return re.search(
        rf"^{title}\n([-~])\1*\n(.*?)(?=^[^\n]*\n(?:-|\1){{3,}}\n|\Z)", text,
        re.MULTILINE | re.DOTALL)[2]


def commands(page, title=None):
    found = [match.group(2, 3)
             for match in COMMAND.finditer(section(page, title))]
    assert found, (page, title)
    return found


def follow(guests, listed):
    """The guests are given by their prompts. Returns the last result."""
    for name, command in listed:
        result = guests[name].run(f"cd /tmp; {command}", timeout=400)
    return result
