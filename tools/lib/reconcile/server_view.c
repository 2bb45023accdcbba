// SPDX-License-Identifier: GPL-2.0
#include "lib/reconcile/server_view.h"

int server_view_dump(struct server_view *view, struct netlink *nl)
{
	int err;

	if (!nl->socket)
		return 0;
	err = netlink_call(nl, netlink_message(nl, RBDMA_SERVER_CMD_GET),
			   &view->module);
	if (!err)
		err = netlink_dump(nl, RBDMA_SERVER_CMD_LISTEN_GET,
				   &view->listeners);
	if (!err)
		err = netlink_dump(nl, RBDMA_SERVER_CMD_HOST_GET, &view->hosts);
	return err   ?:
		       netlink_dump(nl, RBDMA_SERVER_CMD_EXPORT_GET,
				    &view->exports);
}

int server_view_take(struct server_view *view)
{
	DECLARE_NETLINK(nl);
	int err = netlink_open_if_loaded(&nl, RBDMA_SERVER_GENL_NAME) ?:
			  server_view_dump(view, &nl);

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
