/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The properties of each I/O opcode. Code that treats a class of requests alike
 * asks here, so that a new opcode is not mistaken for a read or a write by
 * default. A few rules still name single opcodes. "Where a change goes" in
 * Documentation/architecture.rst lists them.
 */
#ifndef RBDMA_OPCODE_H
#define RBDMA_OPCODE_H

#include "proto/wire.h"

/**
 * struct rbdma_opcode_info - one row of rbdma_opcodes[]
 * @io: it goes to a disk's backing device, within an attach generation. A server
 *	takes any other opcode for an admin command, and refuses it if it is none.
 * @has_range: it has an offset and a length that is not 0
 * @writes: it changes the contents of that range, so it needs the right to
 *	write, keeps its order among overlapping writes, and may be replayed. A
 *	replay sends it again, perhaps for only a part of the range, so that must
 *	leave the same contents there.
 * @data_in: the range's bytes travel to the host
 * @data_out: the range's bytes travel to the server
 * @stats: the enum rbdma_op under which it is counted
 */
struct rbdma_opcode_info {
	u8 io : 1;
	u8 has_range : 1;
	u8 writes : 1;
	u8 data_in : 1;
	u8 data_out : 1;
	u8 stats : 3;
};

/* It has a row for every value, so a peer's byte is a safe index. */
extern const struct rbdma_opcode_info rbdma_opcodes[256];

static inline const struct rbdma_opcode_info *rbdma_opcode(u8 opcode)
{
	return &rbdma_opcodes[opcode];
}

static inline bool rbdma_opcode_has_data(u8 opcode)
{
	return rbdma_opcode(opcode)->data_in || rbdma_opcode(opcode)->data_out;
}

#endif
