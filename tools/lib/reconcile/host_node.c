// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "lib/base/device.h"
#include "lib/reconcile/host_node.h"

#define BY_ID_PREFIX "/dev/disk/by-id/rbdma-"
#define APPEAR_WAIT_MS 30000
#define VANISH_WAIT_MS 5000
#define POLL_MS 20

struct text node_path(const struct attrs *disk)
{
	struct text text;

	sprintf(text.s, "/dev/rbdma%u", get_u32(disk, RBDMA_A_INDEX));
	return text;
}

struct disk_name node_disk_name(const struct attrs *disk)
{
	struct disk_name name;

	snprintf(name.server, sizeof(name.server), "%s",
		 get_string(disk, RBDMA_A_SERVER));
	snprintf(name.export, sizeof(name.export), "%s",
		 get_string(disk, RBDMA_A_EXPORT));
	return name;
}

static char *link_path(struct disk_name name)
{
	return format("/dev/rbdma/%s", disk_name_text(&name).s);
}

static char *by_id_path(struct id id)
{
	return format(BY_ID_PREFIX "%s", id_text(&id).s);
}

int node_resolve(const char *text, const struct replies *disks,
		 struct disk_name *name)
{
	dev_t number;

	if (*text != '/' && *text != '.')
		return disk_name_parse(text, name);
	number = device_number_at(text);
	for (size_t i = 0; number && i < disks->count; i++) {
		if (number == device_number_at(node_path(&disks->item[i]).s)) {
			*name = node_disk_name(&disks->item[i]);
			return 0;
		}
	}
	if (!number && starts_with(text, "/dev/rbdma/"))
		return disk_name_parse(text + strlen("/dev/rbdma/"), name);
	if (!number && (starts_with(text, "/dev/rbdma") ||
			starts_with(text, BY_ID_PREFIX)))
		return fail(ENXIO, "%s is not mapped", text);
	error_set("%s is not a whole rbdma disk", text);
	error_hint("'rbdma status' lists the disks.");
	return -ENOENT;
}

/*
 * The socket's file stays when udevd exits, and udevd logs each connection that says
 * nothing. So this connects with the wrong type, which only a live socket objects to.
 */
static bool udevd_runs(void)
{
	int fd __autoclose = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { AF_UNIX, "/run/udev/control" };

	return fd >= 0 &&
	       connect(fd, (struct sockaddr *)&address, sizeof(address)) &&
	       errno == EPROTOTYPE;
}

bool node_ready(const struct attrs *disk)
{
	char *by_id __autofree = by_id_path(get_id(disk, RBDMA_A_EXPORT_ID));
	char *link __autofree = link_path(node_disk_name(disk));
	dev_t number = device_number_at(node_path(disk).s);

	return number &&
	       ((device_number_at(link) == number && device_number_at(by_id)) ||
		!udevd_runs());
}

void node_wait(const struct attrs *disk)
{
	int64_t deadline = now_ms() + APPEAR_WAIT_MS;

	do {
		if (node_ready(disk))
			return;
	} while (now_ms() < deadline && !sleep_ms(POLL_MS));
	note("%s is mapped, but its links have not appeared; is 59-rbdma.rules installed?",
	     node_path(disk).s);
}

/* A link that lingered would lead to the next disk that gets this number. */
void node_wait_gone(const struct disk_name *name)
{
	char *link __autofree = link_path(*name);
	int64_t deadline = now_ms() + VANISH_WAIT_MS;
	struct stat st;

	if (lstat(link, &st) || !udevd_runs())
		return;
	while (!lstat(link, &st) && now_ms() < deadline)
		if (sleep_ms(POLL_MS))
			return;
}
