/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_CALL_H
#define RBDMA_CLIENT_CALL_H

#include <linux/kref.h>

#include "path.h"

/* Tells a call's tag from a disk request's. */
#define RBDMA_CALL_TAG BIT(31)

/*
 * A request that is not I/O. Its caller may drop it at any time; it stays until
 * its reply comes or its path dies.
 */
struct rbdma_call {
	struct rbdma_send send;
	struct kref ref;
	struct rbdma_connection *conn;
	struct rbdma_wire_attach attach; /* the payload, of those two types */

	/* Under the connection's lock. */
	struct list_head node;
	struct rbdma_channel *channel;
	struct delayed_work *work; /* run when it is done; optional */

	/* The rest is valid once it is done. */
	bool done;
	bool lost; /* with its path; the server may or may not have acted */
	struct rbdma_record reply;
	u32 answer_length;
	u32 answer_room;
	u8 answer[];
};

static inline bool rbdma_call_done(const struct rbdma_call *call)
{
	/* Pairs with rbdma_call_end(). */
	return smp_load_acquire(&call->done);
}

struct rbdma_call *rbdma_call_alloc(struct rbdma_connection *conn,
				    enum rbdma_type type, u32 answer_room);
void rbdma_call_send_on(struct rbdma_call *call, struct rbdma_channel *channel);
int rbdma_call_send(struct rbdma_call *call, struct delayed_work *work);
void rbdma_call_drop(struct rbdma_call *call);
int rbdma_call_reply(struct rbdma_channel *channel,
		     const struct rbdma_record *rec);
void rbdma_call_abort(struct rbdma_path *path);

#endif
