// SPDX-License-Identifier: GPL-2.0
#include "lib/volume/dataset.h"
#include "lib/config/record.h"
#include "lib/volume/reservation.h"
#include "lib/volume/zfs.h"

/* More than an empty zvol takes, even with a partition table on it. */
#define FILLED_BYTES (UINT64_C(256) << 10)

/* A record that is missing or corrupt may hide a writer that is still at work. */
static bool writer_has_left(const struct server_config *config,
			    const char *dataset, uint64_t guid)
{
	const struct export_config *export = zvol_export(config, dataset, guid);
	struct record record;

	return export && !record_load(&export->id, &record) && !record.lost &&
	       !record.count;
}

/*
 * ZFS has been asked before the record is read. If a volume had data then, and
 * has no writer now, the host that wrote the data has finished. In the other order
 * a host could come in between, and lose the reservation in the middle of its copy.
 */
int reservations_end(const struct server_config *config,
		     const struct listing *listing)
{
	int err = 0;

	for (size_t i = 0; i < listing->count; i++) {
		const struct zvol_info *zvol = &listing->zvol[i];
		int own = 0;

		if (zvol->reserved && zvol->bytes >= FILLED_BYTES &&
		    writer_has_left(config, zvol->dataset, zvol->guid))
			own = reservation_end(zvol->dataset);
		/* A command may have removed or renamed it since the listing. */
		if (own && own != -ENOENT)
			err = own;
	}
	return err;
}

int reservation_end(const char *dataset)
{
	static const char unmark[] = RESERVATION_MARK "=off";
	DECLARE_PROGRAM(zfs);

	return zfs_read(&zfs, ARGV("zfs", "set", "refreservation=none", unmark,
				   dataset));
}
