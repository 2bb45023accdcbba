// SPDX-License-Identifier: GPL-2.0
/* The module rbdma_core, which holds common/, proto/ and the transports. */
#include <linux/module.h>

#include "common/event.h"
#include "common/job.h"
#include "proto/auth.h"
#include "transport/transport.h"

static int __init rbdma_core_init(void)
{
	int err = rbdma_auth_init();

	if (err)
		return err;
	err = rbdma_job_init();
	if (err)
		goto err_auth;
	err = rbdma_tcp_init();
	if (err)
		goto err_job;
	err = rbdma_event_init();
	if (err)
		goto err_tcp;
	return 0;

err_tcp:
	rbdma_tcp_exit();
err_job:
	rbdma_job_exit();
err_auth:
	rbdma_auth_exit();
	return err;
}

static void __exit rbdma_core_exit(void)
{
	rbdma_event_exit();
	rbdma_tcp_exit();
	rbdma_job_exit();
	rbdma_auth_exit();
}

module_init(rbdma_core_init);
module_exit(rbdma_core_exit);

MODULE_DESCRIPTION("Block devices over RDMA: the transports");
MODULE_LICENSE("GPL");
MODULE_VERSION(RBDMA_VERSION);
