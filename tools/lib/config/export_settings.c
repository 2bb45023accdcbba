// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "lib/config/export_settings.h"

#define AT(name) offsetof(struct export_config, name)

static struct text word_text(const char *word)
{
	struct text text;

	snprintf(text.s, sizeof(text.s), "%s", word);
	return text;
}

static struct text cache_text(uint32_t cache)
{
	return word_text(cache_name(cache));
}

static int exact_size_parse(const char *text, uint64_t *size)
{
	*size = 0;
	return streq(text, "0") ? 0 : size_parse(text, size);
}

const struct export_setting export_settings[] = {
	{
		.key = "read-only",
		.type = SETTING_FLAG,
		.offset = AT(read_only),
		.attribute = RBDMA_A_READ_ONLY,
		.dumped = RBDMA_A_READ_ONLY,
		.option = "ro",
		.help = "read-only",
		.opposite = "rw",
		.opposite_help = "writable",
		.json = "read_only",
		.title = "read-only",
	},
	{
		.key = "shared",
		.type = SETTING_FLAG,
		.offset = AT(shared),
		.attribute = RBDMA_A_SHARED,
		.dumped = RBDMA_A_SHARED,
		.option = "shared",
		.help = "many writers, for cluster filesystems",
		.opposite = "no-shared",
		.opposite_help = "one writer at a time",
		.json = "shared",
		.title = "shared",
	},
	{
		.key = "unsafe-sync",
		.type = SETTING_FLAG,
		.offset = AT(unsafe_sync),
		.option = "unsafe-sync",
		.help = "let a device ignore flushes; may lose flushed writes",
		.opposite = "safe-sync",
		.opposite_help = "never lose a flushed write (default)",
		.json = "unsafe_sync",
		.title = "unsafe sync",
	},
	{
		.key = "cache",
		.type = SETTING_WORD,
		.offset = AT(cache),
		.parse32 = cache_parse,
		.text32 = cache_text,
		.attribute = RBDMA_A_CACHE,
		.dumped = RBDMA_A_CACHE,
		.option = "cache",
		.placeholder = "MODE",
		.help = "replay (default), write-through or detect",
		.json = "cache",
		.title = "cache",
	},
	{
		/* The output has the size in use, which may be the device's. */
		.key = "block-size",
		.type = SETTING_NUMBER,
		.offset = AT(block_size),
		.parse32 = block_size_parse,
		.text32 = block_size_text,
		.attribute = RBDMA_A_BLOCK_SIZE,
		.dumped = RBDMA_A_FIXED_BLOCK_SIZE,
		.option = "block-size",
		.placeholder = "BYTES",
		.help = "512 to 4096, or auto (default)",
	},
	{
		.key = "iops",
		.type = SETTING_NUMBER,
		.offset = AT(iops),
		.parse32 = iops_parse,
		.text32 = iops_text,
		.attribute = RBDMA_A_IOPS,
		.dumped = RBDMA_A_IOPS,
		.option = "iops",
		.placeholder = "N",
		.help = "most requests a second, or none (default)",
		.json = "iops",
		.title = "iops limit",
	},
	{
		.key = "bandwidth",
		.type = SETTING_BYTE_RATE,
		.offset = AT(bandwidth),
		.parse64 = bandwidth_parse,
		.text64 = bandwidth_text,
		.attribute = RBDMA_A_BANDWIDTH,
		.dumped = RBDMA_A_BANDWIDTH,
		.option = "bandwidth",
		.placeholder = "RATE",
		.help = "most bytes a second, as in 200M, or none (default)",
		.json = "bandwidth",
		.title = "bandwidth limit",
	},
	{
		/* Volume commands set it, and the output has the size in use. */
		.key = "exact-size",
		.type = SETTING_NUMBER,
		.offset = AT(exact_size),
		.parse64 = exact_size_parse,
		.text64 = number_text,
		.attribute = RBDMA_A_EXACT_SIZE,
		.dumped = RBDMA_A_EXACT_SIZE,
	},
	{},
};

_Static_assert(sizeof(export_settings) <=
		       MAX_EXPORT_SETTINGS * sizeof(*export_settings),
	       "raise MAX_EXPORT_SETTINGS");

const struct export_setting *export_setting_find(const char *key)
{
	const struct export_setting *setting;

	for_each_export_setting(setting)
		if (streq(setting->key, key))
			return setting;
	return NULL;
}

uint64_t export_setting_get(const struct export_setting *setting,
			    const struct export_config *export)
{
	const void *field = (const char *)export + setting->offset;

	if (setting->type == SETTING_FLAG)
		return *(const bool *)field;
	if (setting->parse32)
		return *(const uint32_t *)field;
	return *(const uint64_t *)field;
}

void export_setting_set(const struct export_setting *setting,
			struct export_config *export, uint64_t value)
{
	void *field = (char *)export + setting->offset;

	if (setting->type == SETTING_FLAG)
		*(bool *)field = value;
	else if (setting->parse32)
		*(uint32_t *)field = (uint32_t)value;
	else
		*(uint64_t *)field = value;
}

int export_setting_parse(const struct export_setting *setting,
			 struct export_config *export, const char *text)
{
	void *field = (char *)export + setting->offset;

	if (setting->type == SETTING_FLAG)
		return bool_parse(text, field);
	return setting->parse32 ? setting->parse32(text, field) :
				  setting->parse64(text, field);
}

struct text export_setting_text(const struct export_setting *setting,
				const struct export_config *export)
{
	uint64_t value = export_setting_get(setting, export);

	if (setting->type == SETTING_FLAG)
		return word_text(bool_text(value));
	return setting->parse32 ? setting->text32((uint32_t)value) :
				  setting->text64(value);
}

bool export_settings_equal(const struct export_config *a,
			   const struct export_config *b)
{
	const struct export_setting *setting;

	for_each_export_setting(setting)
		if (export_setting_get(setting, a) !=
		    export_setting_get(setting, b))
			return false;
	return true;
}

static int stopped_parse(const char *text, enum stopped *stopped)
{
	bool yes = false;
	int err = same_keyword(text, "all") ? 0 : bool_parse(text, &yes);

	if (same_keyword(text, "all"))
		*stopped = STOPPED_WITH_ALL;
	else
		*stopped = yes ? STOPPED_BY_NAME : STOPPED_NO;
	return err;
}

int export_parse_value(struct export_config *export,
		       const struct ini_line *line)
{
	const struct export_setting *setting = export_setting_find(line->key);
	const char *key = line->key, *value = line->value;

	if (setting)
		return export_setting_parse(setting, export, value);
	if (streq(key, "id"))
		return id_parse(value, &export->id);
	if (streq(key, "allow"))
		return access_parse(&export->allow, value);
	if (streq(key, "stopped"))
		return stopped_parse(value, &export->stopped);
	if (streq(key, "identity")) {
		export->identity = value;
		return 0;
	}
	if (!streq(key, "device"))
		return ini_unknown(line);
	if (is_on_ceph(value) && ceph_image_check(value))
		return -EINVAL;
	if ((*value != '/' && !is_on_ceph(value)) ||
	    strlen(value) >= RBDMA_DEVICE_PATH_SIZE)
		return fail(
			EINVAL,
			"the device must be an absolute path of under %d bytes",
			RBDMA_DEVICE_PATH_SIZE);
	export->device = value;
	return 0;
}

void export_write_stopped(struct ini *ini, int section, enum stopped stopped)
{
	static const char *const words[] = {
		[STOPPED_BY_NAME] = "yes",
		[STOPPED_WITH_ALL] = "all",
	};

	ini_set(ini, section, "stopped", words[stopped]);
}

/* A value that stays keeps its author's spelling, as in "true" for "yes". */
void export_write(struct ini *ini, const struct export_config *export)
{
	char *allow __autofree = access_text(&export->allow);
	int section = ini_section(ini, "export", export->name);
	struct export_config written = {};
	const struct export_setting *setting;

	for (int i = section; (i = ini_next_value(ini, i)) >= 0;)
		export_parse_value(&written, &ini->line[i]);
	if (!id_equal(&written.id, &export->id) ||
	    ini_find_key(ini, section, "id") < 0)
		ini_set(ini, section, "id", id_text(&export->id).s);
	ini_set(ini, section, "device", export->device);
	ini_set(ini, section, "identity", export->identity);
	if (!access_equal(&written.allow, &export->allow))
		ini_set(ini, section, "allow", allow);
	for_each_export_setting(setting)
		if (export_setting_get(setting, &written) !=
		    export_setting_get(setting, export))
			ini_set(ini, section, setting->key,
				export_setting_text(setting, export).s);
	if (written.stopped != export->stopped)
		export_write_stopped(ini, section, export->stopped);
	access_free(&written.allow);
}
