// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

#include "lib/config/volume_options.h"

#define MIN_VOLBLOCKSIZE 512
#define MAX_VOLBLOCKSIZE (UINT64_C(16) << 20)

const char *const volume_option_keys[VOLUME_OPTIONS] = {
	[VOLUME_PROVISIONING] = "provisioning",
	[VOLUME_VOLBLOCKSIZE] = "volblocksize",
	[VOLUME_COMPRESSION] = "compression",
	[VOLUME_BLOCK_SIZE] = "block-size",
	[VOLUME_SHARED] = "shared",
	[VOLUME_IOPS] = "iops",
	[VOLUME_BANDWIDTH] = "bandwidth",
};

int volume_option_find(const char *key)
{
	for (int i = 0; i < VOLUME_OPTIONS; i++)
		if (streq(volume_option_keys[i], key))
			return i;
	return -1;
}

/* Stores @text in lower case, and returns whether that matches @pattern. */
static bool word_parse(const char *text, const char *pattern, struct text *word)
{
	snprintf(word->s, sizeof(word->s), "%s", text);
	for (char *c = word->s; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return !fnmatch(pattern, word->s, FNM_EXTMATCH);
}

static int provisioning_parse(const char *text, struct text *value)
{
	if (word_parse(text, "@(auto|thin|thick)", value))
		return 0;
	return fail(EINVAL, "provisioning '%.40s' is not auto, thin or thick",
		    text);
}

static int volblocksize_parse(const char *text, struct text *value)
{
	uint64_t bytes;

	if (size_parse(text, &bytes) || bytes < MIN_VOLBLOCKSIZE ||
	    bytes > MAX_VOLBLOCKSIZE || (bytes & (bytes - 1)))
		return fail(
			EINVAL,
			"volblocksize '%.40s' is not a power of two from 512 to 16M, such as 16K",
			text);
	*value = number_text(bytes);
	return 0;
}

static int compression_parse(const char *text, struct text *value)
{
	if (word_parse(
		    text,
		    "@(on|off|lz4|lzjb|zle|gzip?(-[1-9])|zstd?(-[1-9]|-1[0-9]))",
		    value) ||
	    word_parse(text, "zstd-fast?(-[1-9]|-[1-9]0|-100|-500|-1000)",
		       value))
		return 0;
	return fail(
		EINVAL,
		"compression '%.40s' is none of ZFS's, such as off, lz4, zstd or zstd-9",
		text);
}

static int setting_parse(const char *key, const char *text, struct text *value)
{
	const struct export_setting *setting = export_setting_find(key);
	struct export_config export = {};
	int err = export_setting_parse(setting, &export, text);

	*value = export_setting_text(setting, &export);
	return err;
}

int volume_option_parse(struct volume_options *options,
			enum volume_option which, const char *text)
{
	struct text *value = &options->value[which];

	switch (which) {
	case VOLUME_PROVISIONING:
		return provisioning_parse(text, value);
	case VOLUME_VOLBLOCKSIZE:
		return volblocksize_parse(text, value);
	case VOLUME_COMPRESSION:
		return compression_parse(text, value);
	default:
		return setting_parse(volume_option_keys[which], text, value);
	}
}

const char *volume_option(const struct volume_options *options,
			  enum volume_option which)
{
	return *options->value[which].s ? options->value[which].s : NULL;
}

bool volume_option_is(const struct volume_options *options,
		      enum volume_option which, const char *value)
{
	return streq(options->value[which].s, value);
}

struct volume_options volume_options_or(const struct volume_options *options,
					const struct volume_options *defaults)
{
	struct volume_options both = *options;

	for (int i = 0; i < VOLUME_OPTIONS; i++)
		if (!volume_option(options, i))
			both.value[i] = defaults->value[i];
	return both;
}

void volume_options_apply(const struct volume_options *options,
			  struct export_config *export)
{
	for (int i = VOLUME_BLOCK_SIZE; i < VOLUME_OPTIONS; i++)
		if (volume_option(options, i))
			export_setting_parse(
				export_setting_find(volume_option_keys[i]),
				export, options->value[i].s);
}
