// SPDX-License-Identifier: GPL-2.0
/* Answers 63-rbdma-exports.rules, by names alone: a pool may be mid-import. */
#include <fnmatch.h>

#include "lib/base/rbd.h"
#include "lib/config/unread.h"
#include "lib/volume/dataset.h"
#include "rbdmad/daemon.h"

static bool names_device(const char *link, const char *device)
{
	if (!starts_with(link, device))
		return false;
	link += strlen(device);
	return !*link || !fnmatch("-part+([0-9])", link, FNM_EXTMATCH);
}

/*
 * The volume index may be on a filesystem that is mounted only after the pools have
 * been imported. Until it lists a pool's volumes, any zvol there may be one.
 */
static bool may_be_volume(const struct server_config *config, const char *link)
{
	const char *zvol = device_volume(link);

	for (size_t i = 0; i < config->pool_count; i++)
		if (dataset_child(config->pool[i].dataset, zvol))
			return !config->volumes.count ||
			       pool_is_unread(config, &config->pool[i]);
	return false;
}

bool udev_device_is_exported(void)
{
	DECLARE_SERVER_CONFIG(config);
	DECLARE_WORDS(links);

	dirs_find();
	server_config_load(&config);
	words_split(&links, getenv("DEVLINKS"), " ");
	words_split(&links, getenv("DEVNAME"), " ");
	for (size_t n = 0; n < links.count; n++) {
		/* The state that would tell comes with the pool, and so too late. */
		if (server_role != ROLE_PLAIN && !config.has_id &&
		    starts_with(links.word[n], "/dev/zd"))
			return true;
		if (may_be_volume(&config, links.word[n]) ||
		    rbd_is_ours(links.word[n]))
			return true;
		for (size_t i = 0; i < config.export_count; i++)
			if (names_device(links.word[n],
					 config.export[i].device))
				return true;
	}
	return false;
}
