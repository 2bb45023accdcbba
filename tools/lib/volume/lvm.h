/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The thin volumes of one volume group, by way of LVM's commands. Those with a "+"
 * in their name are ours, and no host can name them:
 *
 * rbdma+FAMILY+SNAPSHOT	a snapshot. FAMILY is a number that the volume keeps
 *				through renames and rollbacks.
 * rbdma++NAME		what a rollback is about to put in the place of NAME.
 */
#ifndef RBDMA_LIB_LVM_H
#define RBDMA_LIB_LVM_H

#include "lib/volume/driver.h"

#define LV_PREFIX "rbdma+"
#define LV_NEXT_PREFIX LV_PREFIX "+"
/* A volume's family, unless that is its own guid. */
#define FAMILY_MARK "rbdma:family"
/* On a clone, the name that LVM has for its snapshot. */
#define ORIGIN_MARK "rbdma:origin"

struct lv {
	const char *name, *pool, *attributes, *tags;
	const char *origin; /* what LVM knows it to be a snapshot of, or "" */
	bool has_usage; /* it is active, so @used is known */
	uint64_t guid, size, used, created;
};

struct volume_group {
	struct words lines; /* own the strings of each lv */
	struct lv *lv; /* thin volumes are in the order in which they were made */
	size_t count;
	uint64_t guid, extent_size;
};

#define DECLARE_VOLUME_GROUP(name) \
	struct volume_group name __cleanup(volume_group_free) = {}

/* Runs "lvm" with these words. */
int lvm_run(const char *const argv[]);
/* Gives "VG/NAME", as LVM's commands want it. The caller frees it. */
char *lv_path(const char *dataset, const char *name);
int volume_group_read(struct volume_group *group, const char *dataset,
		      uint32_t timeout_ms);
void volume_group_free(struct volume_group *group);
const struct lv *lv_find(const struct volume_group *group, const char *name);
/* Finds the volume @dataset, or fails with ENOENT. */
int lv_need(const struct volume_group *group, const char *dataset,
	    const struct lv **lv);

/* Adds the tags that stand for the mark @key. */
void lv_tags(struct words *found, const struct lv *lv, const char *key);
/* The caller frees what these return. A mark that is absent is "-". */
char *lv_mark(const struct lv *lv, const char *key);
char *lv_family(const struct lv *lv);
/* Returns the tag that stands for a mark. */
char *lvm_tag(const char *key, const char *value);

/* Finishes or undoes the rollback that has left @dataset. */
int lvm_settle(const char *dataset);

#endif /* RBDMA_LIB_LVM_H */
