// SPDX-License-Identifier: GPL-2.0
#include <sys/param.h>

#include "lib/volume/size.h"

struct size size_plan(uint64_t wanted, uint64_t sector, uint64_t volblocksize)
{
	uint64_t unit = sector ?: SECTOR_SIZE, block = volblocksize ?: unit;
	struct size size = { .bytes = roundup(wanted, unit) };

	size.volsize = roundup(size.bytes, block);
	size.exact = size.bytes == size.volsize ? 0 : size.bytes;
	return size;
}

struct size size_plan_for(struct json_object *volume, uint64_t wanted)
{
	return size_plan(wanted, row_u64(volume, "block_size"),
			 row_u64(volume, "volblocksize"));
}

uint64_t size_in_use(uint64_t volsize, uint64_t volblocksize, uint64_t exact)
{
	return exact && exact < volsize && volsize - exact < volblocksize ?
		       exact :
		       volsize;
}

bool size_fits(struct json_object *volume, uint64_t wanted)
{
	struct size size = size_plan_for(volume, wanted);

	return row_u64(volume, "size") == size.bytes ||
	       row_u64(volume, "size") == size.volsize;
}
