// SPDX-License-Identifier: GPL-2.0
#include "lib/base/interface.h"
#include "lib/base/spelling.h"
#include "rbdma/connection.h"

int no_such_server(const char *name)
{
	char *list __autofree = NULL;
	char *meant __autofree = NULL;
	DECLARE_HOST_CONFIG(config);
	DECLARE_WORDS(servers);

	host_config_load(&config);
	for (size_t i = 0; i < config.server_count; i++)
		words_add(&servers, config.server[i].name);
	meant = spelling_nearest(name, &servers, "");
	list = words_join(&servers, ", ");
	error_set("there is no server %s", name);
	if (meant)
		error_hint("Did you mean %s? 'rbdma server ls' lists them.",
			   meant);
	else if (servers.count)
		error_hint(
			"This host knows %s. Add another with 'rbdma server add %s --token-file FILE'.",
			list, name);
	else
		error_hint(
			"Add it with 'rbdma server add %s --token-file FILE'.",
			name);
	return -ENOENT;
}

int connection_open(struct netlink *nl, const char *server)
{
	DECLARE_CHANGE(change, &host_side);
	DECLARE_HOST_CONFIG(config);
	DECLARE_REPLIES(servers);
	int err = netlink_open_loading(nl, RBDMA_GENL_NAME) ?:
			  netlink_dump(nl, RBDMA_CMD_SERVER_GET, &servers);

	if (err || replies_find(&servers, RBDMA_A_SERVER, server))
		return err;
	err = host_begin(&change, &config);
	if (!err && !config_server(&config, server))
		return no_such_server(server);
	return err ?: host_load_server(&change, server);
}

static void add_path_reasons(struct netlink *nl, const char *server)
{
	char *cause __autofree = format("%s", error_text());
	char *text __autofree = NULL;
	const struct attrs *live;
	struct attrs nest;
	struct path path;
	DECLARE_REPLIES(servers);

	netlink_dump(nl, RBDMA_CMD_SERVER_GET, &servers);
	live = replies_find(&servers, RBDMA_A_SERVER, server);
	for (int i = 0; get_path(live, i, &nest, &path); i++)
		if (has(&nest, RBDMA_A_REASON))
			append(&text, "%s%s: %s", text ? "; " : "",
			       path_text(&path).s,
			       get_string(&nest, RBDMA_A_REASON));
	error_set("%s", text ?: cause);
}

static bool has_tcp_path(struct netlink *nl, const char *server)
{
	DECLARE_REPLIES(servers);
	struct server live;

	netlink_dump(nl, RBDMA_CMD_SERVER_GET, &servers);
	live = get_paths(replies_find(&servers, RBDMA_A_SERVER, server));
	for (size_t i = 0; i < live.path_count; i++)
		if (!endpoint_is_rdma(&live.path[i].destination))
			return true;
	return false;
}

static void hint_unreachable(struct netlink *nl, const char *server)
{
	if (machine_has_rdma_device() || has_tcp_path(nl, server))
		error_hint(
			"See that %s is up, and run 'rbdma doctor' here and there.",
			server);
	else
		error_hint(
			"This host has no RDMA device. Load the card's driver. With no card, run 'rbdma listen add tcp://ADDR' on %s and give '--path tcp://ADDR' here, or else '--soft roce'.",
			server);
}

void connection_explain(struct netlink *nl, const char *server, int err)
{
	switch (err) {
	case -EHOSTUNREACH:
		add_path_reasons(nl, server);
		hint_unreachable(nl, server);
		break;
	case -EKEYREJECTED:
		error_hint(
			"Get this host's token again, with 'rbdma host token HOST' on %s.",
			server);
		break;
	case -EUSERS:
		error_hint(
			"Give each machine its own token. After a crash of this one, try again in 30 s.");
		break;
	case -ENOTCONN:
		error_hint("Start rbdmad on %s.", server);
		break;
	default:
		break;
	}
}
