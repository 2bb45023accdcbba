// SPDX-License-Identifier: GPL-2.0
/* Changes to a pool of Ceph. rbdma-ceph sees that a kill leaves each whole or undone. */
#include "lib/base/program.h"
#include "lib/reconcile/ceph.h"
#include "lib/reconcile/seal.h"
#include "lib/volume/property.h"
#include "lib/volume/size.h"
#include "lib/volume/steps.h"

/* Runs the verb that @words starts with on @zvol, with the rest after its name. */
static int change(const struct zvol *zvol, const char *const words[])
{
	DECLARE_WORDS(argv);

	words_add(&argv, *words);
	words_add(&argv, zvol->pool->dataset);
	words_add(&argv, zvol->name);
	while (*++words)
		words_add(&argv, *words);
	return ceph_run(NULL, words_argv(&argv), 0);
}

/* The same for one that makes an image, which no sweep may take for a leftover. */
static int make(const struct order *order, const struct zvol *zvol,
		const char *const words[])
{
	int err;

	order_share_claims(order, true);
	err = change(zvol, words);
	order_share_claims(order, false);
	return err;
}

static char *wish_mark(const struct export_config *export)
{
	char *wish __autofree = property_wish(export);

	return format(EXPORT_PROPERTY "=%s", wish);
}

static int ceph_create(const struct order *order, const struct zvol *zvol,
		       const struct volume_options *options,
		       struct export_config *export)
{
	char *wish __autofree = wish_mark(export);
	uint64_t bytes =
		size_plan(order->request.size, export->block_size, 0).bytes;
	struct text size = number_text(bytes);

	return check_thin_room(zvol, bytes, options) ?:
		       make(order, zvol, ARGV("create", size.s, wish));
}

static int ceph_resize(const struct order *order, const struct zvol *zvol)
{
	struct text size = number_text(
		size_plan_for(zvol->row, order->request.size).bytes);

	return change(zvol, ARGV("resize", size.s));
}

static int ceph_rename(const struct zvol *old, const struct zvol *next)
{
	return change(old, ARGV("rename", next->name));
}

/* Without @with_snapshots, the operation has seen that it has none. */
static int ceph_remove(const struct zvol *zvol,
		       bool with_snapshots __always_unused)
{
	return change(zvol, ARGV("remove"));
}

static int ceph_snapshot(const struct order *order,
			 const struct zvol *const *zvols,
			 size_t count __always_unused, bool paused)
{
	const struct request *request = &order->request;
	const struct zvol *zvol = zvols[0];
	const char *owner = zvol->right == RIGHT_CHANGE ? "" : request->host;

	return ceph_run(NULL,
			ARGV("snapshot", zvol->pool->dataset, zvol->name,
			     request->snapshot, owner),
			paused ? SNAPSHOT_PAUSE_MS : 0);
}

static int ceph_remove_snapshot(const struct order *order,
				const struct zvol *zvol)
{
	return change(zvol, ARGV("remove-snapshot", order->request.snapshot));
}

/* The image keeps its id, so nothing else would show that it has gone back. */
static int ceph_rollback(const struct order *order, const struct zvol *zvol)
{
	const struct export_config *export =
		volume_own_export(order, zvol->name);
	int err = export ? seal_note_replaced(&export->id) : 0;

	return err ?: change(zvol, ARGV("rollback", order->request.snapshot));
}

static int ceph_clone(const struct order *order, const struct zvol *source,
		      const struct zvol *clone)
{
	char *cloner __autofree =
		format(CLONER_MARK "=%s", order->request.host);
	char *wish __autofree = NULL;
	bool read_only = order->request.read_only;
	DECLARE_SETTINGS(export);

	settings_inherit(&export, order, source);
	wish = wish_mark(&export);
	return make(order, source,
		    ARGV("clone", order->request.snapshot, clone->name,
			 read_only ? "ro" : "rw", wish,
			 read_only ? cloner : NULL));
}

static int ceph_copy(const struct order *order, const struct zvol *source,
		     const struct zvol *copy,
		     const struct export_config *export)
{
	char *wish __autofree = wish_mark(export);

	return make(order, source,
		    ARGV("copy", order->request.snapshot, copy->name, wish));
}

static int ceph_flatten(const struct zvol *zvol)
{
	return change(zvol, ARGV("flatten"));
}

const struct steps ceph_steps = {
	.create = ceph_create,
	.resize = ceph_resize,
	.rename = ceph_rename,
	.remove = ceph_remove,
	.snapshot = ceph_snapshot,
	.remove_snapshot = ceph_remove_snapshot,
	.rollback = ceph_rollback,
	.clone = ceph_clone,
	.copy = ceph_copy,
	.flatten = ceph_flatten,
};
