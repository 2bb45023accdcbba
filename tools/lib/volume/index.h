/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The volume index is this machine's memory of what its pools have said. The
 * reconciler reads volumes' exports from there, and never from ZFS. So the
 * exports of a pool that is absent or hung still exist, and their hosts wait.
 *
 * It is an INI file in the state directory, under the server's lock:
 *
 * [export NAME]	as in server.conf. Commands edit it as they edit that file.
 * [zvol ID]		what sync.c needs to know of the export with that id. If that
 *			has gone, the export was removed and ZFS has yet to hear.
 * [unread DATASET]	a pool whose volumes this machine does not know; see unread.h.
 */
#ifndef RBDMA_LIB_INDEX_H
#define RBDMA_LIB_INDEX_H

#include "lib/config/server_config.h"
#include "lib/reconcile/scope.h"

struct volume {
	char *name; /* of the export; NULL once that was removed */
	struct id id;
	char *dataset; /* NULL takes the volume out of the index */
	uint64_t guid; /* 0 until the zvol has been seen */
	char *settings; /* as in the property */
	enum stopped stopped;

	/* The guid of the dataset in which the zvol was last seen, or 0. */
	uint64_t parent;
	/* The checksum of the property, when the zvol was last known to have it. */
	uint32_t saved;
	/* The property may have been written since, so @saved proves nothing. */
	bool saving;
	/* It is stopped for a volume command, and not by the admin. */
	bool held;
	/* rbdmad has exported it of its own accord, and it is unchanged since. */
	bool found;
};

struct index {
	const struct server_config *config;
	/* The index file alone, with the exports that server.conf outranks. */
	struct server_config stored;
	struct volume *volume;
	size_t count;
	struct words unread;
	/* The names of the sections to take out of server.conf. */
	struct words moved;
	/* The names of the sections there that wait for "apply". */
	struct lookup unapplied;
};

#define DECLARE_INDEX(name) struct index name __cleanup(index_free) = {}

/* Returns the next volume from *@at on that has not been taken out, or NULL. */
struct volume *index_next(const struct index *index, size_t *at);

#define for_each_volume(each, index) \
	for (size_t each##_at = 0; ((each) = index_next(index, &each##_at));)

/* It includes the volumes that have yet to move there from server.conf. */
void index_read(struct index *index, const struct server_config *config);
void index_free(struct index *index);
/* This leaves every pointer to another volume stale. */
struct volume *index_add(struct index *index);
struct volume *index_find_name(const struct index *index, const char *name);
struct volume *index_find_id(const struct index *index, const struct id *id);
/* Finds the volume of a zvol, which may have been renamed. */
struct volume *index_find_zvol(const struct index *index, const char *dataset,
			       uint64_t guid);

/* Takes all but the guid from an export whose device is a zvol. */
void volume_take_export(struct volume *volume,
			const struct export_config *export);
/* What its zvol's property has to be. */
char *volume_property(const struct volume *volume);
uint32_t property_checksum(const char *text);
/* Whether a command has changed it, and the property may lack that change. */
bool volume_unsaved(const struct volume *volume);

typedef bool volume_test_fn(const void *arg, const struct volume *volume);
/* Reads the index, and names the zvols in @dataset whose volumes pass @test. */
int index_find_names(struct words *names, const char *dataset,
		     volume_test_fn *test, const void *arg);

/* For a change after which no pool may be unread any more. */
void scope_add_listeners(struct scope *scope,
			 const struct server_config *config);

/* Only for a state that no machine serves from, since it leaves the kernel alone. */
int index_store(const struct index *index);

typedef int index_edit_fn(struct index *index, void *arg);
/*
 * Edits the index, stores it, and reconciles the exports that have changed. Any
 * of those may be left waiting for its device. @edit may run twice, and may run
 * under the server's lock, so it must not call ZFS.
 */
int index_update(index_edit_fn *edit, void *arg);

#endif /* RBDMA_LIB_INDEX_H */
