// SPDX-License-Identifier: GPL-2.0
/* Makes a volume from the host's stream, or brings one up to a later snapshot. */
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "lib/base/device.h"
#include "lib/volume/property.h"
#include "lib/volume/transfer.h"
#include "lib/volume/zfs.h"
#include "lib/volume/zstream.h"

#define TICK_MS 100

struct input {
	struct zstream_header header;
	/* The host's last chunk, and how much of it has been passed on. */
	char *chunk;
	size_t size, done;
	bool ended; /* the host has sent all that it has */
	/* What ZFS has left unread. One byte more than a trailer is enough to tell. */
	char rest[MAX_TRAILER_SIZE + 1];
	size_t rest_size;
};

static void input_free(struct input *input)
{
	free(input->chunk);
}

/* Afterwards there are bytes to pass on, unless the input has ended. */
static int input_fill(struct input *input)
{
	ssize_t size;

	if (input->done < input->size || input->ended)
		return 0;
	size = chunk_receive(input->chunk);
	if (size < 0)
		return (int)size;
	input->size = size;
	input->done = 0;
	input->ended = !size;
	return 0;
}

static int feed(struct input *input, int to, const struct program *zfs)
{
	int err;

	while (!(err = input_fill(input)) && !input->ended) {
		ssize_t put = write(to, input->chunk + input->done,
				    input->size - input->done);

		if (put < 0 && errno != EAGAIN)
			return fail_errno("cannot pass on the stream");
		if (put < 0 && program_has_ended(zfs))
			break;
		if (put < 0)
			poll(&(struct pollfd){ to, POLLOUT, 0 }, 1, TICK_MS);
		else
			input->done += put;
	}
	return err;
}

/*
 * This keeps the reading end of the pipe too. ZFS reads up to the end of its stream
 * and no further, so what is then left in the pipe is the trailer.
 */
static int run_receive(struct input *input, struct words *argv)
{
	int from __autoclose = -1, to __autoclose = -1;
	DECLARE_PROGRAM(zfs);
	int ends[2], err;
	ssize_t got;

	if (pipe2(ends, O_CLOEXEC))
		return fail_errno("cannot make a pipe");
	from = ends[0];
	to = ends[1];
	fcntl(to, F_SETFL, O_NONBLOCK);
	err = program_start(&zfs, words_argv(argv), STDIN_FILENO, from) ?:
		      feed(input, to, &zfs);
	close_fd(&to);
	if (!err)
		err = zfs_wait(&zfs);
	if (err)
		return err;
	got = read(from, input->rest, sizeof(input->rest));
	input->rest_size = got > 0 ? got : 0;
	return 0;
}

static int receive_whole(const struct order *order, struct zvol *zvol,
			 struct input *input)
{
	const struct request *request = &order->request;
	struct export_config export = {};
	struct volume_options options;
	DECLARE_WORDS(argv);
	int err = zvol_choose_pool(zvol, order) ?:
			  pool_need_zfs(zvol->pool, "receive a stream");

	if (!err)
		err = dataset_check_unlocked(zvol->pool->dataset);
	if (err)
		return err;
	options = volume_options_or(&request->options, &zvol->pool->defaults);
	export.allow = zvol->pool->allow;
	volume_options_apply(&options, &export);
	/* The contents are laid out already, so the pool's sector size is no guide. */
	export.block_size = 0;
	arrival_command(&argv, zvol, &options);
	order_share_claims(order, true);
	err = run_receive(input, &argv) ?:
		      zstream_parse_trailer(&export, input->rest,
					    input->rest_size);
	volume_options_apply(&request->options, &export);
	return arrival_finish(order, zvol, &options, &export, err);
}

/* Returns the name of the snapshot with that guid, or NULL. */
static const char *find_guid(const struct snapshots *snapshots, uint64_t guid)
{
	for (size_t i = 0; i < snapshots->guids.count; i++)
		if (streq(snapshots->guids.word[i], number_text(guid).s))
			return snapshots->names.word[i];
	return NULL;
}

/*
 * Fails unless the volume is still as in the stream's base. Only ZFS knows that for
 * sure, so it is given the stream's header alone, to see how it refuses that.
 */
static int check_unmodified(const struct zvol *zvol, const struct input *input,
			    const char *base)
{
	DECLARE_PROGRAM(zfs);
	int to = program_pipe(&zfs, ARGV("zfs", "receive", zvol->dataset),
			      STDIN_FILENO);
	int err = to < 0 ? to : 0;

	if (!err && write(to, input->chunk, ZSTREAM_HEADER_SIZE) < 0)
		err = fail_errno("cannot pass on the stream");
	close_fd(&to);
	if (err)
		return err;
	err = zfs_wait(&zfs);
	if (strstr(zfs.errors, "incomplete stream"))
		return 0;
	if (!strstr(zfs.errors, "has been modified"))
		return err   ?:
			       fail(EIO,
				    "ZFS has accepted an incomplete stream");
	error_set("%s has changed since its snapshot %s", zvol->name, base);
	error_hint(
		"With --force, those changes and all later snapshots are destroyed.");
	return -EBUSY;
}

/*
 * ZFS is always allowed to roll back. Or a snapshot that a task on the server takes
 * meanwhile would fail the stream at its very end. Without --force, all snapshots
 * after the base are the same as the base.
 */
static int receive_held(const struct order *order, const struct zvol *zvol,
			struct input *input, const char *base)
{
	DECLARE_WORDS(argv);
	int err = order->request.force ? 0 :
					 check_unmodified(zvol, input, base);

	words_split(&argv, "zfs receive -F", " ");
	words_add(&argv, zvol->dataset);
	if (!err)
		err = run_receive(input, &argv);
	/* The stream may have made the zvol larger. */
	if (err || !streq(row_text(zvol->row, "provisioning"), "thick"))
		return err;
	return run_with_room(order, zvol->pool,
			     ARGV("zfs", "set", "refreservation=auto",
				  zvol->dataset));
}

static int receive_increment(const struct order *order, const struct zvol *zvol,
			     struct input *input, const char *base)
{
	struct export_config export = {};
	int err = guard_protection(zvol) ?:
					   dataset_check_unlocked(zvol->dataset);

	if (!err)
		err = guard_snapshots(zvol, base, true) ?:
			      volume_hold(order, zvol);
	if (!err)
		err = volume_release(order, zvol,
				     receive_held(order, zvol, input, base));
	if (err || !input->rest_size)
		return err;
	err = zstream_parse_trailer(&export, input->rest, input->rest_size);
	if (err)
		error_prefix("only %s was received", input->header.snapshot);
	return err ?: volume_set_exact_size(order, zvol, export.exact_size);
}

static int receive_into(const struct order *order, const struct zvol *zvol,
			struct input *input)
{
	const struct zstream_header *header = &input->header;
	DECLARE_SNAPSHOTS(snapshots);
	const char *name;
	int err = pool_need_zfs(zvol->pool, "receive a stream") ?:
			  volume_check_same(order, zvol);

	if (!err)
		err = snapshots_list(&snapshots, zvol->dataset);
	if (err)
		return err;
	name = find_guid(&snapshots, header->guid);
	if (name) {
		error_set("%s has this stream's snapshot already, as %s",
			  zvol->name, name);
		error_hint("To return to it, use 'rbdma volume rollback'.");
		return -EEXIST;
	}
	if (!header->base_guid) {
		error_set("volume %s exists, and this is a whole stream",
			  zvol->name);
		error_hint("Give another name, or remove that volume first.");
		return -EEXIST;
	}
	name = find_guid(&snapshots, header->base_guid);
	if (!name)
		return fail(
			ENOENT,
			"%s lacks the snapshot that the stream of %s starts from",
			zvol->name, header->snapshot);
	if (memcmp(&order->request.options, &(struct volume_options){},
		   sizeof(struct volume_options)))
		note("%s exists, and keeps its options", zvol->name);
	return receive_increment(order, zvol, input, name);
}

int op_receive(struct order *order)
{
	const struct request *request = &order->request;
	struct input input __cleanup(input_free) = {
		.chunk = must(malloc(MAX_CHUNK_SIZE)),
	};
	DECLARE_ZVOL(zvol);
	int err = zvol_find(&zvol, order, request->name);

	if (!err && volume_option(&request->options, VOLUME_VOLBLOCKSIZE))
		err = fail(EINVAL, "a stream has its own volblocksize");
	if (err)
		return err;
	chunks_request();
	err = input_fill(&input) ?:
		      zstream_parse_header(&input.header, input.chunk,
					   input.size);
	if (err || zvol.row)
		return err ?: receive_into(order, &zvol, &input);
	if (!input.header.base_guid)
		return receive_whole(order, &zvol, &input);
	error_set("there is no volume %s, and the stream is incremental",
		  request->name);
	error_hint("Receive the whole stream first.");
	return -ENOENT;
}
