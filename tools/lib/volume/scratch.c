// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "lib/reconcile/contents.h"
#include "lib/volume/dataset.h"
#include "lib/volume/index.h"
#include "lib/volume/property.h"
#include "lib/volume/scratch.h"
#include "lib/volume/zfs.h"

#define SWITCHED "switched"

/* What the mark on a move's source says, and the guids of both zvols. */
struct move {
	struct id id;
	char *incoming, *final; /* NULL if it is not the source of a move */
	uint64_t old_guid, new_guid;
	bool switched; /* all that is left is to destroy the source */
};

#define DECLARE_MOVE(name) struct move name __cleanup(move_free) = {}

static void move_free(struct move *move)
{
	free(move->incoming);
	free(move->final);
}

int scratch_mark(const char *dataset, const struct id *id, const char *incoming)
{
	char *mark __autofree =
		id ? format(TRANSFER_MARK "=%s %s", id_text(id).s, incoming) :
		     format(TRANSFER_MARK "=copy");
	char *earlier __autofree = NULL;
	int err = zfs_get_local(dataset, TRANSFER_MARK, &earlier);

	if (err || !*earlier)
		return err ?: zfs_run(ARGV("zfs", "set", mark, dataset));
	error_set("an earlier transfer of %s cannot be cleared away yet",
		  dataset);
	error_hint(
		"The log of rbdmad says why. If the other pool has gone for good, run 'zfs inherit %s %s' on the server.",
		TRANSFER_MARK, dataset);
	return -EBUSY;
}

static int move_read(struct move *move, const char *source)
{
	char *mark __autofree = NULL;
	char *rest;
	int err = zfs_get_local(source, TRANSFER_MARK, &mark);

	move->switched = streq(mark, SWITCHED);
	rest = mark;
	if (err || id_parse(strsep(&rest, " "), &move->id) || !rest ||
	    !ends_with(rest, MOVE_SUFFIX) || dataset_check(rest))
		return err;
	err = zfs_get_guid(source, &move->old_guid);
	if (err)
		return err;
	move->incoming = format("%s", rest);
	move->final =
		format("%.*s", (int)(strlen(rest) - strlen(MOVE_SUFFIX)), rest);
	return 0;
}

/* Fails with ENOENT unless @dataset is the new zvol of that very move. */
static int move_find(struct move *move, const char *dataset)
{
	char *text __autofree = NULL;
	struct property property;
	int err = zfs_get_local(dataset, EXPORT_PROPERTY, &text);

	if (err)
		return err;
	if (property_parse(&property, text) ||
	    !id_equal(&property.id, &move->id) ||
	    property.guid == move->old_guid)
		return fail(ENOENT, "%s is not the copy that was made",
			    dataset);
	move->new_guid = property.guid;
	return 0;
}

/* A pool that is away must not pass for one that lacks the zvol. */
static int move_check_pool(const struct move *move)
{
	return zfs_check_pool(move->final) ? -EAGAIN : 0;
}

int scratch_snapshot(const char *dataset, struct text *name)
{
	char *snapshot __autofree = NULL;
	uint32_t number;

	random_fill(&number, sizeof(number));
	snprintf(name->s, sizeof(name->s), SCRATCH_SNAPSHOT "%08x", number);
	snapshot = format("%s@%s", dataset, name->s);
	return zfs_run(ARGV("zfs", "snapshot", snapshot));
}

/* With -d, ZFS destroys a snapshot that a replication holds once that has ended. */
static int remove_snapshots(const char *dataset)
{
	char *list __autofree = NULL;
	DECLARE_SNAPSHOTS(snapshots);
	int err = snapshots_list(&snapshots, dataset);

	for (size_t i = 0; i < snapshots.names.count; i++) {
		const char *name = snapshots.names.word[i];

		if (starts_with(name, SCRATCH_SNAPSHOT))
			append(&list, "%s%s%s", list ? "" : dataset,
			       list ? "," : "@", name);
	}
	if (err || !list)
		return err == -ENOENT ? 0 : err;
	return zfs_run(ARGV("zfs", "destroy", "-d", list));
}

int scratch_destroy(const char *dataset)
{
	int err = zfs_run(ARGV("zfs", "destroy", "-r", dataset));

	return err == -ENOENT ? 0 : err;
}

static int remove_incoming(struct move *move)
{
	int err = move_check_pool(move) ?: move_find(move, move->incoming);

	if (err)
		return err == -ENOENT ? 0 : err;
	return scratch_destroy(move->incoming);
}

int scratch_undo(const char *dataset)
{
	DECLARE_MOVE(move);
	int err = move_read(&move, dataset) ?: remove_snapshots(dataset);

	if (!err && move.incoming)
		err = remove_incoming(&move);
	return err ?: zfs_run(ARGV("zfs", "inherit", TRANSFER_MARK, dataset));
}

/* The next sync of the new pool ends the pause, and stores any later settings. */
static int edit_switch(struct index *index, void *arg)
{
	const struct move *move = arg;
	struct volume *volume = index_find_id(index, &move->id);

	if (!volume || volume->guid != move->old_guid)
		return 0;
	text_replace(&volume->dataset, move->final);
	volume->guid = move->new_guid;
	volume->parent = 0;
	volume->saving = true;
	return 0;
}

/* Once the export has passed on, the volume may be renamed or moved again. */
static bool has_switched(const struct move *move)
{
	const struct volume *volume;
	DECLARE_SERVER_CONFIG(config);
	DECLARE_INDEX(index);

	if (server_config_load(&config))
		return false;
	index_read(&index, &config);
	volume = index_find_id(&index, &move->id);
	return volume && volume->guid && volume->guid != move->old_guid;
}

static int take_name(struct move *move)
{
	int err = move_check_pool(move) ?: move_find(move, move->incoming);

	if (err)
		return err == -ENOENT ? move_find(move, move->final) : err;
	return zfs_run(ARGV("zfs", "rename", move->incoming, move->final));
}

int scratch_switch(const char *moved)
{
	DECLARE_MOVE(move);
	int err = move_read(&move, moved);

	if (move.switched)
		return 0;
	if (!err && !move.incoming)
		err = fail(
			ENODATA,
			"it is a replica of what a move has left, and can be destroyed");
	if (err || has_switched(&move))
		return err;
	err = take_name(&move);
	if (!err)
		err = contents_follow(&move.id, move.old_guid, move.new_guid,
				      move.final);
	if (!err)
		err = index_update(edit_switch, &move);
	if (err)
		error_prefix("its move to %s cannot be finished yet",
			     move.final);
	return err;
}

/* A source that is busy may outlive its volume, so it notes that its move is over. */
int scratch_retire(const char *moved)
{
	struct error cause;
	DECLARE_MOVE(move);
	int err = move_read(&move, moved);

	if (!err && move.final)
		err = move_check_pool(&move) ?: remove_snapshots(move.final);
	if (err)
		return err;
	err = scratch_destroy(moved);
	if (!err || move.switched)
		return err;
	error_save(&cause);
	zfs_driver.set_mark(moved, TRANSFER_MARK, SWITCHED, 0);
	error_restore(&cause);
	return err;
}
