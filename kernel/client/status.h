/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_STATUS_H
#define RBDMA_CLIENT_STATUS_H

#include <linux/blk_types.h>

#include "proto/wire.h"

static inline bool rbdma_status_waits(u16 status)
{
	return status >= RBDMA_WAIT_FIRST && status < RBDMA_DENIED_FIRST;
}

blk_status_t rbdma_status_to_blk(u16 status);

#endif
