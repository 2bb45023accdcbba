// SPDX-License-Identifier: GPL-2.0
#include <fnmatch.h>
#include <sys/stat.h>

#include "lib/base/rbd.h"
#include "lib/volume/dataset.h"
#include "lib/volume/driver.h"

/* The UUIDs of the volume group and of the logical volume follow this. */
#define LVM_IDENTITY "dm:LVM-"
#define LVM_UUID_LENGTH 32

const char *dataset_child(const char *parent, const char *dataset)
{
	const char *rest =
		starts_with(dataset, parent) ? dataset + strlen(parent) : "";

	return *rest == '/' && !strchr(rest + 1, '/') ? rest + 1 : NULL;
}

char *dataset_parent(const char *dataset)
{
	return format("%.*s", (int)(strrchr(dataset, '/') - dataset), dataset);
}

const char *device_zvol(const char *device)
{
	return starts_with(device, ZVOL_DIR) ? device + strlen(ZVOL_DIR) : NULL;
}

const char *device_volume(const char *device)
{
	return device_zvol(device) ?: device;
}

char *volume_device(const char *dataset)
{
	return format("%s%s", dataset_is_zfs(dataset) ? ZVOL_DIR : "", dataset);
}

/* LVM prints a UUID with dashes, and gives it to the device mapper without. */
uint64_t lvm_guid(const char *uuid)
{
	char signs[LVM_UUID_LENGTH] = "";
	size_t half = sizeof(signs) / 2;

	for (size_t i = 0; *uuid && i < sizeof(signs); uuid++)
		if (*uuid != '-')
			signs[i++] = *uuid;
	return (uint64_t)checksum(signs, half) << 32 |
	       checksum(signs + half, half);
}

uint64_t identity_guid(const char *identity)
{
	size_t before_uuid = strlen(LVM_IDENTITY) + LVM_UUID_LENGTH;
	uint64_t guid;
	char *end;

	if (starts_with(identity, LVM_IDENTITY) &&
	    strlen(identity) == before_uuid + LVM_UUID_LENGTH)
		return lvm_guid(identity + before_uuid);
	if (!starts_with(identity, ZVOL_IDENTITY))
		return rbd_guid(identity);
	guid = strtoull(identity + strlen(ZVOL_IDENTITY), &end, 10);
	return *end ? 0 : guid;
}

static bool is_partition(const char *suffix)
{
	return !fnmatch("-part+([0-9])", suffix, FNM_EXTMATCH);
}

/* The admin may have named it by any path, or have put a loop device on it. */
static bool serves_lv(const struct export_config *export, const char *path,
		      uint64_t guid)
{
	const char *identity = strstr(export->identity, LVM_IDENTITY);
	struct stat theirs, ours;

	if (identity)
		return lvm_guid(identity +
				strnlen(identity, strlen(LVM_IDENTITY) +
							  LVM_UUID_LENGTH)) ==
		       guid;
	return !stat(export->device, &theirs) && !stat(path, &ours) &&
	       theirs.st_rdev == ours.st_rdev;
}

bool export_serves(const struct export_config *export, const char *dataset,
		   uint64_t guid)
{
	const char *identity = strstr(export->identity, ZVOL_IDENTITY);
	const char *zvol = device_volume(export->device);

	if (is_on_ceph(dataset))
		return streq(zvol, dataset) ||
		       (*rbd_image_id(export->identity) &&
			identity_guid(export->identity) == guid);
	if (dataset_is_lvm(dataset) && !export->volume &&
	    serves_lv(export, dataset, guid))
		return true;
	return (starts_with(zvol, dataset) &&
		(!zvol[strlen(dataset)] ||
		 (!*export->identity &&
		  is_partition(zvol + strlen(dataset))))) ||
	       (identity &&
		strtoull(identity + strlen(ZVOL_IDENTITY), NULL, 10) == guid);
}

const struct export_config *zvol_export(const struct server_config *config,
					const char *dataset, uint64_t guid)
{
	for (size_t i = 0; i < config->export_count; i++)
		if (export_serves(&config->export[i], dataset, guid))
			return &config->export[i];
	return NULL;
}

bool volume_is_in(const struct export_config *export, const char *dataset)
{
	return export && export->volume &&
	       dataset_child(dataset, device_volume(export->device));
}

const struct export_config *origin_export(const struct server_config *config,
					  const char *origin)
{
	char *snapshot __autofree = format("%s", origin);

	while (snapshot && strchr(snapshot, '@')) {
		char *dataset __autofree =
			format("%.*s", (int)strcspn(snapshot, "@"), snapshot);
		char *guid __autofree = dataset_property(dataset, "guid");
		const struct export_config *export = zvol_export(
			config, dataset, strtoull(guid ?: "", NULL, 10));

		if (export)
			return export;
		free(snapshot);
		snapshot = driver_of(dataset)->get_mark(dataset, "origin");
	}
	return NULL;
}
