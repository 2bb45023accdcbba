/* SPDX-License-Identifier: GPL-2.0 */
/* The names of hosts, servers and exports. This also compiles in userspace. */
#ifndef RBDMA_NAME_H
#define RBDMA_NAME_H

#include <linux/types.h>
#include <uapi/rbdma.h>

/*
 * Names become file names, sysfs entries and parts of udev rules, so they have no
 * character that is special there. It reads at most RBDMA_NAME_SIZE bytes, so
 * @name need not be terminated.
 */
static inline bool rbdma_name_valid(const char *name)
{
	int i;

	for (i = 0; i < RBDMA_NAME_SIZE; i++) {
		char c = name[i];

		if (!c)
			return i > 0;
		if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
		    (c >= '0' && c <= '9'))
			continue;
		if (!i || (c != '.' && c != '_' && c != '-'))
			return false;
	}
	return false;
}

#endif
