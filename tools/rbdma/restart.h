/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Changes where the server's state is:
 *
 *	DECLARE_RESTART(restart);
 *	int err = restart_begin(&restart, args) ?: restart_stop(&restart);
 *
 *	... change the links of dirs.h ...
 *	return restart_finish(&restart);
 *
 * The module is unloaded in between, so it remembers nothing of hosts and writers, and
 * the hosts wait as for a reboot. If the command fails or dies after the stop, rbdmad
 * serves from wherever the links lead by then.
 */
#ifndef RBDMA_RESTART_H
#define RBDMA_RESTART_H

#include <sys/stat.h>

#include "lib/config/server_config.h"
#include "rbdma/command.h"

struct restart {
	uint32_t timeout_ms; /* for each step */
	int lock, server_lock, workers, fifo;
	bool has_daemon;
	struct stat seen; /* the FIFO of the rbdmad that was running */
};

#define DECLARE_RESTART(name)                                            \
	struct restart name __cleanup(restart_end) = {                   \
		.lock = -1, .server_lock = -1, .workers = -1, .fifo = -1 \
	}

/* Takes the locks, and finds the directories anew. Nothing has changed yet. */
int restart_begin(struct restart *restart, const struct args *args);
/* Fails with ENOTCONN unless rbdmad runs. */
int restart_need_daemon(void);
int restart_stop(struct restart *restart);
/* Call it after the stop, if another machine may have served @config last. */
int restart_take_over(const struct server_config *config);
/* Returns once the server listens, if it has a config. */
int restart_finish(struct restart *restart);
void restart_end(struct restart *restart);

/* Whether the module has been given the server's config. */
bool server_is_loaded(void);
/* Flushes and closes the devices, and unloads the server's module. */
int unload_server(uint32_t timeout_ms);

#endif /* RBDMA_RESTART_H */
