/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Writer records: one file for each export id, in the state directory, and a
 * copy of it in the config directory. state.h says what the copy is for.
 */
#ifndef RBDMA_LIB_RECORD_H
#define RBDMA_LIB_RECORD_H

#include "lib/netlink/netlink.h"

struct writer {
	char host[RBDMA_NAME_SIZE];
	uint64_t instance;
	uint64_t map_id;
	uint32_t role;
};

struct record {
	uint64_t epoch;
	struct writer writer[RBDMA_MAX_WRITERS];
	int count;
	/* See RBDMA_A_KNOWN_EPOCH. */
	bool lost;
	uint64_t known_epoch;
	char fenced[RBDMA_MAX_HOSTS][RBDMA_NAME_SIZE];
	int fenced_count;
};

/* @type is RBDMA_A_RECORD or RBDMA_A_PENDING_RECORD. */
void record_get(const struct attrs *attrs, int type, struct record *record);
void record_put(struct nl_msg *msg, const struct record *record);
/* Whether the kernel takes it for an export that is @shared, or is not. */
bool record_fits(const struct record *record, bool shared);

/* ENOENT if none was ever stored, and EBADMSG if it is corrupt. */
int record_load(const struct id *export, struct record *record);
int record_store(const struct id *export, const struct record *record);
/* The same two for the copy. */
int record_load_copy(const struct id *export, struct record *record);
int record_store_copy(const struct id *export, const struct record *record);
/* Removes the copy too. */
void record_remove(const struct id *export);

#endif /* RBDMA_LIB_RECORD_H */
