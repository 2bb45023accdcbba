// SPDX-License-Identifier: GPL-2.0
#include <net/ethernet.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/base/interface.h"

int interfaces_list(struct ifaddrs **all)
{
	if (getifaddrs(all))
		return fail_errno("cannot list this machine's addresses");
	return 0;
}

struct text interface_name(const struct ifaddrs *entry)
{
	struct text name;

	snprintf(name.s, sizeof(name.s), "%.*s",
		 (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
	return name;
}

union address interface_address(const struct ifaddrs *entry)
{
	union address address = {};

	if (entry->ifa_addr && entry->ifa_addr->sa_family == AF_INET)
		memcpy(&address, entry->ifa_addr, sizeof(address.v4));
	else if (entry->ifa_addr && entry->ifa_addr->sa_family == AF_INET6)
		memcpy(&address, entry->ifa_addr, sizeof(address.v6));
	return address;
}

int interface_of_address(const union address *address, struct text *name)
{
	union address wanted = *address;
	bool found = false;
	struct ifaddrs *all;
	int err = interfaces_list(&all);

	if (err)
		return err;
	wanted.v4.sin_port = 0;
	for (const struct ifaddrs *i = all; i && !found; i = i->ifa_next) {
		union address each = interface_address(i);

		found = address_equal(&each, &wanted);
		if (found)
			*name = interface_name(i);
	}
	freeifaddrs(all);
	if (!found)
		return fail(EADDRNOTAVAIL, "no interface has the address %s",
			    address_text(&wanted).s);
	return 0;
}

int interface_of_path(const struct path *path, struct text *name)
{
	int fd __autoclose = -1;
	const union address *to = &path->destination.address;
	union address source = path->source;
	socklen_t size = sizeof(source);

	if (!source.any.sa_family) {
		fd = socket(to->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
		if (fd < 0 || connect(fd, &to->any, address_size(to)) ||
		    getsockname(fd, &source.any, &size))
			return fail(EHOSTUNREACH, "no route leads to %s",
				    address_text(to).s);
	}
	return interface_of_address(&source, name);
}

bool interface_subnet_has(const struct ifaddrs *entry,
			  const union address *address)
{
	union address own = interface_address(entry), mask = {};
	bool v4 = own.any.sa_family == AF_INET;
	size_t at = v4 ? offsetof(union address, v4.sin_addr) :
			 offsetof(union address, v6.sin6_addr);
	size_t end =
		at + (v4 ? sizeof(own.v4.sin_addr) : sizeof(own.v6.sin6_addr));

	if (own.any.sa_family != address->any.sa_family || !entry->ifa_netmask)
		return false;
	memcpy(&mask, entry->ifa_netmask, address_size(&own));
	for (; at < end; at++)
		if ((((uint8_t *)&own)[at] ^ ((const uint8_t *)address)[at]) &
		    ((uint8_t *)&mask)[at])
			return false;
	return true;
}

int interface_of_soft_path(const struct path *path, struct text *name)
{
	bool certain = path->source.any.sa_family;
	struct ifaddrs *all;
	int err = interfaces_list(&all);

	if (err)
		return err;
	for (const struct ifaddrs *i = all; i && !certain; i = i->ifa_next)
		certain = interface_subnet_has(i, &path->destination.address);
	freeifaddrs(all);
	if (!certain)
		return fail(
			EHOSTUNREACH,
			"%s is in no subnet of this machine, so a soft path to it needs a source address",
			path_text(path).s);
	return interface_of_path(path, name);
}

/* On older kernels an iWARP device shows only its interface's MAC, as a GID. */
static char *device_by_mac(const char *name)
{
	char *mac __autofree = file_line("/sys/class/net/%s/address", name);
	char *gid __autofree = NULL;
	DECLARE_WORDS(devices);
	DECLARE_WORDS(bytes);

	words_split(&bytes, mac, ":");
	if (bytes.count != ETH_ALEN)
		return NULL;
	for (size_t i = 0; i < ETH_ALEN; i++)
		append(&gid, "%s%s", bytes.word[i], i % 2 ? ":" : "");
	files_find(&devices, RDMA_CLASS "*");
	for (size_t i = 0; i < devices.count; i++) {
		char *its __autofree =
			file_line("%s/ports/1/gids/0", devices.word[i]);

		if (its && starts_with(its, gid))
			return format("%s", basename(devices.word[i]));
	}
	return NULL;
}

/* RoCE and iWARP devices name their interfaces, VLANs and bonds included. */
static char *device_by_gid(const char *name)
{
	DECLARE_WORDS(files);

	files_find(&files, RDMA_CLASS "*/ports/*/gid_attrs/ndevs/*");
	for (size_t i = 0; i < files.count; i++) {
		char *owner __autofree = file_line("%s", files.word[i]);
		const char *device = files.word[i] + strlen(RDMA_CLASS);

		if (owner && streq(owner, name))
			return format("%.*s", (int)strcspn(device, "/"),
				      device);
	}
	return NULL;
}

bool machine_has_rdma_device(void)
{
	DECLARE_WORDS(devices);

	files_find(&devices, RDMA_CLASS "*");
	return devices.count;
}

char *machine_rdma_card(void)
{
	DECLARE_WORDS(devices);

	files_find(&devices, RDMA_CLASS "*");
	for (size_t i = 0; i < devices.count; i++)
		if (!starts_with(basename(devices.word[i]), SOFT_PREFIX))
			return format("%s", basename(devices.word[i]));
	return NULL;
}

char *interface_rdma_device(const char *name)
{
	DECLARE_WORDS(cards);

	files_find(&cards, "/sys/class/net/%s/device/infiniband/*", name);
	if (cards.count)
		return format("%s", basename(cards.word[0]));
	return device_by_gid(name) ?: device_by_mac(name);
}

int address_probe(const union address *address, uint32_t timeout_ms)
{
	int fd __autoclose =
		socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms,
		       sizeof(timeout_ms)) ||
	    connect(fd, &address->any, address_size(address)))
		return fail_errno("%s", address_text(address).s);
	return 0;
}
