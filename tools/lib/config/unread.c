// SPDX-License-Identifier: GPL-2.0
#include "lib/config/record.h"
#include "lib/config/unread.h"

/* An export that was removed by hand leaves its record, with no writer in it. */
static bool is_left_over(const char *dir, const struct id *id)
{
	struct record record;

	return streq(dir, "records") && !record_load(id, &record) &&
	       !record.count;
}

/* Whether each file in that state directory is of an export in the config. */
static bool accounts_for(const struct server_config *config, const char *dir)
{
	DECLARE_WORDS(paths);
	struct id id;

	files_find(&paths, "%s/%s/*", state_dir, dir);
	for (size_t i = 0; i < paths.count; i++)
		if (!id_parse(strrchr(paths.word[i], '/') + 1, &id) &&
		    !config_export_by_id(config, &id) &&
		    !is_left_over(dir, &id))
			return false;
	return true;
}

/*
 * Once the volume index exists, it says which pools are unread. Without one, this
 * machine may have run a release that kept every volume in server.conf. Then it
 * has writer records, and that file has every export that has left any state.
 * Otherwise the machine is new, or has lost its index.
 */
bool pool_is_unread(const struct server_config *config, const struct pool *pool)
{
	char *records __autofree = format("%s/records", state_dir);

	if (config->volumes.count)
		return ini_find_section(&config->volumes, "unread",
					pool->dataset) >= 0;
	return !file_exists(records) || !accounts_for(config, "records") ||
	       !accounts_for(config, "contents");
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
