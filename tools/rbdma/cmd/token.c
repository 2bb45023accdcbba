// SPDX-License-Identifier: GPL-2.0
/* The commands that print a host's token, and that change its key. */
#include <net/if.h>

#include "lib/base/interface.h"
#include "lib/config/token.h"
#include "rbdma/change.h"
#include "rbdma/output.h"

static int add_local_addresses(struct token *token,
			       const union address *wildcard)
{
	struct ifaddrs *all;
	int err = interfaces_list(&all);

	if (err)
		return err;
	for (const struct ifaddrs *i = all; i; i = i->ifa_next) {
		union address address = interface_address(i);

		if (address.any.sa_family != wildcard->any.sa_family ||
		    (i->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
			continue;
		address.v4.sin_port = wildcard->v4.sin_port;
		if (!address_is_link_local(&address))
			token_add_address(token, &address);
	}
	freeifaddrs(all);
	return 0;
}

static int make_token(const char *name, struct token *token)
{
	DECLARE_SERVER_CONFIG(config);
	int err = server_config_load(&config);

	if (err)
		return err;
	if (!config_host(&config, name))
		return no_such_host(name);
	snprintf(token->host, sizeof(token->host), "%s", name);
	token->server_id = config.id;
	err = host_key_load(name, KEY_PRESENT, &token->key);
	for (size_t i = 0; !err && i < config.listener_count; i++) {
		const union address *address = &config.listener[i].address;

		if (address_is_wildcard(address))
			err = add_local_addresses(token, address);
		else
			token_add_address(token, address);
	}
	return err;
}

int host_token(const struct args *args)
{
	char *text __autofree = NULL;
	struct token token = {};
	DECLARE_JSON(row, row_new());
	int err = name_check(args->operand[0]) ?:
			  make_token(args->operand[0], &token);

	if (err)
		return err;
	if (!token.address_count)
		note("this server has no listener, so the token holds no address");
	text = token_text(&token);
	row_string(row, "host", token.host);
	row_string(row, "token", text);
	if (args->option[OPT_JSON])
		print_json(row);
	else
		puts(text);
	return 0;
}

static int begin_rotation(const struct apply *apply, const char *name)
{
	bool pending;
	struct key old;
	int err = apply_rotation(apply, name, &pending);

	if (err || pending)
		return err;
	/* In this order, the key that the host has is stored at every moment. */
	err = host_key_load(name, KEY_PRESENT, &old) ?:
		      host_key_store(name, KEY_OLD, &old);
	return err ?: host_key_draw(name);
}

static int edit_rekey(struct change *change)
{
	const char *name = change->args->operand[0];
	int err;

	if (!config_host(&change->old, name))
		return no_such_host(name);
	if (change->args->option[OPT_FORCE])
		err = host_key_remove(name, KEY_OLD) ?: host_key_draw(name);
	else
		err = begin_rotation(&change->apply, name);
	return err ?: apply_host(&change->apply, name);
}

static int host_rekey(const struct args *args)
{
	int err = name_check(args->operand[0]) ?: change_run(args, edit_rekey);

	return err ?: host_token(args);
}

const struct command token_commands[] = {
	{
		.name = "host token",
		.operands = "NAME",
		.summary = "Print a host's token again",
		.options = OPT(JSON),
		.run = host_token,
	},
	{
		.name = "host rekey",
		.operands = "NAME",
		.summary = "Give a host a new key, and print its token",
		.details =
			"The old key works until the host uses the new one ('rbdma server set').\n"
			"For a key that has leaked, --force ends it now and closes all that it opened.\n"
			"The host's I/O then waits for the new token.",
		.options = OPT(FORCE) | OPT(JSON),
		.run = host_rekey,
	},
	{},
};
