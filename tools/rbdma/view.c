// SPDX-License-Identifier: GPL-2.0
#include "lib/base/lookup.h"
#include "rbdma/view.h"

int host_view_take(struct host_view *view)
{
	DECLARE_NETLINK(nl);
	int err = netlink_open_if_loaded(&nl, RBDMA_GENL_NAME);

	if (!err)
		err = netlink_dump(&nl, RBDMA_CMD_SERVER_GET, &view->servers);
	if (!err)
		err = netlink_dump(&nl, RBDMA_CMD_DISK_GET, &view->disks);
	return err ?: host_config_load(&view->config);
}

void host_view_free(struct host_view *view)
{
	host_config_free(&view->config);
	replies_free(&view->servers);
	replies_free(&view->disks);
}

void add_names(struct words *names, const struct replies *replies, int type)
{
	DECLARE_LOOKUP(known);

	for (size_t i = 0; i < names->count; i++)
		lookup_add(&known, names->word[i], (int64_t)i);
	for (size_t i = 0; i < replies->count; i++) {
		const char *name = get_string(&replies->item[i], type);
		int64_t at = (int64_t)names->count;

		if (lookup_add(&known, name, at) == at)
			words_add(names, name);
	}
}

void server_names(const struct host_view *view, struct words *names)
{
	for (size_t i = 0; i < view->config.server_count; i++)
		words_add(names, view->config.server[i].name);
	add_names(names, &view->servers, RBDMA_A_SERVER);
}
