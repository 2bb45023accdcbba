/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The ZFS user property in which a zvol describes its own export:
 *
 *	guid=9203817465520391187; id=c2a4e6b8-...; allow=@cluster; iops=500
 *
 * The id belongs to the zvol with that guid. A copy may carry the property along,
 * but has another guid, and so gets another id. The rest are settings, with the
 * keys and values of server.conf. It is a single property so that ZFS always
 * sets, sends and overrides it whole, and never mixes the values of two zvols.
 */
#ifndef RBDMA_LIB_PROPERTY_H
#define RBDMA_LIB_PROPERTY_H

#include "lib/config/export_settings.h"

#define EXPORT_PROPERTY "rbdma:export"
/* The value for a zvol that is not to be served. */
#define PROPERTY_OFF "off"

struct property {
	uint64_t guid;
	struct id id;
	const char *settings; /* points into the text */
};

char *property_text(uint64_t guid, const struct id *id, const char *settings);
/*
 * What a volume command puts on a zvol that it makes. The guid is 0, so this
 * describes no export yet, and only says which settings one is to get.
 */
char *property_wish(const struct export_config *export);
/* Fails if @text does not start with a guid and an id. */
int property_parse(struct property *property, const char *text);
int property_store(const char *dataset, const char *text, uint32_t timeout_ms);

#define DECLARE_SETTINGS(name) \
	struct export_config name __cleanup(settings_free) = {}

/*
 * The list and the settings of an export, each as "; key=value". Whether it is
 * stopped is not among them. An export is stopped on one machine, often in order
 * to move its pool to another, where it is to be served.
 */
char *settings_text(const struct export_config *export);
int settings_parse(struct export_config *export, const char *settings);
/* Gives a clone or a copy the settings that it inherits. */
void settings_pass_on(struct export_config *export,
		      const struct export_config *original);
void settings_free(struct export_config *export);

#endif /* RBDMA_LIB_PROPERTY_H */
