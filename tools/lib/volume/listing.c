// SPDX-License-Identifier: GPL-2.0
#include "lib/volume/listing.h"

struct zvol_info *listing_add(struct listing *listing, const char *dataset)
{
	struct zvol_info *zvol;

	listing->zvol = grow(listing->zvol, listing->count, sizeof(*zvol));
	zvol = &listing->zvol[listing->count++];
	zvol->dataset = format("%s", dataset);
	zvol->name = strrchr(zvol->dataset, '/') + 1;
	zvol->origin = format("-");
	zvol->property = format("%s", "");
	return zvol;
}

void listing_free(struct listing *listing)
{
	for (size_t i = 0; i < listing->count; i++) {
		free(listing->zvol[i].dataset);
		free(listing->zvol[i].origin);
		free(listing->zvol[i].property);
	}
	free(listing->zvol);
	words_free(&listing->scratch);
	words_free(&listing->misnamed);
	*listing = (struct listing){};
}
