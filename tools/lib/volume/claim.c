// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/base/value.h"
#include "lib/volume/claim.h"

#define CLAIMS_FILE RUN_DIR "/volumes.lock"
#define CLAIMS_END (INT64_C(2) << 32)
#define POLL_MS 50

/* Every other byte is unused, or the kernel would merge two neighbours. */
static off_t byte_of(const char *name)
{
	return 2 * (off_t)checksum(name, strlen(name));
}

/* Returns the first name that another has, or NULL. */
static const char *try_claims(int fd, const struct words *names)
{
	for (size_t i = 0; i < names->count; i++) {
		struct flock byte = { .l_type = F_WRLCK,
				      .l_start = byte_of(names->word[i]),
				      .l_len = 1 };

		if (fcntl(fd, F_OFD_SETLK, &byte))
			return names->word[i];
	}
	return NULL;
}

/* It holds nothing while it waits, so two commands cannot wait for each other. */
int claims_take(const struct words *names, uint32_t wait_ms)
{
	int64_t deadline = now_ms() + wait_ms;

	for (;;) {
		int fd = lock_open(CLAIMS_FILE);
		const char *taken = fd < 0 ? NULL : try_claims(fd, names);

		if (!taken)
			return fd;
		close_fd(&fd);
		if (now_ms() >= deadline)
			return fail(EAGAIN,
				    "another command is still at work on %s",
				    taken);
		if (sleep_ms(POLL_MS))
			return -EINTR;
	}
}

/* The kernel names any one lock in a range, so both sides of that are searched. */
static int find_in_range(struct lookup *claims, int fd, off_t start, off_t end)
{
	while (start < end) {
		struct flock found = { .l_type = F_WRLCK,
				       .l_start = start,
				       .l_len = end - start };
		int err;

		if (fcntl(fd, F_OFD_GETLK, &found))
			return fail_errno("cannot read " CLAIMS_FILE);
		if (found.l_type == F_UNLCK)
			break;
		lookup_add(claims, number_text(found.l_start).s, 0);
		err = find_in_range(claims, fd, start, found.l_start);
		if (err)
			return err;
		start = found.l_start + 1;
	}
	return 0;
}

int claims_find(struct lookup *claims, int own)
{
	int fd __autoclose = own < 0 ? lock_open(CLAIMS_FILE) : -1;

	if (own < 0 && fd < 0)
		return fd;
	return find_in_range(claims, own < 0 ? fd : own, 0, CLAIMS_END);
}

void claims_add(struct lookup *claims, const char *name)
{
	lookup_add(claims, number_text(byte_of(name)).s, 0);
}

bool claims_have(const struct lookup *claims, const char *name)
{
	return lookup_find(claims, number_text(byte_of(name)).s) >= 0;
}
