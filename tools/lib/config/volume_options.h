/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What can be chosen for a volume, by a host's request or as its pool's default.
 * The keys and values are the same in server.conf, in options and in requests.
 */
#ifndef RBDMA_LIB_VOLUME_OPTIONS_H
#define RBDMA_LIB_VOLUME_OPTIONS_H

#include "lib/config/export_settings.h"

enum volume_option {
	VOLUME_PROVISIONING,
	VOLUME_VOLBLOCKSIZE,
	VOLUME_COMPRESSION,
	/* The rest are settings of the volume's export. */
	VOLUME_BLOCK_SIZE,
	VOLUME_SHARED,
	VOLUME_IOPS,
	VOLUME_BANDWIDTH,
	VOLUME_OPTIONS
};

/* Each value is checked and in its usual spelling, or empty if it was not given. */
struct volume_options {
	struct text value[VOLUME_OPTIONS];
};

extern const char *const volume_option_keys[VOLUME_OPTIONS];

/* Returns -1 if there is no such option. */
int volume_option_find(const char *key);
int volume_option_parse(struct volume_options *options,
			enum volume_option which, const char *text);
/* Returns NULL if it was not given. */
const char *volume_option(const struct volume_options *options,
			  enum volume_option which);
bool volume_option_is(const struct volume_options *options,
		      enum volume_option which, const char *value);
/* Returns @options, with @defaults for those that were not given. */
struct volume_options volume_options_or(const struct volume_options *options,
					const struct volume_options *defaults);
/* Changes the settings of @export for which an option was given. */
void volume_options_apply(const struct volume_options *options,
			  struct export_config *export);

#endif /* RBDMA_LIB_VOLUME_OPTIONS_H */
