/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_GRANT_H
#define RBDMA_SERVER_GRANT_H

struct rbdma_export;

enum rbdma_grant_result {
	RBDMA_GRANT_BEGUN,
	RBDMA_GRANT_NOT_LOST, /* A valid record is in force. */
	RBDMA_GRANT_NOBODY_WAITS,
	RBDMA_GRANT_WRONG_HOST, /* The grant would go to another host. */
	RBDMA_GRANT_HOST_ABSENT, /* A listed map has not resumed. */
	RBDMA_GRANT_CHANGING, /* Another change of the record is under way. */
};

enum rbdma_grant_result rbdma_grant_begin(struct rbdma_export *export,
					  const char *host);

#endif
