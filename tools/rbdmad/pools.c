// SPDX-License-Identifier: GPL-2.0
/* Makes new volumes thin, once they have been filled. */
#include "lib/base/file.h"
#include "lib/volume/reservation.h"
#include "rbdmad/daemon.h"

#define POOLS_TICK_MS 10000

/* A volume may have been replaced since the last look, so this looks again. */
static int end_reservations(const char *name)
{
	int lock __autoclose = lock_take(VOLUMES_LOCK, true);
	DECLARE_SERVER_CONFIG(config);
	int err = lock < 0 ? lock : server_config_load(&config);
	const struct pool *pool = err ? NULL : config_pool(&config, name);

	return pool ? reservations_end(&config, pool) : err;
}

/* The config is parsed only when it has changed, since it may be large. */
static void reload(struct server_config *config, struct stat *seen)
{
	char *path __autofree = server_config_path();

	if (!file_changed(path, seen))
		return;
	server_config_free(config);
	/* The server's thread reports what is wrong with it. */
	if (server_config_load(config))
		server_config_free(config);
}

void *pools_thread(void *unused)
{
	struct server_config config = {};
	struct error last = {};
	struct stat seen = {};

	for (;;) {
		sleep_ms(POOLS_TICK_MS);
		reload(&config, &seen);
		for (size_t i = 0; i < config.pool_count; i++)
			if (reservations_due(&config, &config.pool[i]) &&
			    end_reservations(config.pool[i].name))
				report_once(&last);
	}
	return unused;
}
