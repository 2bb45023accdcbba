// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/reconcile/lock.h"

unsigned int lock_wait_seconds;

int config_lock(const char *name)
{
	unsigned int pending;
	int lock;

	if (!lock_wait_seconds)
		return lock_take(name, true);
	pending = alarm(lock_wait_seconds);
	if (pending)
		alarm(pending);
	lock = lock_take(name, true);
	alarm(pending);
	return lock;
}
