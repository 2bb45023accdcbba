// SPDX-License-Identifier: GPL-2.0
#include "lib/reconcile/server_apply.h"

int apply_id(const struct apply *apply)
{
	const struct server_config *config = apply->config;
	struct nl_msg *msg;
	int err;

	if (!config->has_id)
		return 0;
	msg = netlink_message(apply->nl, RBDMA_SERVER_CMD_SET);
	put_bytes(msg, RBDMA_A_SERVER_ID, &config->id, sizeof(config->id));
	err = netlink_call(apply->nl, msg, NULL);
	if (err)
		error_prefix("cannot set the server id of %s",
			     config->ini.path);
	if (err == -EEXIST || err == -EBUSY)
		error_hint(
			"The kernel serves another config. Restore that, or reload rbdma_server.");
	return err;
}

static int host_send(const struct apply *apply, const char *name,
		     const struct key *key)
{
	struct nl_msg *msg =
		netlink_message(apply->nl, RBDMA_SERVER_CMD_HOST_SET);
	struct key old;
	int err;

	put_string(msg, RBDMA_A_HOST, name);
	put_bytes(msg, RBDMA_A_KEY, key, sizeof(*key));
	if (!host_key_load(name, KEY_OLD, &old))
		put_bytes(msg, RBDMA_A_OLD_KEY, &old, sizeof(old));
	err = netlink_call(apply->nl, msg, NULL);
	if (err)
		error_prefix("host %s", name);
	return err;
}

int apply_host(const struct apply *apply, const char *name)
{
	struct key key;

	return host_key_load(name, KEY_PRESENT, &key) ?:
		       host_send(apply, name, &key);
}

int host_has_key(const struct apply *apply, const char *name,
		 const struct key *key, bool *same)
{
	struct nl_msg *msg =
		netlink_message(apply->nl, RBDMA_SERVER_CMD_KEY_CHECK);

	put_string(msg, RBDMA_A_HOST, name);
	return netlink_check_key(apply->nl, msg, key, same);
}

int apply_rotation(const struct apply *apply, const char *name, bool *pending)
{
	DECLARE_REPLIES(live);
	/* Or a crash in "host rekey" would look like a rotation that is over. */
	int err = apply_host(apply, name) ?:
			  netlink_dump(apply->nl, RBDMA_SERVER_CMD_HOST_GET,
				       &live);

	*pending =
		has(replies_find(&live, RBDMA_A_HOST, name), RBDMA_A_REKEYING);
	return err || *pending ? err : host_key_remove(name, KEY_OLD);
}

/*
 * One bad key file must not keep every other host out. Its host gets a key
 * that nobody knows, and so keeps its place in lists and records.
 */
static int restore_host(const struct apply *apply, const char *name,
			bool exists)
{
	struct key key;

	if (host_key_load(name, KEY_PRESENT, &key)) {
		note("host %s has no usable key: %s", name, error_text());
		if (exists)
			return 0;
		random_fill(&key, sizeof(key));
	}
	return host_send(apply, name, &key);
}

int apply_host_removal(const struct apply *apply, const char *name)
{
	struct nl_msg *msg =
		netlink_message(apply->nl, RBDMA_SERVER_CMD_HOST_DEL);
	int err;

	put_string(msg, RBDMA_A_HOST, name);
	put_flag(msg, RBDMA_A_FORCE, apply->force);
	put_timeout(msg, apply->timeout_ms);
	err = netlink_call(apply->nl, msg, NULL);
	if (err)
		error_prefix("host %s", name);
	if (err == -EBUSY)
		error_hint(
			"Unmap its disks ('rbdma export ls' shows them), or use --force to fence it.");
	return err;
}

static int restore_hosts(const struct apply *apply)
{
	DECLARE_REPLIES(live);
	int err = netlink_dump(apply->nl, RBDMA_SERVER_CMD_HOST_GET, &live);

	for (size_t i = 0; !err && i < apply->config->host_count; i++) {
		const char *name = apply->config->host[i].name;
		bool exists = replies_find(&live, RBDMA_A_HOST, name);

		if (!exists || apply->refresh)
			err = restore_host(apply, name, exists);
	}
	return err;
}

static int restore_exports(const struct apply *apply)
{
	DECLARE_REPLIES(live);
	int err = netlink_dump(apply->nl, RBDMA_SERVER_CMD_EXPORT_GET, &live);

	for (size_t i = 0; !err && i < apply->config->export_count; i++) {
		const struct export_config *export = &apply->config->export[i];

		if (apply->refresh)
			note_empty_groups(apply->config, export);
		if (!replies_find(&live, RBDMA_A_EXPORT, export->name))
			err = apply_missing_export(apply, export, &live);
		else if (apply->refresh &&
			 apply_export(apply, export, &live, false))
			note("%s; it keeps its old settings", error_text());
	}
	return err;
}

int apply_objects(const struct apply *apply)
{
	int err = apply_id(apply) ?: restore_hosts(apply);
	struct apply pass = *apply;
	DECLARE_HISTORY(history);

	pass.history = &history;
	return err ?: restore_exports(&pass);
}

static int listener_send(const struct apply *apply, int cmd,
			 const union address *address, bool force)
{
	struct nl_msg *msg = netlink_message(apply->nl, cmd);
	int err;

	put_address(msg, RBDMA_A_ADDR, address);
	put_flag(msg, RBDMA_A_FORCE, force);
	err = netlink_call(apply->nl, msg, NULL);
	if (err)
		error_prefix("listener %s", address_text(address).s);
	if (err == -EADDRNOTAVAIL)
		error_hint(
			"Check 'ip address' and 'rdma link'. With no card, add '--soft roce'; to wait for one, --force.");
	return err;
}

int apply_listener_removal(const struct apply *apply,
			   const union address *address)
{
	return listener_send(apply, RBDMA_SERVER_CMD_LISTEN_DEL, address,
			     false);
}

int apply_listeners(const struct apply *apply)
{
	DECLARE_REPLIES(live);
	int err = netlink_dump(apply->nl, RBDMA_SERVER_CMD_LISTEN_GET, &live);

	for (size_t i = 0; !err && i < apply->config->listener_count; i++) {
		const union address *address =
			&apply->config->listener[i].address;

		if (!replies_find_address(&live, address))
			err = listener_send(apply, RBDMA_SERVER_CMD_LISTEN_ADD,
					    address, true);
	}
	return err;
}

static const struct export_config *
same_export(const struct server_config *config,
	    const struct export_config *export)
{
	const struct export_config *other = config_export(config, export->name);

	return other && id_equal(&other->id, &export->id) ? other : NULL;
}

/* Removal cannot be undone, so a replacement's device is checked before it. */
static int remove_export(const struct apply *apply,
			 const struct export_config *export,
			 const struct replies *live)
{
	const struct export_config *next =
		config_export(apply->config, export->name);
	struct id id = get_id(replies_find(live, RBDMA_A_EXPORT, export->name),
			      RBDMA_A_EXPORT_ID);
	DECLARE_DEVICE(device);
	int err;

	if (next && id_equal(&next->id, &id))
		return 0;
	if (apply->undoing && !id_equal(&export->id, &id))
		return 0;
	if (next && !apply->undoing) {
		err = export_open_device(next, live, &device) ?:
			      export_check_flushes(next, &device);
		if (err)
			return err;
	}
	return apply_export_removal(apply, export->name, live);
}

static int remove_exports(const struct apply *apply,
			  const struct server_config *old)
{
	int err = 0;

	for (size_t i = 0; !err && i < old->export_count; i++) {
		DECLARE_REPLIES(live);

		if (same_export(apply->config, &old->export[i]))
			continue;
		err = netlink_dump(apply->nl, RBDMA_SERVER_CMD_EXPORT_GET,
				   &live);
		if (!err)
			err = remove_export(apply, &old->export[i], &live);
	}
	return err;
}

static int change_exports(const struct apply *apply,
			  const struct server_config *old, const char *name)
{
	DECLARE_REPLIES(live);
	int err = netlink_dump(apply->nl, RBDMA_SERVER_CMD_EXPORT_GET, &live);

	for (size_t i = 0; !err && i < apply->config->export_count; i++) {
		const struct export_config *export = &apply->config->export[i];
		const struct export_config *before = same_export(old, export);
		bool named = name && streq(name, export->name);
		bool need_device = !before ||
				   (before->stopped && !apply->force);

		if (before && export_equal(before, export) && !named &&
		    !apply->refresh)
			continue;
		if (named)
			note_empty_groups(apply->config, export);
		err = apply_export(apply, export, &live,
				   need_device && !apply->undoing);
		/* The last request may have waited for long. */
		if (!err && apply->unlocked)
			err = netlink_dump(apply->nl,
					   RBDMA_SERVER_CMD_EXPORT_GET, &live);
	}
	return err;
}

static int change_hosts(const struct apply *apply,
			const struct server_config *old)
{
	const struct server_config *config = apply->config;
	int err = 0;

	for (size_t i = 0; !err && i < config->host_count; i++)
		if (!config_host(old, config->host[i].name))
			err = apply_host(apply, config->host[i].name);
	for (size_t i = 0; !err && i < old->host_count; i++)
		if (!config_host(config, old->host[i].name))
			err = apply_host_removal(apply, old->host[i].name);
	return err;
}

static int change_listeners(const struct apply *apply,
			    const struct server_config *old)
{
	const struct server_config *config = apply->config;
	int err = 0;

	for (size_t i = 0; !err && i < old->listener_count; i++)
		if (!config_listens(config, &old->listener[i].address))
			err = apply_listener_removal(apply,
						     &old->listener[i].address);
	for (size_t i = 0; !err && i < config->listener_count; i++)
		if (!config_listens(old, &config->listener[i].address))
			err = listener_send(apply, RBDMA_SERVER_CMD_LISTEN_ADD,
					    &config->listener[i].address,
					    apply->force || apply->undoing);
	return err;
}

int apply_change(const struct apply *apply, const struct server_config *old,
		 const char *name)
{
	int err = apply_id(apply) ?: remove_exports(apply, old);
	struct apply pass = *apply;
	DECLARE_HISTORY(history);

	pass.history = &history;
	if (!err)
		err = change_hosts(apply, old);
	if (!err)
		err = change_exports(&pass, old, name);
	return err ?: change_listeners(apply, old);
}
