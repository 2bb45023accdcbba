/* SPDX-License-Identifier: GPL-2.0 */
#ifndef STAND_IN_CONTAINER_OF_H
#define STAND_IN_CONTAINER_OF_H

#include <linux/types.h>

#define container_of(pointer, type, field) \
	((type *)step_back(pointer, offsetof(type, field)))

static inline void *step_back(const void *pointer, size_t bytes)
{
	return (char *)pointer - bytes;
}

#endif
