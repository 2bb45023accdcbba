# SPDX-License-Identifier: GPL-2.0
"""The promises of each release that can be checked with no guest."""

import re
import subprocess

import pytest

from lab.image import run
from lab.paths import BUILD, TOP
from lab.pinned import commands, is_optional, lines, table


def assert_in_c(conditions):
    source = "".join(f'_Static_assert({condition}, "{condition}");\n'
                     for condition in conditions)
    result = subprocess.run(
        ["gcc", "-fsyntax-only", "-Ikernel", "-Iinclude",
         "-Itests/unit/include", "-include", "proto/wire.h",
         "-include", "proto/reject.h", "-xc", "-"],
        input=source, text=True, cwd=TOP, capture_output=True)
    assert result.returncode == 0, result.stderr


def test_numbers_keep_their_values():
    assert_in_c(f"{name} == {value}" for name, value, *_ in lines("constants"))


def test_limits_only_rise():
    assert_in_c(f"{name} >= {value}" for name, value in lines("limits"))


def test_limits_of_volume_commands_only_rise():
    source = "".join(path.read_text() for path in TOP.glob("tools/**/*.[ch]"))
    for name, least in lines("volume-limits"):
        value, = re.findall(rf"(?m)^#define {name} (\d+)$", source)
        assert int(value) >= int(least), name


def test_wire_fields_keep_their_places():
    conditions = []
    for name, fields in table("layout").items():
        for field in fields:
            field, offset, size = re.split("[@+]", field)
            conditions += [f"offsetof(struct {name}, {field}) == {offset}",
                           f"sizeof(((struct {name} *)0)->{field}) == {size}"]
    assert_in_c([*conditions, "sizeof(struct rbdma_wire_offer) == 40",
                 "sizeof(struct rbdma_wire_footer) == 16",
                 "sizeof(struct rbdma_wire_header) == 16",
                 "sizeof(struct rbdma_wire_reject) == 148"])


def test_events_keep_their_kinds():
    source = "".join(path.read_text() for path in TOP.glob("kernel/**/*.c"))
    for level, kinds in table("events").items():
        assert set(kinds) <= set(
            re.findall(rf'RBDMA_{level.upper()}\(\s*"([\w-]+)"', source))


@pytest.fixture(scope="module")
def rbdma():
    run("make", "-s", "-j2", "-C", TOP, "tools", f"BUILD={BUILD}")
    return BUILD / "tools/rbdma"


def test_commands_keep_their_operands_and_options(rbdma):
    """The parser takes every word before it acts on --help."""
    for command in commands():
        # Some options exclude each other, so each is given alone.
        for option in command.options:
            run(rbdma, *command.words, re.sub("=$", "=1", option), "--help")
        usage = run(rbdma, *command.words, "--help").split("\n")[0]
        operands = usage.split()[2 + len(command.words):-1]
        assert len(operands) >= len(command.operands), usage
        assert all(map(is_optional, operands[len(command.needed):])), usage


def test_each_command_has_a_group_and_an_example(rbdma):
    listing = run(rbdma, "--help")
    assert re.findall(r"(?m)^On (a server|a host|both)\b", listing) == [
        "a server", "a host", "both"]
    for name in re.findall(r"(?m)^  ([a-z]+(?: [a-z]+)?)", listing):
        text = run(rbdma, *name.split(), "--help")
        example = re.search(r"(?m)^Example: rbdma ([^<>\n]*)", text)[1].split()
        assert run(rbdma, *example, "--help") == text
        needed = [word for word in text.split("\n")[0].split()[2:]
                  if not is_optional(word)]
        assert len(example) >= len(needed), name
