# SPDX-License-Identifier: GPL-2.0
"""Reads tests/interfaces/v1. A release may add lines, and changes none."""

from dataclasses import dataclass

from .paths import TOP

V1 = TOP / "tests/interfaces/v1"


def lines(name):
    """The words of each line. One that starts with a tab goes on the last."""
    text = (V1 / name).read_text().replace("\n\t", " ")
    found = [line.split() for line in text.splitlines()
             if line and not line.startswith("#")]
    assert found
    return found


def table(name):
    """Each line is a key, a colon and its words."""
    entries = (" ".join(line).split(":", 1) for line in lines(name))
    return {key: words.split() for key, words in entries}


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
