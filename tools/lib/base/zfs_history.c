// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/base/program.h"
#include "lib/base/zfs_history.h"
#include "lib/base/zfs_txg.h"

#define TXG_PREFIX " [txg:"
#define SWAP_PREFIX "] clone swap "
#define RENAME_PREFIX "] rename "
#define RENAME_ARROW ") -> "

struct text dataset_pool(const char *dataset)
{
	struct text pool;

	snprintf(pool.s, sizeof(pool.s), "%.*s", (int)strcspn(dataset, "/@"),
		 dataset);
	return pool;
}

static struct swap *find_swap(const struct history *history,
			      const char *dataset)
{
	for (size_t i = 0; i < history->count; i++)
		if (streq(history->swap[i].dataset, dataset))
			return &history->swap[i];
	return NULL;
}

void history_add(struct history *history, const char *clone, uint64_t txg)
{
	char *dataset __autofree = NULL;
	const char *end = strstr(clone, "/%");
	struct swap *swap;

	if (!end)
		return;
	dataset = format("%.*s", (int)(end - clone), clone);
	swap = find_swap(history, dataset);
	if (!swap) {
		history->swap =
			grow(history->swap, history->count, sizeof(*swap));
		swap = &history->swap[history->count++];
		swap->dataset = format("%s", dataset);
	}
	if (txg > swap->txg)
		swap->txg = txg;
}

/* Returns what follows @top in @dataset, or NULL if it lies elsewhere. */
static const char *below(const char *dataset, const char *top)
{
	if (!starts_with(dataset, top))
		return NULL;
	dataset += strlen(top);
	return !*dataset || *dataset == '/' ? dataset : NULL;
}

/*
 * A renamed dataset keeps its swaps, and those of an earlier dataset with the
 * new name no longer count.
 */
static void follow_rename(struct history *history, const char *from,
			  const char *to)
{
	for (size_t i = history->count; i--;) {
		struct swap *swap = &history->swap[i];
		char *old = swap->dataset;
		const char *rest = below(old, from);

		if (rest)
			swap->dataset = format("%s%s", to, rest);
		else if (below(old, to))
			*swap = history->swap[--history->count];
		else
			continue;
		free(old);
	}
}

/*
 * Returns a dataset's name of today. The pool may have been imported under
 * another name since the history named it.
 */
static char *present_name(const char *pool, const char *name, size_t length)
{
	size_t skip = strcspn(name, " /@\n");

	return format("%s%.*s", pool, skip < length ? (int)(length - skip) : 0,
		      name + skip);
}

/* Parses "tank/a (391) -> tank/b". A snapshot's new name starts with "@". */
static void add_rename(struct history *history, const char *pool,
		       const char *text)
{
	char *from __autofree = NULL;
	char *to __autofree = NULL;
	const char *id = strstr(text, " (");
	const char *name = strstr(text, RENAME_ARROW);

	if (!id || !name || strchr(text, '@'))
		return;
	name += strlen(RENAME_ARROW);
	from = present_name(pool, text, id - text);
	to = present_name(pool, name, strcspn(name, "\n"));
	follow_rename(history, from, to);
}

/* Parses "DATE [txg:12] clone swap tank/vm/%rollback (391) parent=vm". */
static void add_line(struct history *history, const char *pool,
		     const char *line)
{
	char *clone __autofree = NULL;
	const char *rest = strchrnul(line, ' ');
	uint64_t txg;
	char *end;

	if (!starts_with(rest, TXG_PREFIX))
		return;
	txg = strtoull(rest + strlen(TXG_PREFIX), &end, 10);
	if (starts_with(end, RENAME_PREFIX))
		add_rename(history, pool, end + strlen(RENAME_PREFIX));
	if (!starts_with(end, SWAP_PREFIX))
		return;
	end += strlen(SWAP_PREFIX);
	clone = present_name(pool, end, strlen(end));
	history_add(history, clone, txg);
}

int history_read(struct history *history, const char *dataset)
{
	struct text pool = dataset_pool(dataset);
	DECLARE_STREAM(zpool);
	char *line = NULL;
	size_t size = 0;
	int err;

	if (words_have(&history->pools, pool.s))
		return 0;
	err = stream_start(&zpool, ARGV("zpool", "history", "-i", pool.s));
	if (err)
		return err;
	while (getline(&line, &size, zpool.output) > 0)
		add_line(history, pool.s, line);
	free(line);
	if (!feof(zpool.output) || !stream_succeeded(&zpool))
		return fail(
			EIO,
			"'zpool history %s' failed, so a rollback cannot be ruled out",
			pool.s);
	words_add(&history->pools, pool.s);
	return 0;
}

uint64_t history_last_swap(const struct history *history, const char *dataset)
{
	const struct swap *swap = find_swap(history, dataset);

	return swap ? swap->txg : 0;
}

/*
 * The table of txgs is much shorter than the history, which is read only if ZFS
 * keeps no such table.
 */
int history_mark(struct history *history, const char *dataset, uint64_t *txg)
{
	int err;

	*txg = txgs_read(dataset_pool(dataset).s).committed;
	if (*txg)
		return 0;
	err = history_read(history, dataset);
	*txg = history_last_swap(history, dataset);
	return err;
}

void history_free(struct history *history)
{
	for (size_t i = 0; i < history->count; i++)
		free(history->swap[i].dataset);
	free(history->swap);
	words_free(&history->pools);
	*history = (struct history){};
}
