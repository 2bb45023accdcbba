/* SPDX-License-Identifier: GPL-2.0 */
/* The names of zvols, and the exports that serve them. No device is opened. */
#ifndef RBDMA_LIB_DATASET_H
#define RBDMA_LIB_DATASET_H

#include "lib/base/device.h"
#include "lib/config/server_config.h"

static inline void text_replace(char **text, const char *value)
{
	char *copy = format("%s", value);

	free(*text);
	*text = copy;
}

/* Returns "vm" for "@parent/vm", or NULL if @dataset is not directly in @parent. */
const char *dataset_child(const char *parent, const char *dataset);
/* Returns a copy of "parent" for "parent/vm". @dataset has to contain a slash. */
char *dataset_parent(const char *dataset);
/* Returns the zvol that the path @device names, or NULL. */
const char *device_zvol(const char *device);
/* These two convert between a volume's dataset and its device. */
const char *device_volume(const char *device);
char *volume_device(const char *dataset);
/* Returns the number that stands for the UUID of a logical volume. */
uint64_t lvm_guid(const char *uuid);
/* Returns the guid in the identity of a whole volume of any driver, or 0. */
uint64_t identity_guid(const char *identity);

/* Whether it serves that zvol, or a partition or a loop device on it. */
bool export_serves(const struct export_config *export, const char *dataset,
		   uint64_t guid);
/* Returns the first export that does, or NULL. */
const struct export_config *zvol_export(const struct server_config *config,
					const char *dataset, uint64_t guid);
/* Whether @export, which may be NULL, is that of a volume in @dataset. */
bool volume_is_in(const struct export_config *export, const char *dataset);
/*
 * For a clone of the snapshot @origin, the export of the nearest ancestor that
 * has one. Returns NULL if none has, or if @origin is ZFS's "-".
 */
const struct export_config *origin_export(const struct server_config *config,
					  const char *origin);

#endif /* RBDMA_LIB_DATASET_H */
