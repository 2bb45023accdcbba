/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Evidence that somebody else has written to a device while its export had it
 * closed. A seal is taken when the export lets go, and is broken before it opens
 * the device again. After a crash there is none, and less evidence.
 */
#ifndef RBDMA_LIB_SEAL_H
#define RBDMA_LIB_SEAL_H

#include "lib/base/device.h"
#include "lib/netlink/netlink.h"

/* @live is the export as the kernel has dumped it. The device is flushed. */
int seal_take(const struct id *export, const struct device *device,
	      const struct attrs *live);
/* For a closed device whose contents are about to be replaced, from elsewhere. */
int seal_note_replaced(const struct id *export);
bool seal_exists(const struct id *export);
/* The part of a seal that needs no flush and no space, and lasts for this boot. */
int seal_note_closed(const struct id *export, const struct device *device);
bool seal_noted_closed(const struct id *export);
bool seal_shows_writes(const struct id *export, const struct device *device);
/* Notes that the export writes to @device from now on. */
int seal_break(const struct id *export, const struct device *device);
/* Whether that was done since this machine booted. */
bool seal_broken_since_boot(const struct id *export);
/*
 * Another machine may have served the export last. So what this one has written to the
 * path @device until now is no change, and it has none of the export's unflushed writes.
 */
int seal_take_over(const struct id *export, const char *device);
void seal_remove(const struct id *export);

#endif /* RBDMA_LIB_SEAL_H */
