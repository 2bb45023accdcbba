// SPDX-License-Identifier: GPL-2.0
/* Makes a volume that has another's contents, and shares nothing with it. */
#include "lib/base/device.h"
#include "lib/volume/property.h"
#include "lib/volume/scratch.h"
#include "lib/volume/steps.h"
#include "lib/volume/transfer.h"
#include "lib/volume/zfs.h"

/* A stream brings its snapshot along, which the copy is not to have. */
static int copy_snapshot(const struct zvol *source, const char *snapshot,
			 const struct zvol *copy,
			 const struct volume_options *options)
{
	char *all __autofree = format("%s" COPY_SUFFIX "@%%", copy->dataset);
	DECLARE_WORDS(receive);
	DECLARE_WORDS(send);
	int64_t result;

	words_split(&send, "zfs send -L", " ");
	words_addf(&send, "%s@%s", source->dataset, snapshot);
	arrival_command(&receive, copy, options);
	result = transfer_run(&send, &receive, transfer_estimate(&send));
	return result < 0 ? (int)result : zfs_run(ARGV("zfs", "destroy", all));
}

static int copy_present(const struct order *order, const struct zvol *source,
			const struct zvol *copy,
			const struct volume_options *options)
{
	struct text snapshot;
	struct error cause;
	int err = volume_await_replay(order, source) ?:
			  scratch_mark(source->dataset, NULL, NULL);

	if (err)
		return err;
	err = scratch_snapshot(source->dataset, &snapshot) ?:
		      copy_snapshot(source, snapshot.s, copy, options);
	error_save(&cause);
	/* What this cannot remove, the next sync does. */
	scratch_undo(source->dataset);
	error_restore(&cause);
	return err;
}

static int name_copy(struct zvol *copy, const struct order *order,
		     const struct zvol *source)
{
	const char *name = order->request.target;
	const struct pool *pool;
	int err = order_destination(order, source->pool, &pool);

	if (err)
		return err;
	zvol_name(copy, pool, name);
	if (!config_export(&order->config, name) &&
	    !dataset_exists(copy->dataset))
		return pool == source->pool && steps_of(source)->copy ?
			       pool_check_options(pool,
						  &order->request.options) :
			       transfer_check(source, pool, false);
	error_set("the name %s is taken", name);
	error_hint("If an earlier copy has made that volume, it is complete.");
	return -EEXIST;
}

int op_copy(struct order *order)
{
	const struct request *request = &order->request;
	struct volume_options options;
	DECLARE_SETTINGS(export);
	DECLARE_ZVOL(source);
	DECLARE_ZVOL(copy);
	int err = *request->snapshot ? zvol_need_snapshot(&source, order) :
				       zvol_need(&source, order, request->name);

	if (!err && (volume_option(&request->options, VOLUME_VOLBLOCKSIZE) ||
		     volume_option(&request->options, VOLUME_BLOCK_SIZE)))
		err = fail(EINVAL, "a copy has the block sizes of its source");
	if (!err)
		err = name_copy(&copy, order, &source);
	if (err)
		return err;
	options = volume_options_or(&request->options, &copy.pool->defaults);
	volume_options_apply(&copy.pool->defaults, &export);
	export.block_size = 0;
	settings_inherit(&export, order, &source);
	volume_options_apply(&request->options, &export);
	if (steps_of(&source)->copy)
		return steps_of(&source)->copy(order, &source, &copy, &export) ?:
			       volume_export(order, &copy);
	order_share_claims(order, true);
	err = *request->snapshot ?
		      copy_snapshot(&source, request->snapshot, &copy,
				    &options) :
		      copy_present(order, &source, &copy, &options);
	return arrival_finish(order, &copy, &options, &export, err);
}
