// SPDX-License-Identifier: GPL-2.0
/* The space of the pools of volumes, and whether it is running out. */
#include "lib/base/parallel.h"
#include "lib/config/unread.h"
#include "lib/volume/zfs.h"
#include "rbdma/cmd/status.h"

/* The metrics of all else have to keep coming while a pool hangs. */
#define ANSWER_MS 10000

/* The alerts in rbdma.rules.yml have these three bounds too. */
#define FULL_BYTES \
	(UINT64_C(1) << 20) /* The largest write may not fit into less. */
#define LOW_PERCENT 10
#define OVERCOMMITTED_PERCENT 25

struct reading {
	const struct pool *pool;
	struct pool_space space;
	int err;
	struct error cause;
};

static void read_pool(void *readings, size_t i)
{
	struct reading *reading = (struct reading *)readings + i;
	const struct pool *pool = reading->pool;

	reading->err = pool_space(pool, ANSWER_MS, &reading->space);
	if (reading->err == -EAGAIN && dataset_is_zfs(pool->dataset))
		error_set(
			"pool %s: ZFS has not listed %s in %d s; see 'zpool status'",
			pool->name, pool->dataset, ANSWER_MS / 1000);
	error_save(&reading->cause);
}

static void row_bytes(struct json_object *row, const char *key,
		      const struct reading *reading, uint64_t bytes)
{
	row_set(row, key, reading->err ? NULL : json_object_new_uint64(bytes));
}

/*
 * Thin volumes are meant to be promised more than there is. That gets a note only
 * once the pool is filling up.
 */
static void note_shortage(struct json_object *status, const struct pool *pool,
			  const struct pool_space *space)
{
	uint64_t size = space->used + space->available;
	double percent = 100 * (double)space->available / (double)size;

	if (space->promised > size && percent < OVERCOMMITTED_PERCENT)
		status_notice(
			status,
			"pool %s has %s of %s free, and its volumes are promised %s",
			pool->name, bytes_text(space->available).s,
			bytes_text(size).s, bytes_text(space->promised).s);
	else if (percent < LOW_PERCENT)
		status_notice(status, "pool %s has only %s of %s free",
			      pool->name, bytes_text(space->available).s,
			      bytes_text(size).s);
}

static void add_pool(struct json_object *status, const struct reading *reading)
{
	struct json_object *row = rows_add(row_get(status, "pools"));
	const struct pool_space *space = &reading->space;
	const struct pool *pool = reading->pool;

	row_string(row, "name", pool->name);
	row_string(row, "dataset", pool->dataset);
	row_bytes(row, "used", reading, space->used);
	row_bytes(row, "available", reading, space->available);
	row_bytes(row, "promised", reading, space->promised);
	if (reading->err) {
		row_string(row, "state", "down");
		status_problem(status, "%s", reading->cause.text);
	} else if (space->available < FULL_BYTES) {
		row_string(row, "state", "full");
		status_problem(
			status,
			"pool %s is full, so writes to its volumes %s; free space in %s, or raise its quota",
			pool->name, is_on_ceph(pool->dataset) ? "wait" : "fail",
			pool->dataset);
	} else {
		row_string(row, "state", "up");
		note_shortage(status, pool, space);
	}
}

void status_add_pools(struct json_object *status,
		      const struct server_config *config)
{
	struct reading *readings __autofree = NULL;

	row_set(status, "pools", rows_new());
	if (config_check_pools_read(config))
		status_problem(status, "%s", error_text());
	if (!config->pool_count)
		return;
	readings = must(calloc(config->pool_count, sizeof(*readings)));
	for (size_t i = 0; i < config->pool_count; i++)
		readings[i].pool = &config->pool[i];
	/* Pools often hang together, and their waits must not add up. */
	if (run_parallel(config->pool_count, read_pool, readings)) {
		status_problem(status, "%s", error_text());
		return;
	}
	for (size_t i = 0; i < config->pool_count; i++)
		add_pool(status, &readings[i]);
}
