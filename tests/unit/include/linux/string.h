/* SPDX-License-Identifier: GPL-2.0 */
#ifndef STAND_IN_STRING_H
#define STAND_IN_STRING_H

#include <string.h>

static inline void strscpy_pad(char *to, const char *from, size_t size)
{
	memset(to, 0, size);
	memcpy(to, from, strnlen(from, size - 1));
}

#endif
