/* SPDX-License-Identifier: GPL-2.0 */
/* Backing devices: what they are, what to call them, and who holds them. */
#ifndef RBDMA_LIB_DEVICE_H
#define RBDMA_LIB_DEVICE_H

#include <sys/types.h>

#include "lib/base/value.h"

/* The identity of a zvol is this, and its guid. */
#define ZVOL_IDENTITY "zvol:"

/*
 * An open block device. As long as it is open, its number cannot pass to
 * another device.
 */
struct device {
	int fd;
	dev_t number;
	uint64_t size;
	uint32_t block_size;
	int read_only;
	char *identity; /* empty if it has none */
};

#define DECLARE_DEVICE(name) \
	struct device name __cleanup(device_close) = { .fd = -1 }

/* In this file, a @path may also be the name of an RBD image that is mapped. */
int device_open(struct device *device, const char *path);
/* Returns 0 if there is no block device at @path. It opens nothing. */
dev_t device_number_at(const char *path);
/*
 * Opens the device that has @identity, or any if that is empty. It has to be at
 * @path, except that a loop device may have got another number.
 */
int device_open_known(struct device *device, const char *path,
		      const char *identity);
/* Adds the likely cause to the error of an open. It may run a program. */
void device_explain_absence(const char *path);
/* Returns another read-only descriptor, as open() does. */
int device_reopen(const struct device *device, int flags);
void device_close(struct device *device);
/*
 * Returns @path made absolute, or a stable link if @path is a name like
 * /dev/sdb.
 */
char *device_stable_path(const struct device *device, const char *path);
/* Fails with EBUSY if it cannot be opened exclusively, and says who has it. */
int device_check_free(const struct device *device, const char *path);

/* Returns the name of a zvol's dataset, or NULL for any other device. */
char *device_dataset(const struct device *device);
char *zvol_dataset(dev_t number);
char *dataset_property(const char *dataset, const char *name);
/* These two are false if ZFS cannot say. */
bool dataset_has(const char *dataset, const char *name, const char *value);
bool dataset_exists(const char *dataset);
/* Fails with ENOKEY if the dataset is encrypted, and its key is not loaded. */
int dataset_check_unlocked(const char *dataset);

/* Returns the device's directory in sysfs. */
struct text device_dir(dev_t number);
/* Returns the first line of a file in that directory, or NULL. */
char *device_attribute(dev_t number, const char *name);
/* Reads a file such as /sys/block/sda/dev. Returns 0 if it cannot. */
dev_t device_number_in(const char *path);
/* Returns the whole disk if @number is a partition, and otherwise @number. */
dev_t device_disk(dev_t number);
/* Returns the kernel's name for the device, as a path in /dev. */
char *device_node(dev_t number);
/* Whether the kernel's name for the device starts with @driver. */
bool device_is(dev_t number, const char *driver);

#endif /* RBDMA_LIB_DEVICE_H */
