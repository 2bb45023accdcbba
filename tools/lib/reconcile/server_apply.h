/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Brings server.conf into the kernel. Every export and listener that either
 * program creates goes through here, so two rules hold everywhere: an export
 * comes with its stored record, and listeners come after all else.
 */
#ifndef RBDMA_LIB_SERVER_APPLY_H
#define RBDMA_LIB_SERVER_APPLY_H

#include "lib/reconcile/contents.h"
#include "lib/config/keys.h"
#include "lib/netlink/netlink.h"
#include "lib/config/server_config.h"

/* The longest that one request may wait while the config is locked. */
#define LOCKED_WAIT_MS 1000
#define SHARING_EDITED \
	"'shared' was edited under its writers; undo that, and run 'rbdma apply'"

struct apply {
	struct netlink *nl;
	const struct server_config *config;
	struct history *history; /* shared by one pass over exports, or NULL */
	uint32_t timeout_ms;
	bool force; /* may fence writers */
	bool refresh; /* also sets what the kernel already has */
	bool unlocked; /* @config may be stale, so it creates nothing */
	bool undoing; /* a device or an address that is not to be had may wait */
};

/* The id, the hosts and the exports. Afterwards none of them is missing. */
int apply_objects(const struct apply *apply);
/* Only after apply_objects() has succeeded. */
int apply_listeners(const struct apply *apply);
/* What differs from @old, which the kernel has; and export @name, if any. */
int apply_change(const struct apply *apply, const struct server_config *old,
		 const char *name);

int apply_id(const struct apply *apply);
int apply_host(const struct apply *apply, const char *name);
int host_has_key(const struct apply *apply, const char *name,
		 const struct key *key, bool *same);
/* Removes the host's old key, unless it has yet to use the new one. */
int apply_rotation(const struct apply *apply, const char *name, bool *pending);
int apply_host_removal(const struct apply *apply, const char *name);
/* @live is the dump of the exports. Without @need_device the export may wait. */
int apply_export(const struct apply *apply, const struct export_config *export,
		 const struct replies *live, bool need_device);
/* For one that the kernel lacks. It may wait, or come back stopped. */
int apply_missing_export(const struct apply *apply,
			 const struct export_config *export,
			 const struct replies *live);
int apply_export_removal(const struct apply *apply, const char *name,
			 const struct replies *live);
int apply_listener_removal(const struct apply *apply,
			   const union address *address);

/* Opens the backing device, if it is the right one and suits the settings. */
int export_check_device(const struct export_config *export,
			struct device *device);
/* Fails if nothing would tell @device, at @path, from another after a restart. */
int export_check_recognisable(const struct device *device, const char *path);
/* As export_check_device(), if it is also free. */
int export_open_device(const struct export_config *export,
		       const struct replies *live, struct device *device);

#endif /* RBDMA_LIB_SERVER_APPLY_H */
