/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Ties an export to its contents. A file in the state directory, for each export
 * id, says which device that is, and has a tag that is drawn anew when the
 * contents turn out to have been replaced. The kernel gets the tag with the
 * device, and fails the disks that were mapped under another.
 */
#ifndef RBDMA_LIB_CONTENTS_H
#define RBDMA_LIB_CONTENTS_H

#include "lib/base/device.h"
#include "lib/netlink/netlink.h"
#include "lib/config/server_config.h"
#include "lib/base/stack.h"
#include "lib/base/zfs_history.h"

struct contents {
	bool stored;
	uint32_t tag; /* 0 until they are first replaced */
	uint64_t txg; /* a rollback in a later one is news */
	/* The device ignored flushes in use, and may not have stored all yet. */
	bool at_risk;
	char *identity;
};

#define DECLARE_CONTENTS(name) \
	struct contents name __cleanup(contents_free) = {}

/* It is no error if there is no file. */
int contents_load(struct contents *contents, const struct id *export);
void contents_free(struct contents *contents);
/* Whether that export has ever had its device. */
bool contents_known(const struct id *export);
void contents_remove(const struct id *export);

/* Fails if the device of a stopped export is not as its hosts have left it. */
int contents_check_unchanged(const struct export_config *export);
/*
 * Notes that the contents have passed from one zvol to another, which is @dataset.
 * They keep their tag, so the export's disks go on.
 */
int contents_follow(const struct id *export, uint64_t old_guid,
		    uint64_t new_guid, const char *dataset);

/* What its device has to be: as in the config, or else as first seen, or "". */
char *export_identity(const struct export_config *export);
/*
 * Fails with EMEDIUMTYPE if a write that is flushed to @device could be lost.
 * @live is the export in a dump if it is to keep its open device, or else NULL.
 */
int export_check_flushes(const struct export_config *export,
			 const struct device *device, const struct attrs *live);

/* What the kernel has to be told along with a device. */
struct admission {
	uint32_t tag;
	struct text pool; /* Empty, unless it is a zvol. */
	bool needs_commits; /* That zvol ignores flushes. */
};

/* Hold this from contents_admit() until the kernel has the device. */
int contents_lock(const struct id *export);
/*
 * Readies @device for the kernel to open. @live is the export as the kernel has
 * dumped it, or NULL.
 */
int contents_admit(const struct export_config *export,
		   const struct device *device, const struct attrs *live,
		   struct history *history, struct admission *admission);
/* Whether contents_admit() has something to store, though it will refuse. */
bool contents_unsettled(const struct id *export);
/*
 * For a device that the kernel has open, but that contents_admit() left no trace
 * of: it was opened before an upgrade, or the state directory was full or absent.
 */
bool contents_adopted(const struct id *export);
int contents_adopt(const struct id *export, dev_t number,
		   const struct stack *stack);
/* Whether it has had its device open in this boot, and no seal was tried since. */
bool contents_need_seal(const struct id *export);
/* For an export whose device the kernel has just closed. A failure is noted. */
void contents_seal(const struct export_config *export,
		   const struct attrs *live);

#endif /* RBDMA_LIB_CONTENTS_H */
