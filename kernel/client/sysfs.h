/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_SYSFS_H
#define RBDMA_CLIENT_SYSFS_H

#include <linux/device.h>

struct rbdma_path;

/* The attribute of a counter holds the counter's offset within @type. */
#define RBDMA_COUNTER(_name, _show, type)                           \
	static struct dev_ext_attribute dev_attr_##_name = {        \
		.attr = { .attr = { .name = #_name, .mode = 0444 }, \
			  .show = _show },                          \
		.var = (void *)offsetof(type, _name),               \
	}

static inline u64 rbdma_counter(struct device_attribute *attr,
				const void *stats)
{
	struct dev_ext_attribute *ext = container_of(attr, typeof(*ext), attr);

	return *(const u64 *)(stats + (size_t)ext->var);
}

/* sysfs_disk.c */
extern const struct attribute_group *rbdma_disk_groups[];

/* sysfs.c */
int rbdma_sysfs_init(void);
void rbdma_sysfs_exit(void);
int rbdma_sysfs_add_path(struct rbdma_path *path);
void rbdma_sysfs_del_path(struct rbdma_path *path);

#endif
