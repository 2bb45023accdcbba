/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_STATE_H
#define RBDMA_CLIENT_STATE_H

#include "proto/message.h"
#include "reason.h"

struct rbdma_disk;

/*
 * A disk is stalled from the first attach that cannot be sent, is lost or is
 * answered "not yet", until one is accepted. Only the disk's work item changes
 * this state, and attach.c has the table of allowed moves.
 */
enum rbdma_stall {
	RBDMA_STALL_NONE,
	RBDMA_STALL_WAITING, /* I/O waits for the stall to end */
	RBDMA_STALL_EXPIRED, /* it has lasted for fail-after, so I/O fails */
};

/**
 * struct rbdma_io_state - whether a disk's I/O may be sent, and how
 * @state: see the table of allowed moves in state.c
 * @stall: whether, and for how long, the disk has been unable to attach
 * @has_unflushed: whether rbdma_replay_unflushed() is above zero
 * @reattach: something has happened that the attach in flight may not reflect,
 *	so another must follow before the disk goes live
 * @wants_takeover: a successor has a write waiting, so its next attach asks to
 *	replace the holder
 * @nr_unmaps: the unmaps that are under way or have succeeded. While there are
 *	any, the disk cannot be opened, and unflushed writes are flushed at once.
 * @shrunk_size: the smallest size that the export has shrunk to, past which I/O
 *	fails; U64_MAX if it has not shrunk
 * @generation: that of the last attach or detach that was sent. It is 0 before
 *	the first attach, and again once the server has accepted the detach.
 * @live_since: when the disk last became live, in nanoseconds
 * @attach_rsp: the server's last attach response
 * @reason: why the disk is not live; RBDMA_REASON_NONE if the server has given
 *	no reason, or if the cause lies with the connection
 * @retry_at: the earliest time for the next attach or detach, in jiffies
 *
 * Every field is written under the disk's lock. Requests read several of them
 * without that lock, so nothing that each request writes belongs here: all CPUs
 * should be able to keep these cache lines.
 *
 * Only the disk's work item writes @generation, @live_since and @attach_rsp,
 * and only while the disk is not live and has no request in flight. So they are
 * stable for a request for as long as it has a slot in a tag table.
 */
struct rbdma_io_state {
	enum rbdma_disk_state state;
	enum rbdma_stall stall;
	bool has_unflushed;
	bool reattach;
	bool wants_takeover;
	unsigned int nr_unmaps;
	u64 shrunk_size;
	u64 generation;
	u64 live_since;
	struct rbdma_attach_rsp attach_rsp;
	enum rbdma_reason reason;
	unsigned long retry_at;
};

/* Whether a disk in @state will never carry I/O again. */
static inline bool rbdma_state_is_final(enum rbdma_disk_state state)
{
	return state == RBDMA_DISK_FAILED || state == RBDMA_DISK_DETACHING;
}

/* Whether I/O fails instead of waiting. The caller holds the disk's lock. */
static inline bool rbdma_state_fails_io(const struct rbdma_io_state *io)
{
	if (likely(io->state == RBDMA_DISK_LIVE))
		return false;
	return rbdma_state_is_final(io->state) ||
	       io->stall == RBDMA_STALL_EXPIRED;
}

static inline bool rbdma_state_shrunk(const struct rbdma_io_state *io)
{
	return READ_ONCE(io->shrunk_size) != U64_MAX;
}

/* The caller of these holds the disk's lock. */
void rbdma_state_move(struct rbdma_disk *disk, enum rbdma_disk_state to);
void rbdma_state_reattach(struct rbdma_disk *disk);
void rbdma_state_fail(struct rbdma_disk *disk, enum rbdma_reason reason);

/* These take the disk's lock. */
void rbdma_state_notice(struct rbdma_disk *disk, u64 generation);
void rbdma_state_detach(struct rbdma_disk *disk);
struct rbdma_diagnosis rbdma_state_diagnose(struct rbdma_disk *disk);

#endif
