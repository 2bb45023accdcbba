// SPDX-License-Identifier: GPL-2.0
/* The module rbdma_core, which holds common/, proto/ and the transports. */
#include <linux/module.h>

#include "common/event.h"
#include "common/job.h"
#include "proto/auth.h"

static int __init rbdma_core_init(void)
{
	int err = rbdma_auth_init();

	if (err)
		return err;
	err = rbdma_job_init();
	if (err)
		goto err_auth;
	err = rbdma_event_init();
	if (err)
		goto err_job;
	return 0;

err_job:
	rbdma_job_exit();
err_auth:
	rbdma_auth_exit();
	return err;
}

static void __exit rbdma_core_exit(void)
{
	rbdma_event_exit();
	rbdma_job_exit();
	rbdma_auth_exit();
}

module_init(rbdma_core_init);
module_exit(rbdma_core_exit);

MODULE_DESCRIPTION("Block devices over RDMA: the transport");
MODULE_LICENSE("GPL");
MODULE_VERSION(RBDMA_VERSION);
