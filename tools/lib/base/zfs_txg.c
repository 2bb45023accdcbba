// SPDX-License-Identifier: GPL-2.0
#include <time.h>

#include "lib/base/file.h"
#include "lib/base/zfs_txg.h"

/* A row starts with a txg, its birth time and its state. They come oldest first. */
static void take_row(struct txgs *txgs, const char *row)
{
	char *end;
	uint64_t txg = strtoull(row, &end, 10);
	int64_t birth_ns = strtoll(end, &end, 10);

	if (!txg)
		return;
	txgs->newest = txg;
	if (end[strspn(end, " ")] == 'C') {
		txgs->committed = txg;
		txgs->next_birth_ns = 0;
	} else if (txg == txgs->committed + 1) {
		txgs->next_birth_ns = birth_ns;
	}
}

struct txgs txgs_read(const char *pool)
{
	char *path __autofree = format("/proc/spl/kstat/zfs/%s/txgs", pool);
	char *text __autofree = NULL;
	struct txgs txgs = {};
	char *rest, *row;

	if (file_read(path, &text))
		return txgs;
	for (rest = text; (row = strsep(&rest, "\n"));)
		take_row(&txgs, row);
	return txgs;
}

int64_t txg_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}
