/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_UNIT_DRAW_H
#define RBDMA_UNIT_DRAW_H

#include <linux/types.h>

/* Unlike rand(), this gives the same numbers for a seed on every machine. */
static inline u32 draw(u64 *seed, u32 below)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*seed >> 33) % below;
}

#endif
