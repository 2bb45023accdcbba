// SPDX-License-Identifier: GPL-2.0
#include "lib/volume/order.h"
#include "lib/volume/zstream.h"

#define TRAILER_START "rbdma-volume "

#define BEGIN_MAGIC UINT64_C(0x2f5bacbac)
#define OBJSET_ZVOL 3
#define FLAG_CLONE 0x1
/* The version has the kind of stream in its lowest bits, and features above. */
#define KIND_MASK 0x3
#define KIND_ONE_SNAPSHOT 1
#define FEATURE(bit) (UINT64_C(4) << (bit))
/* Deduplicated, resumed, redacted and raw. */
#define FOREIGN_FEATURES (FEATURE(0) | FEATURE(20) | FEATURE(21) | FEATURE(24))

/* The first record of every stream, in the byte order of its sender. */
struct begin_record {
	uint32_t record_type, payload_size;
	uint64_t magic, version, created;
	uint32_t objset_type, flags;
	uint64_t guid, base_guid;
	char name[ZFS_NAME_SIZE];
};

_Static_assert(sizeof(struct begin_record) == ZSTREAM_HEADER_SIZE,
	       "ZFS has this size");

static int refuse_stream(const char *why)
{
	error_set("the input %s", why);
	error_hint(
		"Make it with 'rbdma volume send', or with 'zfs send [-i BASE]' of one zvol's snapshot.");
	return -EINVAL;
}

/*
 * A stream of several snapshots or with properties could destroy snapshots, and
 * one of a clone would read from any volume whose guid it names.
 */
int zstream_parse_header(struct zstream_header *header, const void *bytes,
			 size_t size)
{
	struct begin_record begin = {};
	const char *at;

	if (size >= sizeof(begin))
		memcpy(&begin, bytes, sizeof(begin));
	if (begin.record_type || begin.magic != BEGIN_MAGIC ||
	    begin.name[ZFS_NAME_SIZE - 1])
		return refuse_stream(size ? "is not a ZFS stream" : "is empty");
	if ((begin.version & KIND_MASK) != KIND_ONE_SNAPSHOT)
		return refuse_stream("has several snapshots, or properties");
	if (begin.objset_type != OBJSET_ZVOL)
		return refuse_stream("is the stream of a filesystem");
	if ((begin.flags & FLAG_CLONE) || (begin.version & FOREIGN_FEATURES) ||
	    begin.payload_size)
		return refuse_stream(
			"is a raw, resumed or redacted stream, or that of a clone");
	at = strchr(begin.name, '@');
	if (!at)
		return refuse_stream("is not that of a snapshot");
	header->guid = begin.guid;
	header->base_guid = begin.base_guid;
	memcpy(header->snapshot, at + 1, strlen(at));
	return snapshot_name_check(header->snapshot);
}

/* An increment may have to end an exact size that the volume had before. */
char *zstream_trailer(const struct export_config *export, bool incremental)
{
	if (!export ||
	    !(export->block_size || export->exact_size || incremental))
		return format("%s", "");
	return format(TRAILER_START "block-size=%s exact-size=%s\n",
		      block_size_text(export->block_size).s,
		      number_text(export->exact_size).s);
}

static int parse_size(struct export_config *export, const char *word,
		      const char *key)
{
	if (!starts_with(word, key) || word[strlen(key)] != '=')
		return -EINVAL;
	return export_setting_parse(export_setting_find(key), export,
				    word + strlen(key) + 1);
}

int zstream_parse_trailer(struct export_config *export, const char *bytes,
			  size_t size)
{
	char *line __autofree = format("%.*s", (int)size, bytes);
	DECLARE_WORDS(words);

	if (!size)
		return 0;
	words_split(&words, line, "\n ");
	if (starts_with(line, TRAILER_START) && words.count == 3 &&
	    strcspn(line, "\n") == size - 1 && line[size - 1] == '\n' &&
	    !parse_size(export, words.word[1], "block-size") &&
	    !parse_size(export, words.word[2], "exact-size"))
		return 0;
	error_set("the input goes on after the end of its first stream");
	error_hint("Receive one stream at a time, oldest first.");
	return -EINVAL;
}
