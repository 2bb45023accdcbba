// SPDX-License-Identifier: GPL-2.0
#include <linux/export.h>

#include "proto/opcode.h"

/* Admin commands, replies, notices and unknown values have a row of zeroes. */
const struct rbdma_opcode_info rbdma_opcodes[256] = {
	[RBDMA_READ] = {
		.io = true,
		.has_range = true,
		.data_in = true,
		.stats = RBDMA_OP_READ,
	},
	[RBDMA_WRITE] = {
		.io = true,
		.has_range = true,
		.writes = true,
		.data_out = true,
		.stats = RBDMA_OP_WRITE,
	},
	[RBDMA_FLUSH] = {
		.io = true,
		.stats = RBDMA_OP_FLUSH,
	},
	[RBDMA_DISCARD] = {
		.io = true,
		.has_range = true,
		.writes = true,
		.stats = RBDMA_OP_OTHER,
	},
	[RBDMA_WRITE_ZEROES] = {
		.io = true,
		.has_range = true,
		.writes = true,
		.stats = RBDMA_OP_OTHER,
	},
};
EXPORT_SYMBOL_GPL(rbdma_opcodes);
