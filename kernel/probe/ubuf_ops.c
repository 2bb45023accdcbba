// SPDX-License-Identifier: GPL-2.0
/* The callback of a struct ubuf_info has moved into a table of operations. */
#include <linux/skbuff.h>

bool probe(struct ubuf_info *ubuf)
{
	return ubuf->ops->complete;
}
