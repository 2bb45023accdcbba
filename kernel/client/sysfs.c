// SPDX-License-Identifier: GPL-2.0
/* /sys/block/rbdmaN/rbdma/ and /sys/class/rbdma_path/SERVER:N/. */
#include <linux/device.h>

#include "connection.h"
#include "disk.h"
#include "sysfs.h"

/* A counter's attribute holds its offset in the struct of statistics. */
#define RBDMA_COUNTER(_name, _show, type)                           \
	static struct dev_ext_attribute dev_attr_##_name = {        \
		.attr = { .attr = { .name = #_name, .mode = 0444 }, \
			  .show = _show },                          \
		.var = (void *)offsetof(type, _name),               \
	}

static u64 rbdma_counter(struct device_attribute *attr, const void *stats)
{
	struct dev_ext_attribute *ext = container_of(attr, typeof(*ext), attr);

	return *(const u64 *)(stats + (size_t)ext->var);
}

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
RBDMA_DISK_VALUE(export, "%s\n", disk->export);
RBDMA_DISK_VALUE(uuid, "%pUb\n", disk->attach_rsp.export_id);
RBDMA_DISK_VALUE(host_use, "%d\n", disk->host_use);
RBDMA_DISK_VALUE(state, "%s\n", rbdma_disk_states[READ_ONCE(disk->state)]);
RBDMA_DISK_VALUE(log_bytes, "%ld\n", atomic_long_read(&disk->replay.memory));
RBDMA_DISK_VALUE(unflushed_bytes, "%llu\n", rbdma_replay_unflushed(disk));

static ssize_t inline_size_show(struct device *dev,
				struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n",
			  READ_ONCE(rbdma_sysfs_disk(dev)->inline_size));
}

static ssize_t inline_size_store(struct device *dev,
				 struct device_attribute *attr, const char *buf,
				 size_t count)
{
	u32 size;

	if (kstrtou32(buf, 0, &size) || size > RBDMA_MAX_INLINE)
		return -EINVAL;
	WRITE_ONCE(rbdma_sysfs_disk(dev)->inline_size, size);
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

	for (i = 0; i < disk->nr_tables; i++)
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

static ssize_t rbdma_path_counter_show(struct device *dev,
				       struct device_attribute *attr, char *buf)
{
	struct rbdma_path *path = dev_get_drvdata(dev);
	u64 sum = 0;
	int i;

	for (i = 0; i < RBDMA_MAX_PATH_QUEUES; i++)
		sum += rbdma_counter(attr, &path->queues[i].base.stats);
	return sysfs_emit(buf, "%llu\n", sum);
}

#define RBDMA_PATH_COUNTER(_name) \
	RBDMA_COUNTER(_name, rbdma_path_counter_show, struct rbdma_queue_stats)

RBDMA_PATH_COUNTER(frames_sent);
RBDMA_PATH_COUNTER(records_sent);
RBDMA_PATH_COUNTER(bytes_sent);
RBDMA_PATH_COUNTER(frames_received);
RBDMA_PATH_COUNTER(records_received);
RBDMA_PATH_COUNTER(bytes_received);
RBDMA_PATH_COUNTER(work_requests);
RBDMA_PATH_COUNTER(doorbells);

static ssize_t connects_show(struct device *dev, struct device_attribute *attr,
			     char *buf)
{
	struct rbdma_path *path = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%llu\n", path->connects);
}
static DEVICE_ATTR_RO(connects);

static ssize_t address_show(struct device *dev, struct device_attribute *attr,
			    char *buf)
{
	struct rbdma_path *path = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%pISpc\n", &path->dst);
}
static DEVICE_ATTR_RO(address);

static struct attribute *rbdma_path_attrs[] = {
	&dev_attr_address.attr,
	&dev_attr_connects.attr,
	&dev_attr_frames_sent.attr.attr,
	&dev_attr_records_sent.attr.attr,
	&dev_attr_bytes_sent.attr.attr,
	&dev_attr_frames_received.attr.attr,
	&dev_attr_records_received.attr.attr,
	&dev_attr_bytes_received.attr.attr,
	&dev_attr_work_requests.attr.attr,
	&dev_attr_doorbells.attr.attr,
	NULL,
};
ATTRIBUTE_GROUPS(rbdma_path);

static struct class rbdma_path_class = {
	.name = "rbdma_path",
	.dev_groups = rbdma_path_groups,
};

int rbdma_sysfs_add_path(struct rbdma_path *path)
{
	path->sysfs = device_create(&rbdma_path_class, NULL, 0, path, "%s:%u",
				    path->conn->name, path->id);
	return PTR_ERR_OR_ZERO(path->sysfs);
}

void rbdma_sysfs_del_path(struct rbdma_path *path)
{
	if (path->sysfs)
		device_unregister(path->sysfs);
	path->sysfs = NULL;
}

int rbdma_sysfs_init(void)
{
	return class_register(&rbdma_path_class);
}

void rbdma_sysfs_exit(void)
{
	class_unregister(&rbdma_path_class);
}
