# SPDX-License-Identifier: GPL-2.0
"""Reads the pins in tests/interfaces. Each release adds a directory with what
is new in it, and changes no earlier one."""

from dataclasses import dataclass

from .paths import TOP

V1 = TOP / "tests/interfaces/v1"
V0_2 = TOP / "tests/interfaces/0.2.0"
RELEASES = [V1, V0_2]


def lines(name):
    """The words of each line, in that file of every release that has it. A line
    that starts with a tab goes on the last."""
    text = "".join((release / name).read_text() for release in RELEASES
                   if (release / name).exists()).replace("\n\t", " ")
    found = [line.split() for line in text.splitlines()
             if line and not line.startswith("#")]
    assert found
    return found


def table(name):
    """Each line is a key, a colon and its words. A later line with the same key
    adds to them."""
    entries = {}
    for line in lines(name):
        key, words = " ".join(line).split(":", 1)
        entries.setdefault(key, []).extend(words.split())
    return entries


@dataclass
class Command:
    words: list
    operands: list
    options: list
    is_open: bool

    @property
    def needed(self):
        return [each for each in self.operands if not is_optional(each)]


def is_optional(operand):
    return operand.startswith("[") and operand.endswith("]")


def commands():
    return [Command(name.split(),
                    [word for word in words if word[0] not in "-+"],
                    [word for word in words if word[0] == "-"],
                    "+open" in words)
            for name, words in table("commands").items()]
