/* SPDX-License-Identifier: GPL-2.0 */
/* Turns a volume command's arguments into a request, and sends that. */
#ifndef RBDMA_VOLUME_REQUEST_H
#define RBDMA_VOLUME_REQUEST_H

#include "lib/base/row.h"
#include "lib/config/volume_options.h"
#include "rbdma/command.h"

#define VOLUME_CALL (OPT(POOL) | OPT(TIMEOUT))
/* What can be chosen for a volume that exists, or whose contents do. */
#define VOLUME_TUNING (OPT(PROVISIONING) | OPT(COMPRESSION) | OPT(TUNING))
#define VOLUME_LAYOUT (OPT(VOLBLOCKSIZE) | OPT(BLOCK_SIZE))

enum snapshot_use {
	SNAPSHOT_NEVER,
	SNAPSHOT_MAYBE,
	SNAPSHOT_ALWAYS,
};

struct volume_request {
	const struct args *args;
	struct disk_name name;
	struct json_object *json;
	struct json_object *rows; /* of the reply */
};

#define DECLARE_VOLUME_REQUEST(name) \
	struct volume_request name __cleanup(request_free) = {}

/* Returns the text that was given for an option, or NULL. */
const char *args_volume_option(const struct args *args,
			       enum volume_option which);

/* Takes the options. This one leaves the first operand to the caller. */
int request_for_server(struct volume_request *request, const struct args *args,
		       const char *op);
int request_for_volume(struct volume_request *request, const struct args *args,
		       const char *op, enum snapshot_use use);
/* Returns @operand without the request's server, which it may repeat. */
const char *request_strip_server(const struct volume_request *request,
				 const char *operand);
/* Takes the second operand as the name of a new volume. */
int request_take_target(struct volume_request *request);
int request_send(struct volume_request *request);
/* Adds the nearest real names to an error about a volume or snapshot. Returns ENOENT. */
int request_explain_missing(const struct volume_request *request);
void request_free(struct volume_request *request);

/* These do nothing unless this host has a live disk for the volume. */
int local_disk_flush(const struct disk_name *name);
int local_disk_rescan(const struct disk_name *name);

#endif /* RBDMA_VOLUME_REQUEST_H */
