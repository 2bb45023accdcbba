/* SPDX-License-Identifier: GPL-2.0 */
/* What the status of an I/O request says about the health of its device. */
#ifndef RBDMA_PROTO_STATUS_H
#define RBDMA_PROTO_STATUS_H

#include <linux/errno.h>

#include "common/watch.h"
#include "proto/opcode.h"

/* Returns 0 for a status that finds no fault with the backing device. */
static inline int rbdma_status_device_error(u16 status)
{
	switch (status) {
	case RBDMA_OK:
	case RBDMA_ERR_UNSUPPORTED:
	case RBDMA_ERR_RANGE:
	case RBDMA_ERR_READ_ONLY:
		return 0;
	case RBDMA_ERR_NO_SPACE:
		return -ENOSPC;
	case RBDMA_ERR_MEDIUM:
		return -ENODATA;
	case RBDMA_ERR_TIMEOUT:
		return -ETIMEDOUT;
	default:
		return status < RBDMA_WAIT_FIRST ? -EIO : 0;
	}
}

/* Tells @watch how a request has ended. */
static inline void rbdma_watch_result(struct rbdma_watch *watch, u8 opcode,
				      u16 status)
{
	enum rbdma_op op = rbdma_opcode(opcode)->stats;

	if (likely(status == RBDMA_OK))
		rbdma_watch_success(watch, op);
	else if (rbdma_status_device_error(status))
		rbdma_watch_failure(watch, op,
				    rbdma_status_device_error(status));
}

#endif
