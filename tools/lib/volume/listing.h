/* SPDX-License-Identifier: GPL-2.0 */
/* The zvols of one dataset, with what ZFS says of their exports. */
#ifndef RBDMA_LIB_LISTING_H
#define RBDMA_LIB_LISTING_H

#include "lib/base/util.h"

struct zvol_info {
	char *dataset;
	const char *name; /* the last part of @dataset */
	uint64_t guid;
	uint64_t bytes; /* what it holds, before compression */
	char *origin; /* the snapshot that it is a clone of, or "-" */
	char *property; /* EXPORT_PROPERTY, or "" if it has none of its own */
	bool read_only;
	bool reserved; /* RESERVATION_MARK is on */
	bool marked; /* it has TRANSFER_MARK */
	/* These two say what the present sync has done. */
	bool written; /* it has set @property */
	bool found; /* it has made a new export for a zvol that nobody named */
};

struct listing {
	uint64_t guid; /* of the dataset that holds the zvols */
	bool off; /* that dataset's EXPORT_PROPERTY is "off" */
	struct zvol_info *zvol;
	size_t count;
	/* These zvols are no volumes. See scratch.h for the first kind. */
	struct words scratch, misnamed;
};

#define DECLARE_LISTING(name) struct listing name __cleanup(listing_free) = {}

/*
 * Lists the zvols directly in @dataset: those with one of @names, or all if that
 * is NULL. Only a listing by name proves that a zvol is missing. ZFS cuts a
 * whole listing short, and reports success, if the pool is exported meanwhile.
 */
int listing_take(struct listing *listing, const char *dataset,
		 const struct words *names, uint32_t timeout_ms);
struct zvol_info *listing_add(struct listing *listing, const char *dataset);
void listing_free(struct listing *listing);

#endif /* RBDMA_LIB_LISTING_H */
