// SPDX-License-Identifier: GPL-2.0
/* The server's half of the self-test. */
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/program.h"
#include "lib/config/server_config.h"
#include "rbdma/selftest/selftest.h"

/* A file gives the export an identity, so after a crash no other device is served. */
#define SCRATCH_FILE "/dev/shm/rbdma-selftest"
#define POLL_MS 200

static int make_file(void)
{
	int fd __autoclose = open(
		SCRATCH_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || fallocate(fd, 0, 0, SCRATCH_BYTES) ||
	    write(fd, SCRATCH_SIGNATURE, sizeof(SCRATCH_SIGNATURE)) < 0)
		return fail_errno("cannot make " SCRATCH_FILE ", of %s",
				  bytes_text(SCRATCH_BYTES).s);
	return 0;
}

/* A second Ctrl-C may end the command that removes the export, so it has two tries. */
static int remove_scratch(void)
{
	const char *const *removal =
		ARGV("rbdma", "export", "rm", SCRATCH_EXPORT, "--force");
	char *loop __autofree = NULL;
	int err = run_step(NULL, removal) ? run_step(NULL, removal) : 0;

	if (!err && file_exists(SCRATCH_FILE))
		err = run_step(&loop,
			       ARGV("losetup", "--noheadings", "--output",
				    "NAME", "--associated", SCRATCH_FILE));
	if (!err && loop && *loop)
		err = run_step(NULL, ARGV("losetup", "--detach", loop));
	return err ?: file_remove(SCRATCH_LINK) ?: file_remove(SCRATCH_FILE);
}

static int check_ready(const struct server_config *config)
{
	const struct export_config *old = config_export(config, SCRATCH_EXPORT);

	if (!config->host_count)
		return fail(
			ENOENT,
			"this server has no host; see 'rbdma host add --help'");
	if (old && !streq(old->device, SCRATCH_LINK))
		return fail(EEXIST,
			    "there is an export " SCRATCH_EXPORT " already");
	return 0;
}

static int add_scratch(const struct server_config *config)
{
	char *hosts __autofree = NULL;
	char *loop __autofree = NULL;
	const char *link = SCRATCH_LINK;
	int err = make_file() ?:
			  run_step(&loop, ARGV("losetup", "--find", "--show",
					       SCRATCH_FILE));

	if (err)
		return err;
	for (size_t i = 0; i < config->host_count; i++)
		append(&hosts, "%s%s", i ? "," : "", config->host[i].name);
	return link_write(link, loop) ?:
					run_step(NULL,
						 ARGV("rbdma", "export", "add", SCRATCH_EXPORT,
						      link, "--allow", hosts));
}

int scratch_serve(uint32_t timeout_ms)
{
	int lock __autoclose = lock_take("selftest", false);
	int64_t deadline = now_ms() + timeout_ms;
	DECLARE_JSON(machine, row_new());
	DECLARE_SERVER_CONFIG(config);
	struct failures failures = {};
	int err = lock < 0 ? lock : server_config_load(&config);

	/* A run that was killed has left its export. */
	if (!err)
		err = check_ready(&config) ?: remove_scratch();
	if (err)
		return err;
	failures_add(&failures, add_scratch(&config));
	if (!failures.err) {
		describe_machine(machine);
		print_machine(machine);
		fflush(stdout);
		note("now run 'rbdma selftest' on a host, and afterwards press Ctrl-C here");
	}
	while (!failures.err && !stop_is_asked() && now_ms() < deadline)
		sleep_ms(POLL_MS);
	failures_add(&failures, remove_scratch());
	return failures_end(&failures);
}
