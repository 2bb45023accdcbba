// SPDX-License-Identifier: GPL-2.0
#include "lib/volume/dataset.h"
#include "lib/base/device.h"

bool export_serves(const struct export_config *export, const char *dataset,
		   const char *guid)
{
	char *device __autofree = format("/dev/zvol/%s", dataset);
	char *whole __autofree = format("zvol:%s", guid);
	char *part __autofree = format("%s:", whole);

	return streq(export->device, device) ||
	       streq(export->identity, whole) ||
	       starts_with(export->identity, part);
}

const struct export_config *origin_export(const struct server_config *config,
					  const char *origin)
{
	char *snapshot __autofree = format("%s", origin);

	while (snapshot && strchr(snapshot, '@')) {
		char *dataset __autofree =
			format("%.*s", (int)strcspn(snapshot, "@"), snapshot);
		char *guid __autofree = dataset_property(dataset, "guid");

		for (size_t i = 0; i < config->export_count; i++)
			if (export_serves(&config->export[i], dataset,
					  guid ?: ""))
				return &config->export[i];
		free(snapshot);
		snapshot = dataset_property(dataset, "origin");
	}
	return NULL;
}
