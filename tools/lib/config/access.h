/* SPDX-License-Identifier: GPL-2.0 */
/* Lists of who may use an export: "pve1, backup:ro, @cluster". */
#ifndef RBDMA_LIB_ACCESS_H
#define RBDMA_LIB_ACCESS_H

#include "lib/base/value.h"

struct access {
	char name[RBDMA_NAME_SIZE + 1]; /* a host, or '@' and a group */
	bool read_only;
};

struct access_list {
	struct access *entry;
	size_t count;
};

#define DECLARE_ACCESS_LIST(name) \
	struct access_list name __cleanup(access_free) = {}

/* Adds the entries of @text, each in place of any of the same name. */
int access_parse(struct access_list *list, const char *text);
struct access *access_find(const struct access_list *list, const char *name);
void access_set(struct access_list *list, const char *name, bool read_only);
void access_copy(struct access_list *copy, const struct access_list *list);
bool access_remove(struct access_list *list, const char *name);
bool access_equal(const struct access_list *a, const struct access_list *b);
char *access_text(const struct access_list *list);
void access_free(struct access_list *list);

/* Group names, with or without their '@'. */
int groups_parse(struct words *groups, const char *text);

#endif /* RBDMA_LIB_ACCESS_H */
