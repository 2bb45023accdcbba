# SPDX-License-Identifier: GPL-2.0
"""What load.c writes in a block.

A block's tag is the sequence number of its write, then its address: the export
and the block's number. Word i is the tag plus i strides. The value of a block
is that sequence number, 0 for zeroes, or a word for what is wrong with it.
"""

import struct

BLOCK = 4096
NUMBER_BITS = 16
ADDRESS_BITS = 24
STRIDE = 0x9e3779b97f4a7c15
WORDS = struct.Struct(f"<{BLOCK // 8}Q")
TORN = "torn"
PADDING = "padding"  # the zeros that QEMU makes up after a short read


def address(export, number):
    return export << NUMBER_BITS | number


def value(block, at):
    if block == bytes(BLOCK):
        return 0
    words = WORDS.unpack(block)
    tag = words[0]
    if any(word != (tag + i * STRIDE) % 2**64 for i, word in enumerate(words)):
        return TORN
    if tag % (1 << ADDRESS_BITS) != at:
        return f"stray:{tag:x}"
    return tag >> ADDRESS_BITS


def values(data, export):
    return [value(data[offset:offset + BLOCK], address(export, number))
            for number, offset in enumerate(range(0, len(data), BLOCK))]
