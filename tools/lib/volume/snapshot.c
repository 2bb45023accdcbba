// SPDX-License-Identifier: GPL-2.0
/* The operations that take a snapshot, and that bring one back. */
#include <time.h>

#include "lib/base/device.h"
#include "lib/base/zfs_history.h"
#include "lib/volume/order.h"
#include "lib/volume/zfs.h"

/* A host that may only read must not be able to swamp the pool with them. */
#define MAX_OWN_SNAPSHOTS 100
/* One zpool that is slow must not keep the volumes of the others paused. */
#define PAUSE_MS 30000

/* The volumes of one snapshot. */
struct group {
	struct zvol zvol[MAX_SNAPSHOT_VOLUMES];
	size_t count;
	bool spans_zpools;
};

static void group_free(struct group *group)
{
	for (size_t i = 0; i < group->count; i++)
		zvol_free(&group->zvol[i]);
}

static bool same_zpool(const struct zvol *a, const struct zvol *b)
{
	return streq(dataset_pool(a->dataset).s, dataset_pool(b->dataset).s);
}

static int check_own_count(const struct order *order, const struct zvol *zvol)
{
	struct json_object *snapshot;
	size_t count = 0;

	/* Or it could go on with a clone of that snapshot, and so on without end. */
	if (zvol->right != RIGHT_CHANGE && zvol_is_view(zvol))
		return guard_right(order, zvol);
	for_each_row(snapshot, row_get(zvol->row, "snapshots"))
		count +=
			streq(row_text(snapshot, "owner"), order->request.host);
	return room_check(
		count, MAX_OWN_SNAPSHOTS,
		"snapshots of a volume for a host that may only read it");
}

/*
 * Returns 1 if the zvol is as it was in the snapshot @dataset, and else 0.
 * ZFS counts a write only once its transaction group has ended. Blocks that were
 * only discarded do not count as written, so the sizes are compared too.
 */
static int zvol_equals(const struct zvol *zvol, const char *dataset)
{
	char *bytes __autofree = dataset_property(dataset, "referenced");
	char *written __autofree = format("written@%s", dataset);
	int err = zfs_sync(zvol->dataset);

	if (err)
		return err;
	return dataset_has(zvol->dataset, written, "0") &&
	       dataset_has(zvol->dataset, "referenced", bytes);
}

/* A snapshot that equals the volume is what was asked for, as in a second try. */
static int check_unchanged(const struct order *order, const struct zvol *zvol)
{
	const char *name = order->request.snapshot;
	char *dataset __autofree = format("%s@%s", zvol->dataset, name);
	struct json_object *snapshot = zvol_snapshot(zvol, name);
	int result;

	if (!snapshot)
		result = fail(
			EEXIST,
			"%s lacks the snapshot %s, which others of these volumes have",
			zvol->name, name);
	else if (guard_owner(order, zvol, name))
		result = fail(EEXIST, "%s@%s exists, and is another's",
			      zvol->name, name);
	else
		result = zvol_equals(zvol, dataset);
	if (result > 0) {
		note("%s@%s exists, and %s has not changed since", zvol->name,
		     name, zvol->name);
		return 0;
	}
	if (!result)
		result = fail(
			EEXIST,
			"%s@%s exists, from %jd s ago, and %s has changed since",
			zvol->name, name,
			(intmax_t)(time(NULL) - row_u64(snapshot, "created")),
			zvol->name);
	error_hint("Use another name, or remove that snapshot first.");
	return result;
}

static int find_group(struct group *group, const struct order *order)
{
	const struct request *request = &order->request;
	int err = 0;

	for (size_t i = 0; !err && i < order->names.count; i++) {
		struct zvol *zvol = &group->zvol[group->count++];

		err = zvol_need(zvol, order, order->names.word[i]);
		if (!err && !request->force)
			err = volume_await_replay(order, zvol);
		group->spans_zpools |= !err && !same_zpool(zvol, group->zvol);
	}
	return err;
}

/* ZFS takes the snapshots of one call at one moment, but only in one zpool. */
static int take_in_zpool(const struct order *order, const struct group *group,
			 const struct zvol *first, struct words *taken)
{
	const struct request *request = &order->request;
	DECLARE_WORDS(datasets);
	DECLARE_WORDS(argv);
	int err;

	words_split(&argv, "zfs snapshot", " ");
	for (size_t i = 0; i < group->count; i++) {
		const struct zvol *zvol = &group->zvol[i];

		if (zvol->right != RIGHT_CHANGE)
			argv_add_property(&argv, OWNER_MARK, request->host);
		if (!same_zpool(zvol, first))
			continue;
		/* The call for an earlier volume has included this one. */
		if (zvol < first)
			return 0;
		words_addf(&datasets, "%s@%s", zvol->dataset,
			   request->snapshot);
	}
	for (size_t i = 0; i < datasets.count; i++)
		words_add(&argv, datasets.word[i]);
	err = group->spans_zpools ?
		      zfs_run(words_argv(&argv)) :
		      run_with_room(order, first->pool, words_argv(&argv));
	for (size_t i = 0; !err && i < datasets.count; i++)
		words_add(taken, datasets.word[i]);
	return err;
}

static int take_all_or_none(const struct order *order,
			    const struct group *group)
{
	DECLARE_WORDS(taken);
	struct error cause;
	int err = 0;

	zfs_limit(group->spans_zpools ? PAUSE_MS : 0);
	for (size_t i = 0; !err && i < group->count; i++)
		err = take_in_zpool(order, group, &group->zvol[i], &taken);
	zfs_limit(0);
	error_save(&cause);
	for (size_t i = 0; err && i < taken.count; i++)
		zfs_run(ARGV("zfs", "destroy", taken.word[i]));
	error_restore(&cause);
	return err;
}

/*
 * The volumes in other zpools than the first are paused until all is done. So their
 * snapshots show the very moment at which the first zpool takes its own.
 */
static int take_group(const struct order *order, const struct group *group)
{
	const struct zvol *zvol = group->zvol;
	size_t reached = 0;
	int err = 0;

	for (; !err && reached < group->count; reached++)
		if (!same_zpool(&zvol[reached], zvol))
			err = volume_pause(order, &zvol[reached]);
	if (err)
		reached--;
	else
		err = take_all_or_none(order, group);
	for (size_t i = 0; i < reached; i++)
		if (!same_zpool(&zvol[i], zvol))
			err = volume_release(order, &zvol[i], err);
	return err;
}

/* ZFS includes all that a zvol has acknowledged, flushed or not. */
int op_snapshot(struct order *order)
{
	struct group group __cleanup(group_free) = {};
	bool exists = false;
	int err = find_group(&group, order);

	for (size_t i = 0; !err && i < group.count; i++)
		if (zvol_snapshot(&group.zvol[i], order->request.snapshot))
			exists = true;
	for (size_t i = 0; !err && i < group.count; i++)
		err = exists ? check_unchanged(order, &group.zvol[i]) :
			       check_own_count(order, &group.zvol[i]);
	return err || exists ? err : take_group(order, &group);
}

/*
 * "zfs rollback -r" destroys the later snapshots one by one, and stops at one that
 * is being sent. A range goes as a whole or not at all.
 */
static int destroy_later(const struct zvol *zvol, const char *name)
{
	struct json_object *snapshot;
	bool later = false;
	int err = 0;

	for_each_row(snapshot, row_get(zvol->row, "snapshots")) {
		char *range __autofree = format("%s@%s%%", zvol->dataset,
						row_text(snapshot, "name"));

		if (later) {
			err = zfs_run(ARGV("zfs", "destroy", range));
			break;
		}
		later = streq(row_text(snapshot, "name"), name);
	}
	if (err == -EBUSY)
		error_hint("Some snapshot is being sent or copied.");
	return err;
}

int op_rollback(struct order *order)
{
	char *dataset __autofree = NULL;
	const struct request *request = &order->request;
	DECLARE_ZVOL(zvol);
	int err = zvol_need_snapshot(&zvol, order) ?: guard_protection(&zvol);

	if (!err)
		err = guard_snapshots(&zvol, request->snapshot, request->force) ?:
			      volume_hold(order, &zvol);
	if (err)
		return err;
	dataset = format("%s@%s", zvol.dataset, request->snapshot);
	err = destroy_later(&zvol, request->snapshot) ?:
		      run_with_room(order, zvol.pool,
				    request->force ?
					    ARGV("zfs", "rollback", "-r",
						 dataset) :
					    ARGV("zfs", "rollback", dataset));
	return volume_release(order, &zvol, err);
}

static int make_clone(const struct order *order, const struct zvol *source,
		      const struct zvol *clone)
{
	const struct request *request = &order->request;
	DECLARE_WORDS(argv);

	words_split(&argv, "zfs clone", " ");
	if (source->right != RIGHT_CHANGE &&
	    row_is(zvol_snapshot(source, request->snapshot), "cloned"))
		return fail(EEXIST, "%s@%s has a clone already", source->name,
			    request->snapshot);
	if (request->read_only)
		argv_add_property(&argv, CLONER_MARK, request->host);
	argv_add_property(&argv, "readonly", request->read_only ? "on" : "off");
	argv_add_property(&argv, "compression",
			  volume_option(&clone->pool->defaults,
					VOLUME_COMPRESSION));
	argv_add_usual(&argv, clone->pool);
	words_addf(&argv, "%s@%s", source->dataset, request->snapshot);
	words_add(&argv, clone->dataset);
	return dataset_check_unlocked(source->dataset) ?:
		       run_with_room(order, clone->pool, words_argv(&argv));
}

int op_clone(struct order *order)
{
	const struct request *request = &order->request;
	char *origin __autofree =
		format("%s@%s", request->name, request->snapshot);
	DECLARE_ZVOL(source);
	DECLARE_ZVOL(clone);
	int err = zvol_need_snapshot(&source, order);

	if (err)
		return err;
	err = request->read_only ?
		      guard_owner(order, &source, request->snapshot) :
		      guard_right(order, &source);
	if (!err)
		err = zvol_find(&clone, order, request->target);
	if (err)
		return err;
	if (clone.row && (!streq(row_text(clone.row, "origin"), origin) ||
			  row_is(clone.row, "read_only") != request->read_only))
		return fail(EEXIST, "volume %s exists, and is not such a clone",
			    clone.name);
	if (!clone.row) {
		zvol_name(&clone, source.pool, request->target);
		err = volume_check_name(order, request->target) ?:
			      make_clone(order, &source, &clone);
	}
	return err ?: volume_export(order, &clone);
}
