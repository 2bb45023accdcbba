// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "lib/base/device.h"
#include "lib/volume/property.h"
#include "lib/volume/scratch.h"
#include "lib/volume/transfer.h"
#include "lib/volume/zfs.h"

#define TICK_MS 500
#define SIZE_LINE "\nsize\t"

uint64_t transfer_estimate(const struct words *send)
{
	DECLARE_PROGRAM(zfs);
	DECLARE_WORDS(argv);
	const char *line;

	words_split(&argv, "zfs send -nP", " ");
	for (size_t i = 2; i < send->count; i++)
		words_add(&argv, send->word[i]);
	zfs.timeout_ms = ZFS_TIMEOUT_MS;
	if (zfs_read(&zfs, words_argv(&argv)))
		return 0;
	line = strstr(zfs.output, SIZE_LINE);
	return line ? strtoull(line + strlen(SIZE_LINE), NULL, 10) : 0;
}

/* Returns the bytes that it has moved when either program lets go of its pipe. */
static int64_t pump(int from, int to, uint64_t total)
{
	int64_t done = 0;

	for (;;) {
		ssize_t moved = splice(from, NULL, to, NULL, MAX_CHUNK_SIZE,
				       SPLICE_F_NONBLOCK);
		int err;

		if (!moved || (moved < 0 && errno == EPIPE))
			return done;
		if (moved < 0 && errno != EAGAIN)
			return fail_errno("cannot pass on the stream");
		if (moved > 0)
			done += moved;
		else if (poll(&(struct pollfd){ from, POLLIN, 0 }, 1, TICK_MS))
			poll(&(struct pollfd){ to, POLLOUT, 0 }, 1, TICK_MS);
		err = zfs_check_limit() ?: order_progress(done, total);
		if (err)
			return err;
	}
}

int64_t transfer_run(struct words *send, struct words *receive, uint64_t total)
{
	int from __autoclose = -1, to __autoclose = -1;
	DECLARE_PROGRAM(receiver);
	DECLARE_PROGRAM(sender);
	struct error cause;
	int64_t done;
	int err;

	from = program_pipe(&sender, words_argv(send), STDOUT_FILENO);
	to = from < 0 ?
		     from :
		     program_pipe(&receiver, words_argv(receive), STDIN_FILENO);
	done = to < 0 ? to : pump(from, to, total);
	if (done < 0)
		return done;
	close_fd(&from);
	close_fd(&to);
	/* Whichever fails makes the other fail too, and the first is the cause. */
	err = zfs_wait(&sender);
	error_save(&cause);
	if (err && sender.errors && *sender.errors &&
	    !strstr(sender.errors, "Broken pipe") &&
	    !strstr(sender.errors, "signal received")) {
		zfs_wait(&receiver);
		error_restore(&cause);
		return err;
	}
	return zfs_wait(&receiver) ?: err ?: done;
}

/* A stream is plain text, and the new zvol gets the key of its pool's dataset. */
static int check_encryption(const struct zvol *source, const struct pool *pool)
{
	char *root __autofree =
		dataset_property(source->dataset, "encryptionroot");
	char *theirs __autofree = dataset_property(pool->dataset, "encryption");

	if (!root || !theirs)
		return fail(EIO, "'zfs get encryption' failed");
	if (streq(root, source->dataset))
		return fail(
			EINVAL,
			"%s has an encryption key of its own, which it would lose",
			source->name);
	if (!streq(root, "-") && streq(theirs, "off"))
		return fail(EINVAL, "%s is encrypted, and pool %s is not",
			    source->name, pool->name);
	return dataset_check_unlocked(source->dataset);
}

static uint64_t bytes_of(const struct zvol *zvol, const char *property)
{
	char *text __autofree = dataset_property(zvol->dataset, property);

	return strtoull(text ?: "", NULL, 10);
}

/* A transfer that is bound to fail must not fill the pool under other volumes. */
int transfer_check(const struct zvol *source, const struct pool *pool,
		   bool whole)
{
	static const char between[] =
		"copy or move a volume to or from another pool";
	uint64_t needed = bytes_of(source, "referenced");
	struct pool_space space;
	int err = pool_need_zfs(source->pool, between) ?:
			  pool_need_zfs(pool, between);

	if (!err)
		err = check_encryption(source, pool) ?:
			      pool_space(pool, ZFS_TIMEOUT_MS, &space);
	if (whole)
		needed += bytes_of(source, "usedbysnapshots") +
			  bytes_of(source, "usedbyrefreservation");
	if (err || needed < space.available)
		return err;
	return fail(ENOSPC, "pool %s has %s free, and %s takes %s", pool->name,
		    bytes_text(space.available).s, source->name,
		    bytes_text(needed).s);
}

void arrival_command(struct words *argv, const struct zvol *zvol,
		     const struct volume_options *options)
{
	words_split(argv, "zfs receive", " ");
	argv_add_property(argv, "compression",
			  volume_option(options, VOLUME_COMPRESSION));
	argv_add_usual(argv, zvol->pool);
	words_addf(argv, "%s" COPY_SUFFIX, zvol->dataset);
}

/* The zvol gets its name last, so a volume that exists is whole. */
int arrival_finish(const struct order *order, const struct zvol *zvol,
		   const struct volume_options *options,
		   struct export_config *export, int err)
{
	char *incoming __autofree = format("%s" COPY_SUFFIX, zvol->dataset);
	char *wish __autofree = NULL;
	struct error cause;

	export->exact_size = exact_size_usable(export->exact_size);
	wish = property_wish(export);

	if (!err && volume_option_is(options, VOLUME_PROVISIONING, "thick"))
		err = run_with_room(order, zvol->pool,
				    ARGV("zfs", "set", "refreservation=auto",
					 incoming));
	if (!err)
		err = property_store(incoming, wish, 0);
	if (!err)
		err = zfs_run(ARGV("zfs", "rename", incoming, zvol->dataset));
	if (!err) {
		order_share_claims(order, false);
		return volume_export(order, zvol);
	}
	error_save(&cause);
	scratch_destroy(incoming);
	error_restore(&cause);
	return err;
}
