// SPDX-License-Identifier: GPL-2.0
/* Whether the listeners and the paths have the devices that they need, and get through. */
#include <net/if.h>
#include <rdma/rdma_cma.h>

#include "rbdma/doctor/doctor.h"
#include "lib/reconcile/host_request.h"
#include "lib/base/interface.h"

/* The device that the connection manager would use, if userspace may ask it. */
static char *device_by_binding(const union address *address)
{
	union address local = *address;
	struct rdma_cm_id *id;
	char *name = NULL;

	if (!file_exists("/dev/infiniband/rdma_cm") ||
	    rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP))
		return NULL;
	local.v4.sin_port = 0;
	if (!rdma_bind_addr(id, &local.any) && id->verbs)
		name = format("%s", ibv_get_device_name(id->verbs->device));
	rdma_destroy_id(id);
	return name;
}

/* Returns false if it has no RDMA device. */
static bool note_interface(struct doctor *doctor, const char *name,
			   const union address *local)
{
	char *device __autofree =
		(local->any.sa_family ? device_by_binding(local) : NULL) ?:
			interface_rdma_device(name);

	words_add_once(&doctor->interfaces, name);
	if (device)
		words_add_once(&doctor->devices, device);
	return device;
}

/* Returns false if the interface lacks what the transport of @endpoint needs. */
static bool note_use(struct doctor *doctor, const struct endpoint *endpoint,
		     const char *name, const union address *local)
{
	if (endpoint_is_rdma(endpoint))
		return note_interface(doctor, name, local);
	words_add_once(&doctor->tcp_interfaces, name);
	return true;
}

static void check_listener(struct doctor *doctor,
			   const struct endpoint *endpoint)
{
	const struct attrs *live =
		replies_find_endpoint(&doctor->server.listeners, endpoint);
	const union address *address = &endpoint->address;
	struct text text = endpoint_text(endpoint), name;

	if (!address_is_wildcard(address) &&
	    interface_of_address(address, &name)) {
		found_problem(doctor, "listener %s: %s", text.s, error_text());
		found_fix(
			doctor,
			"Add it with 'ip address add', or run 'rbdma listen rm %s'.",
			text.s);
	} else if (!address_is_wildcard(address) &&
		   !note_use(doctor, endpoint, name.s, address)) {
		found_problem(doctor,
			      "listener %s is on %s, which has no RDMA device",
			      text.s, name.s);
		found_fix(
			doctor,
			"Load the card's RDMA driver. With no card, use tcp:// in its place, or run 'rbdma listen add %s --soft roce'.",
			text.s);
	} else if (!has(live, RBDMA_A_UP)) {
		found_problem(doctor, "listener %s is down: %s", text.s,
			      live ? get_string(live, RBDMA_A_REASON) :
				     "it is not loaded");
		if (!live)
			found_fix(doctor, "rbdma apply");
		else
			found_fix(doctor, "See who has the port with '%s'.",
				  endpoint_is_rdma(endpoint) ?
					  "rdma resource show cm_id" :
					  "ss -ltnp");
	}
}

/* Hosts may come by any card. */
static void note_all_devices(struct doctor *doctor)
{
	struct if_nameindex *all = must(if_nameindex());

	for (const struct if_nameindex *i = all; i->if_name; i++) {
		char *state __autofree =
			file_line("/sys/class/net/%s/operstate", i->if_name);
		char *device __autofree = interface_rdma_device(i->if_name);

		if (device && state && streq(state, "up"))
			note_interface(doctor, i->if_name, &(union address){});
	}
	if_freenameindex(all);
}

static void check_route(struct doctor *doctor, const char *server,
			const struct path *path)
{
	struct text text = path_text(path), name;

	if (interface_of_path(path, &name)) {
		found_problem(doctor, "path %s of %s: %s", text.s, server,
			      error_text());
		found_fix(
			doctor,
			"Add an address in that subnet with 'ip address add' (for InfiniBand, after 'modprobe ib_ipoib'), or run 'rbdma path rm %s %s'.",
			server, text.s);
	} else if (!note_use(doctor, &path->destination, name.s,
			     &path->source)) {
		found_problem(
			doctor,
			"path %s of %s leaves by %s, which has no RDMA device",
			text.s, server, name.s);
		found_fix(
			doctor,
			"Load the card's RDMA driver. With no card, use tcp:// in its place, or run 'rbdma path add %s %s --soft roce'.",
			server, text.s);
	}
}

/* Without a token's addresses that this host has never reached, if it has others. */
struct server doctor_paths_in_use(const struct doctor *doctor, size_t index)
{
	struct server all = server_with_token_paths(
			      &doctor->host.config.server[index]),
		      used = all;
	const struct attrs *live =
		replies_find(&doctor->host.servers, RBDMA_A_SERVER, all.name);
	struct attrs nest;
	struct path path;

	if (all.own_paths || !server_is_up(live))
		return all;
	used.path_count = 0;
	for (int i = 0; get_path(live, i, &nest, &path); i++) {
		const struct path *stored = server_path(&all, &path);

		if (has(&nest, RBDMA_A_WAS_UP) ||
		    (stored && leads_to_standby(&all, live, stored)))
			server_set_path(&used, stored ?: &path);
	}
	return used;
}

void check_addresses(struct doctor *doctor)
{
	for (size_t i = 0; i < doctor->server.config.listener_count; i++) {
		const struct endpoint *endpoint =
			&doctor->server.config.listener[i].endpoint;

		check_listener(doctor, endpoint);
		if (endpoint_is_rdma(endpoint) &&
		    address_is_wildcard(&endpoint->address))
			note_all_devices(doctor);
	}
	for (size_t i = 0; i < doctor->host.config.server_count; i++) {
		struct server server = doctor_paths_in_use(doctor, i);

		for (size_t n = 0; n < server.path_count; n++)
			check_route(doctor, server.name, &server.path[n]);
	}
}

static void explain_trial(struct doctor *doctor, const char *server,
			  const struct path *path, const struct trial *trial)
{
	char *mtu __autofree = NULL;
	struct text name = { "" };

	interface_of_path(path, &name);
	mtu = file_line("/sys/class/net/%s/mtu", name.s);
	found_problem(doctor, "path %s of %s: %s", path_text(path).s, server,
		      trial->cause.text);
	if (trial->err == -EKEYREJECTED)
		found_fix(
			doctor,
			"Pass the output of 'rbdma host token HOST' on %s to 'rbdma server set %s --token-file -'.",
			server, server);
	else if (trial->err == -EUSERS)
		found_fix(
			doctor,
			"Give each machine its own token, with 'rbdma host add' on %s.",
			server);
	else if (strstr(trial->cause.text, "MTU"))
		found_fix(
			doctor,
			"%s has an MTU of %s. Give both ends the same with 'ip link set %s mtu N', and the switch no less.",
			name.s, mtu ?: "?", name.s);
	else if (!endpoint_is_rdma(&path->destination))
		found_fix(
			doctor,
			"Check that 'rbdma listen ls' on %s has this address and transport, and that no firewall blocks TCP port %u.",
			server, ntohs(path->destination.address.v4.sin_port));
	else
		found_fix(
			doctor,
			"Check the cable, and run 'rbdma doctor' on %s. Both ends need the same kind of RDMA, and for RoCE the same version.",
			server);
}

/* A trial proves the key, and sends a full frame each way. */
void check_paths(struct doctor *doctor)
{
	for (size_t i = 0; i < doctor->host.config.server_count; i++) {
		struct server server = doctor_paths_in_use(doctor, i);
		const struct attrs *live = replies_find(
			&doctor->host.servers, RBDMA_A_SERVER, server.name);
		struct trial trials[RBDMA_MAX_PATHS];

		if (!live) {
			found_problem(doctor, "server %s is not loaded",
				      server.name);
			found_fix(doctor, "rbdma apply");
			continue;
		}
		if (server_try_paths(&server, NULL, doctor->args->timeout_ms,
				     trials))
			return;
		for (size_t n = 0; n < server.path_count; n++)
			if (trials[n].err &&
			    !leads_to_standby(&server, live, &server.path[n]))
				explain_trial(doctor, server.name,
					      &server.path[n], &trials[n]);
	}
}
