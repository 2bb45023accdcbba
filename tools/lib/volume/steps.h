/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The steps with which the operations change a pool, on ZFS, LVM or Ceph. The operation
 * has made all checks before, and sees to the export. Each step takes the name of
 * its snapshot from the request.
 */
#ifndef RBDMA_LIB_STEPS_H
#define RBDMA_LIB_STEPS_H

#include "lib/volume/order.h"

/* One pool that is slow must not keep the volumes of the others paused. */
#define SNAPSHOT_PAUSE_MS 30000

struct steps {
	/* @export has the volume's settings, but for its exact size. */
	int (*create)(const struct order *order, const struct zvol *zvol,
		      const struct volume_options *options,
		      struct export_config *export);
	int (*resize)(const struct order *order, const struct zvol *zvol);
	int (*rename)(const struct zvol *old, const struct zvol *next);
	int (*remove)(const struct zvol *zvol, bool with_snapshots);
	/*
	 * Takes them at one moment, which needs them all in one zpool. If
	 * others are @paused meanwhile, it takes no time to make room.
	 */
	int (*snapshot)(const struct order *order,
			const struct zvol *const *zvols, size_t count,
			bool paused);
	/* Returns 1 if the volume is as in the snapshot, and else 0. NULL if none can tell. */
	int (*is_unchanged)(const struct order *order, const struct zvol *zvol);
	int (*remove_snapshot)(const struct order *order,
			       const struct zvol *zvol);
	int (*rollback)(const struct order *order, const struct zvol *zvol);
	int (*clone)(const struct order *order, const struct zvol *source,
		     const struct zvol *clone);
	/* These two are NULL where they take a stream, as in copy.c and move.c. */
	int (*copy)(const struct order *order, const struct zvol *source,
		    const struct zvol *copy,
		    const struct export_config *export);
	int (*flatten)(const struct zvol *zvol);
};

extern const struct steps zfs_steps, lvm_steps, ceph_steps;

static inline const struct steps *steps_of(const struct zvol *zvol)
{
	if (is_on_ceph(zvol->dataset))
		return &ceph_steps;
	return dataset_is_lvm(zvol->dataset) ? &lvm_steps : &zfs_steps;
}

#endif /* RBDMA_LIB_STEPS_H */
