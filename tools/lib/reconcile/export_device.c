// SPDX-License-Identifier: GPL-2.0
/* Whether an export can have its backing device. */
#include "lib/reconcile/export.h"

int export_check_device(const struct export_config *export,
			struct device *device)
{
	char *identity __autofree = export_identity(export);
	int err = device_open_known(device, export->device, identity);

	if (err == -ENXIO)
		error_hint(
			"Bring the right one back, or name it with 'rbdma export set %s --device PATH'. Another device there fails the export's disks.",
			export->name);
	if (err)
		return err;
	if (device->read_only && !export->read_only) {
		error_set("backing device %s is read-only", export->device);
		error_hint("Export it with --ro.");
		return -EROFS;
	}
	if (export->block_size && export->block_size < device->block_size)
		return fail(EINVAL, "block size %u is below the %u of %s",
			    export->block_size, device->block_size,
			    export->device);
	return 0;
}

int export_check_recognisable(const struct device *device, const char *path)
{
	if (*device->identity)
		return 0;
	error_set(
		"%s has no serial number, UUID or the like, so after a restart another device could pass for it",
		path);
	error_hint(
		"Give it one, or use --force if that path always leads to it.");
	return -EINVAL;
}

const struct attrs *export_with_device(const struct replies *exports,
				       dev_t number)
{
	for (size_t i = 0; i < exports->count; i++)
		if (get_u32(&exports->item[i], RBDMA_A_DEVICE) == number)
			return &exports->item[i];
	return NULL;
}

int export_open_device(const struct export_config *export,
		       const struct replies *exports, struct device *device)
{
	int err = export_check_device(export, device) ?:
			  device_check_free(device, export->device);
	const char *holder;

	if (err != -EBUSY || !export_with_device(exports, device->number))
		return err;
	holder = get_string(export_with_device(exports, device->number),
			    RBDMA_A_EXPORT);
	error_set("backing device %s is busy: export %s has it open",
		  export->device, holder);
	error_hint(
		"To give it to more hosts, use 'rbdma export set %s --allow-add HOST'.",
		holder);
	return err;
}
