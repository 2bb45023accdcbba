// SPDX-License-Identifier: GPL-2.0
#include "lib/config/unread.h"

/*
 * Once the volume index exists, it says which pools are unread. Without one, this
 * machine may have run a release that kept every volume in server.conf. Writer
 * records show that, and so does a volume in that file. Otherwise the machine is
 * new, or has lost its state.
 */
bool pool_is_unread(const struct server_config *config, const struct pool *pool)
{
	char *records __autofree = format("%s/records", state_dir);
	char *zvols __autofree = format("/dev/zvol/%s/", pool->dataset);

	if (config->volumes.count)
		return ini_find_section(&config->volumes, "unread",
					pool->dataset) >= 0;
	for (size_t i = 0; i < config->export_count; i++) {
		const struct export_config *export = &config->export[i];

		if (starts_with(export->device, zvols) &&
		    streq(export->device + strlen(zvols), export->name))
			return false;
	}
	return !file_exists(records);
}

int config_check_pools_read(const struct server_config *config)
{
	for (size_t i = 0; i < config->pool_count; i++) {
		const struct pool *pool = &config->pool[i];

		if (pool_is_unread(config, pool))
			return fail(
				EAGAIN,
				"no listener starts until pool %s has been read, since hosts may be waiting for its volumes; import %s, or run 'rbdma pool rm %s'",
				pool->name, pool->dataset, pool->name);
	}
	return 0;
}
