// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <unistd.h>

#include "lib/config/unread.h"
#include "lib/reconcile/export.h"
#include "lib/reconcile/seal.h"
#include "lib/reconcile/server.h"
#include "lib/volume/worker.h"
#include "rbdma/restart.h"

#define POLL_MS 20

int restart_begin(struct restart *restart, const struct args *args)
{
	restart->timeout_ms = args->timeout_ms ?: CHANGE_TIMEOUT_MS;
	restart->lock = config_lock("restart");
	dirs_find();
	return restart->lock < 0 ? restart->lock : 0;
}

int restart_need_daemon(void)
{
	int lock __autoclose = lock_take("rbdmad", false);

	if (lock == -EBUSY && file_exists(RESTART_FIFO))
		return 0;
	error_set("rbdmad is not running, or is of an earlier release");
	error_hint("systemctl enable rbdmad; systemctl restart rbdmad");
	return -ENOTCONN;
}

bool server_is_loaded(void)
{
	DECLARE_NETLINK(nl);

	return !netlink_open(&nl, server_side.family) &&
	       side_is_loaded(&server_side, &nl);
}

/* These describe the module that has gone, and are made anew with the next. */
static void forget_what_was_in_force(void)
{
	DECLARE_WORDS(paths);

	files_find(&paths, RUN_DIR "/server.loaded");
	files_find(&paths, RUN_DIR "/pending/server-*");
	files_find(&paths, POOLS_DIR "/*");
	files_find(&paths, IN_FORCE_DIR "/*");
	for (size_t i = 0; i < paths.count; i++)
		unlink(paths.word[i]);
}

/* A worker may hold the server's lock, so the workers are ended first. */
int restart_stop(struct restart *restart)
{
	int err;

	restart->workers = workers_end(restart->timeout_ms);
	if (restart->workers < 0)
		return restart->workers;
	restart->server_lock = config_lock(server_side.name);
	if (restart->server_lock < 0)
		return restart->server_lock;
	file_changed(RESTART_FIFO, &restart->seen);
	restart->fifo = open(RESTART_FIFO, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	restart->has_daemon = restart->fifo >= 0;
	err = unload_server(restart->timeout_ms);
	if (!err)
		forget_what_was_in_force();
	return err;
}

int restart_take_over(const struct server_config *config)
{
	int err = 0;

	for (size_t i = 0; !err && i < config->export_count; i++)
		err = seal_take_over(&config->export[i].id,
				     config->export[i].device);
	return err;
}

void restart_end(struct restart *restart)
{
	close_fd(&restart->fifo);
	close_fd(&restart->workers);
	close_fd(&restart->server_lock);
	close_fd(&restart->lock);
}

static int await_daemon(struct restart *restart)
{
	int64_t deadline = now_ms() + restart->timeout_ms;

	while (!file_changed(RESTART_FIFO, &restart->seen)) {
		if (now_ms() >= deadline)
			return fail(EAGAIN,
				    "rbdmad has not started anew; see its log");
		if (sleep_ms(POLL_MS))
			return -EINTR;
	}
	return 0;
}

/* The listeners wait for each pool that has never been read, which rbdmad does. */
static int await_pools(uint32_t timeout_ms)
{
	int64_t deadline = now_ms() + timeout_ms;

	for (;;) {
		DECLARE_SERVER_CONFIG(config);
		int err = server_config_load(&config) ?:
				  config_check_pools_read(&config);

		if (err != -EAGAIN || now_ms() >= deadline)
			return err;
		if (sleep_ms(10 * POLL_MS))
			return -EINTR;
	}
}

/* rbdmad would load the config too, but could not hand back an error. */
int restart_finish(struct restart *restart)
{
	DECLARE_NETLINK(nl);
	bool loaded;
	int err;

	dirs_find();
	restart_end(restart);
	err = restart->has_daemon ? await_daemon(restart) : 0;
	if (err || server_role == ROLE_STANDBY)
		return err;
	return netlink_open_loading(&nl, server_side.family)	    ?:
		       side_load(&server_side, &nl, false, &loaded) ?:
		       await_pools(restart->timeout_ms);
}
