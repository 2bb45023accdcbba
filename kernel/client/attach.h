/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_ATTACH_H
#define RBDMA_CLIENT_ATTACH_H

#include <linux/blk_types.h>
#include <linux/ratelimit.h>

struct rbdma_admin_cmd;
struct rbdma_disk;

/* How long a stalled disk waits before it sends its next attach. */
#define RBDMA_ATTACH_RETRY (HZ / 2)

/*
 * The first attach of a writable map claims the right to write. This is what
 * the host knows of that claim. attach.c has the table of allowed moves.
 */
enum rbdma_claim {
	RBDMA_CLAIM_NONE, /* no attach so far can have had any effect */
	RBDMA_CLAIM_UNSURE, /* one may have taken effect without our knowing */
	RBDMA_CLAIM_GRANTED, /* one was accepted, and later attaches resume it */
};

/**
 * struct rbdma_attach_state - a disk's side of the attach protocol
 * @cmd: the attach or detach that is in flight, or NULL
 * @sent_at: when @cmd was sent, in jiffies
 * @stop_cmd: the last STOP that was sent, or NULL
 * @claim: how far the write claim has come
 * @stalled_since: when the present stall began, in jiffies. It is moved forward
 *	by the time that attaches spend in flight.
 * @outage_reported: an event has said that I/O waits or fails, so another must
 *	say when it goes on
 * @event_ratelimit: limits the events that a server can cause at will
 * @detached: the server has accepted the detach, or needs none. The work item
 *	does nothing more after the run that sets this.
 *
 * All of this belongs to the disk's work item, which needs no lock for it.
 * Others may only read @detached, with READ_ONCE().
 */
struct rbdma_attach_state {
	struct rbdma_admin_cmd *cmd;
	unsigned long sent_at;
	struct rbdma_admin_cmd *stop_cmd;
	enum rbdma_claim claim;
	unsigned long stalled_since;
	bool outage_reported;
	struct ratelimit_state event_ratelimit;
	bool detached;
};

void rbdma_attach_init(struct rbdma_disk *disk);

/* Only the disk's work item calls these. */
void rbdma_attach_send(struct rbdma_disk *disk);
void rbdma_attach_send_stop(struct rbdma_disk *disk);
void rbdma_attach_check_reply(struct rbdma_disk *disk);
blk_status_t rbdma_attach_end_replay(struct rbdma_disk *disk);
void rbdma_attach_drop_commands(struct rbdma_disk *disk);

#endif
