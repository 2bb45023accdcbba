// SPDX-License-Identifier: GPL-2.0
#include "rbdma/view.h"

int server_view_take(struct server_view *view)
{
	DECLARE_NETLINK(nl);
	int err = netlink_open_if_loaded(&nl, RBDMA_SERVER_GENL_NAME);

	if (nl.socket)
		err = netlink_call(&nl,
				   netlink_message(&nl, RBDMA_SERVER_CMD_GET),
				   &view->module);
	if (!err)
		err = netlink_dump(&nl, RBDMA_SERVER_CMD_LISTEN_GET,
				   &view->listeners);
	if (!err)
		err = netlink_dump(&nl, RBDMA_SERVER_CMD_HOST_GET,
				   &view->hosts);
	if (!err)
		err = netlink_dump(&nl, RBDMA_SERVER_CMD_EXPORT_GET,
				   &view->exports);
	return err ?: server_config_load(&view->config);
}

void server_view_free(struct server_view *view)
{
	server_config_free(&view->config);
	replies_free(&view->module);
	replies_free(&view->listeners);
	replies_free(&view->hosts);
	replies_free(&view->exports);
}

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
	for (size_t i = 0; i < replies->count; i++)
		words_add_once(names, get_string(&replies->item[i], type));
}

void server_names(const struct host_view *view, struct words *names)
{
	for (size_t i = 0; i < view->config.server_count; i++)
		words_add(names, view->config.server[i].name);
	add_names(names, &view->servers, RBDMA_A_SERVER);
}
