/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_ADMIN_H
#define RBDMA_CLIENT_ADMIN_H

#include <linux/kref.h>

#include "path.h"

/* This bit of a tag tells an admin command from an I/O request. */
#define RBDMA_ADMIN_TAG BIT(31)

/*
 * An admin command: any request to the server that is not I/O. The caller holds
 * one reference, and may drop it at any time. The connection's list holds
 * another while the command is in flight, so it lasts until its reply comes or
 * its path goes down.
 */
struct rbdma_admin_cmd {
	struct rbdma_send send;
	struct kref ref;
	struct rbdma_connection *conn;
	struct rbdma_wire_attach attach; /* the payload of ATTACH and DETACH */

	/* The connection's lock guards these three. */
	struct list_head node;
	struct rbdma_client_queue *queue;
	struct delayed_work *work; /* scheduled when it is done, or NULL */

	/* The caller may read the results once rbdma_admin_done() is true. */
	bool done;
	bool lost; /* its path went down; the server may or may not have acted */
	struct rbdma_capsule reply;
	u64 features; /* those in force on the queue that the reply came on */
	u32 answer_length;
	u32 answer_room;
	u8 answer[]; /* the reply's payload, cut to answer_room bytes */
};

static inline bool rbdma_admin_done(const struct rbdma_admin_cmd *admin)
{
	/* Pairs with rbdma_admin_end(). */
	return smp_load_acquire(&admin->done);
}

struct rbdma_admin_cmd *rbdma_admin_alloc(struct rbdma_connection *conn,
					  enum rbdma_opcode type,
					  u32 answer_room);
void rbdma_admin_send_on(struct rbdma_admin_cmd *admin,
			 struct rbdma_client_queue *queue);
void rbdma_admin_drop(struct rbdma_admin_cmd *admin);
int rbdma_admin_reply(struct rbdma_client_queue *queue,
		      const struct rbdma_capsule *cap);
void rbdma_admin_abort(struct rbdma_path *path);

#endif
