// SPDX-License-Identifier: GPL-2.0
/* The errno and the text that users get for each reason. */
#include <linux/errno.h>
#include <linux/kernel.h>

#include "transport/fault.h"
#include "reason.h"
#include "status.h"

#define RBDMA_LOCAL(name, err, text) \
	[RBDMA_REASON_##name] = { err, text, .status = RBDMA_OK }
/* A reason that stands for the server's status of the same name. */
#define RBDMA_STATUS(name, err, text) \
	[RBDMA_REASON_##name] = { err, text, RBDMA_##name }

static const struct {
	int err;
	const char *text;
	u16 status;
} rbdma_reasons[RBDMA_NR_REASONS] = {
	RBDMA_LOCAL(NONE, 0, ""),

	RBDMA_STATUS(WAIT_DEVICE, -EAGAIN,
		     "the server is waiting for the backing device"),
	RBDMA_STATUS(WAIT_STOPPED, -EAGAIN, "the export is stopped"),
	RBDMA_STATUS(WAIT_DAEMON, -ENOTCONN,
		     "rbdmad is not running on the server"),
	RBDMA_STATUS(WAIT_LEASE, -EAGAIN,
		     "the silent writer's lease has not run out"),
	RBDMA_STATUS(WAIT_REPLAY, -EAGAIN,
		     "the writer has yet to replay its unflushed writes"),
	RBDMA_STATUS(WAIT_RECORD_LOST, -EAGAIN,
		     "the server has lost its writer record, and needs a grant"),
	RBDMA_STATUS(WAIT_INSTANCE, -EAGAIN,
		     "the lease of this host's last boot has not run out"),
	RBDMA_LOCAL(WAIT_OTHER, -EAGAIN, "the server is not ready"),

	RBDMA_STATUS(DENIED_NO_EXPORT, -ENOENT,
		     "the server has no such export for this host"),
	RBDMA_STATUS(DENIED_READ_ONLY, -EROFS,
		     "this host may only read the export"),
	RBDMA_STATUS(DENIED_BUSY, -EBUSY, "another host is writing the export"),
	RBDMA_STATUS(DENIED_FENCED, -EBUSY,
		     "fenced: this host has lost the right to write"),
	RBDMA_STATUS(DENIED_HOST, -EKEYREJECTED,
		     "the server does not know this host"),
	RBDMA_STATUS(DENIED_KEY, -EKEYREJECTED,
		     "the server has another key for this host"),
	RBDMA_STATUS(DENIED_COPY, -EUSERS,
		     "another machine is using this host's token"),
	RBDMA_STATUS(DENIED_LIMIT, -ERANGE,
		     "the server's limit of writers or queues is reached"),
	RBDMA_STATUS(DENIED_HANDOVER, -EBUSY,
		     "another host is waiting to take over the export"),
	RBDMA_STATUS(DENIED_REPLACED, -EIO,
		     "the export's contents were changed on the server"),
	RBDMA_LOCAL(DENIED_OTHER, -EOPNOTSUPP,
		    "the server refuses, for a reason that is new to us"),

	RBDMA_LOCAL(NO_PATH, -EHOSTUNREACH, "the server has no path"),
	RBDMA_LOCAL(CONNECTING, -EHOSTUNREACH,
		    "the server has not answered yet"),
	/* rbdma_diagnosis_text() names the class of the fault instead. */
	RBDMA_LOCAL(TRANSPORT_FAULT, -EHOSTUNREACH, "the transport failed"),
	RBDMA_LOCAL(WRONG_SERVER, -EKEYREJECTED,
		    "this is not the server that made the token"),
	RBDMA_LOCAL(OLD_TERM, -EHOSTUNREACH,
		    "another machine has taken over from this one"),
	RBDMA_LOCAL(CARD_TOO_SMALL, -EHOSTUNREACH,
		    "this card registers less than the mapped disks need"),
	RBDMA_LOCAL(TOS_CHANGED, -EHOSTUNREACH,
		    "it connects anew, with another ToS"),

	RBDMA_LOCAL(ATTACH_UNANSWERED, -EAGAIN,
		    "the server has not answered the attach yet"),
	RBDMA_LOCAL(BAD_ATTACH_RSP, -EPROTO,
		    "the server's answer makes no sense"),
	RBDMA_LOCAL(WRONG_EXPORT, -EPROTO,
		    "the server has answered for another export"),
	RBDMA_LOCAL(BLOCK_SIZE_CHANGED, -EINVAL,
		    "the export's block size has changed"),
	RBDMA_LOCAL(WRITES_LOST, -EIO,
		    "the server has lost unflushed writes (cache=detect)"),
	RBDMA_LOCAL(CLAIM_RACED, -EAGAIN,
		    "the export's writer changed during the map"),
	RBDMA_LOCAL(REPLAY_FAILED, -EIO, "unflushed writes cannot be replayed"),
	RBDMA_LOCAL(REPLAY_NO_SPACE, -ENOSPC,
		    "the export has no space to replay unflushed writes"),
	RBDMA_LOCAL(
		SHRUNK, -EIO,
		"the export has shrunk, so I/O past its end fails; see 'rbdma rescan --help'"),
	RBDMA_LOCAL(SHRUNK_WRITES_LOST, -EIO,
		    "the export has shrunk, and lost unflushed writes"),
	RBDMA_LOCAL(FORCED_UNMAP, -EIO, "unmapped by force"),

	RBDMA_LOCAL(ALREADY_MAPPED, -EEXIST, "it is mapped already"),
	RBDMA_LOCAL(OTHER_OPTIONS, -EEXIST, "it is mapped with other options"),
	RBDMA_LOCAL(BEING_MAPPED, -EBUSY, "it is being mapped"),
	RBDMA_LOCAL(DISK_OPEN, -EBUSY, "the disk is open"),
	RBDMA_LOCAL(FAILED_DISK_OPEN, -EBUSY, "its failed disk is still open"),
	RBDMA_LOCAL(SUCCESSOR_OPEN, -EBUSY,
		    "its disk is open, and waits for a handover"),
	RBDMA_LOCAL(FLUSH_TIMED_OUT, -EAGAIN,
		    "its unflushed writes cannot be flushed now"),
	RBDMA_LOCAL(FLUSH_UNREACHABLE, -EHOSTUNREACH,
		    "its unflushed writes cannot be flushed now"),
};

/*
 * A newer server may send a status that this host does not know. The range that
 * the status is in still tells whether to wait or to give up.
 */
enum rbdma_reason rbdma_reason_from_status(u16 status)
{
	enum rbdma_reason reason;

	for (reason = 0; reason < RBDMA_NR_REASONS; reason++)
		if (rbdma_reasons[reason].status == status)
			return reason;
	return rbdma_status_waits(status) ? RBDMA_REASON_WAIT_OTHER :
					    RBDMA_REASON_DENIED_OTHER;
}

/* Returns a negative errno, or 0 for RBDMA_REASON_NONE. */
int rbdma_reason_errno(enum rbdma_reason reason)
{
	return rbdma_reasons[reason].err;
}

const char *rbdma_reason_text(enum rbdma_reason reason)
{
	return rbdma_reasons[reason].text;
}

const char *rbdma_diagnosis_text(struct rbdma_diagnosis diagnosis)
{
	if (diagnosis.reason == RBDMA_REASON_TRANSPORT_FAULT)
		return rbdma_queue_strerror(diagnosis.fault);
	return rbdma_reason_text(diagnosis.reason);
}
