/* SPDX-License-Identifier: GPL-2.0 */
/* What lies beneath a block device, and whether all of that honours flushes. */
#ifndef RBDMA_LIB_STACK_H
#define RBDMA_LIB_STACK_H

#include <sys/stat.h>

#include "lib/base/util.h"

struct loop {
	char *file;
	struct stat stat;
	uintmax_t offset, size_limit;
};

#define DECLARE_LOOP(name) struct loop name __cleanup(loop_free) = {}

/* Returns false unless it is a loop device whose file still has a name. */
bool loop_read(struct loop *loop, dev_t number);
void loop_free(struct loop *loop);

bool file_is_on_zfs(const char *path);
/* The dataset that holds such a file, or NULL. */
char *file_dataset(const char *path);

/* A device, and all that it is made of. */
struct stack {
	dev_t *disk;
	size_t count;
	bool has_zfs_file;
	struct words datasets; /* zvols, and filesystems with loop files */
};

#define DECLARE_STACK(name) struct stack name __cleanup(stack_free) = {}

void stack_read(struct stack *stack, dev_t number);
void stack_free(struct stack *stack);
/* Returns the dataset if the device is a zvol or a partition of one, or NULL. */
const char *stack_zvol(const struct stack *stack);

/* These fail with EMEDIUMTYPE if flushes are ignored, and say how to mend it. */
int stack_check_disks(const struct stack *stack); /* reads sysfs alone */
int stack_check_flushes(const struct stack *stack);
/* The same, but a zvol with sync=disabled passes, and sets *@needs_commits. */
int stack_check_durability(const struct stack *stack, bool *needs_commits);
/* Makes all that was written durable, even if ZFS ignores flushes. */
int stack_sync(const struct stack *stack, int fd);

#endif /* RBDMA_LIB_STACK_H */
