// SPDX-License-Identifier: GPL-2.0
/*
 * Gives a volume a new zvol, while its hosts go on using it. The zvol is copied with
 * its snapshots, then what was written meanwhile, and so on in rounds. Only the last
 * round is made with the export paused. scratch.h has the steps that follow it.
 */
#include "lib/base/lookup.h"
#include "lib/reconcile/contents.h"
#include "lib/volume/property.h"
#include "lib/volume/scratch.h"
#include "lib/volume/steps.h"
#include "lib/volume/transfer.h"
#include "lib/volume/zfs.h"

/* After a round of this size, the next is likely to be short enough for a pause. */
#define SMALL_ROUND (INT64_C(32) << 20)
#define MAX_ROUNDS 20
/* A pause is given up after this time, plus four times that of the round before. */
#define PAUSE_MS 60000
/* A task on the server may take or prune snapshots of either zvol in any round. */
#define MAX_TRIES 5

struct mover {
	const struct order *order;
	const struct export_config *export;
	struct zvol source, target;
	char *incoming,
		*moved; /* the scratch names of the target and the source */
	bool paused;
	int64_t round_ms; /* how long the last round has taken */
};

static void mover_free(struct mover *mover)
{
	zvol_free(&mover->source);
	zvol_free(&mover->target);
	free(mover->incoming);
	free(mover->moved);
}

/* ZFS refuses some of these in a receive, and the others belong to the source. */
static bool stays_behind(const char *key)
{
	static const char *const keys[] = { "volsize",
					    "refreservation",
					    "keylocation",
					    "snapshot_count",
					    "filesystem_count",
					    TRANSFER_MARK,
					    NULL };

	for (const char *const *each = keys; *each; each++)
		if (streq(*each, key))
			return true;
	return false;
}

/* The stream has no properties, since ZFS sends none of an encrypted zvol. */
static int add_properties(struct words *argv, const struct mover *mover)
{
	char *own __autofree = property_text(0, &mover->export->id, "");
	const struct pool *pool = mover->target.pool;
	DECLARE_WORDS(fields);
	int err = zfs_own_properties(&fields, mover->source.dataset, false);

	argv_add_property(argv, EXPORT_PROPERTY, own);
	if (pool != mover->source.pool)
		argv_add_property(argv, "compression",
				  volume_option(&pool->defaults,
						VOLUME_COMPRESSION));
	for (size_t i = 0; i + 2 < fields.count; i += 3)
		if (!stays_behind(fields.word[i + 1]))
			argv_add_property(argv, fields.word[i + 1],
					  fields.word[i + 2]);
	argv_add_usual(argv, pool);
	return err;
}

/* Sends the snapshots after @base up to @last, or with no @base all of @last. */
static int64_t send_snapshots(const struct mover *mover, const char *base,
			      const char *last)
{
	DECLARE_WORDS(receive);
	DECLARE_WORDS(send);
	int err = 0;

	words_split(&send, base ? "zfs send -L -I" : "zfs send -L", " ");
	words_split(&receive, base ? "zfs receive -F" : "zfs receive", " ");
	if (base)
		words_addf(&send, "@%s", base);
	else
		err = add_properties(&receive, mover);
	words_addf(&send, "%s@%s", mover->source.dataset, last);
	words_add(&receive, mover->incoming);
	if (err)
		return err;
	return transfer_run(&send, &receive,
			    mover->paused ? 0 : transfer_estimate(&send));
}

/*
 * Finds the source's name for the newest snapshot that both zvols have, and takes
 * the new zvol back to that. If they have none, the new zvol is destroyed.
 */
static int find_base(const struct mover *mover, const struct snapshots *ours,
		     const char **base)
{
	char *snapshot __autofree = NULL;
	DECLARE_SNAPSHOTS(theirs);
	DECLARE_LOOKUP(places);
	int err = snapshots_list(&theirs, mover->incoming);

	*base = NULL;
	if (err && err != -ENOENT)
		return err;
	for (size_t i = 0; i < ours->guids.count; i++)
		lookup_add(&places, ours->guids.word[i], (int64_t)i);
	for (size_t i = theirs.guids.count; i--;) {
		int64_t place = lookup_find(&places, theirs.guids.word[i]);

		if (place < 0)
			continue;
		*base = ours->names.word[place];
		if (i + 1 == theirs.guids.count)
			return 0;
		snapshot =
			format("%s@%s", mover->incoming, theirs.names.word[i]);
		return zfs_run(ARGV("zfs", "rollback", "-r", snapshot));
	}
	/* It has been furnished, and is not to start anew without its properties. */
	if (mover->target.guid)
		return fail(ECANCELED, "%s or its snapshots were destroyed",
			    mover->incoming);
	return err ? 0 : scratch_destroy(mover->incoming);
}

/* Brings the new zvol up to @last, and returns how many bytes that took. */
static int64_t catch_up(const struct mover *mover, const char *last)
{
	DECLARE_SNAPSHOTS(ours);
	int64_t whole = 0, rest;
	const char *base;
	int err = snapshots_list(&ours, mover->source.dataset);

	if (!err && !words_have(&ours.names, last))
		err = fail(ECANCELED,
			   "the move's own snapshots were destroyed");
	if (!err)
		err = find_base(mover, &ours, &base);
	if (err)
		return err;
	if (!base) {
		base = ours.names.word[0];
		whole = send_snapshots(mover, NULL, base);
	}
	if (whole < 0 || streq(base, last))
		return whole;
	rest = send_snapshots(mover, base, last);
	return rest < 0 ? rest : whole + rest;
}

static int64_t run_round(const struct mover *mover)
{
	struct text last;
	int64_t result = scratch_snapshot(mover->source.dataset, &last);

	if (result)
		return result;
	for (int tries = MAX_TRIES; tries; tries--) {
		result = catch_up(mover, last.s);
		if (result != -EIO && result != -ENOENT && result != -EBUSY)
			break;
	}
	return result;
}

/* It stops once a round is small, or the rounds have ceased to get smaller. */
static int converge(struct mover *mover)
{
	int64_t before = INT64_MAX;

	for (int round = 0; round < MAX_ROUNDS; round++) {
		int64_t began = now_ms(), bytes = run_round(mover);

		mover->round_ms = now_ms() - began;
		if (bytes < 0)
			return (int)bytes;
		if (bytes <= SMALL_ROUND ||
		    (round > 2 && bytes > before - before / 4))
			break;
		before = bytes;
	}
	return 0;
}

/* A snapshot that was taken or pruned since the last round is passed over. */
static int copy_snapshot_properties(const struct mover *mover)
{
	DECLARE_WORDS(fields);
	int err = zfs_own_properties(&fields, mover->source.dataset, true);

	for (size_t i = 0; !err && i + 2 < fields.count; i += 3) {
		char *snapshot __autofree =
			format("%s%s", mover->incoming,
			       strchrnul(fields.word[i], '@'));
		char *assignment __autofree =
			format("%s=%s", fields.word[i + 1], fields.word[i + 2]);

		/* ZFS lists some of its own too, which cannot be set on a snapshot. */
		if (!strchr(fields.word[i + 1], ':'))
			continue;
		err = zfs_run(ARGV("zfs", "set", assignment, snapshot));
		if (err == -ENOENT)
			err = 0;
		err = err ?: order_progress(0, 0);
	}
	return err;
}

/* Gives the new zvol all that the volume needs, but for its last writes. */
static int furnish(struct mover *mover)
{
	char *settings __autofree = settings_text(mover->export);
	char *text __autofree = NULL;
	int err = zfs_get_guid(mover->incoming, &mover->target.guid);

	if (err)
		return err;
	text = property_text(mover->target.guid, &mover->export->id, settings);
	if (!dataset_has(mover->source.dataset, "refreservation", "0"))
		err = run_with_room(mover->order, mover->target.pool,
				    ARGV("zfs", "set", "refreservation=auto",
					 mover->incoming));
	if (!err)
		err = copy_snapshot_properties(mover);
	return err ?: property_store(mover->incoming, text, 0);
}

static int check_absent(const char *dataset)
{
	char *type __autofree = NULL;
	int err = zfs_get_local(dataset, "type", &type);

	if (err)
		return err == -ENOENT ? 0 : err;
	error_set("%s is in the way", dataset);
	error_hint("Rename or destroy it on the server.");
	return -EEXIST;
}

static int check_name_free(const struct mover *mover)
{
	if (mover->target.pool == mover->source.pool)
		return 0;
	return check_absent(mover->target.dataset);
}

/*
 * The server's admin may have changed anything during the rounds. And the new zvol
 * counts as the same contents, so it must not hide that those were replaced.
 */
static int check_still_the_same(const struct mover *mover)
{
	const struct export_config *export;
	DECLARE_SERVER_CONFIG(config);
	int err = server_config_load(&config);

	if (err)
		return err;
	export = config_export_by_id(&config, &mover->export->id);
	if (!export || !export->stopped ||
	    !streq(export->identity, mover->export->identity))
		return fail(EAGAIN, "the export %s was changed during the move",
			    mover->source.name);
	return contents_check_unchanged(export);
}

/*
 * Nothing of the source is lost if this fails. Once it returns 0, the move is
 * committed. The VM must not hang with a new pool that does, so the round has a
 * limit. The rename has none, as its outcome has to be known.
 */
static int commit(const struct mover *mover)
{
	int64_t result;
	int err;

	zfs_limit(PAUSE_MS + 4 * mover->round_ms);
	result = run_round(mover);
	err = result < 0 ? (int)result : check_name_free(mover);
	zfs_limit(0);
	if (!err)
		err = check_still_the_same(mover);
	return err   ?:
		       zfs_run(ARGV("zfs", "rename", mover->source.dataset,
				    mover->moved));
}

static int give_up(const struct mover *mover, int err)
{
	struct error cause;

	if (mover->paused)
		err = volume_release(mover->order, &mover->source, err);
	error_save(&cause);
	/* What this cannot remove, the next sync does. */
	scratch_undo(mover->source.dataset);
	error_restore(&cause);
	return err;
}

static int run_move(struct mover *mover)
{
	const struct order *order = mover->order;
	int64_t pause_began;
	int err;

	order_share_claims(order, true);
	err = scratch_mark(mover->source.dataset, &mover->export->id,
			   mover->incoming);
	if (err)
		return err;
	err = converge(mover) ?: furnish(mover);
	/* That may have taken long, and the pause is to cover only the last writes. */
	if (!err)
		err = converge(mover) ?: order_check_wanted();
	pause_began = now_ms();
	if (!err)
		err = volume_pause(order, &mover->source);
	mover->paused = !err;
	if (!err)
		err = commit(mover);
	if (err)
		return give_up(mover, err);
	mover->target.row = json_object_get(mover->source.row);
	err = scratch_switch(mover->moved) ?:
		      volume_release(order, &mover->target, 0);
	if (err)
		return err;
	note("%s was paused for %.1f s", mover->source.name,
	     (double)(now_ms() - pause_began) / 1000);
	if (scratch_retire(mover->moved))
		note("the old copy is still there: %s", error_text());
	return 0;
}

static int move_to(struct mover *mover, const struct pool *pool)
{
	const struct zvol *source = &mover->source;
	int err;

	mover->export = volume_own_export(mover->order, source->name);
	if (!mover->export || mover->export->stopped)
		return fail(EBUSY, "%s has no export, or one that is stopped",
			    source->name);
	zvol_name(&mover->target, pool, source->name);
	mover->incoming = format("%s" MOVE_SUFFIX, mover->target.dataset);
	mover->moved = format("%s" MOVED_SUFFIX, source->dataset);
	err = transfer_check(source, pool, true) ?:
		      guard_snapshots(source, NULL, true);
	if (!err)
		err = check_absent(mover->incoming) ?:
						      check_absent(mover->moved);
	if (!err)
		err = check_name_free(mover);
	if (!err)
		err = volume_export(mover->order, source);
	return err ?: run_move(mover);
}

int op_move(struct order *order)
{
	struct mover mover __cleanup(mover_free) = { .order = order };
	const struct pool *pool;
	int err = zvol_need(&mover.source, order, order->request.name) ?:
			  order_destination(order, mover.source.pool, &pool);

	return err || pool == mover.source.pool ? err : move_to(&mover, pool);
}

/* The row names no origin that is in another dataset, so ZFS is asked. */
int op_flatten(struct order *order)
{
	struct mover mover __cleanup(mover_free) = { .order = order };
	int err = zvol_need(&mover.source, order, order->request.name);

	if (!err && steps_of(&mover.source)->flatten)
		return steps_of(&mover.source)->flatten(&mover.source);
	if (err || dataset_has(mover.source.dataset, "origin", "-"))
		return err;
	return move_to(&mover, mover.source.pool);
}
