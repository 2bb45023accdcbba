// SPDX-License-Identifier: GPL-2.0
/* The attributes in /sys/class/rbdma_path/SERVER:N/. */
#include "connection.h"
#include "extension.h"
#include "sysfs.h"

static ssize_t rbdma_path_counter_show(struct device *dev,
				       struct device_attribute *attr, char *buf)
{
	struct rbdma_path *path = dev_get_drvdata(dev);
	struct rbdma_queue_stats sum;

	spin_lock(&path->lock);
	rbdma_extension_sum_stats(path, &sum);
	spin_unlock(&path->lock);
	rbdma_path_add_stats(path, &sum);
	return sysfs_emit(buf, "%llu\n", rbdma_counter(attr, &sum));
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

	return sysfs_emit(buf, "%pISpc\n", &path->dst.addr);
}
static DEVICE_ATTR_RO(address);

static ssize_t transport_show(struct device *dev, struct device_attribute *attr,
			      char *buf)
{
	struct rbdma_path *path = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%s\n", path->dst.transport->name);
}
static DEVICE_ATTR_RO(transport);

static struct attribute *rbdma_path_attrs[] = {
	&dev_attr_address.attr,
	&dev_attr_transport.attr,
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
