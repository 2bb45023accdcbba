/* SPDX-License-Identifier: GPL-2.0 */
/* Finds a number by its name without a scan, in the C library's search tree. */
#ifndef RBDMA_LIB_LOOKUP_H
#define RBDMA_LIB_LOOKUP_H

#include <search.h>

#include "lib/base/util.h"

struct lookup {
	void *root;
};

struct lookup_entry {
	const char *name;
	int64_t value;
	char text[]; /* what @name points to */
};

static inline int lookup_compare(const void *a, const void *b)
{
	return strcmp(((const struct lookup_entry *)a)->name,
		      ((const struct lookup_entry *)b)->name);
}

/* Returns -1 if there is no such name. */
static inline int64_t lookup_find(const struct lookup *lookup, const char *name)
{
	struct lookup_entry wanted = { .name = name };
	struct lookup_entry **found =
		tfind(&wanted, &lookup->root, lookup_compare);

	return found ? (*found)->value : -1;
}

/* Copies @name. One that is there already keeps its value, which is returned. */
static inline int64_t lookup_add(struct lookup *lookup, const char *name,
				 int64_t value)
{
	size_t size = strlen(name) + 1;
	struct lookup_entry *entry = must(malloc(sizeof(*entry) + size));
	struct lookup_entry **found;

	entry->name = memcpy(entry->text, name, size);
	entry->value = value;
	found = must(tsearch(entry, &lookup->root, lookup_compare));
	if (*found != entry)
		free(entry);
	return (*found)->value;
}

static inline void lookup_free(struct lookup *lookup)
{
	tdestroy(lookup->root, free);
	lookup->root = NULL;
}

#define DECLARE_LOOKUP(name) struct lookup name __cleanup(lookup_free) = {}

#endif /* RBDMA_LIB_LOOKUP_H */
