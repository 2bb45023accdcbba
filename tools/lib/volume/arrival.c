// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>

#include "lib/base/device.h"
#include "lib/base/stack.h"
#include "lib/config/state.h"
#include "lib/volume/arrival.h"
#include "lib/volume/dataset.h"
#include "lib/volume/index.h"
#include "lib/volume/property.h"
#include "lib/volume/rights.h"
#include "lib/volume/usage.h"

/*
 * The contents were laid out for the original's sector size, and are as private.
 * But the new export has one writer at a time, and takes no risk that the admin
 * has accepted for the original.
 */
static char *settings_like(const struct server_config *config,
			   const struct pool *pool,
			   const struct zvol_info *zvol,
			   const struct export_config *original)
{
	struct export_config export __cleanup(settings_free) = {
		.read_only = zvol->read_only,
		.block_size = original->block_size,
		.cache = original->cache,
		.iops = original->iops,
		.bandwidth = original->bandwidth,
	};
	DECLARE_ACCESS_LIST(hosts);

	config_resolve_access(config, &original->allow, &hosts);
	clone_access(&export.allow, pool, &original->allow, &hosts);
	return settings_text(&export);
}

/* Only a zvol that something holds can be beneath a device that is served. */
static bool is_beneath_export(const struct server_config *config,
			      const char *dataset)
{
	char *path __autofree = format(ZVOL_DIR "%s", dataset);
	int fd __autoclose = open(path, O_RDONLY | O_EXCL | O_CLOEXEC);

	for (size_t i = 0; fd < 0 && i < config->export_count; i++) {
		const struct export_config *each = &config->export[i];
		DECLARE_STACK(stack);
		struct stat file;

		if (each->volume || stat(each->device, &file))
			continue;
		stack_read(&stack, file.st_rdev);
		if (words_have(&stack.datasets, dataset))
			return true;
	}
	return false;
}

static bool origin_is_off(const char *origin)
{
	char *dataset __autofree =
		format("%.*s", (int)strcspn(origin, "@"), origin);
	char *text __autofree = dataset_property(dataset, EXPORT_PROPERTY);

	return text && streq(text, PROPERTY_OFF);
}

bool arrival_is_private(const struct server_config *config,
			const struct zvol_info *zvol)
{
	if (strchr(zvol->origin, '@') && origin_is_off(zvol->origin) &&
	    !origin_export(config, zvol->origin))
		return true;
	return is_beneath_export(config, zvol->dataset);
}

int arrival_settings(char **settings, const struct server_config *config,
		     const struct pool *pool, const struct zvol_info *zvol)
{
	const struct export_config plain = { .allow = pool->allow };
	const struct export_config *original;
	struct property property;
	DECLARE_SETTINGS(sent);

	if (*zvol->property) {
		int err = property_parse(&property, zvol->property) ?:
				  settings_parse(&sent, property.settings);

		if (err)
			return err;
		original = &sent;
	} else {
		original = origin_export(config, zvol->origin) ?: &plain;
	}
	*settings = settings_like(config, pool, zvol, original);
	return 0;
}

const struct export_config *volume_found_at(const struct server_config *config,
					    const char *path)
{
	struct volume *volume;
	struct stat given, own;
	struct record record;
	DECLARE_INDEX(index);

	if (!config->volumes.count || stat(path, &given) ||
	    !S_ISBLK(given.st_mode))
		return NULL;
	index_read(&index, config);
	for_each_volume(volume, &index) {
		const struct export_config *export =
			config_export_by_id(config, &volume->id);

		if (export && volume->found && !volume_unsaved(volume) &&
		    !stat(export->device, &own) &&
		    own.st_rdev == device_disk(given.st_rdev) &&
		    !state_load_record(&export->id, &record) &&
		    !export_check_unmapped(export->name))
			return export;
	}
	return NULL;
}
