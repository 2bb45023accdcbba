// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "lib/reconcile/contents.h"
#include "lib/reconcile/server.h"
#include "lib/volume/dataset.h"
#include "lib/volume/migrate.h"

static bool is_in(const char *dataset, const char *name, const char *device)
{
	const char *child = dataset_child(dataset, device_zvol(device) ?: "");

	return child && streq(child, name);
}

/* Whether it is in server.conf, and serves a pool's zvol under that zvol's name. */
static bool is_volume(const struct index *index,
		      const struct export_config *export)
{
	const struct server_config *config = index->config;

	if (export->volume || !device_zvol(export->device) ||
	    (*export->identity && !identity_guid(export->identity)))
		return false;
	for (size_t i = 0; i < config->pool_count; i++)
		if (is_in(config->pool[i].dataset, export->name,
			  export->device) &&
		    pool_is_in_force(&config->pool[i]))
			return true;
	/* A volume stays one, even if its pool has left server.conf. */
	return index_find_id(index, &export->id);
}

/* With this file, a volume command showed that it had stopped the export. */
static char *stop_mark(const char *name)
{
	return format("%s/stopped/%s", state_dir, name);
}

/* A removed export of the same zvol knows what the property is at present. */
static struct volume *find_place(struct index *index,
				 const struct export_config *export,
				 uint64_t guid)
{
	struct volume *volume = index_find_id(index, &export->id);

	if (volume)
		return volume;
	volume = index_find_zvol(index, device_zvol(export->device), guid);
	return volume && !volume->name ? volume : index_add(index);
}

static void copy_export(struct index *index, const struct export_config *export)
{
	char *identity __autofree = export_identity(export);
	char *mark __autofree = stop_mark(export->name);
	uint64_t guid = identity_guid(identity);
	struct volume *volume = find_place(index, export, guid);

	volume_take_export(volume, export);
	volume->guid = guid ?: volume->guid;
	volume->held = export->stopped && (volume->held || !access(mark, F_OK));
	volume->found = false;
}

void migrate_into(struct index *index)
{
	const struct server_config *config = index->config;
	bool asked = false;

	for (size_t i = 0; i < config->export_count; i++) {
		const struct export_config *export = &config->export[i];

		if (!is_volume(index, export))
			continue;
		if (!asked)
			exports_not_in_force(&index->unapplied, config);
		asked = true;
		if (lookup_find(&index->unapplied, export->name) < 0)
			copy_export(index, export);
	}
}

static const char *value_of(const struct ini *ini, int section, const char *key)
{
	int line = ini_find_key(ini, section, key);

	return line < 0 ? "" : ini->line[line].value;
}

/*
 * This goes by the file's sections and not by the parsed exports, since those
 * leave out a stale section whose volume has been renamed or made anew.
 */
void migrate_finish(struct index *index, const char *dataset,
		    const struct words *names)
{
	const struct ini *ini = &index->config->ini;

	for (int i = 0; i < ini->count; i++) {
		const char *name = ini->line[i].value;
		struct id id;

		if (ini->line[i].kind != INI_SECTION ||
		    !streq(ini->line[i].key, "export") ||
		    !is_in(dataset, name, value_of(ini, i, "device")) ||
		    (names && !words_have(names, name)) ||
		    lookup_find(&index->unapplied, name) >= 0 ||
		    id_parse(value_of(ini, i, "id"), &id))
			continue;
		if (index_find_id(index, &id) || index_find_name(index, name))
			words_add(&index->moved, name);
	}
}

void migrate_forget_mark(const char *name)
{
	char *mark __autofree = stop_mark(name);

	unlink(mark);
}
