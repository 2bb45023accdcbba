// SPDX-License-Identifier: GPL-2.0
/*
 * The plan for the pools. The kernel knows nothing of them, so a stamp in /run has
 * the checksum of each pool that is in force.
 */
#include "lib/reconcile/server_plan.h"

static char *stamp_path(const char *name)
{
	return format(POOLS_DIR "/%s", name);
}

static uint32_t pool_checksum(const struct pool *pool)
{
	char *allow __autofree = access_text(&pool->allow);
	char *text __autofree = format("%s %s", pool->dataset, allow);

	if (pool->thin_pool)
		append(&text, " %s", pool->thin_pool);
	for (int i = 0; i < VOLUME_OPTIONS; i++)
		if (volume_option(&pool->defaults, i))
			append(&text, " %s=%s", volume_option_keys[i],
			       volume_option(&pool->defaults, i));
	return checksum(text, strlen(text));
}

bool pool_is_in_force(const struct pool *pool)
{
	char *path __autofree = stamp_path(pool->name);

	return stamp_is(path, pool_checksum(pool));
}

bool any_pool_is_in_force(void)
{
	DECLARE_WORDS(paths);

	files_find(&paths, POOLS_DIR "/*");
	return paths.count;
}

int pool_check_applied(const struct pool *pool, bool load)
{
	DECLARE_NETLINK(nl);
	bool loaded;
	int err;

	if (pool_is_in_force(pool))
		return 0;
	if (load) {
		err = netlink_open_loading(&nl, server_side.family) ?:
			      side_load(&server_side, &nl, false, &loaded);
		if (err || pool_is_in_force(pool))
			return err;
	} else if (netlink_open(&nl, server_side.family) ||
		   !side_is_loaded(&server_side, &nl)) {
		return 0;
	}
	return fail(
		EAGAIN,
		"pool %s is not loaded as it is stored; run 'rbdma apply' on the server",
		pool->name);
}

static bool has_stamp(const struct pool *pool)
{
	char *path __autofree = stamp_path(pool->name);
	struct stat link;

	return !lstat(path, &link);
}

static int step_pool(struct plan *plan, const char *name)
{
	char *path __autofree = stamp_path(name);
	const struct pool *pool = config_pool(&plan_view(plan)->config, name);

	if (!pool)
		return file_remove(path);
	return dir_make(POOLS_DIR) ?: stamp_set(path, pool_checksum(pool));
}

void plan_pools(struct plan *plan)
{
	const struct server_config *config = &plan_view(plan)->config;
	DECLARE_WORDS(paths);

	files_find(&paths, POOLS_DIR "/*");
	for (size_t i = 0; i < paths.count; i++) {
		const char *name = strrchr(paths.word[i], '/') + 1;

		if (!config_pool(config, name) &&
		    plan_covers(plan, "pool", name))
			plan_add(plan, NULL, "pool", name, NULL, step_pool);
	}
	for (size_t i = 0; i < config->pool_count; i++) {
		const struct pool *pool = &config->pool[i];
		/* "status" reports changes, and leaves additions to its own checks. */
		bool known = plan->mode == PLAN_COMPARE || has_stamp(pool);

		if (plan_covers(plan, "pool", pool->name) &&
		    !pool_is_in_force(pool))
			plan_add(plan, known ? "change" : "add", "pool",
				 pool->name, known ? NULL : pool->dataset,
				 step_pool);
	}
}
