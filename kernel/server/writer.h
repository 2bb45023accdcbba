/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_WRITER_H
#define RBDMA_SERVER_WRITER_H

#include "proto/wire.h"

struct rbdma_writer {
	char host[RBDMA_NAME_SIZE];
	u64 instance;
	u64 map_id;
	enum rbdma_role role;
};

/*
 * A writer record. Only a shared export has several holders.
 *
 * A lost record admits nobody. It lists the maps that may be the writers: those
 * that were last known, and those that have resumed with a later epoch.
 */
struct rbdma_writers {
	u64 epoch; /* 0 while none was ever stored */
	bool lost;
	u64 known_epoch; /* if lost: the list was right at this epoch */
	unsigned int count;
	struct rbdma_writer list[RBDMA_MAX_WRITERS];
};

enum rbdma_presence {
	RBDMA_PRESENT,
	RBDMA_SILENT,
	RBDMA_EXPIRED, /* silent for its whole lease */
};

/* Why an operator's order cannot be carried out. */
struct rbdma_refusal {
	int err;
	const char *text;
};

/* An attach that wants to write, and what the server knows about it. */
struct rbdma_write_claim {
	struct rbdma_writer who;
	u32 flags; /* enum rbdma_attach_flags */
	u64 epoch;
	bool shared;
	bool failover; /* it wants to be the holder, or nothing */
	bool barred; /* its host was fenced, and has not claimed since */
	bool all_back; /* every host has had a lease's time to resume */
	bool replayed; /* the export has all that its holder was acknowledged */
	enum rbdma_presence (*presence)(const struct rbdma_writer *writer);
};

const struct rbdma_writer *
rbdma_writers_find(const struct rbdma_writers *record, const char *host);
const struct rbdma_writer *
rbdma_writers_match(const struct rbdma_writers *record,
		    const struct rbdma_writer *who);
const struct rbdma_writer *
rbdma_writers_role(const struct rbdma_writers *record, enum rbdma_role role);
bool rbdma_writers_add(struct rbdma_writers *record,
		       const struct rbdma_writer *who, enum rbdma_role role);
void rbdma_writers_remove(struct rbdma_writers *record, const char *host);
bool rbdma_writers_valid(const struct rbdma_writers *record, bool shared);
void rbdma_writers_lose(struct rbdma_writers *record);
bool rbdma_writers_await_replay(const struct rbdma_writers *record,
				const struct rbdma_write_claim *claim);
enum rbdma_status rbdma_writers_decide(const struct rbdma_writers *record,
				       const struct rbdma_write_claim *claim,
				       struct rbdma_writers *next);

#endif
