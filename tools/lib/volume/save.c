// SPDX-License-Identifier: GPL-2.0
#include "lib/volume/save.h"
#include "lib/volume/sync.h"

#define SAVE_TIMEOUT_MS 15000

void sync_datasets(struct words *datasets, const struct index *index)
{
	struct volume *volume;

	for (size_t i = 0; i < index->config->pool_count; i++)
		words_add(datasets, index->config->pool[i].dataset);
	for_each_volume(volume, index) {
		char *parent __autofree = format("%s", volume->dataset);

		*(strrchr(parent, '/') ?: parent) = '\0';
		if (*parent)
			words_add_once(datasets, parent);
	}
}

static int sync_some(const char *dataset, uint32_t timeout_ms,
		     volume_test_fn *test, const void *arg)
{
	int lock __autoclose = -1;
	DECLARE_WORDS(names);
	DECLARE_SYNC(sync, .dataset = dataset, .names = &names,
		     .timeout_ms = timeout_ms);
	int err = index_find_names(&names, dataset, test, arg);

	if (err || !names.count)
		return err;
	lock = pool_lock(dataset, timeout_ms);
	err = lock < 0 ? lock : sync_run(&sync) ?: sync_problem(&sync);
	/* An admin is told, but rbdmad merely looks again later. */
	if (!err && timeout_ms && sync.put_off)
		return fail(EAGAIN,
			    "a host's command is at work on the volume");
	return err;
}

static bool is_unfinished(const void *unused __always_unused,
			  const struct volume *volume)
{
	return volume->held || volume_unsaved(volume);
}

int sync_unfinished(const char *dataset)
{
	return sync_some(dataset, 0, is_unfinished, NULL);
}

static bool is_unsaved_in(const void *scope, const struct volume *volume)
{
	const char *name = volume->name ?: strrchr(volume->dataset, '/') + 1;

	return scope_has(scope, "export", name) && volume_unsaved(volume);
}

void volumes_save(const struct scope *scope)
{
	DECLARE_SERVER_CONFIG(config);
	DECLARE_WORDS(datasets);
	DECLARE_INDEX(index);

	server_config_load(&config);
	index_read(&index, &config);
	sync_datasets(&datasets, &index);
	for (size_t i = 0; i < datasets.count; i++)
		if (sync_some(datasets.word[i], SAVE_TIMEOUT_MS, is_unsaved_in,
			      scope))
			note("the change is stored here, but not yet in %s: %s",
			     datasets.word[i], error_text());
}
