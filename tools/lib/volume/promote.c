// SPDX-License-Identifier: GPL-2.0
#include <time.h>

#include "lib/config/state.h"
#include "lib/reconcile/export.h"
#include "lib/volume/dataset.h"
#include "lib/volume/index.h"
#include "lib/volume/promote.h"
#include "lib/volume/property.h"
#include "lib/volume/zfs.h"

/* Drops the last parts that both have, so tank/rbdma and backup/rbdma give the pools. */
void promotion_learn(struct promotion *promotion, const char *old,
		     const char *replica)
{
	char *from __autofree = format("/%s", old);
	char *to __autofree = format("/%s", replica);

	while (*from && *to && streq(strrchr(from, '/'), strrchr(to, '/'))) {
		*strrchr(from, '/') = '\0';
		*strrchr(to, '/') = '\0';
	}
	if (!*from) {
		promotion->prefix = format("%s%s", to + !!*to, *to ? "/" : "");
	} else {
		words_add(&promotion->names, from + 1);
		words_add(&promotion->names, *to ? to + 1 : "");
	}
}

/* Returns what follows @parent in the name of a dataset at or below it, or NULL. */
static const char *below(const char *parent, const char *dataset)
{
	const char *rest = dataset + strlen(parent);

	return starts_with(dataset, parent) && (!*rest || *rest == '/') ? rest :
									  NULL;
}

/* Returns "" if no rule covers @old. A dataset that only has its name is no replica. */
static char *replica_name(const struct promotion *promotion, const char *old)
{
	const struct words *names = &promotion->names;

	for (size_t i = 0; i + 1 < names->count; i += 2) {
		const char *rest = below(names->word[i], old);
		const char *to = names->word[i + 1];

		if (rest)
			return format("%s%s", to, rest + (!*to && *rest));
	}
	return format("%s%s", promotion->prefix ?: "",
		      promotion->prefix ? old : "");
}

/*
 * Sets *@found to the dataset that stands for @old now, or to NULL. That is @old itself
 * if it still has *@guid: its pool has survived, or an earlier run has got this far.
 */
static int find_dataset(const struct promotion *promotion, const char *old,
			uint64_t *guid, char **found)
{
	uint64_t now = 0;
	int err = zfs_check_pool(old) ? -ENOENT : zfs_get_guid(old, &now);

	if (!err && now == *guid) {
		*found = format("%s", old);
		return 0;
	}
	if (err && err != -ENOENT)
		return err;
	*found = replica_name(promotion, old);
	err = !**found || zfs_check_pool(*found) ? -ENOENT :
						   zfs_get_guid(*found, guid);
	if (err) {
		free(*found);
		*found = NULL;
	}
	return err == -ENOENT ? 0 : err;
}

/* A replica holds what its newest snapshot holds. */
static int add_row(struct promotion *promotion, const char *name,
		   const char *state, const char *dataset)
{
	struct json_object *row = rows_add(promotion->rows);
	DECLARE_PROGRAM(zfs);
	DECLARE_WORDS(fields);
	uint64_t created;
	int err = 0;

	row_string(row, "name", name);
	row_string(row, "state", state);
	row_string(row, "dataset", dataset);
	row_set(row, "snapshot", NULL);
	row_set(row, "age", NULL);
	if (dataset)
		err = zfs_read(&zfs, ARGV("zfs", "list", "-Hp", "-t",
					  "snapshot", "-d1", "-S", "createtxg",
					  "-o", "creation,name", dataset));
	words_split(&fields, zfs.output, "\t\n");
	if (err || fields.count < 2)
		return err;
	created = strtoull(fields.word[0], NULL, 10);
	row_string(row, "snapshot", strchr(fields.word[1], '@') + 1);
	row_number(row, "age",
		   (uint64_t)time(NULL) > created ? time(NULL) - created : 0);
	return 0;
}

/* Replication tools make their replicas read-only, and often hide their devices. */
static int open_up(const char *dataset, bool writable)
{
	int err = 0;

	if (writable && !dataset_has(dataset, "readonly", "off"))
		err = zfs_run(ARGV("zfs", "set", "readonly=off", dataset));
	if (!err && dataset_has(dataset, "volmode", "none"))
		err = zfs_run(ARGV("zfs", "set", "volmode=dev", dataset));
	return err;
}

/*
 * The export's own device has survived, or may yet turn up. But its writer record is the
 * replica's. A host that it lists may have been fenced since, so it needs a grant.
 */
static int keep_export(struct promotion *promotion, const char *name,
		       const struct id *id, const char *state)
{
	struct record record;
	int err = 0;

	if (!promotion->dry_run && !promotion->again &&
	    state_load_record(id, &record) && record.count && !record.lost) {
		record.lost = true;
		record.known_epoch = record.epoch;
		err = record_store(id, &record);
	}
	return err ?: add_row(promotion, name, state, NULL);
}

static int parent_guid(const char *dataset, uint64_t *guid)
{
	char *parent __autofree = format("%s", dataset);

	*strrchr(parent, '/') = '\0';
	return zfs_get_guid(parent, guid);
}

static int renew_volume(struct volume *volume, const char *dataset,
			uint64_t guid)
{
	char *property __autofree = NULL;
	DECLARE_SETTINGS(settings);
	int err = settings_parse(&settings, volume->settings);

	text_replace(&volume->dataset, dataset);
	volume->guid = guid;
	id_draw(&volume->id);
	if (volume->held)
		volume->stopped = STOPPED_NO;
	volume->held = false;
	volume->saving = false;
	property = volume_property(volume);
	volume->saved = property_checksum(property);
	if (err || !dataset_is_zfs(dataset))
		return err ?: property_store(dataset, property, 0);
	return parent_guid(dataset, &volume->parent)	     ?:
		       open_up(dataset, !settings.read_only) ?:
		       property_store(dataset, property, 0);
}

static int promote_volume(struct promotion *promotion, struct volume *volume)
{
	char *found __autofree = NULL;
	bool is_zvol = dataset_is_zfs(volume->dataset);
	uint64_t guid = volume->guid;
	int err = is_zvol ? find_dataset(promotion, volume->dataset, &guid,
					 &found) :
			    0;

	if (err)
		return err;
	if (is_zvol && !found)
		return keep_export(promotion, volume->name, &volume->id,
				   "missing");
	if (!promotion->all && guid == volume->guid)
		return keep_export(promotion, volume->name, &volume->id,
				   "original");
	if (!promotion->dry_run) {
		char *dataset __autofree =
			format("%s", found ?: volume->dataset);

		err = renew_volume(volume, dataset, guid);
	}
	return err ?: add_row(promotion, volume->name, "replica", found);
}

/* An export of anything but a whole zvol has no replica that could be found. */
static int promote_export(struct promotion *promotion, struct ini *conf,
			  const struct export_config *export)
{
	char *known __autofree = export_identity(export);
	char *identity __autofree = NULL, *device __autofree = NULL;
	char *found __autofree = NULL;
	const char *zvol = device_zvol(export->device);
	uint64_t guid = zvol ? identity_guid(known) : 0, before = guid;
	struct export_config next = *export;
	DECLARE_DEVICE(present);
	int err = guid ? find_dataset(promotion, zvol, &guid, &found) : 0;

	if (err)
		return err;
	if (!found && !promotion->all &&
	    (before || export_check_device(export, &present)))
		return keep_export(promotion, export->name, &export->id,
				   "missing");
	if (!promotion->all && guid == before)
		return keep_export(promotion, export->name, &export->id,
				   "original");
	next.identity = known;
	if (found) {
		device = volume_device(found);
		identity = format(ZVOL_IDENTITY "%ju", (uintmax_t)guid);
		next.device = device;
		next.identity = identity;
	}
	id_draw(&next.id);
	export_write(conf, &next);
	if (found && !promotion->dry_run)
		err = open_up(found, !export->read_only);
	return err ?: add_row(promotion, export->name, "replica", found);
}

static uint64_t last_guid_of(const struct index *index, const char *dataset)
{
	struct volume *volume;

	for_each_volume(volume, index)
		if (dataset_child(dataset, volume->dataset))
			return volume->parent;
	return 0;
}

/* The pool's hosts would be given every zvol of a dataset that only has its name. */
static int promote_pool(struct promotion *promotion, struct ini *conf,
			struct index *index, const struct pool *pool)
{
	char *found __autofree = NULL;
	uint64_t last = last_guid_of(index, pool->dataset), guid = last;
	bool is_zfs = dataset_is_zfs(pool->dataset);
	int err =
		is_zfs ? find_dataset(promotion, pool->dataset, &guid, &found) :
			 0;

	/* A pool that has survived may have newer volumes, which hosts are waiting for. */
	if (is_zfs ? found && guid == last :
		     !driver_of(pool->dataset)->check(pool->dataset))
		words_add(&index->unread, pool->dataset);
	if (!is_zfs)
		return 0;

	if (!err && found) {
		ini_set(conf, ini_section(conf, "pool", pool->name), "dataset",
			found);
		return promotion->dry_run ? 0 : open_up(found, true);
	}
	if (err || zfs_check_pool(pool->dataset) ||
	    !dataset_exists(pool->dataset))
		return err;
	error_set("pool %s has no replica, and %s is another dataset here",
		  pool->name, pool->dataset);
	error_hint("Name its replica with --replica %s=DATASET.",
		   pool->dataset);
	return -EEXIST;
}

static int promote_all(struct promotion *promotion, struct ini *conf,
		       struct index *index)
{
	const struct server_config *config = index->config;
	struct volume *volume;
	int err = 0;

	words_free(&index->unread);
	for (size_t i = 0; !err && i < config->pool_count; i++)
		err = promote_pool(promotion, conf, index, &config->pool[i]);
	for_each_volume(volume, index)
		if (!err && volume->name)
			err = promote_volume(promotion, volume);
	for (size_t i = 0; !err && i < config->export_count; i++)
		if (!config->export[i].volume)
			err = promote_export(promotion, conf,
					     &config->export[i]);
	return err;
}

static void forget_old_ids(const struct server_config *old)
{
	DECLARE_SERVER_CONFIG(now);

	if (server_config_load(&now))
		return;
	for (size_t i = 0; i < old->export_count; i++)
		if (!config_export_by_id(&now, &old->export[i].id))
			export_forget(&old->export[i].id);
}

int promotion_run(struct promotion *promotion)
{
	DECLARE_SERVER_CONFIG(config);
	DECLARE_STAGED(file);
	DECLARE_INDEX(index);
	DECLARE_INI(conf);
	int err = server_config_load(&config);

	if (err)
		return err;
	index_read(&index, &config);
	ini_copy(&conf, &config.ini);
	err = promote_all(promotion, &conf, &index);
	if (err || promotion->dry_run)
		return err;
	if (config.volumes.count)
		err = index_store(&index);
	if (!err)
		err = ini_stage(&conf, &config.ini, &file) ?:
							     file_commit(&file);
	if (!err)
		forget_old_ids(&config);
	return err;
}

void promotion_free(struct promotion *promotion)
{
	words_free(&promotion->names);
	free(promotion->prefix);
	json_free(&promotion->rows);
}
