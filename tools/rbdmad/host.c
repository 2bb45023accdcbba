// SPDX-License-Identifier: GPL-2.0
/* Applies host.conf. */
#include "lib/reconcile/host_apply.h"
#include "rbdmad/daemon.h"

struct host_side {
	int family; /* of the module that the rest is about */
	bool started; /* the maps have their thread */
	struct stat stamp;
	struct error last;
};

/* One server's bad token does not keep the others away. */
static int apply_host_config(struct host_side *side, struct netlink *nl)
{
	int lock __autoclose = lock_take("host", true);
	DECLARE_HOST_CONFIG(config);
	int err = lock < 0 ? lock : host_config_load(&config);

	if (err)
		return err;
	for (size_t i = 0; i < config.server_count; i++)
		if (apply_stored_server(nl, &config.server[i]))
			error_print();
	maps_start(&config, side->family);
	side->started = true;
	return 0;
}

static int host_tick(struct host_side *side)
{
	char *path __autofree = host_config_path();
	bool configured = file_exists(path);
	DECLARE_NETLINK(nl);
	int err = netlink_open(&nl, RBDMA_GENL_NAME);

	if (file_changed(MAPS_STAMP, &side->stamp) || nl.family != side->family)
		side->started = false;
	side->family = nl.family;
	if (!configured || side->started)
		return 0;
	return err ?: apply_host_config(side, &nl);
}

void *host_thread(void *unused)
{
	struct host_side side = {};

	for (;;) {
		if (host_tick(&side))
			report_once(&side.last);
		else
			side_ready(SIDE_HOST);
		sleep_ms(TICK_MS);
	}
	return unused;
}
