// SPDX-License-Identifier: GPL-2.0
/* The server's half of the self-test. */
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/identity.h"
#include "lib/base/program.h"
#include "lib/config/server_config.h"
#include "rbdma/selftest/selftest.h"

/* A file gives the export an identity, so after a crash no other device is served. */
#define SCRATCH_FILE "/dev/shm/" SCRATCH_EXPORT
#define POLL_MS 200

static int make_file(void)
{
	int fd __autoclose = -1;

	unlink(SCRATCH_FILE);
	fd = open(SCRATCH_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || fallocate(fd, 0, 0, SCRATCH_BYTES) ||
	    write(fd, SCRATCH_SIGNATURE, sizeof(SCRATCH_SIGNATURE)) < 0)
		return fail_errno("cannot make " SCRATCH_FILE ", of %s",
				  bytes_text(SCRATCH_BYTES).s);
	return 0;
}

static int remove_export(void)
{
	return run_step(NULL, ARGV("rbdma", "export", "rm", SCRATCH_EXPORT,
				   "--force"));
}

/* A run that was killed leaves its export. One that the admin has made must stay. */
static int remove_leftover(const struct server_config *config)
{
	const struct export_config *old = config_export(config, SCRATCH_EXPORT);
	char *identity __autofree = NULL;

	if (!old)
		return 0;
	file_identity(SCRATCH_FILE, &identity);
	if (identity && *identity && ends_with(old->identity, identity))
		return remove_export();
	error_set("there is an export " SCRATCH_EXPORT " already");
	error_hint(
		"If an earlier test has left it, run 'rbdma export rm " SCRATCH_EXPORT
		" --force'.");
	return -EEXIST;
}

static int add_export(const struct server_config *config)
{
	char *hosts __autofree = NULL;
	char *loop __autofree = NULL;
	struct error cause;
	int err = make_file() ?:
			  run_step(&loop, ARGV("losetup", "--find", "--show",
					       SCRATCH_FILE));

	if (err)
		return err;
	for (size_t i = 0; i < config->host_count; i++)
		append(&hosts, "%s%s", i ? "," : "", config->host[i].name);
	err = run_step(NULL, ARGV("rbdma", "export", "add", SCRATCH_EXPORT,
				  loop, "--allow", hosts));
	/* While the export has it open, this only marks it to go afterwards. */
	error_save(&cause);
	run_step(NULL, ARGV("losetup", "--detach", loop));
	error_restore(&cause);
	return err;
}

int scratch_serve(uint32_t timeout_ms)
{
	int lock __autoclose = lock_take("selftest", false);
	int64_t deadline = now_ms() + timeout_ms;
	DECLARE_JSON(machine, row_new());
	DECLARE_SERVER_CONFIG(config);
	int err = lock < 0 ? lock : server_config_load(&config);

	if (!err && !config.host_count)
		err = fail(
			ENOENT,
			"this server has no host; see 'rbdma host add --help'");
	if (!err)
		err = remove_leftover(&config);
	if (err)
		return err;
	err = add_export(&config);
	if (!err) {
		describe_machine(machine);
		print_machine(machine);
		fflush(stdout);
		note("now run 'rbdma selftest' on a host, and afterwards press Ctrl-C here");
		while (!stop_is_asked() && now_ms() < deadline)
			sleep_ms(POLL_MS);
		err = remove_export();
		if (err)
			return err;
	}
	unlink(SCRATCH_FILE);
	return err;
}
