/* SPDX-License-Identifier: GPL-2.0 */
/* One export: its backing device, and its way into the kernel and back. */
#ifndef RBDMA_LIB_EXPORT_H
#define RBDMA_LIB_EXPORT_H

#include "lib/reconcile/contents.h"
#include "lib/reconcile/plan.h"

/* A file for each export id, with the settings that only the programs enforce. */
#define IN_FORCE_DIR RUN_DIR "/settings"
#define SHARING_EDITED \
	"'shared' was edited under its writers; undo that, and run 'rbdma apply'"

/* An export as it was last given to the kernel, whatever the file says now. */
struct in_force {
	struct export_config export; /* it has no @allow */
	bool known; /* otherwise the settings that the kernel lacks are a guess */
	struct ini file;
};

#define DECLARE_IN_FORCE(name) \
	struct in_force name __cleanup(in_force_free) = {}

/* @live is from a dump, and has to outlive @now. */
void in_force_read(struct in_force *now, const struct attrs *live,
		   const struct server_config *config);
void in_force_free(struct in_force *now);

/*
 * Gives the kernel exactly these settings, and leaves the device as it is.
 * @live is the export in a dump, or NULL if it is new.
 */
int export_send(const struct plan *plan, const struct export_config *export,
		const struct attrs *live);
/* The same, and has the kernel open the device. @exports is the whole dump. */
int export_serve(const struct plan *plan, const struct export_config *export,
		 const struct attrs *live, const struct replies *exports,
		 struct history *history);
/* Deletes the files of an export that is gone. */
void export_forget(const struct id *id);

/* Opens the backing device, if it is the right one and suits the settings. */
int export_check_device(const struct export_config *export,
			struct device *device);
/* As export_check_device(), if it is also free. */
int export_open_device(const struct export_config *export,
		       const struct replies *exports, struct device *device);
/* Fails if nothing would tell @device, at @path, from another after a restart. */
int export_check_recognisable(const struct device *device, const char *path);
/* The export in the dump that has this device open, or NULL. */
const struct attrs *export_with_device(const struct replies *exports,
				       dev_t number);

#endif /* RBDMA_LIB_EXPORT_H */
