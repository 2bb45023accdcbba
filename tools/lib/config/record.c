// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/config/record.h"

static void add_fenced(struct record *record, const char *host)
{
	if (record->lost && record->fenced_count < RBDMA_MAX_HOSTS)
		snprintf(record->fenced[record->fenced_count++],
			 sizeof(*record->fenced), "%s", host);
}

void record_get(const struct attrs *attrs, int type, struct record *record)
{
	struct attrs nest, entry;
	struct nlattr *attr;
	int left;

	memset(record, 0, sizeof(*record));
	get_nest(attrs, type, 0, &nest);
	record->epoch = get_u64(&nest, RBDMA_A_EPOCH);
	record->lost = has(&nest, RBDMA_A_KNOWN_EPOCH);
	record->known_epoch = get_u64(&nest, RBDMA_A_KNOWN_EPOCH);
	nla_for_each_attr(attr, nest.first, nest.length, left)
		if (nla_type(attr) == RBDMA_A_HOST)
			add_fenced(record, nla_get_string(attr));
	while (record->count < RBDMA_MAX_WRITERS &&
	       get_nest(&nest, RBDMA_A_WRITER, record->count, &entry)) {
		struct writer *writer = &record->writer[record->count++];

		snprintf(writer->host, sizeof(writer->host), "%s",
			 get_string(&entry, RBDMA_A_HOST));
		writer->instance = get_u64(&entry, RBDMA_A_INSTANCE);
		writer->map_id = get_u64(&entry, RBDMA_A_MAP_ID);
		writer->role = get_u32(&entry, RBDMA_A_ROLE);
	}
}

void record_put(struct nl_msg *msg, const struct record *record)
{
	struct nlattr *nest = put_nest(msg, RBDMA_A_RECORD);

	put_u64(msg, RBDMA_A_EPOCH, record->epoch);
	if (record->lost)
		put_u64(msg, RBDMA_A_KNOWN_EPOCH, record->known_epoch);
	for (int i = 0; i < record->fenced_count; i++)
		put_string(msg, RBDMA_A_HOST, record->fenced[i]);
	for (int i = 0; i < record->count; i++) {
		const struct writer *writer = &record->writer[i];
		struct nlattr *entry = put_nest(msg, RBDMA_A_WRITER);

		put_string(msg, RBDMA_A_HOST, writer->host);
		put_u64(msg, RBDMA_A_INSTANCE, writer->instance);
		put_u64(msg, RBDMA_A_MAP_ID, writer->map_id);
		put_u32(msg, RBDMA_A_ROLE, writer->role);
		nla_nest_end(msg, entry);
	}
	nla_nest_end(msg, nest);
}

bool record_fits(const struct record *record, bool shared)
{
	if (record->lost)
		return true;
	for (int i = 0; i < record->count; i++)
		if (record->writer[i].role == RBDMA_ROLE_SUCCESSOR)
			return !shared;
	return shared || record->count <= 1;
}

static char *record_path(const struct id *export)
{
	return format("%s/records/%s", state_dir, id_text(export).s);
}

static char *copy_path(const struct id *export)
{
	return format("%s/last-writers/%s", config_dir, id_text(export).s);
}

static char *record_text(const struct id *export, const struct record *record)
{
	char *text = format("rbdma-record 1\nexport %s\nepoch %ju\n",
			    id_text(export).s, (uintmax_t)record->epoch);

	if (record->lost)
		append(&text, "lost-after %ju\n",
		       (uintmax_t)record->known_epoch);
	for (int i = 0; i < record->fenced_count; i++)
		append(&text, "fenced %s\n", record->fenced[i]);
	for (int i = 0; i < record->count; i++) {
		const struct writer *writer = &record->writer[i];

		append(&text, "%s %s %016jx %016jx\n",
		       writer->role == RBDMA_ROLE_HOLDER ? "holder" :
							   "successor",
		       writer->host, (uintmax_t)writer->instance,
		       (uintmax_t)writer->map_id);
	}
	append(&text, "crc32 %08x\n", checksum(text, strlen(text)));
	return text;
}

static void record_parse_line(const char *line, struct record *record)
{
	struct writer *writer;
	DECLARE_WORDS(words);

	words_split(&words, line, " ");
	if (words.count == 2 && streq(words.word[0], "epoch"))
		record->epoch = strtoull(words.word[1], NULL, 10);
	if (words.count == 2 && streq(words.word[0], "lost-after")) {
		record->lost = true;
		record->known_epoch = strtoull(words.word[1], NULL, 10);
	}
	if (words.count == 2 && streq(words.word[0], "fenced"))
		add_fenced(record, words.word[1]);
	if (words.count != 4 || record->count == RBDMA_MAX_WRITERS)
		return;
	writer = &record->writer[record->count++];
	writer->role = streq(words.word[0], "holder") ? RBDMA_ROLE_HOLDER :
							RBDMA_ROLE_SUCCESSOR;
	snprintf(writer->host, sizeof(writer->host), "%s", words.word[1]);
	writer->instance = strtoull(words.word[2], NULL, 16);
	writer->map_id = strtoull(words.word[3], NULL, 16);
}

static int record_read(const char *path, const struct id *export,
		       struct record *record)
{
	char *expected __autofree = NULL;
	char *text __autofree = NULL;
	int err = file_read(path, &text);
	DECLARE_WORDS(lines);

	if (err)
		return err;
	memset(record, 0, sizeof(*record));
	words_split(&lines, text, "\n");
	for (size_t i = 0; i < lines.count; i++)
		record_parse_line(lines.word[i], record);
	/* One comparison checks the version, the id, the syntax and the sum. */
	expected = record_text(export, record);
	if (!streq(text, expected))
		return fail(EBADMSG, "%s is corrupt, or of an unknown version",
			    path);
	return 0;
}

int record_load(const struct id *export, struct record *record)
{
	char *path __autofree = record_path(export);

	return record_read(path, export, record);
}

int record_load_copy(const struct id *export, struct record *record)
{
	char *path __autofree = copy_path(export);

	return record_read(path, export, record);
}

/* A full filesystem must not keep a writer from being fenced or replaced. */
static int record_write(const char *path, const struct id *export,
			const struct record *record)
{
	char *text __autofree = record_text(export, record);
	int err = file_write(path, text, 0600);

	if ((err == -ENOSPC || err == -EDQUOT) && file_exists(path))
		return file_overwrite(path, text);
	return err;
}

int record_store(const struct id *export, const struct record *record)
{
	char *path __autofree = record_path(export);

	return record_write(path, export, record);
}

int record_store_copy(const struct id *export, const struct record *record)
{
	char *path __autofree = copy_path(export);

	return record_write(path, export, record);
}

void record_remove(const struct id *export)
{
	char *path __autofree = record_path(export);
	char *copy __autofree = copy_path(export);

	unlink(copy);
	unlink(path);
}
