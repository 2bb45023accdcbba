/* SPDX-License-Identifier: GPL-2.0 */
/* Exit statuses. A server's answer to a volume command carries one too. */
#ifndef RBDMA_LIB_STATUS_H
#define RBDMA_LIB_STATUS_H

/* Scripts depend on these. */
enum exit_status {
	STATUS_OK,
	STATUS_FAILURE,
	STATUS_USAGE,
	STATUS_NOT_FOUND,
	STATUS_BUSY,
	STATUS_DENIED,
	STATUS_UNREACHABLE,
	STATUS_DEGRADED,
};

/* A command returns 0, a negative errno, or this. */
#define DEGRADED 1

/* From a command's result to its exit status, and back to such a result. */
int exit_status(int result);
int exit_status_error(int status);

#endif /* RBDMA_LIB_STATUS_H */
