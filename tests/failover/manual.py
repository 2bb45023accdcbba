# SPDX-License-Identifier: GPL-2.0
"""Runs the manual's commands as they are printed."""

import re

from lab.paths import TOP

# A prompt, and a command that goes on while its lines end in a backslash.
COMMAND = re.compile(r"^  +(\w+)# +((?:.*\\\n)*.*)", re.MULTILINE)


def section(page, title):
    """A section with its subsections, or one subsection."""
    text = (TOP / f"Documentation/{page}.rst").read_text()
    return re.search(
        rf"^{title}\n([-~])\1*\n(.*?)(?=^[^\n]*\n(?:-|\1){{3,}}\n|\Z)", text,
        re.MULTILINE | re.DOTALL)[2]


def commands(page, title):
    found = COMMAND.findall(section(page, title))
    assert found, title
    return found


def follow(guests, listed):
    """The guests are given by their prompts. Returns the last result."""
    for name, command in listed:
        result = guests[name].run(f"cd /tmp; {command}", timeout=400)
    return result
