// SPDX-License-Identifier: GPL-2.0
#include "lib/volume/driver.h"
#include "lib/volume/property.h"

#define GUID_KEY "guid="
#define ID_KEY "; id="

char *property_text(uint64_t guid, const struct id *id, const char *settings)
{
	return format(GUID_KEY "%ju" ID_KEY "%s%s", (uintmax_t)guid,
		      id_text(id).s, settings);
}

char *property_wish(const struct export_config *export)
{
	char *settings __autofree = settings_text(export);
	struct id unused;

	id_draw(&unused);
	return property_text(0, &unused, settings);
}

int property_parse(struct property *property, const char *text)
{
	char *id __autofree = NULL;
	char *end;

	if (!starts_with(text, GUID_KEY))
		return fail(EBADMSG,
			    EXPORT_PROPERTY " does not start with a guid");
	property->guid = strtoull(text + strlen(GUID_KEY), &end, 10);
	if (!starts_with(end, ID_KEY))
		return fail(EBADMSG,
			    EXPORT_PROPERTY " has no id after its guid");
	end += strlen(ID_KEY);
	property->settings = strchrnul(end, ';');
	id = format("%.*s", (int)(property->settings - end), end);
	return id_parse(id, &property->id);
}

int property_store(const char *dataset, const char *text, uint32_t timeout_ms)
{
	return driver_of(dataset)->set_mark(dataset, EXPORT_PROPERTY, text,
					    timeout_ms);
}

char *settings_text(const struct export_config *export)
{
	char *allow __autofree = access_text(&export->allow);
	char *text = format("%s%s", *allow ? "; allow=" : "", allow);
	const struct export_setting *setting;

	for_each_export_setting(setting)
		if (export_setting_get(setting, export))
			append(&text, "; %s=%s", setting->key,
			       export_setting_text(setting, export).s);
	return text;
}

static int parse_setting(struct export_config *export, char *value)
{
	const char *key = strsep(&value, "=");
	const struct export_setting *setting = export_setting_find(key);

	if (value && setting)
		return export_setting_parse(setting, export, value);
	if (value && streq(key, "allow"))
		return access_parse(&export->allow, value);
	return fail(EBADMSG, "this rbdma has no setting '%.40s'", key);
}

int settings_parse(struct export_config *export, const char *settings)
{
	DECLARE_WORDS(words);
	int err = 0;

	words_split(&words, settings, ";");
	for (size_t i = 0; !err && i < words.count; i++)
		err = parse_setting(export,
				    words.word[i] + strspn(words.word[i], " "));
	if (err)
		error_prefix(EXPORT_PROPERTY);
	return err;
}

void settings_pass_on(struct export_config *export,
		      const struct export_config *original)
{
	export->block_size = original->block_size;
	export->exact_size = original->exact_size;
	export->cache = original->cache;
	export->iops = original->iops;
	export->bandwidth = original->bandwidth;
}

void settings_free(struct export_config *export)
{
	access_free(&export->allow);
}
