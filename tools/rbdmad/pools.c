// SPDX-License-Identifier: GPL-2.0
/*
 * Each pool has a thread, since ZFS may hang for good on any one of them. It
 * serves the zvols that arrive, finishes what commands have left, and makes new
 * volumes thin once they have been filled.
 */
#include <stdatomic.h>

#include "lib/volume/reservation.h"
#include "lib/volume/save.h"
#include "lib/volume/sync.h"
#include "lib/volume/zfs.h"
#include "rbdmad/daemon.h"

#define SCAN_MS 10000
/* A new zvol is served once it has been seen twice. */
#define SECOND_SCAN_MS 5000

struct pool_thread {
	char *dataset;
	/* The config has changed. The thread clears this. */
	atomic_bool look;
	/* The dataset has left the config. The thread then frees this struct. */
	atomic_bool leave;
	struct pool_thread *next;
	/* These two are the thread's own. */
	struct listing seen;
	int64_t next_scan;
};

static int scan(struct pool_thread *self)
{
	int lock __autoclose = pool_lock(self->dataset, 0);
	DECLARE_SYNC(sync, .dataset = self->dataset, .earlier = &self->seen);
	DECLARE_SERVER_CONFIG(config);
	int err = lock < 0 ? lock : sync_run(&sync) ?: sync_problem(&sync);
	struct error cause;

	self->next_scan = now_ms() + (sync.put_off ? SECOND_SCAN_MS : SCAN_MS);
	listing_free(&self->seen);
	self->seen = sync.listing;
	sync.listing = (struct listing){};
	/* The sync may have failed for want of the space that this frees. */
	error_save(&cause);
	if (!server_config_load(&config) &&
	    reservations_end(&config, &self->seen))
		return -EIO;
	error_restore(&cause);
	return err;
}

static void *follow_pool(void *arg)
{
	struct pool_thread *self = arg;
	struct error last = {};

	for (; !self->leave; sleep_ms(TICK_MS)) {
		int err = driver_of(self->dataset)->check(self->dataset);

		if (err || !is_serving()) {
			/* The scan comes as soon as the pool does. */
			self->next_scan = 0;
		} else if (now_ms() >= self->next_scan) {
			err = scan(self);
		} else if (atomic_exchange(&self->look, false)) {
			err = sync_unfinished(self->dataset);
		}
		if (err)
			report_once(&last);
	}
	listing_free(&self->seen);
	free(self->dataset);
	free(self);
	return NULL;
}

static void set_threads(struct pool_thread **link, const struct words *datasets)
{
	DECLARE_WORDS(running);

	while (*link) {
		struct pool_thread *thread = *link;

		if (words_have(datasets, thread->dataset)) {
			words_add(&running, thread->dataset);
			thread->look = true;
			link = &thread->next;
		} else {
			*link = thread->next;
			thread->leave = true;
		}
	}
	for (size_t i = 0; i < datasets->count; i++) {
		if (words_have(&running, datasets->word[i]))
			continue;
		*link = must(calloc(1, sizeof(**link)));
		(*link)->dataset = format("%s", datasets->word[i]);
		thread_start(follow_pool, *link);
		link = &(*link)->next;
	}
}

static int edit_nothing(struct index *index __always_unused,
			void *arg __always_unused)
{
	return 0;
}

static int follow_config(struct pool_thread **threads)
{
	DECLARE_SERVER_CONFIG(config);
	DECLARE_WORDS(datasets);
	DECLARE_INDEX(index);

	/* The server's thread reports a mistake in the config. */
	if (server_config_load(&config))
		return 0;
	index_read(&index, &config);
	sync_datasets(&datasets, &index);
	set_threads(threads, &datasets);
	/* This stores the first step of a migration, which needs no pool. */
	return datasets.count ? index_update(edit_nothing, NULL) : 0;
}

void *pools_thread(void *unused)
{
	struct stat config = {}, index = {};
	struct pool_thread *threads = NULL;
	struct error last = {};

	for (int err = 0;; sleep_ms(TICK_MS)) {
		char *config_path __autofree = server_config_path();
		char *index_path __autofree = volume_index_path();
		bool changed;

		/* A change to the index would load the module again. */
		if (!is_serving())
			continue;
		changed = file_changed(config_path, &config);
		if (file_changed(index_path, &index) || changed || err)
			err = follow_config(&threads);
		if (err)
			report_once(&last);
	}
	return unused;
}
