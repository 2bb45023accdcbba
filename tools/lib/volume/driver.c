// SPDX-License-Identifier: GPL-2.0
#include "lib/volume/driver.h"

const struct driver *driver_of(const char *dataset)
{
	if (is_on_ceph(dataset))
		return &ceph_driver;
	return dataset_is_lvm(dataset) ? &lvm_driver : &zfs_driver;
}

int listing_take(struct listing *listing, const char *dataset,
		 const struct words *names, uint32_t timeout_ms)
{
	const struct driver *driver = driver_of(dataset);

	return driver->check(dataset) ?:
		       driver->list(listing, dataset, names, timeout_ms);
}

int pool_space(const struct pool *pool, uint32_t timeout_ms,
	       struct pool_space *space)
{
	const struct driver *driver = driver_of(pool->dataset);
	int err;

	*space = (struct pool_space){};
	err = driver->check(pool->dataset) ?:
		      driver->space(pool, timeout_ms, space);
	if (err)
		error_prefix("pool %s", pool->name);
	return err;
}

bool mark_is(const char *dataset, const char *key, const char *value)
{
	char *actual __autofree = driver_of(dataset)->get_mark(dataset, key);

	return actual && streq(actual, value);
}

int pool_need_zfs(const struct pool *pool, const char *what)
{
	if (dataset_is_zfs(pool->dataset))
		return 0;
	return fail(EOPNOTSUPP, "pool %s is on %s, which cannot %s", pool->name,
		    driver_of(pool->dataset)->name, what);
}

int pool_check_options(const struct pool *pool,
		       const struct volume_options *options)
{
	if (volume_option(options, VOLUME_VOLBLOCKSIZE))
		return pool_need_zfs(pool, "give a volume a volblocksize");
	if (volume_option(options, VOLUME_COMPRESSION) &&
	    !volume_option_is(options, VOLUME_COMPRESSION, "off"))
		return pool_need_zfs(pool, "compress");
	if (volume_option_is(options, VOLUME_PROVISIONING, "thick"))
		return pool_need_zfs(pool, "make a volume thick");
	return 0;
}
