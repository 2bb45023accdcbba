// SPDX-License-Identifier: GPL-2.0
#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/status.h"
#include "lib/volume/order.h"
#include "lib/volume/worker.h"
#include "rbdmad/daemon.h"

#define READY_FILE RUN_DIR "/ready"

/* Guards @ready_sides and READY_FILE. */
static pthread_mutex_t ready_lock = PTHREAD_MUTEX_INITIALIZER;
static bool ready_sides[SIDE_HOST + 1];

void side_ready(enum ready_side side)
{
	pthread_mutex_lock(&ready_lock);
	if (!ready_sides[side]) {
		ready_sides[side] = true;
		if (ready_sides[SIDE_SERVER] && ready_sides[SIDE_HOST] &&
		    file_write(READY_FILE, "", 0644))
			error_print();
	}
	pthread_mutex_unlock(&ready_lock);
}

void report_once(struct error *last)
{
	if (!streq(last->text, error_text()))
		error_print();
	error_save(last);
}

bool thread_try_start(void *(*run)(void *), void *arg)
{
	pthread_t thread;

	return !pthread_create(&thread, NULL, run, arg) &&
	       !pthread_detach(thread);
}

void thread_start(void *(*run)(void *), void *arg)
{
	if (!thread_try_start(run, arg))
		out_of_memory();
}

bool is_serving(void)
{
	return file_exists("/sys/module/" RBDMA_SERVER_GENL_NAME);
}

static int usage(FILE *out, int status)
{
	fputs("Usage: rbdmad [--dir DIR]\n\n"
	      "Applies rbdma's stored config, and stores writer records. It stays in the\n"
	      "foreground, and logs to standard error.\n\n"
	      "  --dir DIR      keep config and state in DIR, not /etc/rbdma and /var/lib/rbdma\n"
	      "  --is-exported  for udev: succeed if the event's device backs an export\n"
	      "  --version      print the version\n",
	      out);
	return status;
}

/* Tells the CLI where the config is. The directory may appear only later. */
static int publish_dir(const char *dir)
{
	char *absolute __autofree = NULL;

	if (!dir)
		return !unlink(DIR_LINK) || errno == ENOENT ?
			       0 :
			       fail_errno("cannot remove " DIR_LINK);
	if (*dir != '/') {
		char *cwd __autofree = must(get_current_dir_name());

		absolute = format("%s/%s", cwd, dir);
	}
	return link_write(DIR_LINK, absolute ?: dir);
}

/* Both, since either side can be set up later. One may be left uninstalled. */
static void load_modules(void)
{
	static const char *const names[] = { RBDMA_SERVER_GENL_NAME,
					     RBDMA_GENL_NAME, NULL };

	for (const char *const *name = names; *name; name++) {
		DECLARE_NETLINK(nl);

		if (netlink_open_loading(&nl, *name))
			error_print();
	}
}

static void *start_sides(void *unused)
{
	load_modules();
	thread_start(soft_thread, NULL);
	thread_start(host_thread, NULL);
	thread_start(pools_thread, NULL);
	thread_start(ceph_thread, NULL);
	thread_start(volume_listen_thread, NULL);
	thread_start(watch_thread, NULL);
	return server_thread(unused);
}

static int serve(const char *dir, char **argv)
{
	sigset_t signals;
	int number;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	umask(022);

	number = lock_take("rbdmad", false);
	if (number == -EBUSY) {
		note("it is running already");
		return STATUS_BUSY;
	}
	if (number >= 0)
		unlink(READY_FILE);
	if (number < 0 || publish_dir(dir) || restart_prepare(argv) ||
	    records_start() || commits_start()) {
		error_print();
		return EXIT_FAILURE;
	}
	/* Commands work from here on, and a late device holds up no boot. */
	sd_notify(true, "READY=1");
	thread_start(start_sides, NULL);
	sigwait(&signals, &number);

	/* No thread needs to finish: files change atomically, or not at all. */
	pthread_mutex_lock(&ready_lock);
	unlink(READY_FILE);
	_exit(EXIT_SUCCESS);
}

/* The daemon runs this for each volume command, so the help does not list it. */
static int serve_volume_request(void)
{
	if (worker_begin()) {
		error_print();
		return EXIT_FAILURE;
	}
	dirs_find();
	volume_serve();
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "dir", required_argument, NULL, 'd' },
		{ "is-exported", no_argument, NULL, 'e' },
		{ "volume-request", no_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{},
	};
	const char *dir = NULL;
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		if (option == 'h')
			return usage(stdout, EXIT_SUCCESS);
		if (option == 'e')
			return udev_device_is_exported() ? EXIT_SUCCESS :
							   EXIT_FAILURE;
		if (option == 'v')
			return serve_volume_request();
		if (option == 'V') {
			puts("rbdmad " RBDMA_VERSION);
			return EXIT_SUCCESS;
		}
		if (option != 'd' || !*optarg)
			return usage(stderr, STATUS_USAGE);
		dir = optarg;
	}
	return optind < argc ? usage(stderr, STATUS_USAGE) : serve(dir, argv);
}
