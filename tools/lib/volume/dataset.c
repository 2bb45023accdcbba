// SPDX-License-Identifier: GPL-2.0
#include <fnmatch.h>

#include "lib/volume/dataset.h"

const char *dataset_child(const char *parent, const char *dataset)
{
	const char *rest =
		starts_with(dataset, parent) ? dataset + strlen(parent) : "";

	return *rest == '/' && !strchr(rest + 1, '/') ? rest + 1 : NULL;
}

const char *device_zvol(const char *device)
{
	return starts_with(device, ZVOL_DIR) ? device + strlen(ZVOL_DIR) : NULL;
}

uint64_t identity_guid(const char *identity)
{
	uint64_t guid;
	char *end;

	if (!starts_with(identity, ZVOL_IDENTITY))
		return 0;
	guid = strtoull(identity + strlen(ZVOL_IDENTITY), &end, 10);
	return *end ? 0 : guid;
}

static bool is_partition(const char *suffix)
{
	return !fnmatch("-part+([0-9])", suffix, FNM_EXTMATCH);
}

bool export_serves(const struct export_config *export, const char *dataset,
		   uint64_t guid)
{
	const char *identity = strstr(export->identity, ZVOL_IDENTITY);
	const char *zvol = device_zvol(export->device) ?: "";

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
	       dataset_child(dataset, device_zvol(export->device) ?: "");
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
		snapshot = dataset_property(dataset, "origin");
	}
	return NULL;
}
