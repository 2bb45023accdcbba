// SPDX-License-Identifier: GPL-2.0
/* What a server's status means to the block layer. */
#include "status.h"

blk_status_t rbdma_status_to_blk(u16 status)
{
	switch (status) {
	case RBDMA_OK:
		return BLK_STS_OK;
	case RBDMA_ERR_NO_SPACE:
		return BLK_STS_NOSPC;
	case RBDMA_ERR_UNSUPPORTED:
		return BLK_STS_NOTSUPP;
	case RBDMA_ERR_MEDIUM:
		return BLK_STS_MEDIUM;
	case RBDMA_ERR_TIMEOUT:
		return BLK_STS_TIMEOUT;
	case RBDMA_ERR_TARGET:
		return BLK_STS_TARGET;
	case RBDMA_ERR_PROTECTION:
		return BLK_STS_PROTECTION;
	default:
		return BLK_STS_IOERR;
	}
}
