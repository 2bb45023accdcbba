/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_BACKING_H
#define RBDMA_SERVER_BACKING_H

#include "compat.h"
#include "request.h"

#define RBDMA_MAX_DISCARD SZ_1G
/* It may have to be written out, and a zvol does not split large bios. */
#define RBDMA_MAX_WRITE_ZEROES SZ_32M

/* An open backing device. Its address is the exclusive claim on it. */
struct rbdma_backing {
	struct rbdma_compat_bdev handle;
	bool writable;
	bool offline; /* a request has failed for want of a way to the device */
	unsigned long erring_until; /* only the flush work uses this */
};

struct rbdma_backing *rbdma_backing_open(dev_t dev);
void rbdma_backing_close(struct rbdma_backing *backing);
bool rbdma_backing_gone(const struct rbdma_backing *backing);
void rbdma_backing_describe(const struct rbdma_export *export,
			    struct rbdma_attach_rsp *attach_rsp);

void rbdma_backing_submit(struct rbdma_server_request *req);
void rbdma_backing_flush(struct rbdma_export *export,
			 struct rbdma_flush *flush);
void rbdma_backing_flush_work(struct work_struct *work);
void rbdma_backing_flush_wait(struct rbdma_export *export);

#endif
