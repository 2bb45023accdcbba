// SPDX-License-Identifier: GPL-2.0
/* Volumes and pools, as rows of a reply. */
#include "lib/volume/dataset.h"
#include "lib/volume/scratch.h"
#include "lib/volume/size.h"
#include "lib/volume/zfs.h"
#include "lib/volume/order.h"

#define GLANCE_MS 5000

static void row_field(struct json_object *row, const char *key,
		      const char *field)
{
	row_number(row, key, strtoull(field, NULL, 10));
}

int pool_row(struct json_object *row, const struct pool *pool)
{
	struct pool_space space;
	int err = pool_space(pool, ZFS_TIMEOUT_MS, &space);

	row_string(row, "name", pool->name);
	row_set(row, "used", err ? NULL : json_object_new_uint64(space.used));
	row_set(row, "available",
		err ? NULL : json_object_new_uint64(space.available));
	row_set(row, "promised",
		err ? NULL : json_object_new_uint64(space.promised));
	return err;
}

static const char *provisioning(char *const *field)
{
	if (streq(field[D_RESERVED], "on"))
		return "auto";
	return strtoull(field[D_RESERVATION], NULL, 10) ? "thick" : "thin";
}

static void row_limit(struct json_object *row, const char *key, uint64_t value)
{
	row_set(row, key, value ? json_object_new_uint64(value) : NULL);
}

/* A zvol that has no export of its own name shows the default settings. */
static const struct export_config *
settings_of(const struct server_config *config, const struct pool *pool,
	    const char *name)
{
	const struct export_config *export = config_export(config, name);
	static const struct export_config defaults;

	return volume_is_in(export, pool->dataset) ? export : &defaults;
}

static void add_volume(struct json_object *rows, const struct pool *pool,
		       const char *name, char *const *field,
		       const struct export_config *export)
{
	uint64_t block = strtoull(field[D_VOLBLOCKSIZE], NULL, 10);
	struct json_object *row = rows_add(rows);

	row_string(row, "name", name);
	row_string(row, "pool", pool->name);
	row_number(row, "size",
		   size_in_use(strtoull(field[D_SIZE], NULL, 10), block,
			       export->exact_size));
	row_field(row, "used", field[D_USED]);
	row_field(row, "created", field[D_CREATED]);
	row_bool(row, "read_only", streq(field[D_READ_ONLY], "on"));
	row_bool(row, "reserved", streq(field[D_RESERVED], "on"));
	row_bool(row, "protected", streq(field[D_PROTECTED], "on"));
	row_string(row, "provisioning", provisioning(field));
	row_number(row, "volblocksize", block);
	row_string(row, "compression", field[D_COMPRESSION]);
	row_number(row, "block_size", export->block_size ?: SECTOR_SIZE);
	row_bool(row, "shared", export->shared);
	row_limit(row, "iops", export->iops);
	row_limit(row, "bandwidth", export->bandwidth);
	row_string(row, "origin",
		   dataset_child(pool->dataset, field[D_ORIGIN]));
	row_set(row, "snapshots", rows_new());
}

/* One listing of a pool, and the rows that are made from it. */
struct query {
	const struct order *order;
	const struct pool *pool;
	struct json_object *rows;
	uint32_t timeout_ms;
	bool without_snapshots;
	/* These describe the last zvol that ZFS has listed, shown or not. */
	bool found;
	uint64_t guid;
	enum right right;
	struct lookup places; /* where each volume is in @rows */
};

static void add_snapshot(struct query *query, const char *name,
			 char *const *field)
{
	char *volume __autofree = format("%.*s", (int)strcspn(name, "@"), name);
	int64_t place = lookup_find(&query->places, volume);
	const char *own = name + strlen(volume) + 1;
	struct json_object *row, *snapshot;

	if (place < 0 || starts_with(own, SCRATCH_SNAPSHOT))
		return;
	row = rows_at(query->rows, place);
	snapshot = rows_add(row_get(row, "snapshots"));
	row_string(snapshot, "name", own);
	row_number(snapshot, "size",
		   size_in_use(strtoull(field[D_SIZE], NULL, 10),
			       row_u64(row, "volblocksize"),
			       row_u64(row, "size")));
	row_string(snapshot, "owner",
		   streq(field[D_OWNER], "-") ? NULL : field[D_OWNER]);
	row_bool(snapshot, "held", strtoull(field[D_HOLDS], NULL, 10));
	row_field(snapshot, "created", field[D_CREATED]);
	row_bool(snapshot, "cloned",
		 *field[D_CLONES] && !streq(field[D_CLONES], "-"));
}

static void add_lines(struct query *query, const struct words *lines,
		      bool snapshots)
{
	const struct server_config *config = &query->order->config;

	for (size_t i = 0; i < lines->count; i++) {
		char *line __autofree = format("%s", lines->word[i]);
		char *field[DESCRIPTION_FIELDS], *rest = line;
		const char *name;

		for (int n = 0; n < DESCRIPTION_FIELDS; n++)
			field[n] = strsep(&rest, "\t") ?: "";
		name = dataset_child(query->pool->dataset, field[D_NAME]);
		if (name && snapshots && strchr(name, '@'))
			add_snapshot(query, name, field);
		if (!name || snapshots || name_check(name))
			continue;
		query->guid = strtoull(field[D_GUID], NULL, 10);
		query->found = true;
		query->right = zvol_right(config, query->order->request.host,
					  field[D_NAME], query->guid,
					  field[D_ORIGIN]);
		if (query->right == RIGHT_NONE)
			continue;
		lookup_add(&query->places, name,
			   (int64_t)json_object_array_length(query->rows));
		add_volume(query->rows, query->pool, name, field,
			   settings_of(config, query->pool, name));
	}
}

static int list_zvols(struct query *query, const char *name)
{
	const struct driver *driver = driver_of(query->pool->dataset);
	DECLARE_WORDS(lines);
	int err = driver->check(query->pool->dataset) ?:
			  driver->describe(&lines, query->pool, name,
					   !query->without_snapshots,
					   query->timeout_ms);

	add_lines(query, &lines, false);
	add_lines(query, &lines, true);
	lookup_free(&query->places);
	return err;
}

int zvol_rows(struct json_object *rows, const struct order *order,
	      const struct pool *pool)
{
	struct query query = {
		.order = order,
		.pool = pool,
		.rows = rows,
		.timeout_ms = STALL_MS,
	};

	return list_zvols(&query, order->request.name);
}

int pool_row_reserved(struct json_object *row, const struct order *order,
		      const struct pool *pool)
{
	struct json_object *names = row_set(row, "reserved", rows_new());
	DECLARE_JSON(volumes, rows_new());
	struct query query = {
		.order = order,
		.pool = pool,
		.rows = volumes,
		.timeout_ms = STALL_MS,
		.without_snapshots = true,
	};
	int err = list_zvols(&query, "");
	struct json_object *volume;

	for_each_row(volume, volumes)
		if (row_is(volume, "reserved"))
			rows_add_string(names, row_text(volume, "name"));
	return err;
}

void zvol_name(struct zvol *zvol, const struct pool *pool, const char *name)
{
	zvol->pool = pool;
	zvol->name = name;
	zvol->dataset = format("%s/%s", pool->dataset, name);
	zvol->device = volume_device(zvol->dataset);
}

/*
 * A pool that the order has not synced only gets a glance, to see whether it has
 * that name too. The command does not concern it, and must not hang with it.
 */
static int find_in_pool(struct zvol *zvol, const struct order *order,
			const struct pool *pool, const char *name)
{
	bool synced = words_have(&order->pools, pool->dataset);
	DECLARE_JSON(rows, rows_new());
	struct query query = {
		.order = order,
		.pool = pool,
		.rows = rows,
		.timeout_ms = synced ? 0 : GLANCE_MS,
	};
	int err = list_zvols(&query, name);
	enum right right = lesser_right(query.right, pool_right(order, pool));

	/* What is not served to a host that may only read is none of its business. */
	if (right <= RIGHT_READ &&
	    !volume_is_in(config_export(&order->config, name), pool->dataset)) {
		if (pool_right(order, pool) == RIGHT_READ)
			return 0;
		right = RIGHT_NONE;
	}
	if (query.found && right < order->needed)
		return refuse_change(order->request.host, name);
	if (err || !rows_at(rows, 0))
		return synced ? err : 0;
	if (zvol->row || !synced)
		return fail(EINVAL,
			    "several pools have %s, so --pool is needed", name);
	zvol_name(zvol, pool, name);
	zvol->guid = query.guid;
	zvol->right = right;
	zvol->row = json_object_get(rows_at(rows, 0));
	return 0;
}

int zvol_find(struct zvol *zvol, const struct order *order, const char *name)
{
	const char *wanted = order->request.pool;
	int err = 0;

	if (!order->pools.count) {
		error_set("%s may change no pool%s%s", order->request.host,
			  *wanted ? " named " : "", wanted);
		error_hint("See 'rbdma pool ls' on the server.");
		hint_pool(order, wanted);
		return -EACCES;
	}
	for (size_t i = 0; !err && i < order->config.pool_count; i++)
		if (pool_right(order, &order->config.pool[i]) >= order->needed)
			err = find_in_pool(zvol, order, &order->config.pool[i],
					   name);
	if (err || zvol->row || !order->skipped)
		return err;
	/* The zvol may be in the pool that could not be read. */
	if (!streq(name, order->request.name))
		return 0;
	error_restore(&order->skip_cause);
	return order->skipped;
}

int zvol_need(struct zvol *zvol, const struct order *order, const char *name)
{
	int err = zvol_find(zvol, order, name);

	if (err || zvol->row)
		return err ?: volume_check_same(order, zvol);
	return fail(ENOENT, "there is no volume %s", name);
}

int zvol_need_snapshot(struct zvol *zvol, const struct order *order)
{
	const char *name = order->request.snapshot;
	int err = zvol_need(zvol, order, order->request.name);

	if (err || zvol_snapshot(zvol, name))
		return err;
	return fail(ENOENT, "%s has no snapshot %s", zvol->name, name);
}

struct json_object *zvol_snapshot(const struct zvol *zvol, const char *name)
{
	struct json_object *snapshot;

	for_each_row(snapshot, row_get(zvol->row, "snapshots"))
		if (streq(row_text(snapshot, "name"), name))
			break;
	return snapshot;
}

void zvol_free(struct zvol *zvol)
{
	free(zvol->dataset);
	free(zvol->device);
	json_object_put(zvol->row);
}
