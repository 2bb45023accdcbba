/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The objects that one change is about, and the file that keeps that list until
 * the kernel has the change.
 *
 * Each object comes with a digest of its section as the change stores it. If
 * the config says something else later, then the change was never stored, or a
 * later command or the admin's editor has overtaken it. Either way that object
 * is dropped, which is why finishing a change never applies an edit by hand.
 */
#ifndef RBDMA_LIB_SCOPE_H
#define RBDMA_LIB_SCOPE_H

#include "lib/base/lookup.h"
#include "lib/config/ini.h"

/* What is stored for one side. Only a server has the second file. */
struct stored {
	struct ini conf; /* server.conf or host.conf */
	struct ini volumes; /* the exports that the pools describe */
};

struct scope_object {
	char *kind; /* a section's type, or another word for what has no section */
	char *name;
	int64_t digest; /* -1 if there is no such section */
};

struct scope {
	struct scope_object *object;
	size_t count;
	struct lookup lookup;
	bool force;
	uint32_t hosts_digest; /* of the [host] sections that @force was given for */
	/* The pending file, and the lock that shows that its owner is alive. */
	char *path;
	int fd;
};

/* The kind of an object that names files to delete; see scope_save(). */
#define KIND_LEFTOVER "leftover"

/* @kind and @name hold no white space. */
void scope_add(struct scope *scope, const char *kind, const char *name);
bool scope_has(const struct scope *scope, const char *kind, const char *name);
/* Adds each section that differs between the two. */
void scope_add_changed(struct scope *scope, const struct stored *old,
		       const struct stored *next);
void scope_take_digests(struct scope *scope, const struct stored *stored);
void scope_drop_overtaken(struct scope *scope, const struct stored *stored);
/* Lets go of the pending file, and so leaves it to rbdmad if it still exists. */
void scope_free(struct scope *scope);

/* Creates or rewrites the pending file. */
int scope_save(struct scope *scope, const char *side);
void scope_remove_file(struct scope *scope);
/* Lists the pending files of @side. */
void scope_find_files(struct words *paths, const char *side);
/* Takes a pending file over. Fails with EBUSY while its command is running. */
int scope_adopt(struct scope *scope, const char *path);

#endif /* RBDMA_LIB_SCOPE_H */
