// SPDX-License-Identifier: GPL-2.0
#include "lib/config/unread.h"
#include "lib/reconcile/server_change.h"
#include "lib/volume/dataset.h"
#include "lib/volume/index.h"
#include "lib/volume/migrate.h"
#include "lib/volume/property.h"

/* An export that is stopped or removed may wait for the flush of its zvol. */
#define CLOSE_TIMEOUT_MS 30000

struct volume *index_add(struct index *index)
{
	struct volume *volume;

	index->volume = grow(index->volume, index->count, sizeof(*volume));
	volume = &index->volume[index->count++];
	return volume;
}

struct volume *index_next(const struct index *index, size_t *at)
{
	while (*at < index->count)
		if (index->volume[(*at)++].dataset)
			return &index->volume[*at - 1];
	return NULL;
}

struct volume *index_find_name(const struct index *index, const char *name)
{
	struct volume *volume;

	for_each_volume(volume, index)
		if (volume->name && streq(volume->name, name))
			return volume;
	return NULL;
}

struct volume *index_find_id(const struct index *index, const struct id *id)
{
	struct volume *volume;

	for_each_volume(volume, index)
		if (id_equal(&volume->id, id))
			return volume;
	return NULL;
}

/* An export outranks a removed one, and the same name outranks another. */
struct volume *index_find_zvol(const struct index *index, const char *dataset,
			       uint64_t guid)
{
	struct volume *volume;
	struct volume *best = NULL;

	for_each_volume(volume, index) {
		if (volume->guid && volume->guid != guid)
			continue;
		if (volume->name && streq(volume->dataset, dataset))
			return volume;
		if (volume->guid && (!best || !best->name))
			best = volume;
	}
	return best;
}

void volume_take_export(struct volume *volume,
			const struct export_config *export)
{
	text_replace(&volume->name, export->name);
	text_replace(&volume->dataset, device_volume(export->device));
	free(volume->settings);
	volume->settings = settings_text(export);
	volume->id = export->id;
	volume->stopped = export->stopped;
}

char *volume_property(const struct volume *volume)
{
	if (!volume->name)
		return format(PROPERTY_OFF);
	return property_text(volume->guid, &volume->id, volume->settings);
}

uint32_t property_checksum(const char *text)
{
	return checksum(text, strlen(text));
}

bool volume_unsaved(const struct volume *volume)
{
	char *text __autofree = volume_property(volume);

	return volume->saving || property_checksum(text) != volume->saved;
}

static bool is_yes(const char *text)
{
	bool value = false;

	return !bool_parse(text, &value) && value;
}

static void read_export(struct index *index, const struct export_config *export)
{
	struct volume *volume = index_add(index);

	volume_take_export(volume, export);
	volume->guid = identity_guid(export->identity);
}

static void read_zvol_line(struct volume *volume, const struct ini_line *line)
{
	const char *key = line->key, *value = line->value;

	if (streq(key, "dataset") && !volume->name)
		text_replace(&volume->dataset, value);
	else if (streq(key, "guid") && !volume->guid &&
		 (!volume->name || !dataset_is_zfs(volume->dataset)))
		volume->guid = strtoull(value, NULL, 10);
	else if (streq(key, "parent"))
		volume->parent = strtoull(value, NULL, 10);
	else if (streq(key, "saved"))
		volume->saved = strtoul(value, NULL, 10);
	else if (streq(key, "saving"))
		volume->saving = is_yes(value);
	else if (streq(key, "held"))
		volume->held = is_yes(value);
	else if (streq(key, "found"))
		volume->found = is_yes(value);
}

/* Returns the volume that a [zvol] section is about, or else NULL. */
static struct volume *read_heading(struct index *index,
				   const struct lookup *ids,
				   const struct ini_line *line)
{
	int64_t at = lookup_find(ids, line->value);
	struct volume *volume;
	struct id id;

	if (!streq(line->key, "zvol") || id_parse(line->value, &id))
		return NULL;
	volume = at < 0 ? index_add(index) : &index->volume[at];
	volume->id = id;
	return volume;
}

void index_read(struct index *index, const struct server_config *config)
{
	const struct ini *ini = &config->volumes;
	struct volume *current = NULL;
	DECLARE_LOOKUP(ids);

	index->config = config;
	/* This cannot fail, since the same text has been parsed for @config. */
	server_config_borrow(&index->stored, &(struct ini){}, ini);
	for (size_t i = 0; i < index->stored.export_count; i++) {
		const struct export_config *export = &index->stored.export[i];

		lookup_add(&ids, id_text(&export->id).s, (int64_t)index->count);
		read_export(index, export);
	}
	for (int i = 0; i < ini->count; i++) {
		if (ini->line[i].kind == INI_SECTION)
			current = read_heading(index, &ids, &ini->line[i]);
		else if (ini->line[i].kind == INI_VALUE && current)
			read_zvol_line(current, &ini->line[i]);
	}
	for (size_t i = 0; i < config->pool_count; i++)
		if (pool_is_unread(config, &config->pool[i]))
			words_add(&index->unread, config->pool[i].dataset);
	migrate_into(index);
}

static void print_section(FILE *file, const struct ini *ini, int line)
{
	fputc('\n', file);
	do {
		if (ini->line[line].kind != INI_BLANK)
			fprintf(file, "%s\n", ini->line[line].text);
		line++;
	} while (line < ini->count && ini->line[line].kind != INI_SECTION);
}

/*
 * This edits a copy of the old section, so one that means the same keeps its very
 * text. The reconciler would take any difference for a change to that export.
 */
static void write_export(FILE *file, const struct server_config *config,
			 const struct volume *volume)
{
	char *device __autofree = volume_device(volume->dataset);
	char *identity __autofree =
		format(ZVOL_IDENTITY "%ju", (uintmax_t)volume->guid);
	const struct export_config *old = config_export(config, volume->name);
	const struct ini *from = &config->volumes;
	struct export_config export __cleanup(settings_free) = {
		.name = volume->name,
		.id = volume->id,
		.device = device,
		/* That of any other is noted when it is first served. */
		.identity = volume->guid && dataset_is_zfs(volume->dataset) ?
				    identity :
				    "",
		.stopped = volume->stopped,
	};
	DECLARE_INI(ini);
	int section = ini_section(&ini, "export", volume->name);

	for (int i = old ? old->section + 1 : from->count;
	     i < from->count && from->line[i].kind != INI_SECTION; i++)
		if (from->line[i].kind == INI_VALUE)
			ini_add(&ini, section, from->line[i].key,
				from->line[i].value);
	settings_parse(&export, volume->settings);
	export_write(&ini, &export);
	print_section(file, &ini, section);
}

static void write_zvol(FILE *file, const struct volume *volume)
{
	fprintf(file,
		"\n[zvol %s]\ndataset = %s\nguid = %ju\nparent = %ju\nsaved = %u\n%s%s%s",
		id_text(&volume->id).s, volume->dataset,
		(uintmax_t)volume->guid, (uintmax_t)volume->parent,
		volume->saved, volume->saving ? "saving = yes\n" : "",
		volume->held ? "held = yes\n" : "",
		volume->found ? "found = yes\n" : "");
}

static int index_write(const struct index *index, struct ini *ini)
{
	char *path __autofree = volume_index_path();
	char *text __autofree = NULL;
	struct volume *volume;
	size_t size;
	FILE *file = must(open_memstream(&text, &size));

	fputs("# What the pools last said of their volumes. Do not edit this file.\n"
	      "[rbdma]\nformat = " INI_FORMAT "\n",
	      file);
	for (size_t i = 0; i < index->unread.count; i++)
		fprintf(file, "\n[unread %s]\n", index->unread.word[i]);
	for_each_volume(volume, index) {
		if (volume->name)
			write_export(file, &index->stored, volume);
		write_zvol(file, volume);
	}
	if (fclose(file))
		out_of_memory();
	ini_free(ini);
	return ini_parse(ini, path, text);
}

void index_free(struct index *index)
{
	for (size_t i = 0; i < index->count; i++) {
		struct volume *volume = &index->volume[i];

		free(volume->name);
		free(volume->dataset);
		free(volume->settings);
	}
	free(index->volume);
	words_free(&index->unread);
	words_free(&index->moved);
	lookup_free(&index->unapplied);
	server_config_free(&index->stored);
	*index = (struct index){};
}

int index_store(const struct index *index)
{
	DECLARE_STAGED(file);
	DECLARE_INI(next);

	return index_write(index, &next)				?:
		       ini_stage(&next, &index->config->volumes, &file) ?:
		       file_commit(&file);
}

/* Edits what is stored now, and returns 1 if that would change anything. */
static int try_edit(index_edit_fn *edit, void *arg)
{
	DECLARE_SERVER_CONFIG(config);
	DECLARE_INDEX(index);
	DECLARE_INI(next);
	int err = server_config_load(&config);

	/* Without an id, server.conf is missing, and may yet be mounted. */
	if (err || !config.has_id)
		return err;
	index_read(&index, &config);
	err = edit(&index, arg) ?: index_write(&index, &next);
	return err ?: index.moved.count || !ini_equal(&next, &config.volumes);
}

void scope_add_listeners(struct scope *scope,
			 const struct server_config *config)
{
	for (size_t i = 0; i < config->listener_count; i++)
		scope_add(scope, "listener",
			  endpoint_text(&config->listener[i].endpoint).s);
}

static int commit_edit(index_edit_fn *edit, void *arg)
{
	DECLARE_SERVER_CHANGE(server);
	struct change *change = &server.change;
	DECLARE_INDEX(index);
	size_t unread;
	int err;

	server.devices_may_wait = true;
	change->timeout_ms = CLOSE_TIMEOUT_MS;
	err = server_change_begin(&server);
	if (err)
		return err;
	index_read(&index, &server.old);
	unread = index.unread.count;
	err = edit(&index, arg) ?: index_write(&index, &change->next.volumes);
	if (err)
		return err;
	for (size_t i = 0; i < index.moved.count; i++)
		ini_remove_section(&change->next.conf, "export",
				   index.moved.word[i]);
	/* The listeners may have been waiting for this pool. */
	if (!index.unread.count && (unread || !server.old.volumes.count))
		scope_add_listeners(&change->scope, &server.old);
	return server_change_commit(&server);
}

/* Most edits find nothing to do, and those do not take the server's lock. */
int index_update(index_edit_fn *edit, void *arg)
{
	int result = try_edit(edit, arg);

	return result > 0 ? commit_edit(edit, arg) : result;
}

int index_find_names(struct words *names, const char *dataset,
		     volume_test_fn *test, const void *arg)
{
	struct volume *volume;
	DECLARE_SERVER_CONFIG(config);
	DECLARE_INDEX(index);
	int err = server_config_load(&config);

	index_read(&index, &config);
	for_each_volume(volume, &index) {
		const char *name = dataset_child(dataset, volume->dataset);

		if (name && test(arg, volume))
			words_add(names, name);
	}
	return err;
}
