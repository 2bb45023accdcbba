/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Each job has a thread, so that none can hold another up: storing records,
 * reporting ZFS's commits, the server's config, its open devices, the host's
 * config, the persistent maps, soft RDMA, Ceph's images, the pools, and each host's
 * volume command.
 */
#ifndef RBDMA_RBDMAD_DAEMON_H
#define RBDMA_RBDMAD_DAEMON_H

#include <poll.h>

#include "lib/config/host_config.h"
#include "lib/netlink/netlink.h"

#define TICK_MS 1000

struct server_view;

enum ready_side {
	SIDE_SERVER,
	SIDE_HOST,
};

bool thread_try_start(void *(*run)(void *), void *arg);
void thread_start(void *(*run)(void *), void *arg);
/* Whether the server's module is loaded. This does not pin it. */
bool is_serving(void);
/* This side has applied its config, or has none. */
void side_ready(enum ready_side side);
/* Prints the pending error, unless it is the same as @last. */
void report_once(struct error *last);

void *server_thread(void *unused);
/* Makes that thread look for exports that wait. */
void server_look(void);
/* Gives those of them that wait their devices, and reports each failure once. */
void server_open_exports(const struct words *names, struct error *last);
/* Whether the export @live, which waits, could be given its device. */
bool server_device_is_there(const struct server_view *view,
			    const struct attrs *live);
void *ceph_thread(void *unused);
/* Makes that thread look for exports of RBD images that wait. */
void ceph_look(void);
void *watch_thread(void *unused);
void *host_thread(void *unused);
void *maps_thread(void *unused);
void *soft_thread(void *unused);
void *pools_thread(void *unused);
void *volume_listen_thread(void *unused);
/* Takes over a connection that has just been accepted. */
void volume_session_start(int fd, const union address *peer);

/* Finds the directories, and from then on starts rbdmad anew when a command asks. */
int restart_prepare(char **argv);

void upgrade_remove_ssh(void);

/* The one that the environment describes. */
bool udev_device_is_exported(void);

/* channel.c */
struct channel {
	int pipe[2];
	struct netlink nl; /* only for the thread that takes the requests */
};

/* What a thread polls for a channel. */
enum {
	CHANNEL_REQUESTS,
	CHANNEL_SOCKET,
	CHANNEL_FDS,
};

int channel_init(struct channel *channel);
/* Sends @cmd on a new socket, and passes that to the channel's thread. */
int channel_attach(const struct channel *channel, int cmd);
void channel_watch(const struct channel *channel, struct pollfd *fds);
void channel_take_socket(struct channel *channel);

int commits_start(void);
/* Takes over reporting ZFS's commits to the loaded module. */
int commits_attach(void);

int records_start(void);
/* Takes over storing the records of the loaded module. */
int records_attach(void);

#endif /* RBDMA_RBDMAD_DAEMON_H */
