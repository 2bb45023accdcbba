// SPDX-License-Identifier: GPL-2.0
/* The checks that keep an operation from destroying what it should not. */
#include "lib/base/device.h"
#include "lib/volume/order.h"

/* ZFS rewrites a block or two of its own in a new clone. */
#define UNWRITTEN_BYTES 65536

int guard_right(const struct order *order, const struct zvol *zvol)
{
	if (zvol->right == RIGHT_CHANGE)
		return 0;
	error_set("read-only access does not let %s do that to %s",
		  order->request.host, zvol->name);
	error_hint(
		"It may take snapshots, and send, remove and 'clone --ro' those that it has taken.");
	return -EACCES;
}

int guard_owner(const struct order *order, const struct zvol *zvol,
		const char *snapshot)
{
	const char *owner = row_text(zvol_snapshot(zvol, snapshot), "owner");

	return streq(owner, order->request.host) ? 0 : guard_right(order, zvol);
}

int guard_protection(const struct zvol *zvol)
{
	if (!row_is(zvol->row, "protected"))
		return 0;
	error_set("%s is protected", zvol->name);
	error_hint("Lift that with 'rbdma volume unprotect'.");
	return -EACCES;
}

int guard_snapshot(const struct zvol *zvol, struct json_object *snapshot)
{
	const char *name = row_text(snapshot, "name");

	if (row_is(snapshot, "cloned")) {
		error_set("%s@%s has clones", zvol->name, name);
		error_hint(
			"Remove them, or run 'rbdma volume flatten' on each.");
		return -EBUSY;
	}
	if (row_is(snapshot, "held")) {
		error_set("a program on the server holds %s@%s", zvol->name,
			  name);
		if (is_on_ceph(zvol->dataset))
			error_hint("See 'rbd snap unprotect' there.");
		else
			error_hint("See 'zfs holds %s@%s' there.",
				   zvol->dataset, name);
		return -EBUSY;
	}
	return 0;
}

int guard_snapshots(const struct zvol *zvol, const char *first, bool force)
{
	struct json_object *snapshot;
	bool doomed = !first;

	for_each_row(snapshot, row_get(zvol->row, "snapshots")) {
		const char *name = row_text(snapshot, "name");

		if (doomed && guard_snapshot(zvol, snapshot))
			return -EBUSY;
		if (doomed && !force) {
			error_set("that would destroy the snapshot %s@%s",
				  zvol->name, name);
			error_hint("Remove it first, or use --force.");
			return -EBUSY;
		}
		doomed = doomed || streq(name, first);
	}
	return 0;
}

bool zvol_is_view(const struct zvol *zvol)
{
	char *key __autofree = format("written@%s/%s", zvol->pool->dataset,
				      row_text(zvol->row, "origin"));
	char *written __autofree = NULL;

	if (!row_is(zvol->row, "read_only") || !row_get(zvol->row, "origin") ||
	    mark_is(zvol->dataset, CLONER_MARK, "-"))
		return false;
	/* Only ZFS can tell, and none but the admin could have written to it. */
	if (!dataset_is_zfs(zvol->dataset))
		return true;
	written = dataset_property(zvol->dataset, key);
	return written && strtoull(written, NULL, 10) < UNWRITTEN_BYTES;
}
