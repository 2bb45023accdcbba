// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/value.h"
#include "lib/reconcile/scope.h"

static char *object_key(const char *kind, const char *name)
{
	return format("%s %s", kind, name);
}

static struct scope_object *add_object(struct scope *scope, const char *kind,
				       const char *name)
{
	char *key __autofree = object_key(kind, name);
	size_t at = lookup_add(&scope->lookup, key, (int64_t)scope->count);

	if (at == scope->count) {
		scope->object = grow(scope->object, at, sizeof(*scope->object));
		scope->object[scope->count++] =
			(struct scope_object){ format("%s", kind),
					       format("%s", name), -1 };
	}
	return &scope->object[at];
}

void scope_add(struct scope *scope, const char *kind, const char *name)
{
	add_object(scope, kind, name);
}

bool scope_has(const struct scope *scope, const char *kind, const char *name)
{
	char *key __autofree = object_key(kind, name);

	return lookup_find(&scope->lookup, key) >= 0;
}

/* Comments and spacing do not count. */
static uint32_t section_digest(const struct ini *ini, int section)
{
	char *text __autofree = format("%s", "");

	for (int i = section; (i = ini_next_value(ini, i)) >= 0;)
		append(&text, "%s=%s\n", ini->line[i].key, ini->line[i].value);
	return checksum(text, strlen(text));
}

/* The digest of a section that is in both files covers both. */
static void add_sections(struct scope *sections, const struct ini *ini)
{
	for (int i = 0; i < ini->count; i++) {
		const struct ini_line *line = &ini->line[i];
		struct scope_object *object;

		if (line->kind != INI_SECTION)
			continue;
		object = add_object(sections, line->key, line->value);
		object->digest = (uint32_t)(object->digest + 1) * 31U +
				 section_digest(ini, i);
	}
}

static void list_sections(struct scope *sections, const struct stored *stored)
{
	add_sections(sections, &stored->conf);
	add_sections(sections, &stored->volumes);
}

static int64_t digest_in(const struct scope *sections,
			 const struct scope_object *object)
{
	char *key __autofree = object_key(object->kind, object->name);
	int64_t at = lookup_find(&sections->lookup, key);

	return at < 0 ? -1 : sections->object[at].digest;
}

static void add_differing(struct scope *scope, const struct scope *sections,
			  const struct scope *others)
{
	for (size_t i = 0; i < sections->count; i++) {
		const struct scope_object *object = &sections->object[i];

		if (object->digest != digest_in(others, object))
			scope_add(scope, object->kind, object->name);
	}
}

void scope_add_changed(struct scope *scope, const struct stored *old,
		       const struct stored *next)
{
	struct scope before __cleanup(scope_free) = {};
	struct scope after __cleanup(scope_free) = {};

	list_sections(&before, old);
	list_sections(&after, next);
	add_differing(scope, &before, &after);
	add_differing(scope, &after, &before);
}

static uint32_t hosts_digest(const struct scope *sections)
{
	uint32_t digest = 0;

	for (size_t i = 0; i < sections->count; i++) {
		const struct scope_object *object = &sections->object[i];

		if (streq(object->kind, "host"))
			digest +=
				(checksum(object->name, strlen(object->name)) |
				 1) *
				((uint32_t)object->digest + 1);
	}
	return digest;
}

void scope_take_digests(struct scope *scope, const struct stored *stored)
{
	struct scope sections __cleanup(scope_free) = {};

	list_sections(&sections, stored);
	for (size_t i = 0; i < scope->count; i++)
		scope->object[i].digest =
			digest_in(&sections, &scope->object[i]);
	scope->hosts_digest = hosts_digest(&sections);
}

void scope_drop_overtaken(struct scope *scope, const struct stored *stored)
{
	struct scope sections __cleanup(scope_free) = {};
	struct scope all __cleanup(scope_free) = {
		.object = scope->object,
		.count = scope->count,
		.lookup = scope->lookup,
	};

	scope->object = NULL;
	scope->count = 0;
	scope->lookup = (struct lookup){};
	list_sections(&sections, stored);
	/*
	 * An export's access also depends on the hosts' groups. If those have been
	 * edited since, a writer could be fenced that the command did not mean.
	 */
	if (scope->hosts_digest != hosts_digest(&sections))
		scope->force = false;
	for (size_t i = 0; i < all.count; i++) {
		const struct scope_object *object = &all.object[i];

		if (object->digest == digest_in(&sections, object))
			add_object(scope, object->kind, object->name)->digest =
				object->digest;
	}
}

static void release_file(struct scope *scope)
{
	if (scope->path)
		close(scope->fd);
	free(scope->path);
	scope->path = NULL;
}

void scope_free(struct scope *scope)
{
	for (size_t i = 0; i < scope->count; i++) {
		free(scope->object[i].kind);
		free(scope->object[i].name);
	}
	free(scope->object);
	lookup_free(&scope->lookup);
	release_file(scope);
	*scope = (struct scope){};
}

static int hold_file(struct scope *scope, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char *copy;

	if (fd < 0)
		return fail_errno("cannot open %s", path);
	if (flock(fd, LOCK_EX | LOCK_NB)) {
		close(fd);
		return fail(EBUSY, "another process holds %s", path);
	}
	/* @path may be the one that is about to be freed. */
	copy = format("%s", path);
	release_file(scope);
	scope->path = copy;
	scope->fd = fd;
	return 0;
}

/* Only root may open the file, since whoever can open it can hold its lock. */
static int write_file(struct scope *scope, const char *path, const char *text)
{
	return file_write(path, text, 0600) ?: hold_file(scope, path);
}

static int create_file(struct scope *scope, const char *dir, const char *side,
		       const char *text)
{
	char *path __autofree = NULL;
	struct id id;

	id_draw(&id);
	path = format("%s/pending/%s-%s", dir, side, id_text(&id).s);
	return write_file(scope, path, text);
}

/*
 * A power cut empties the kernel, and the next boot loads all that is stored,
 * so most changes need their pending file only in /run. One that has files to
 * delete keeps it in the state directory. If one is full, the other will do.
 */
int scope_save(struct scope *scope, const char *side)
{
	char *text __autofree = NULL;
	bool has_leftovers = false;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	fprintf(out, "%u force %s\n", scope->hosts_digest,
		bool_text(scope->force));
	for (size_t i = 0; i < scope->count; i++) {
		const struct scope_object *object = &scope->object[i];

		fprintf(out, "%jd %s %s\n", (intmax_t)object->digest,
			object->kind, object->name);
		has_leftovers |= streq(object->kind, KIND_LEFTOVER);
	}
	if (fclose(out))
		out_of_memory();
	if (scope->path)
		return write_file(scope, scope->path, text);
	if (!create_file(scope, has_leftovers ? side_state_dir(side) : RUN_DIR,
			 side, text))
		return 0;
	return create_file(scope,
			   has_leftovers ? RUN_DIR : side_state_dir(side), side,
			   text);
}

/* If a power cut brings the file back, finishing it again changes nothing. */
void scope_remove_file(struct scope *scope)
{
	if (scope->path)
		unlink(scope->path);
	release_file(scope);
}

/* The pattern leaves out temporary files, whose names end in a tilde. */
void scope_find_files(struct words *paths, const char *side)
{
	files_find(paths, "%s/pending/%s-*[^~]", side_state_dir(side), side);
	files_find(paths, RUN_DIR "/pending/%s-*[^~]", side);
}

int scope_adopt(struct scope *scope, const char *path)
{
	char *text __autofree = NULL;
	DECLARE_WORDS(lines);
	int err = hold_file(scope, path) ?: file_read(path, &text);
	char *rest;

	if (err)
		return err;
	words_split(&lines, text, "\n");
	scope->hosts_digest = strtoul(text, &rest, 10);
	scope->force = starts_with(rest, " force yes\n");
	for (size_t i = 1; i < lines.count; i++) {
		char *name = lines.word[i];
		const char *digest = strsep(&name, " ");
		const char *kind = strsep(&name, " ");

		if (name)
			add_object(scope, kind, name)->digest =
				strtoll(digest, NULL, 10);
	}
	return 0;
}
