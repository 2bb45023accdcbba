// SPDX-License-Identifier: GPL-2.0
/* Module parameters that refuse a value outside their range. */
#include <linux/kstrtox.h>
#include <linux/sysfs.h>

#include "common/param.h"

static int rbdma_range_set(const char *text, const struct kernel_param *kp)
{
	const struct rbdma_range *range = kp->arg;
	unsigned int value;

	if (kstrtouint(text, 0, &value) || value < range->low ||
	    value > range->high)
		return -EINVAL;
	WRITE_ONCE(*range->value, value);
	return 0;
}

static int rbdma_range_get(char *buf, const struct kernel_param *kp)
{
	const struct rbdma_range *range = kp->arg;

	return sysfs_emit(buf, "%u\n", READ_ONCE(*range->value));
}

const struct kernel_param_ops rbdma_range_ops = {
	.set = rbdma_range_set,
	.get = rbdma_range_get,
};
EXPORT_SYMBOL_GPL(rbdma_range_ops);
