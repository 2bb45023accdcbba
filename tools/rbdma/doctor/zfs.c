// SPDX-License-Identifier: GPL-2.0
/* ZFS settings beneath the exports that cost much speed or space. */
#include "lib/base/zfs_history.h"
#include "lib/volume/zfs.h"
#include "rbdma/doctor/doctor.h"

#define INHERITED "inherited from "
/* From this level on, zstd compresses no faster than gzip. */
#define SLOW_ZSTD_LEVEL 10

/* A line of "zfs get" or "zpool get". */
struct setting {
	const char *name, *property, *value, *source;
};

static struct setting setting_parse(char *line)
{
	struct setting setting;

	setting.name = strsep(&line, "\t") ?: "";
	setting.property = strsep(&line, "\t") ?: "";
	setting.value = strsep(&line, "\t") ?: "";
	setting.source = strsep(&line, "\t") ?: "";
	return setting;
}

static bool is_always(const char *value)
{
	return streq(value, "always");
}

static bool is_not_off(const char *value)
{
	return !streq(value, "off");
}

static bool is_not_all(const char *value)
{
	return !streq(value, "all");
}

static bool is_slow_compression(const char *value)
{
	return starts_with(value, "gzip") ||
	       (starts_with(value, "zstd-") &&
		strtoul(value + strlen("zstd-"), NULL, 10) >= SLOW_ZSTD_LEVEL);
}

static const struct rule {
	const char *property;
	bool (*is_costly)(const char *value);
	const char *cost, *better;
} rules[] = {
	{ "sync", is_always,
	  "every write waits for the intent log, even if no guest has asked for that",
	  "standard" },
	{ "dedup", is_not_off,
	  "every block that is written or freed is looked up in a table, which is slow once that outgrows memory",
	  "off" },
	{ "primarycache", is_not_all,
	  "no data is cached, and a write to part of a block first reads that block from the disks",
	  "all" },
	{ "compression", is_slow_compression,
	  "each block that is written takes many times the CPU that lz4 would",
	  "lz4" },
	{},
};

/* Many zvols inherit a setting from one dataset, so only that one is named. */
static void check_rule(struct doctor *doctor, const struct rule *rule,
		       const struct setting *setting, struct words *reported)
{
	const char *owner = starts_with(setting->source, INHERITED) ?
				    setting->source + strlen(INHERITED) :
				    setting->name;
	char *key __autofree = format("%s %s", owner, rule->property);

	/* A property that does not apply, as to a snapshot, has the value "-". */
	if (!streq(setting->property, rule->property) ||
	    streq(setting->value, "-") || !rule->is_costly(setting->value) ||
	    words_have(reported, key))
		return;
	words_add(reported, key);
	found_warning(doctor, "%s has %s=%s, so %s", owner, rule->property,
		      setting->value, rule->cost);
	found_fix(doctor, "zfs set %s=%s %s", rule->property, rule->better,
		  owner);
}

struct raidz {
	uint64_t disks, parity, ashift;
};

/*
 * Finds the pool's first RAIDZ group, if it has one. OpenZFS before 2.2 has no
 * properties of vdevs, and so none is found there.
 */
static bool raidz_find(struct raidz *raidz, const char *pool)
{
	const char *group = NULL;
	DECLARE_PROGRAM(zpool);
	DECLARE_WORDS(lines);

	zpool.timeout_ms = ZFS_TIMEOUT_MS;
	if (zfs_read(&zpool,
		     ARGV("zpool", "get", "-Hp", "numchildren,parity,ashift",
			  pool, "all-vdevs")))
		return false;
	*raidz = (struct raidz){};
	words_split(&lines, zpool.output, "\n");
	for (size_t i = 0; i < lines.count; i++) {
		struct setting setting = setting_parse(lines.word[i]);
		uint64_t value = strtoull(setting.value, NULL, 10);

		if (!group && starts_with(setting.name, "raidz"))
			group = setting.name;
		if (!group || !streq(setting.name, group))
			continue;
		if (streq(setting.property, "numchildren"))
			raidz->disks = value;
		else if (streq(setting.property, "parity"))
			raidz->parity = value;
		else if (streq(setting.property, "ashift"))
			raidz->ashift = value;
	}
	return raidz->disks > raidz->parity && raidz->ashift &&
	       raidz->ashift < 32;
}

static uint64_t divide_up(uint64_t dividend, uint64_t divisor)
{
	return (dividend + divisor - 1) / divisor;
}

/*
 * Returns the bytes that a block takes on the disks. Each row of it has its own
 * parity, and the whole is padded to a multiple of one more than that parity.
 */
static uint64_t raidz_space(const struct raidz *raidz, uint64_t block)
{
	uint64_t sectors = divide_up(block, UINT64_C(1) << raidz->ashift);
	uint64_t unit = raidz->parity + 1;

	sectors += divide_up(sectors, raidz->disks - raidz->parity) *
		   raidz->parity;
	return divide_up(sectors, unit) * unit << raidz->ashift;
}

/* Whether blocks of this size take half as much again as large ones would. */
static bool raidz_wastes(const struct raidz *raidz, uint64_t block)
{
	return 2 * raidz_space(raidz, block) * (raidz->disks - raidz->parity) >=
	       3 * block * raidz->disks;
}

static void check_block_size(struct doctor *doctor, const struct raidz *raidz,
			     const struct setting *setting)
{
	uint64_t block = strtoull(setting->value, NULL, 10), better = block;

	if (!block || !raidz_wastes(raidz, block))
		return;
	while (raidz_wastes(raidz, better))
		better *= 2;
	found_warning(
		doctor,
		"%s has blocks of %s, and with the parity and padding of RAIDZ each takes %s",
		setting->name, bytes_text(block).s,
		bytes_text(raidz_space(raidz, block)).s);
	found_fix(
		doctor,
		"Copy it to a zvol with blocks of %s or more, or to a pool of mirrors.",
		bytes_text(better).s);
}

/* Runs one "zfs get" for all the datasets of @pool that are in use. */
static int settings_get(struct program *zfs, const struct words *datasets,
			const char *pool)
{
	const char **argv __autofree =
		must(calloc(datasets->count + 5, sizeof(*argv)));
	size_t count = 0;

	argv[count++] = "zfs";
	argv[count++] = "get";
	argv[count++] = "-Hp";
	argv[count++] = "sync,dedup,primarycache,compression,volblocksize";
	for (size_t i = 0; i < datasets->count; i++)
		if (streq(dataset_pool(datasets->word[i]).s, pool))
			argv[count++] = datasets->word[i];
	zfs->timeout_ms = ZFS_TIMEOUT_MS;
	return zfs_check_pool(pool) ?: zfs_read(zfs, argv);
}

static void check_pool(struct doctor *doctor, const char *pool)
{
	DECLARE_WORDS(reported);
	DECLARE_WORDS(lines);
	DECLARE_PROGRAM(zfs);
	struct raidz raidz;
	bool has_raidz;

	if (settings_get(&zfs, &doctor->datasets, pool)) {
		found_warning(doctor, "cannot read the settings in %s: %s",
			      pool, error_text());
		found_fix(doctor, "See 'zpool status'.");
		return;
	}
	has_raidz = raidz_find(&raidz, pool);

	words_split(&lines, zfs.output, "\n");
	for (size_t i = 0; i < lines.count; i++) {
		struct setting setting = setting_parse(lines.word[i]);

		for (size_t n = 0; rules[n].property; n++)
			check_rule(doctor, &rules[n], &setting, &reported);
		if (has_raidz && streq(setting.property, "volblocksize"))
			check_block_size(doctor, &raidz, &setting);
	}
}

void check_zfs(struct doctor *doctor)
{
	DECLARE_WORDS(pools);

	for (size_t i = 0; i < doctor->datasets.count; i++)
		words_add_once(&pools,
			       dataset_pool(doctor->datasets.word[i]).s);
	for (size_t i = 0; i < pools.count && !interrupted(); i++)
		check_pool(doctor, pools.word[i]);
}
