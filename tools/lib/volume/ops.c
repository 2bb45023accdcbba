// SPDX-License-Identifier: GPL-2.0
/* The operations that make, remove and rename volumes. */
#include "lib/volume/size.h"
#include "lib/volume/steps.h"

/* By this property a rename that is run again knows that it is done. */
#define OLD_NAME "rbdma:old-name"

static int create_zvol(const struct zvol *zvol, const struct order *order)
{
	const struct volume_options options = volume_options_or(
		&order->request.options, &zvol->pool->defaults);
	struct export_config export = { .allow = zvol->pool->allow };

	volume_options_apply(&options, &export);
	return pool_check_options(zvol->pool, &options) ?:
		       steps_of(zvol)->create(order, zvol, &options, &export);
}

/* Provisioning is left out, since it changes by itself. */
static int check_options(const struct zvol *zvol, const struct order *order)
{
	const struct export_config *export =
		volume_own_export(order, zvol->name);
	const struct volume_options *options = &order->request.options;
	struct export_config wanted;

	for (int i = VOLUME_VOLBLOCKSIZE; i <= VOLUME_COMPRESSION; i++)
		if (volume_option(options, i) &&
		    !volume_option_is(options, i,
				      row_text(zvol->row,
					       volume_option_keys[i])))
			return fail(EEXIST, "volume %s exists, with another %s",
				    zvol->name, volume_option_keys[i]);
	if (!export)
		return 0;
	wanted = *export;
	volume_options_apply(options, &wanted);
	if (export_settings_equal(export, &wanted))
		return 0;
	return fail(EEXIST, "volume %s exists, with other settings",
		    zvol->name);
}

int op_create(struct order *order)
{
	const struct request *request = &order->request;
	DECLARE_ZVOL(zvol);
	int err = zvol_find(&zvol, order, request->name);

	if (err)
		return err;
	if (!zvol.row)
		err = zvol_choose_pool(&zvol, order) ?:
						       create_zvol(&zvol, order);
	else if (!size_fits(zvol.row, request->size) ||
		 row_get(zvol.row, "origin"))
		err = fail(EEXIST,
			   "volume %s exists, with another size or as a clone",
			   zvol.name);
	else
		err = volume_check_same(order, &zvol) ?:
			      check_options(&zvol, order);
	return err ?: volume_export(order, &zvol);
}

static int remove_snapshot(const struct order *order, const struct zvol *zvol)
{
	const char *name = order->request.snapshot;
	int err = guard_owner(order, zvol, name) ?:
			  guard_snapshot(zvol, zvol_snapshot(zvol, name));

	return err ?: steps_of(zvol)->remove_snapshot(order, zvol);
}

/* The snapshots that a recursive task on the server takes of a view hold nothing. */
static int remove_zvol(const struct order *order, struct zvol *zvol)
{
	const struct request *request = &order->request;
	bool view = zvol_is_view(zvol), force = request->force || view;
	int err = 0;

	if (!view || !mark_is(zvol->dataset, CLONER_MARK, request->host))
		err = guard_right(order, zvol);
	if (!err)
		err = guard_protection(zvol) ?:
					       guard_snapshots(zvol, NULL, force);
	if (!err)
		err = volume_hold(order, zvol);
	if (err)
		return err;
	err = steps_of(zvol)->remove(zvol, force);
	if (!err) {
		json_object_put(zvol->row);
		zvol->row = NULL;
	}
	return volume_release(order, zvol, err);
}

/* An export may have outlived its zvol. */
static bool has_any_left(const struct order *order, const struct zvol *zvol)
{
	const struct request *request = &order->request;

	if (*request->snapshot)
		return zvol->row && zvol_snapshot(zvol, request->snapshot);
	return zvol->row || volume_own_export(order, request->name);
}

int op_remove(struct order *order)
{
	const struct request *request = &order->request;
	DECLARE_ZVOL(zvol);
	int err = zvol_find(&zvol, order, request->name);

	if (err)
		return err;
	/* Nothing is left to remove. The host decides whether that is an error. */
	if (!has_any_left(order, &zvol)) {
		row_bool(rows_add(order->rows), "missing", true);
		return 0;
	}
	if (!zvol.row)
		return volume_unexport(order, request->name);
	err = volume_check_same(order, &zvol);
	if (err)
		return err;
	return *request->snapshot ? remove_snapshot(order, &zvol) :
				    remove_zvol(order, &zvol);
}

/* The export keeps its id and its settings, since those go with the zvol. */
static int rename_zvol(const struct order *order, const struct zvol *old,
		       struct zvol *next)
{
	int err;

	if (next->row || config_export(&order->config, order->request.target))
		return fail(EEXIST, "the name %s is taken",
			    order->request.target);
	zvol_name(next, old->pool, order->request.target);
	err = volume_check_same(order, old) ?: volume_hold(order, old);
	if (err)
		return err;
	err = driver_of(old->dataset)->set_mark(old->dataset, OLD_NAME, old->name, 0) ?:
		      steps_of(old)->rename(old, next);
	next->row = json_object_get(old->row);
	return volume_release(order, err ? old : next, err);
}

int op_rename(struct order *order)
{
	const struct request *request = &order->request;
	DECLARE_ZVOL(next);
	DECLARE_ZVOL(old);
	int err = zvol_find(&old, order, request->name) ?:
			  zvol_find(&next, order, request->target);

	if (err || old.row)
		return err ?: rename_zvol(order, &old, &next);
	if (!next.row || !mark_is(next.dataset, OLD_NAME, request->name))
		return fail(ENOENT, "there is no volume %s", request->name);
	return volume_export(order, &next);
}
