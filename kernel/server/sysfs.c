// SPDX-License-Identifier: GPL-2.0
/*
 * Each export's counters, in /sys/class/rbdma_export/NAME. They are read with
 * no lock, since removing the export waits for readers while it holds
 * rbdma_server_lock.
 */
#include <linux/device.h>

#include "export.h"
#include "sysfs.h"

static ssize_t rbdma_counter_show(struct device *dev,
				  struct device_attribute *attr, char *buf)
{
	struct dev_ext_attribute *ext = container_of(attr, typeof(*ext), attr);
	struct rbdma_export *export = dev_get_drvdata(dev);
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += per_cpu_ptr(export->workers, cpu)
			       ->counters[(long)ext->var];
	return sysfs_emit(buf, "%llu\n", sum);
}

#define RBDMA_COUNTER(_name, index)                            \
	static struct dev_ext_attribute dev_attr_##_name = {   \
		__ATTR(_name, 0444, rbdma_counter_show, NULL), \
		(void *)(index),                               \
	}

RBDMA_COUNTER(reads, RBDMA_EXPORT_READS);
RBDMA_COUNTER(read_bytes, RBDMA_EXPORT_READ_BYTES);
RBDMA_COUNTER(writes, RBDMA_EXPORT_WRITES);
RBDMA_COUNTER(write_bytes, RBDMA_EXPORT_WRITE_BYTES);
RBDMA_COUNTER(flushes, RBDMA_EXPORT_FLUSHES);
RBDMA_COUNTER(discards, RBDMA_EXPORT_DISCARDS);
RBDMA_COUNTER(write_zeroes, RBDMA_EXPORT_WRITE_ZEROES);
RBDMA_COUNTER(errors, RBDMA_EXPORT_ERRORS);
RBDMA_COUNTER(throttled, RBDMA_EXPORT_THROTTLED);

static struct attribute *rbdma_export_attrs[] = {
	&dev_attr_reads.attr.attr,	  &dev_attr_read_bytes.attr.attr,
	&dev_attr_writes.attr.attr,	  &dev_attr_write_bytes.attr.attr,
	&dev_attr_flushes.attr.attr,	  &dev_attr_discards.attr.attr,
	&dev_attr_write_zeroes.attr.attr, &dev_attr_errors.attr.attr,
	&dev_attr_throttled.attr.attr,	  NULL,
};
ATTRIBUTE_GROUPS(rbdma_export);

static struct class rbdma_export_class = {
	.name = "rbdma_export",
	.dev_groups = rbdma_export_groups,
};

int rbdma_server_sysfs_add(struct rbdma_export *export)
{
	export->sysfs = device_create(&rbdma_export_class, NULL, 0, export,
				      "%s", export->name);
	return PTR_ERR_OR_ZERO(export->sysfs);
}

void rbdma_server_sysfs_del(struct rbdma_export *export)
{
	device_unregister(export->sysfs);
}

int rbdma_server_sysfs_init(void)
{
	return class_register(&rbdma_export_class);
}

void rbdma_server_sysfs_exit(void)
{
	class_unregister(&rbdma_export_class);
}
