/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_STATUS_H
#define RBDMA_CLIENT_STATUS_H

#include <linux/blk_types.h>

#include "proto/wire.h"

/* Why something does not work, as netlink tells it. */
struct rbdma_reason {
	int err;
	const char *text;
};

static inline bool rbdma_status_waits(u16 status)
{
	return status >= RBDMA_WAIT_FIRST && status < RBDMA_DENIED_FIRST;
}

const struct rbdma_reason *rbdma_status_reason(u16 status);
blk_status_t rbdma_status_to_blk(u16 status);

#endif
