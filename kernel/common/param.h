/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_PARAM_H
#define RBDMA_PARAM_H

#include <linux/moduleparam.h>

struct rbdma_range {
	unsigned int *value;
	unsigned int low, high;
};

/* The argument of a module_param_cb() with rbdma_range_ops. */
#define RBDMA_RANGE(variable, low, high) \
	(&(struct rbdma_range){ &(variable), low, high })

extern const struct kernel_param_ops rbdma_range_ops;

#endif
