// SPDX-License-Identifier: GPL-2.0
/* The operations that take a snapshot, and that bring one back. */
#include <time.h>

#include "lib/base/zfs_history.h"
#include "lib/volume/steps.h"
#include "lib/volume/zfs.h"

/* A host that may only read must not be able to swamp the pool with them. */
#define MAX_OWN_SNAPSHOTS 100

/* The volumes of one snapshot. */
struct group {
	struct zvol zvol[MAX_SNAPSHOT_VOLUMES];
	size_t count;
	bool has_pause;
};

static void group_free(struct group *group)
{
	for (size_t i = 0; i < group->count; i++)
		zvol_free(&group->zvol[i]);
}

/* ZFS takes the snapshots of one zpool at one moment, and the others only one. */
static bool same_step(const struct zvol *a, const struct zvol *b)
{
	if (!dataset_is_zfs(a->dataset) || !dataset_is_zfs(b->dataset))
		return a == b;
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

/* A snapshot that equals the volume is what was asked for, as in a second try. */
static int check_unchanged(const struct order *order, const struct zvol *zvol)
{
	const char *name = order->request.snapshot;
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
	else if (!steps_of(zvol)->is_unchanged)
		result = fail(EEXIST, "%s@%s exists", zvol->name, name);
	else
		result = steps_of(zvol)->is_unchanged(order, zvol);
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
		group->has_pause |= !err && !same_step(zvol, group->zvol);
	}
	return err;
}

/* Takes the snapshot of the volume at @first, and of those in the same step. */
static int take_step(const struct order *order, const struct group *group,
		     size_t first, bool *taken)
{
	const struct zvol *zvols[MAX_SNAPSHOT_VOLUMES] = { &group->zvol[first] };
	size_t count = 1;
	int err;

	for (size_t i = first + 1; i < group->count; i++)
		if (same_step(&group->zvol[i], zvols[0]))
			zvols[count++] = &group->zvol[i];
	err = steps_of(zvols[0])->snapshot(order, zvols, count,
					   group->has_pause);
	for (size_t i = 0; !err && i < count; i++)
		taken[zvols[i] - group->zvol] = true;
	return err;
}

static int take_all_or_none(const struct order *order,
			    const struct group *group)
{
	bool taken[MAX_SNAPSHOT_VOLUMES] = {};
	struct error cause;
	int err = 0;

	zfs_limit(group->has_pause ? SNAPSHOT_PAUSE_MS : 0);
	for (size_t i = 0; !err && i < group->count; i++)
		if (!taken[i])
			err = zfs_check_limit() ?:
				      take_step(order, group, i, taken);
	zfs_limit(0);
	error_save(&cause);
	for (size_t i = 0; err && i < group->count; i++)
		if (taken[i])
			steps_of(&group->zvol[i])
				->remove_snapshot(order, &group->zvol[i]);
	error_restore(&cause);
	return err;
}

/*
 * The volumes that are not in the first step are paused until all is done. So their
 * snapshots show the very moment of that step.
 */
static int take_group(const struct order *order, const struct group *group)
{
	const struct zvol *zvol = group->zvol;
	size_t reached = 0;
	int err = 0;

	for (; !err && reached < group->count; reached++)
		if (!same_step(&zvol[reached], zvol))
			err = volume_pause(order, &zvol[reached]);
	if (err)
		reached--;
	else
		err = take_all_or_none(order, group);
	for (size_t i = 0; i < reached; i++)
		if (!same_step(&zvol[i], zvol))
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

int op_rollback(struct order *order)
{
	const struct request *request = &order->request;
	DECLARE_ZVOL(zvol);
	int err = zvol_need_snapshot(&zvol, order) ?: guard_protection(&zvol);

	if (!err)
		err = guard_snapshots(&zvol, request->snapshot, request->force) ?:
			      volume_hold(order, &zvol);
	if (err)
		return err;
	return volume_release(order, &zvol,
			      steps_of(&zvol)->rollback(order, &zvol));
}

int op_clone(struct order *order)
{
	char *origin __autofree =
		format("%s@%s", order->request.name, order->request.snapshot);
	const struct request *request = &order->request;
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
	if (!clone.row && source.right != RIGHT_CHANGE &&
	    row_is(zvol_snapshot(&source, request->snapshot), "cloned"))
		return fail(EEXIST, "%s has a clone already", origin);
	if (!clone.row) {
		zvol_name(&clone, source.pool, request->target);
		err = volume_check_name(order, request->target) ?:
			      steps_of(&source)->clone(order, &source, &clone);
	}
	return err ?: volume_export(order, &clone);
}
