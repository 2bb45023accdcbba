/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_WRITER_H
#define RBDMA_SERVER_WRITER_H

#include "proto/wire.h"

/* A writer is one map, made by one instance of one host. */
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
	u64 epoch; /* This is 0 if no record was ever stored. */
	bool lost;
	u64 known_epoch; /* If it is lost, the last epoch that was known. */
	unsigned int count;
	struct rbdma_writer list[RBDMA_MAX_WRITERS];
};

enum rbdma_presence {
	RBDMA_PRESENT, /* The host has been heard in the last few seconds. */
	RBDMA_SILENT, /* It has not, but its lease still runs. */
	RBDMA_EXPIRED, /* Its lease has run out, or its instance has ended. */
};

/* An attach that wants to write, and what the server knows about it. */
struct rbdma_write_claim {
	struct rbdma_writer who;
	u32 flags; /* enum rbdma_attach_flags */
	u64 epoch;
	bool shared;
	bool failover; /* It would rather be refused than be a successor. */
	bool barred; /* Its host was fenced, and has not written since. */
	bool all_back; /* Every host has had a whole lease to resume in. */
	bool resumes_due; /* Even a working host may not have resumed yet. */
	bool replayed; /* The device has all the holder's acknowledged writes. */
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
