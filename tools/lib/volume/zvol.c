// SPDX-License-Identifier: GPL-2.0
/* Volumes and pools, as rows of a reply. */
#include "lib/base/device.h"
#include "lib/volume/reservation.h"
#include "lib/volume/zfs.h"
#include "lib/volume/order.h"

static const char properties[] =
	"name,volsize,used,origin,readonly,creation,clones,guid," RESERVATION_MARK;

enum field {
	F_NAME,
	F_SIZE,
	F_USED,
	F_ORIGIN,
	F_READ_ONLY,
	F_CREATED,
	F_CLONES,
	F_GUID,
	F_RESERVED,
	FIELDS
};

static void row_field(struct json_object *row, const char *key,
		      const char *field)
{
	row_number(row, key, strtoull(field, NULL, 10));
}

int pool_row(struct json_object *row, const struct pool *pool)
{
	struct pool_space space;
	int err = pool_space(pool, &space);

	row_string(row, "name", pool->name);
	row_set(row, "used", err ? NULL : json_object_new_uint64(space.used));
	row_set(row, "available",
		err ? NULL : json_object_new_uint64(space.available));
	return err;
}

/* Of "pool/dataset/vm@snapshot", "vm@snapshot"; NULL if it lies elsewhere. */
static const char *within(const struct pool *pool, const char *dataset)
{
	const char *rest = starts_with(dataset, pool->dataset) ?
				   dataset + strlen(pool->dataset) :
				   "";

	return *rest == '/' && !strchr(rest + 1, '/') ? rest + 1 : NULL;
}

static void add_volume(struct json_object *rows, const struct pool *pool,
		       const char *name, char *const *field)
{
	struct json_object *row = rows_add(rows);

	row_string(row, "name", name);
	row_string(row, "pool", pool->name);
	row_field(row, "size", field[F_SIZE]);
	row_field(row, "used", field[F_USED]);
	row_field(row, "created", field[F_CREATED]);
	row_bool(row, "read_only", streq(field[F_READ_ONLY], "on"));
	row_bool(row, "reserved", streq(field[F_RESERVED], "on"));
	row_string(row, "origin", within(pool, field[F_ORIGIN]));
	row_set(row, "snapshots", rows_new());
}

static void add_snapshot(struct json_object *rows, const struct pool *pool,
			 const char *name, char *const *field)
{
	char *volume __autofree = format("%.*s", (int)strcspn(name, "@"), name);
	struct json_object *row, *snapshot;

	for_each_row(row, rows) {
		if (!streq(row_text(row, "name"), volume) ||
		    !streq(row_text(row, "pool"), pool->name))
			continue;
		snapshot = rows_add(row_get(row, "snapshots"));
		row_string(snapshot, "name", name + strlen(volume) + 1);
		row_field(snapshot, "size", field[F_SIZE]);
		row_field(snapshot, "created", field[F_CREATED]);
		row_bool(snapshot, "cloned",
			 *field[F_CLONES] && !streq(field[F_CLONES], "-"));
	}
}

/* One question to ZFS, and the rows that its answer gives. */
struct listing {
	const struct order *order;
	const struct pool *pool;
	struct json_object *rows;
	bool without_snapshots;
	/* The host lacks the right to change some volume, listed or not. */
	bool restricted;
};

static void add_lines(struct listing *listing, const char *text, bool snapshots)
{
	DECLARE_WORDS(lines);

	words_split(&lines, text, "\n");
	for (size_t i = 0; i < lines.count; i++) {
		char *field[FIELDS], *rest = lines.word[i];
		const char *name;
		enum right right;

		for (int n = 0; n < FIELDS; n++)
			field[n] = strsep(&rest, "\t") ?: "";
		name = within(listing->pool, field[F_NAME]);
		if (name && snapshots && strchr(name, '@'))
			add_snapshot(listing->rows, listing->pool, name, field);
		if (!name || snapshots || name_check(name))
			continue;
		right = zvol_right(listing->order, field[F_NAME], field[F_GUID],
				   field[F_ORIGIN]);
		listing->restricted |= right != RIGHT_CHANGE;
		if (right != RIGHT_NONE)
			add_volume(listing->rows, listing->pool, name, field);
	}
}

static int list_zvols(struct listing *listing, const char *name)
{
	char *dataset __autofree = format("%s%s%s", listing->pool->dataset,
					  *name ? "/" : "", name);
	const char *types = listing->without_snapshots ? "volume" :
							 "volume,snapshot";
	DECLARE_JSON(space, row_new());
	DECLARE_PROGRAM(zfs);
	int err = zfs_read(&zfs, ARGV("zfs", "list", "-Hp", "-t", types, "-d",
				      *name ? "1" : "2", "-s", "createtxg",
				      "-o", properties, dataset));

	/* A pool that is not imported must not pass for an empty one. */
	if (err == -ENOENT)
		return pool_row(space, listing->pool);
	add_lines(listing, zfs.output, false);
	add_lines(listing, zfs.output, true);
	return err;
}

int zvol_rows(struct json_object *rows, const struct order *order,
	      const struct pool *pool)
{
	struct listing listing = { .order = order, .pool = pool, .rows = rows };

	return list_zvols(&listing, order->request.name);
}

int pool_row_reserved(struct json_object *row, const struct order *order,
		      const struct pool *pool)
{
	struct json_object *names = row_set(row, "reserved", rows_new());
	DECLARE_JSON(volumes, rows_new());
	struct listing listing = {
		.order = order,
		.pool = pool,
		.rows = volumes,
		.without_snapshots = true,
	};
	int err = list_zvols(&listing, "");
	struct json_object *volume;

	for_each_row(volume, volumes)
		if (json_object_get_boolean(row_get(volume, "reserved")))
			rows_add_string(names, row_text(volume, "name"));
	return err;
}

void zvol_name(struct zvol *zvol, const struct pool *pool, const char *name)
{
	zvol->pool = pool;
	zvol->name = name;
	zvol->dataset = format("%s/%s", pool->dataset, name);
	zvol->device = format("/dev/zvol/%s", zvol->dataset);
}

int zvol_find(struct zvol *zvol, const struct order *order, const char *name)
{
	const char *wanted = order->request.pool;
	struct error cause = {};
	int result = -EACCES;

	for (size_t i = 0; i < order->config.pool_count; i++) {
		const struct pool *pool = &order->config.pool[i];
		DECLARE_JSON(rows, rows_new());
		struct listing listing = { .order = order,
					   .pool = pool,
					   .rows = rows };
		int err;

		if (pool_right(order, pool) != RIGHT_CHANGE)
			continue;
		err = list_zvols(&listing, name);
		if (listing.restricted)
			return refuse_change(order, name);
		if (!err && rows_at(rows, 0)) {
			if (zvol->row)
				return fail(
					EINVAL,
					"several pools have %s, so --pool is needed",
					name);
			zvol_name(zvol, pool, name);
			zvol->row = json_object_get(rows_at(rows, 0));
		}
		if (err)
			error_save(&cause);
		result = err ?: result == -EACCES ? 0 : result;
	}
	if (zvol->row)
		return 0;
	error_restore(&cause);
	if (result == -EACCES) {
		error_set("%s may change no pool%s%s", order->request.host,
			  *wanted ? " named " : "", wanted);
		error_hint("See 'rbdma pool ls' on the server.");
	}
	return result;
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
