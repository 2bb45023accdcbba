// SPDX-License-Identifier: GPL-2.0
/* Loads host.conf, and finishes the changes that a host's commands have left. */
#include "lib/reconcile/host.h"
#include "rbdmad/daemon.h"

/* *@starting stays set until this daemon has had a file to load, or seen none. */
static int load(bool *starting)
{
	char *path __autofree = host_config_path();
	bool loaded;
	DECLARE_NETLINK(nl);
	int err = 0;

	if (file_exists(path))
		err = netlink_open(&nl, RBDMA_GENL_NAME) ?:
			      side_load(&host_side, &nl, *starting, &loaded);
	if (!err)
		*starting = false;
	return err;
}

void *host_thread(void *unused)
{
	struct error load_error = {}, finish_error = {};
	bool starting = true;

	for (bool first = true;; first = false) {
		if (load(&starting))
			report_once(&load_error);
		else
			side_ready(SIDE_HOST);
		if (side_finish(&host_side))
			report_once(&finish_error);
		/* It starts after the first load, so as to find its work at once. */
		if (first)
			thread_start(maps_thread, NULL);
		sleep_ms(TICK_MS);
	}
	return unused;
}
