// SPDX-License-Identifier: GPL-2.0
/* The attributes in /sys/block/rbdmaN/rbdma/. */
#include "connection.h"
#include "disk.h"
#include "sysfs.h"

static struct rbdma_disk *rbdma_sysfs_disk(struct device *dev)
{
	return dev_to_disk(dev)->private_data;
}

#define RBDMA_DISK_VALUE(_name, format, value)                                \
	static ssize_t _name##_show(struct device *dev,                       \
				    struct device_attribute *attr, char *buf) \
	{                                                                     \
		struct rbdma_disk *disk = rbdma_sysfs_disk(dev);              \
		return sysfs_emit(buf, format, value);                        \
	}                                                                     \
	static DEVICE_ATTR_RO(_name)

static const char *const rbdma_disk_states[] = {
	[RBDMA_DISK_ATTACHING] = "attaching",
	[RBDMA_DISK_REPLAYING] = "replaying",
	[RBDMA_DISK_LIVE] = "live",
	[RBDMA_DISK_FAILED] = "failed",
	[RBDMA_DISK_DETACHING] = "detaching",
};

RBDMA_DISK_VALUE(server, "%s\n", disk->conn->name);
RBDMA_DISK_VALUE(export, "%s\n", disk->config.export);
RBDMA_DISK_VALUE(uuid, "%pUb\n", disk->io.attach_rsp.export_id);
RBDMA_DISK_VALUE(host_use, "%d\n", disk->config.host_use);
RBDMA_DISK_VALUE(state, "%s\n", rbdma_disk_states[READ_ONCE(disk->io.state)]);
RBDMA_DISK_VALUE(log_bytes, "%ld\n", atomic_long_read(&disk->replay.memory));
RBDMA_DISK_VALUE(unflushed_bytes, "%llu\n", rbdma_replay_unflushed(disk));

static ssize_t inline_size_show(struct device *dev,
				struct device_attribute *attr, char *buf)
{
	return sysfs_emit(
		buf, "%u\n",
		READ_ONCE(rbdma_sysfs_disk(dev)->settings.inline_size));
}

static ssize_t inline_size_store(struct device *dev,
				 struct device_attribute *attr, const char *buf,
				 size_t count)
{
	u32 size;

	if (kstrtou32(buf, 0, &size) || size > RBDMA_MAX_INLINE)
		return -EINVAL;
	WRITE_ONCE(rbdma_sysfs_disk(dev)->settings.inline_size, size);
	return count;
}
static DEVICE_ATTR_RW(inline_size);

static ssize_t rbdma_disk_counter_show(struct device *dev,
				       struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%llu\n",
			  rbdma_counter(attr, &rbdma_sysfs_disk(dev)->stats));
}

#define RBDMA_DISK_COUNTER(_name) \
	RBDMA_COUNTER(_name, rbdma_disk_counter_show, struct rbdma_disk_stats)

RBDMA_DISK_COUNTER(retries);
RBDMA_DISK_COUNTER(attaches);
RBDMA_DISK_COUNTER(replayed_writes);
RBDMA_DISK_COUNTER(replayed_bytes);
RBDMA_DISK_COUNTER(unlogged_writes);
RBDMA_DISK_COUNTER(background_flushes);

static ssize_t rbdma_tag_table_counter_show(struct device *dev,
					    struct device_attribute *attr,
					    char *buf)
{
	struct rbdma_disk *disk = rbdma_sysfs_disk(dev);
	unsigned int i;
	u64 sum = 0;

	for (i = 0; i < disk->config.nr_tables; i++)
		sum += rbdma_counter(attr, &disk->tables[i].stats);
	return sysfs_emit(buf, "%llu\n", sum);
}

RBDMA_COUNTER(inline_requests, rbdma_tag_table_counter_show,
	      struct rbdma_tag_table_stats);
RBDMA_COUNTER(rdma_requests, rbdma_tag_table_counter_show,
	      struct rbdma_tag_table_stats);

static struct attribute *rbdma_disk_attrs[] = {
	&dev_attr_server.attr,
	&dev_attr_export.attr,
	&dev_attr_uuid.attr,
	&dev_attr_host_use.attr,
	&dev_attr_state.attr,
	&dev_attr_log_bytes.attr,
	&dev_attr_unflushed_bytes.attr,
	&dev_attr_inline_size.attr,
	&dev_attr_inline_requests.attr.attr,
	&dev_attr_rdma_requests.attr.attr,
	&dev_attr_retries.attr.attr,
	&dev_attr_attaches.attr.attr,
	&dev_attr_replayed_writes.attr.attr,
	&dev_attr_replayed_bytes.attr.attr,
	&dev_attr_unlogged_writes.attr.attr,
	&dev_attr_background_flushes.attr.attr,
	NULL,
};

static const struct attribute_group rbdma_disk_group = {
	.name = "rbdma",
	.attrs = rbdma_disk_attrs,
};

const struct attribute_group *rbdma_disk_groups[] = { &rbdma_disk_group, NULL };
