// SPDX-License-Identifier: GPL-2.0
/* What a server's status means to the block layer and to people. */
#include "status.h"

static const struct {
	u16 status;
	struct rbdma_reason reason;
} rbdma_reasons[] = {
	{ RBDMA_WAIT_DEVICE,
	  { -EAGAIN, "the server is waiting for the backing device" } },
	{ RBDMA_WAIT_STOPPED, { -EAGAIN, "the export is stopped" } },
	{ RBDMA_WAIT_DAEMON,
	  { -ENOTCONN, "rbdmad is not running on the server" } },
	{ RBDMA_WAIT_LEASE,
	  { -EAGAIN, "the silent writer's lease has not run out" } },
	{ RBDMA_WAIT_REPLAY,
	  { -EAGAIN, "the writer has yet to replay its unflushed writes" } },
	{ RBDMA_WAIT_RECORD_LOST,
	  { -EAGAIN,
	    "the server has lost its writer record, and needs a grant" } },
	{ RBDMA_WAIT_INSTANCE,
	  { -EAGAIN, "the lease of this host's last boot has not run out" } },
	{ RBDMA_DENIED_NO_EXPORT,
	  { -ENOENT, "the server has no such export for this host" } },
	{ RBDMA_DENIED_READ_ONLY,
	  { -EROFS, "this host may only read the export" } },
	{ RBDMA_DENIED_BUSY, { -EBUSY, "another host is writing the export" } },
	{ RBDMA_DENIED_FENCED,
	  { -EBUSY, "fenced: this host has lost the right to write" } },
	{ RBDMA_DENIED_HOST,
	  { -EKEYREJECTED, "the server does not know this host" } },
	{ RBDMA_DENIED_KEY,
	  { -EKEYREJECTED, "the server has another key for this host" } },
	{ RBDMA_DENIED_COPY,
	  { -EUSERS, "another machine is using this host's token" } },
	{ RBDMA_DENIED_LIMIT,
	  { -ERANGE, "the server's limit of writers or queues is reached" } },
	{ RBDMA_DENIED_HANDOVER,
	  { -EBUSY, "another host is waiting to take over the export" } },
	{ RBDMA_DENIED_REPLACED,
	  { -EIO, "the export's contents were changed on the server" } },
};

const struct rbdma_reason *rbdma_status_reason(u16 status)
{
	static const struct rbdma_reason waits = { -EAGAIN,
						   "the server is not ready" };
	static const struct rbdma_reason refuses = {
		-EOPNOTSUPP,
		"the server refuses, for a reason that is new to us"
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(rbdma_reasons); i++)
		if (rbdma_reasons[i].status == status)
			return &rbdma_reasons[i].reason;
	return rbdma_status_waits(status) ? &waits : &refuses;
}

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
