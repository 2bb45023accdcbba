// SPDX-License-Identifier: GPL-2.0
/* The operations that change a volume's size or settings, and not its contents. */
#include "lib/base/device.h"
#include "lib/volume/reservation.h"
#include "lib/volume/size.h"
#include "lib/volume/steps.h"
#include "lib/volume/zfs.h"

static int set_property(const struct order *order, const struct zvol *zvol,
			const char *key, const char *value)
{
	char *assignment __autofree = format("%s=%s", key, value);

	return run_with_room(order, zvol->pool,
			     ARGV("zfs", "set", assignment, zvol->dataset));
}

int op_resize(struct order *order)
{
	DECLARE_ZVOL(zvol);
	int err = zvol_need(&zvol, order, order->request.name);

	if (err || size_fits(zvol.row, order->request.size))
		return err ?: dataset_check_unlocked(zvol.dataset);
	if (order->request.size < row_u64(zvol.row, "size"))
		return fail(EINVAL, "%s has %s, and cannot shrink", zvol.name,
			    bytes_text(row_u64(zvol.row, "size")).s);
	return steps_of(&zvol)->resize(order, &zvol);
}

int op_thin(struct order *order)
{
	DECLARE_ZVOL(zvol);
	int err = zvol_need(&zvol, order, order->request.name);

	if (err || streq(row_text(zvol.row, "provisioning"), "thin"))
		return err;
	return reservation_end(zvol.dataset);
}

/* The mark goes first, or rbdmad might end the new reservation. */
static int make_thick(const struct order *order, const struct zvol *zvol)
{
	int err = set_property(order, zvol, RESERVATION_MARK, "off") ?:
			  set_property(order, zvol, "refreservation", "auto");

	if (err != -ENOSPC)
		return err;
	return explain_no_room(zvol, row_u64(zvol->row, "size"),
			       "leave it thin");
}

static int check_changeable(const struct volume_options *options)
{
	if (volume_option(options, VOLUME_VOLBLOCKSIZE) ||
	    volume_option(options, VOLUME_BLOCK_SIZE))
		return fail(
			EINVAL,
			"a volume keeps the block sizes that it was made with");
	if (volume_option_is(options, VOLUME_PROVISIONING, "auto"))
		return fail(EINVAL,
			    "only a new volume can have the provisioning auto");
	return 0;
}

int op_set(struct order *order)
{
	const struct volume_options *options = &order->request.options;
	const char *compression = volume_option(options, VOLUME_COMPRESSION);
	DECLARE_ZVOL(zvol);
	int err = check_changeable(options) ?:
			  zvol_need(&zvol, order, order->request.name);

	if (!err)
		err = pool_check_options(zvol.pool, options) ?:
			      volume_configure(order, &zvol, options);
	/* What is left to set, a volume on LVM or Ceph has anyway. */
	if (err || !dataset_is_zfs(zvol.dataset))
		return err;
	if (compression)
		err = set_property(order, &zvol, "compression", compression);
	if (!err && volume_option_is(options, VOLUME_PROVISIONING, "thin"))
		err = reservation_end(zvol.dataset);
	if (!err && volume_option_is(options, VOLUME_PROVISIONING, "thick"))
		err = make_thick(order, &zvol);
	return err;
}

/* "off" is set too, since the pool's dataset may pass "on" to all its zvols. */
static int set_protection(const struct order *order, const char *value)
{
	DECLARE_ZVOL(zvol);

	return zvol_need(&zvol, order, order->request.name) ?:
		       driver_of(zvol.dataset)
			       ->set_mark(zvol.dataset, PROTECTION_MARK, value,
					  0);
}

int op_protect(struct order *order)
{
	return set_protection(order, "on");
}

int op_unprotect(struct order *order)
{
	return set_protection(order, "off");
}
