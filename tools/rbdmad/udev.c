// SPDX-License-Identifier: GPL-2.0
/* Answers 63-rbdma-exports.rules, by names alone: a pool may be mid-import. */
#include <fnmatch.h>

#include "lib/config/server_config.h"
#include "rbdmad/daemon.h"

static bool names_device(const char *link, const char *device)
{
	if (!starts_with(link, device))
		return false;
	link += strlen(device);
	return !*link || !fnmatch("-part+([0-9])", link, FNM_EXTMATCH);
}

bool udev_device_is_exported(void)
{
	DECLARE_SERVER_CONFIG(config);
	DECLARE_WORDS(links);

	dirs_find();
	server_config_load(&config);
	words_split(&links, getenv("DEVLINKS"), " ");
	words_split(&links, getenv("DEVNAME"), " ");
	for (size_t i = 0; i < config.export_count; i++)
		for (size_t n = 0; n < links.count; n++)
			if (names_device(links.word[n],
					 config.export[i].device))
				return true;
	return false;
}
