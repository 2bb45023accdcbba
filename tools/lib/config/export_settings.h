/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An export, and the table of its settings. A new setting is a field here and a
 * row in export_settings.c. The config files, the options, the requests to the
 * kernel, the comparison with it and the output all follow from that row.
 */
#ifndef RBDMA_LIB_EXPORT_SETTINGS_H
#define RBDMA_LIB_EXPORT_SETTINGS_H

#include "lib/config/access.h"
#include "lib/config/ini.h"

#define MAX_EXPORT_SETTINGS 32

enum stopped {
	STOPPED_NO,
	STOPPED_BY_NAME,
	STOPPED_WITH_ALL, /* only these are started by "export start --all" */
};

struct export_config {
	const char *name;
	struct id id;
	const char *device;
	const char *identity;
	struct access_list allow; /* as written */
	struct access_list hosts; /* with the groups resolved */
	enum stopped stopped;
	bool volume; /* it is stored with its pool, and not in server.conf */
	int section; /* the line of its heading */

	/* The settings. The default of each is 0. */
	bool read_only;
	bool shared;
	bool unsafe_sync; /* its device may ignore flushes */
	uint32_t cache;
	uint32_t block_size; /* 0 for the device's own */
	uint32_t iops; /* 0 for no limit, like the next */
	uint64_t bandwidth;
	/* Of a volume that ends within its last block; otherwise 0. */
	uint64_t exact_size;
};

enum setting_type {
	SETTING_FLAG,
	SETTING_WORD, /* output shows its text */
	SETTING_NUMBER, /* output shows 0 as null */
	SETTING_BYTE_RATE,
};

struct export_setting {
	const char *key;
	enum setting_type type;
	size_t offset; /* of its field */
	/* It has the pair for the width of its field and attribute; a flag, none. */
	int (*parse32)(const char *text, uint32_t *value);
	struct text (*text32)(uint32_t value);
	int (*parse64)(const char *text, uint64_t *value);
	struct text (*text64)(uint64_t value);
	/* In EXPORT_SET and in a dump; 0 if the kernel does not know of it. */
	int attribute, dumped;
	/* An option, if any, takes a @placeholder or else has an opposite. */
	const char *option, *placeholder, *help;
	const char *opposite, *opposite_help;
	const char *json, *title; /* NULL if the output leaves it out */
};

/* It ends with an empty row. */
extern const struct export_setting export_settings[];

#define for_each_export_setting(row)                                         \
	for (size_t row##_at = 0; ((row) = &export_settings[row##_at])->key; \
	     row##_at++)

const struct export_setting *export_setting_find(const char *key);
uint64_t export_setting_get(const struct export_setting *setting,
			    const struct export_config *export);
void export_setting_set(const struct export_setting *setting,
			struct export_config *export, uint64_t value);
int export_setting_parse(const struct export_setting *setting,
			 struct export_config *export, const char *text);
struct text export_setting_text(const struct export_setting *setting,
				const struct export_config *export);
bool export_settings_equal(const struct export_config *a,
			   const struct export_config *b);

/* Takes one line of an [export] section, whose value has to outlive @export. */
int export_parse_value(struct export_config *export,
		       const struct ini_line *line);
/* Makes its section say what @export does, and adds no line for a default. */
void export_write(struct ini *ini, const struct export_config *export);
void export_write_stopped(struct ini *ini, int section, enum stopped stopped);

#endif /* RBDMA_LIB_EXPORT_SETTINGS_H */
