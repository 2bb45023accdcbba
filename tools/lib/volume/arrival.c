// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/device.h"
#include "lib/base/stack.h"
#include "lib/config/state.h"
#include "lib/volume/arrival.h"
#include "lib/volume/dataset.h"
#include "lib/volume/driver.h"
#include "lib/volume/index.h"
#include "lib/volume/property.h"
#include "lib/volume/rights.h"
#include "lib/volume/size.h"
#include "lib/volume/usage.h"

#define GPT_SIGNATURE "EFI PART"
#define LARGE_SECTOR 4096

static bool has_gpt_at(int fd, off_t offset)
{
	char found[sizeof(GPT_SIGNATURE)] = "";

	return pread(fd, found, sizeof(found) - 1, offset) > 0 &&
	       streq(found, GPT_SIGNATURE);
}

/*
 * A disk that another target has served does not boot with another sector size. A
 * GPT is in the second sector, so its place gives that size away.
 */
static uint32_t find_sector_size(const char *dataset, uint32_t otherwise)
{
	char *path __autofree = volume_device(dataset);
	int fd __autoclose = open(path, O_RDONLY | O_CLOEXEC);

	if (has_gpt_at(fd, SECTOR_SIZE))
		return 0;
	return has_gpt_at(fd, LARGE_SECTOR) ? LARGE_SECTOR : otherwise;
}

/*
 * The contents were laid out for the original's sector size, and are as private.
 * But the new export takes no risk that the admin has accepted for the original,
 * and has several writers only if it is to be @shared.
 */
static char *settings_like(const struct server_config *config,
			   const struct pool *pool,
			   const struct zvol_info *zvol,
			   const struct export_config *original, bool shared)
{
	struct export_config export __cleanup(settings_free) = {
		.read_only = zvol->read_only,
		.shared = shared,
	};
	DECLARE_ACCESS_LIST(hosts);

	settings_pass_on(&export, original);
	config_resolve_access(config, &original->allow, &hosts);
	clone_access(&export.allow, pool, &original->allow, &hosts);
	return settings_text(&export);
}

/* Only a zvol that something holds can be beneath a device that is served. */
static bool is_beneath_export(const struct server_config *config,
			      const char *dataset)
{
	char *path __autofree = volume_device(dataset);
	int fd __autoclose = open(path, O_RDONLY | O_EXCL | O_CLOEXEC);
	struct stat own = {};

	stat(path, &own);
	for (size_t i = 0; fd < 0 && i < config->export_count; i++) {
		const struct export_config *each = &config->export[i];
		DECLARE_STACK(stack);
		struct stat file;

		if (each->volume || stat(each->device, &file))
			continue;
		stack_read(&stack, file.st_rdev);
		if (words_have(&stack.datasets, dataset))
			return true;
		for (size_t n = 0; n < stack.count; n++)
			if (stack.disk[n] == own.st_rdev)
				return true;
	}
	return false;
}

static bool origin_is_off(const char *origin)
{
	char *dataset __autofree =
		format("%.*s", (int)strcspn(origin, "@"), origin);

	return mark_is(dataset, EXPORT_PROPERTY, PROPERTY_OFF);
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
	const struct export_config *original = NULL;
	struct property property = {};
	DECLARE_SETTINGS(own);

	if (*zvol->property) {
		int err = property_parse(&property, zvol->property) ?:
				  settings_parse(&own, property.settings);

		if (err)
			return err;
		if (!property.guid && !own.block_size)
			own.block_size = find_sector_size(zvol->dataset, 0);
	} else {
		original = origin_export(config, zvol->origin);
		access_copy(&own.allow, &pool->allow);
		volume_options_apply(&pool->defaults, &own);
		own.block_size =
			find_sector_size(zvol->dataset, own.block_size);
	}
	*settings = settings_like(config, pool, zvol, original ?: &own,
				  !original && !property.guid && own.shared);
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
