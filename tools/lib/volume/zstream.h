/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The two ends of a volume's stream. It is what "zfs send" writes for one snapshot.
 * A line with the volume's sector size and exact size may follow, since ZFS knows
 * nothing of those. "zfs receive" stops reading before that line.
 */
#ifndef RBDMA_LIB_ZSTREAM_H
#define RBDMA_LIB_ZSTREAM_H

#include "lib/config/export_settings.h"

#define ZFS_NAME_SIZE 256
#define ZSTREAM_HEADER_SIZE 312
#define MAX_TRAILER_SIZE 128

struct zstream_header {
	uint64_t guid; /* of the snapshot */
	uint64_t base_guid; /* 0 unless the stream is incremental */
	char snapshot[ZFS_NAME_SIZE];
};

/* Accepts only a stream that can make or change nothing but one zvol. */
int zstream_parse_header(struct zstream_header *header, const void *bytes,
			 size_t size);
/* Returns "" if the stream needs none. */
char *zstream_trailer(const struct export_config *export, bool incremental);
/* Takes the two sizes from the bytes that follow ZFS's stream, if there are any. */
int zstream_parse_trailer(struct export_config *export, const char *bytes,
			  size_t size);

#endif /* RBDMA_LIB_ZSTREAM_H */
