// SPDX-License-Identifier: GPL-2.0
/*
 * Maps the RBD images of exports that wait, and unmaps those that no export has. Such
 * an export is opened only from here, once its map has been checked. The old device is
 * still there after Ceph has blocklisted it, and would only fail again.
 */
#include <stdatomic.h>

#include "lib/base/parallel.h"
#include "lib/base/rbd.h"
#include "lib/reconcile/ceph.h"
#include "lib/reconcile/export.h"
#include "lib/reconcile/server_view.h"
#include "rbdmad/daemon.h"

#define JOBS 2
#define POLL_MS 200
#define RETRY_MS 5000
/* Nothing tells of a command that was killed, or of a volume that the admin renamed. */
#define TIDY_MS 60000

static atomic_bool asked_to_look;

void ceph_look(void)
{
	asked_to_look = true;
}

static bool is_waiting(const struct attrs *live)
{
	return is_on_ceph(get_string(live, RBDMA_A_DEVICE_PATH)) &&
	       get_u32(live, RBDMA_A_EXPORT_STATE) == RBDMA_EXPORT_WAITING;
}

static bool needs_map(const struct attrs *live)
{
	const char *path = get_string(live, RBDMA_A_DEVICE_PATH);

	return is_waiting(live) ||
	       (is_on_ceph(path) && has(live, RBDMA_A_DEVICE) &&
		!device_number_at(path));
}

/* One run of rbdma-ceph, and the exports that wait for it. */
struct round {
	struct server_view view;
	struct words wanted;
	struct lookup opened;
	atomic_bool is_mapped;
	/* One for each of the two threads. */
	struct error *last;
};

static void round_free(struct round *round)
{
	server_view_free(&round->view);
	words_free(&round->wanted);
	lookup_free(&round->opened);
}

static void find_wanted(struct round *round)
{
	const struct server_view *view = &round->view;

	for (size_t i = 0; i < view->exports.count; i++) {
		const struct attrs *live = &view->exports.item[i];
		const struct export_config *stored;
		DECLARE_IN_FORCE(now);

		if (!needs_map(live))
			continue;
		in_force_read(&now, live, &view->config);
		if (has(live, RBDMA_A_FLUSH_FAILED))
			rbd_note_failure(now.export.device);
		stored = config_export_by_id(&view->config, &now.export.id);
		now.export.volume = !stored || stored->volume;
		ceph_want(&round->wanted, &now.export);
	}
}

static void open_mapped(struct round *round, struct error *last)
{
	DECLARE_WORDS(names);

	for (size_t i = 0; i < round->view.exports.count; i++) {
		const struct attrs *live = &round->view.exports.item[i];
		const char *name = get_string(live, RBDMA_A_EXPORT);

		if (!is_waiting(live) ||
		    lookup_find(&round->opened, name) >= 0 ||
		    !server_device_is_there(&round->view, live))
			continue;
		lookup_add(&round->opened, name, 0);
		words_add(&names, name);
	}
	if (names.count)
		server_open_exports(&names, last);
}

/* Each export is opened once its link is there, so one stuck image delays no other. */
static void map_or_open(void *arg, size_t job)
{
	struct round *round = arg;

	if (!job) {
		if (ceph_map(&round->wanted))
			report_once(&round->last[job]);
		round->is_mapped = true;
		return;
	}
	for (bool last = false; !last; sleep_ms(last ? 0 : POLL_MS)) {
		last = round->is_mapped;
		open_mapped(round, &round->last[job]);
	}
}

/* Returns whether there was anything to do. */
static bool serve_images(struct error last[JOBS])
{
	struct round round __cleanup(round_free) = { .last = last };

	if (server_view_take(&round.view))
		return true;
	find_wanted(&round);
	if (round.wanted.count && run_parallel(JOBS, map_or_open, &round))
		report_once(last);
	return round.wanted.count;
}

void *ceph_thread(void *unused)
{
	int64_t next_tidy = now_ms() + TIDY_MS;
	struct error last[JOBS] = {};

	for (;; sleep_ms(TICK_MS)) {
		bool tidy = now_ms() >= next_tidy;

		if (tidy)
			next_tidy = now_ms() + TIDY_MS;
		tidy = tidy && file_exists(RBD_DIR);
		if ((atomic_exchange(&asked_to_look, false) || tidy) &&
		    is_serving() && serve_images(last))
			sleep_ms(RETRY_MS);
		if (tidy && ceph_unmap_unused())
			report_once(last);
	}
	return unused;
}
