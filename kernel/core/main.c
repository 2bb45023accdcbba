// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "core/auth.h"

static int __init rbdma_core_init(void)
{
	return rbdma_auth_init();
}

static void __exit rbdma_core_exit(void)
{
	rbdma_auth_exit();
}

module_init(rbdma_core_init);
module_exit(rbdma_core_exit);

MODULE_DESCRIPTION("Block devices over RDMA: the transport");
MODULE_LICENSE("GPL");
MODULE_VERSION(RBDMA_VERSION);
