/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_REASON_H
#define RBDMA_CLIENT_REASON_H

#include <linux/types.h>

/*
 * Why a path is down, a disk is not live, or a netlink command has failed.
 * The table in reason.c gives each reason its errno and its text.
 */
enum rbdma_reason {
	RBDMA_REASON_NONE,

	/* The server has answered with a status that means "not yet". */
	RBDMA_REASON_WAIT_DEVICE,
	RBDMA_REASON_WAIT_STOPPED,
	RBDMA_REASON_WAIT_DAEMON,
	RBDMA_REASON_WAIT_LEASE,
	RBDMA_REASON_WAIT_REPLAY,
	RBDMA_REASON_WAIT_RECORD_LOST,
	RBDMA_REASON_WAIT_INSTANCE,
	RBDMA_REASON_WAIT_OTHER,

	/* The server has refused an attach or a handshake. */
	RBDMA_REASON_DENIED_NO_EXPORT,
	RBDMA_REASON_DENIED_READ_ONLY,
	RBDMA_REASON_DENIED_BUSY,
	RBDMA_REASON_DENIED_FENCED,
	RBDMA_REASON_DENIED_HOST,
	RBDMA_REASON_DENIED_KEY,
	RBDMA_REASON_DENIED_COPY,
	RBDMA_REASON_DENIED_LIMIT,
	RBDMA_REASON_DENIED_HANDOVER,
	RBDMA_REASON_DENIED_REPLACED,
	RBDMA_REASON_DENIED_OTHER,

	/* This host has found something wrong with a path. */
	RBDMA_REASON_NO_PATH,
	RBDMA_REASON_CONNECTING,
	RBDMA_REASON_TRANSPORT_FAULT,
	RBDMA_REASON_WRONG_SERVER,
	RBDMA_REASON_OLD_TERM,
	RBDMA_REASON_CARD_TOO_SMALL,
	RBDMA_REASON_TOS_CHANGED,

	/* This host has found something wrong with a disk. */
	RBDMA_REASON_ATTACH_UNANSWERED,
	RBDMA_REASON_BAD_ATTACH_RSP,
	RBDMA_REASON_WRONG_EXPORT,
	RBDMA_REASON_BLOCK_SIZE_CHANGED,
	RBDMA_REASON_WRITES_LOST,
	RBDMA_REASON_CLAIM_RACED,
	RBDMA_REASON_REPLAY_FAILED,
	RBDMA_REASON_REPLAY_NO_SPACE,
	RBDMA_REASON_SHRUNK,
	RBDMA_REASON_SHRUNK_WRITES_LOST,
	RBDMA_REASON_FORCED_UNMAP,

	/* A map or an unmap cannot go ahead. */
	RBDMA_REASON_ALREADY_MAPPED,
	RBDMA_REASON_OTHER_OPTIONS,
	RBDMA_REASON_BEING_MAPPED,
	RBDMA_REASON_DISK_OPEN,
	RBDMA_REASON_FAILED_DISK_OPEN,
	RBDMA_REASON_SUCCESSOR_OPEN,
	RBDMA_REASON_FLUSH_TIMED_OUT,
	RBDMA_REASON_FLUSH_UNREACHABLE,

	RBDMA_NR_REASONS
};

/**
 * struct rbdma_diagnosis - a reason, with what is needed to put it in words
 * @reason: the reason
 * @fault: for RBDMA_REASON_TRANSPORT_FAULT, the class of the fault. The
 *	transport has the texts for those.
 */
struct rbdma_diagnosis {
	enum rbdma_reason reason;
	int fault;
};

enum rbdma_reason rbdma_reason_from_status(u16 status);
int rbdma_reason_errno(enum rbdma_reason reason);
const char *rbdma_reason_text(enum rbdma_reason reason);
const char *rbdma_diagnosis_text(struct rbdma_diagnosis diagnosis);

#endif
