/* SPDX-License-Identifier: GPL-2.0 */
#ifndef STAND_IN_KERNEL_H
#define STAND_IN_KERNEL_H

#include <endian.h>
#include <linux/container_of.h>
#include <linux/types.h>

/* It wraps in the type of @value, as the kernel's does. */
#define ALIGN(value, unit)                          \
	({                                          \
		typeof(value) step = (unit);        \
		((value) + step - 1) & ~(step - 1); \
	})

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

#define cpu_to_le16 htole16
#define cpu_to_le32 htole32
#define cpu_to_le64 htole64
#define le16_to_cpu le16toh
#define le32_to_cpu le32toh
#define le64_to_cpu le64toh

#endif
