// SPDX-License-Identifier: GPL-2.0
#include "lib/volume/dataset.h"
#include "lib/base/program.h"
#include "lib/config/record.h"
#include "lib/volume/reservation.h"

/* More than an empty zvol takes, even with a partition table on it. */
#define FILLED_BYTES (UINT64_C(256) << 10)

enum field {
	F_NAME,
	F_GUID,
	F_MARK,
	F_BYTES,
	FIELDS
};

/* A record that is missing or corrupt may hide a writer that is still at work. */
static bool writer_has_left(const struct server_config *config,
			    const char *dataset, const char *guid)
{
	struct record record;

	for (size_t i = 0; i < config->export_count; i++)
		if (export_serves(&config->export[i], dataset, guid))
			return !record_load(&config->export[i].id, &record) &&
			       !record.lost && !record.count;
	return false;
}

/*
 * ZFS is asked first. If a volume had data then, and has no writer now, the host
 * that wrote the data has finished. In the other order a host could come in
 * between, and lose the reservation in the middle of its copy.
 */
static void find_due(struct words *datasets, const struct server_config *config,
		     const struct pool *pool)
{
	static const char properties[] = "name,guid," RESERVATION_MARK
					 ",logicalreferenced";
	DECLARE_PROGRAM(zfs);
	DECLARE_WORDS(lines);

	program_run(&zfs, ARGV("zfs", "list", "-Hp", "-t", "volume", "-d", "1",
			       "-o", properties, pool->dataset));
	words_split(&lines, zfs.output, "\n");
	for (size_t i = 0; i < lines.count; i++) {
		DECLARE_WORDS(fields);

		words_split(&fields, lines.word[i], "\t");
		if (fields.count == FIELDS &&
		    streq(fields.word[F_MARK], "on") &&
		    strtoull(fields.word[F_BYTES], NULL, 10) >= FILLED_BYTES &&
		    writer_has_left(config, fields.word[F_NAME],
				    fields.word[F_GUID]))
			words_add(datasets, fields.word[F_NAME]);
	}
}

bool reservations_due(const struct server_config *config,
		      const struct pool *pool)
{
	DECLARE_WORDS(datasets);

	find_due(&datasets, config, pool);
	return datasets.count;
}

int reservations_end(const struct server_config *config,
		     const struct pool *pool)
{
	DECLARE_WORDS(datasets);
	int err = 0;

	find_due(&datasets, config, pool);
	for (size_t i = 0; i < datasets.count; i++)
		err = reservation_end(datasets.word[i]) ?: err;
	return err;
}

int reservation_end(const char *dataset)
{
	static const char unmark[] = RESERVATION_MARK "=off";
	DECLARE_PROGRAM(zfs);

	return program_run(&zfs, ARGV("zfs", "set", "refreservation=none", unmark, dataset)) ?:
		       program_check(&zfs, "zfs");
}
