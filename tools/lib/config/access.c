// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <strings.h>

#include "lib/config/access.h"

struct access *access_find(const struct access_list *list, const char *name)
{
	for (size_t i = 0; i < list->count; i++)
		if (streq(list->entry[i].name, name))
			return &list->entry[i];
	return NULL;
}

void access_set(struct access_list *list, const char *name, bool read_only)
{
	struct access *entry = access_find(list, name);

	if (!entry) {
		list->entry = grow(list->entry, list->count, sizeof(*entry));
		entry = &list->entry[list->count++];
		snprintf(entry->name, sizeof(entry->name), "%s", name);
	}
	entry->read_only = read_only;
}

void access_copy(struct access_list *copy, const struct access_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		access_set(copy, list->entry[i].name, list->entry[i].read_only);
}

bool access_remove(struct access_list *list, const char *name)
{
	struct access *entry = access_find(list, name);

	if (!entry)
		return false;
	list->count--;
	memmove(entry, entry + 1,
		(list->entry + list->count - entry) * sizeof(*entry));
	return true;
}

int access_parse(struct access_list *list, const char *text)
{
	DECLARE_ACCESS_LIST(seen);
	DECLARE_WORDS(words);

	words_split(&words, text, LIST_SEPARATORS);
	for (size_t i = 0; i < words.count; i++) {
		char *mode = words.word[i];
		const char *name = strsep(&mode, ":");
		const struct access *earlier = access_find(&seen, name);
		bool read_only = mode && !strcasecmp(mode, "ro");
		int err = name_check(name + (*name == '@'));

		if (err)
			return err;
		if (mode && strcasecmp(mode, "ro") && strcasecmp(mode, "rw"))
			return fail(EINVAL, "'%s:%s' should end in :ro or :rw",
				    name, mode);
		if (earlier && earlier->read_only != read_only)
			return fail(EINVAL,
				    "%s is listed both with and without :ro",
				    name);
		access_set(&seen, name, read_only);
		access_set(list, name, read_only);
	}
	return 0;
}

bool access_equal(const struct access_list *a, const struct access_list *b)
{
	for (size_t i = 0; i < a->count; i++) {
		const struct access *other = access_find(b, a->entry[i].name);

		if (!other || other->read_only != a->entry[i].read_only)
			return false;
	}
	return a->count == b->count;
}

char *access_text(const struct access_list *list)
{
	char *text = format("%s", "");

	for (size_t i = 0; i < list->count; i++)
		append(&text, "%s%s%s", i ? ", " : "", list->entry[i].name,
		       list->entry[i].read_only ? ":ro" : "");
	return text;
}

void access_free(struct access_list *list)
{
	free(list->entry);
	*list = (struct access_list){};
}

int groups_parse(struct words *groups, const char *text)
{
	DECLARE_WORDS(words);

	words_split(&words, text, LIST_SEPARATORS);
	for (size_t i = 0; i < words.count; i++) {
		const char *name = words.word[i] + (*words.word[i] == '@');
		int err = name_check(name);

		if (err)
			return err;
		words_add_once(groups, name);
	}
	return 0;
}
