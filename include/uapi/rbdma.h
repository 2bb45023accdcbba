/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The generic netlink interface of rbdma: a family for hosts, one for servers,
 * one for events, and one attribute space for all. Numbers are never reused.
 *
 * Commands need CAP_SYS_ADMIN, but for those named _GET. No reply holds a key.
 * Repeating a command succeeds, and so does removing what is absent.
 * A command refuses any attribute that is not listed for it. Sending one does
 * not block: await its ack before sending what depends on it.
 *
 * A failure gives its cause by extack, and its kind by errno:
 *
 * EINVAL, ERANGE	a bad value, or one past a limit
 * ENOENT		no such object; or an export that this host may not see
 * EEXIST		the object exists with other settings
 * EBUSY		open, mapped, held by another writer or another user
 * EAGAIN		the server is not ready for it, or a wait ran out
 * EROFS		a writable map of a read-only export
 * EKEYREJECTED		the key, the host's name or the server's identity
 * EUSERS		another machine uses this host's token
 * EINTR		cancelled
 * EHOSTUNREACH		no path to the server works
 * ENOTCONN		rbdmad is not running on the server
 */
#ifndef _UAPI_RBDMA_H
#define _UAPI_RBDMA_H

#define RBDMA_GENL_NAME "rbdma"
#define RBDMA_SERVER_GENL_NAME "rbdma_server"
#define RBDMA_CORE_GENL_NAME "rbdma_core"
#define RBDMA_EVENT_GROUP "events"
#define RBDMA_GENL_VERSION 1

/* A name starts with a letter or a digit, and goes on with those or "._-". */
#define RBDMA_NAME_SIZE 128
#define RBDMA_DEVICE_PATH_SIZE 512
#define RBDMA_POOL_SIZE 256
#define RBDMA_KEY_SIZE 32
#define RBDMA_ID_SIZE 16
#define RBDMA_DEFAULT_PORT 7471
/* iWARP takes a TCP port too, so each transport has a default of its own. */
#define RBDMA_DEFAULT_TCP_PORT 7472
#define RBDMA_DEFAULT_TCP_PLAIN_PORT 7473

/* A later release may raise these. */
#define RBDMA_MAX_SERVERS 64
#define RBDMA_MAX_PATHS 16
#define RBDMA_MAX_LISTENERS 64
#define RBDMA_MAX_HOSTS 128
#define RBDMA_MAX_EXPORTS 4096
#define RBDMA_MAX_WRITERS 16

#define RBDMA_MAX_CONTENTS 0xffffff

/* Each bucket's bound is twice the one before, and the last one has none. */
#define RBDMA_BUCKETS 22
#define RBDMA_FIRST_BUCKET_NS 16000

/* In both families: ends the waits of this socket's commands, as a close does. */
#define RBDMA_CMD_CANCEL 255

/**
 * enum rbdma_cmd - commands of the family "rbdma"
 * @RBDMA_CMD_UNSPEC: unused
 * @RBDMA_CMD_SERVER_ADD: SERVER, SERVER_ID, HOST, KEY, [TOS]. Repeating it
 *	replaces KEY and TOS, and another TOS makes the paths connect anew;
 *	another SERVER_ID or HOST is EEXIST.
 * @RBDMA_CMD_SERVER_DEL: SERVER. EBUSY while it has disks.
 * @RBDMA_CMD_SERVER_GET: dump of SERVER, SERVER_ID, HOST, VERSION, TOS,
 *	[PEER_VERSION] and a PATH for each path. A PATH has a TALLY for each op,
 *	of the disks' requests that it has answered. Those are timed as in
 *	STATS_GET, but from no earlier than when their disk last became live.
 * @RBDMA_CMD_SERVER_WAIT: SERVER, [TIMEOUT_MS]. Returns once a path is up.
 * @RBDMA_CMD_PATH_ADD: SERVER, ADDR, [SRC_ADDR], [PRIORITY]. It connects in the
 *	background. Repeating it sets the priority.
 * @RBDMA_CMD_PATH_DEL: SERVER, ADDR, [SRC_ADDR], [FORCE]. The last path of a
 *	server with disks needs FORCE.
 * @RBDMA_CMD_DISCOVER: SERVER, [TIMEOUT_MS]. Not a dump, but answered by one
 *	message for each export, before the ack: EXPORT, EXPORT_ID, SIZE,
 *	EXPORT_STATE, [READ_ONLY], [SHARED], [WRITER with HOST and SILENT_MS].
 *	With CURSOR it answers one page, and then a message that holds only the
 *	next CURSOR if there are more. Start at 0.
 * @RBDMA_CMD_MAP: SERVER, EXPORT, [READ_ONLY], [HANDOVER], [FAILOVER],
 *	[HOST_USE], [IF_ABSENT], [FAIL_AFTER], [PERSISTENT], [TIMEOUT_MS].
 *	Replies as DISK_GET does. The default wait is 10 s, and longer while the
 *	server waits for a lease to run out. A repeated MAP acts as DISK_SET;
 *	but only HANDOVER can join a handover that has yet to happen.
 * @RBDMA_CMD_UNMAP: SERVER, EXPORT, [FORCE], [TIMEOUT_MS]. Replies with
 *	UNFLUSHED, the bytes given up, and with REASON if the server has yet to
 *	release the export.
 * @RBDMA_CMD_DISK_SET: SERVER, EXPORT, [FAIL_AFTER], [PERSISTENT]. What is left
 *	out stays as it is.
 * @RBDMA_CMD_DISK_GET: dump of SERVER, EXPORT, EXPORT_ID, INDEX, SIZE,
 *	BLOCK_SIZE, DISK_STATE, ROLE, CACHE, UNFLUSHED, LOG_BYTES, FAIL_AFTER,
 *	OPENERS, PERSISTENT, [READ_ONLY], [HOST_USE], [SHARED], [REASON].
 * @RBDMA_CMD_RESCAN: SERVER, EXPORT, [FORCE], [TIMEOUT_MS]. Returns once the
 *	disk has the export's present size. If that has shrunk, it needs FORCE.
 * @RBDMA_CMD_PATH_TRY: SERVER, ADDR, [SRC_ADDR], [KEY], [TIMEOUT_MS]. Connects
 *	one queue apart from the paths, proves the key, sends a full frame each
 *	way and closes it. It fails as SERVER_WAIT would on that path alone. KEY
 *	is tried in place of the key in force, and ends no rotation.
 * @RBDMA_CMD_STATS_GET: dump for each disk of SERVER, EXPORT, IN_FLIGHT and a
 *	TALLY for each op. A request is timed from its submission to its end.
 *	Also STALLED_MS, of the oldest request that the server has yet to answer,
 *	and [LAST_ERROR with OP]. An error stays for 10 s, and for a read, write
 *	or flush until another of that op has succeeded.
 * @RBDMA_CMD_KEY_CHECK: SERVER, KEY. EKEYREJECTED unless that key is in force.
 */
enum rbdma_cmd {
	RBDMA_CMD_UNSPEC,
	RBDMA_CMD_SERVER_ADD,
	RBDMA_CMD_SERVER_DEL,
	RBDMA_CMD_SERVER_GET,
	RBDMA_CMD_SERVER_WAIT,
	RBDMA_CMD_PATH_ADD,
	RBDMA_CMD_PATH_DEL,
	RBDMA_CMD_DISCOVER,
	RBDMA_CMD_MAP,
	RBDMA_CMD_UNMAP,
	RBDMA_CMD_DISK_SET,
	RBDMA_CMD_DISK_GET,
	RBDMA_CMD_RESCAN,
	RBDMA_CMD_PATH_TRY,
	RBDMA_CMD_STATS_GET,
	RBDMA_CMD_KEY_CHECK,
};

/**
 * enum rbdma_server_cmd - commands of the family "rbdma_server"
 * @RBDMA_SERVER_CMD_UNSPEC: unused
 * @RBDMA_SERVER_CMD_SET: SERVER_ID, [TERM]. Needed before the first listener.
 * @RBDMA_SERVER_CMD_GET: replies with VERSION, COMMITS, EXACT_SIZES,
 *	TERM, [SERVER_ID], [DAEMON].
 * @RBDMA_SERVER_CMD_LISTEN_ADD: ADDR, [FORCE]. With FORCE an address that
 *	cannot be bound is kept, and bound when it can be. Add listeners last:
 *	an export that is missing when its host returns counts as removed.
 * @RBDMA_SERVER_CMD_LISTEN_DEL: ADDR. Established paths stay.
 * @RBDMA_SERVER_CMD_LISTEN_GET: dump of ADDR, [UP], [RDMA_DEVICE], [REASON].
 * @RBDMA_SERVER_CMD_HOST_SET: HOST, KEY, [OLD_KEY]. OLD_KEY works too, until
 *	KEY is first used; it counts only beside a KEY that is new. Established
 *	queues outlive such a rotation. Any other change of key closes them.
 * @RBDMA_SERVER_CMD_HOST_DEL: HOST, [FORCE], [TIMEOUT_MS]. A writer needs
 *	FORCE, and is fenced.
 * @RBDMA_SERVER_CMD_HOST_GET: dump of HOST, QUEUES, [SILENT_MS], [REKEYING],
 *	[PEER_VERSION], [TRANSPORT]. That is the first of RDMA, plain TCP and
 *	encrypted TCP on which the host has a queue.
 * @RBDMA_SERVER_CMD_EXPORT_SET: EXPORT, EXPORT_ID, DEVICE_PATH, [DEVICE],
 *	[READ_ONLY], [SHARED], [STOPPED], [CACHE], [BLOCK_SIZE], [IOPS],
 *	[BANDWIDTH], an ALLOW for each host, [RECORD], [CONTENTS],
 *	[POOL], [IGNORES_FLUSHES], [NETWORKED], [EXACT_SIZE], [FORCE],
 *	[TIMEOUT_MS].
 *	Creates the export, or gives it exactly these settings. DEVICE is opened
 *	if the export has none open and is not STOPPED; without one the export
 *	waits. RECORD counts only while no device is open, and if its epoch is
 *	the higher.
 *	CONTENTS counts when DEVICE is opened. Unless it is 0, it fails the
 *	disks that last attached under another tag. POOL counts then too, and
 *	makes the kernel ask for that pool's commits. With IGNORES_FLUSHES as
 *	well, each flush waits for one.
 *	Another EXPORT_ID, or another DEVICE than the open one, is
 *	EEXIST. Taking a writer's access needs FORCE, and fences it.
 * @RBDMA_SERVER_CMD_EXPORT_DEL: EXPORT, [FORCE], [TIMEOUT_MS]. Returns once the
 *	backing device is flushed and closed. A writer needs FORCE.
 * @RBDMA_SERVER_CMD_EXPORT_GET: dump of EXPORT, EXPORT_ID, DEVICE_PATH,
 *	EXPORT_STATE, CACHE, RECORD, an ALLOW for each host, [DEVICE], [SIZE],
 *	[BLOCK_SIZE], [READ_ONLY], [SHARED], [VOLATILE], [PENDING_RECORD],
 *	[IOPS], [BANDWIDTH], [FIXED_BLOCK_SIZE], [REPLAYED], [LAST_WRITES],
 *	[FLUSHED], [FLUSH_FAILED], CONTENTS, [IGNORES_FLUSHES], [EXACT_SIZE].
 * @RBDMA_SERVER_CMD_EXPORT_GRANT: EXPORT, [HOST], [TIMEOUT_MS]. Gives the
 *	export back to the writer whose record was lost.
 * @RBDMA_SERVER_CMD_FENCE: HOST, [EXPORT], [TIMEOUT_MS]. Returns once the
 *	host's writes have left the backing device and the record is stored.
 * @RBDMA_SERVER_CMD_DAEMON_ATTACH: this socket stores writer records until it
 *	is closed. EBUSY if another one does.
 * @RBDMA_SERVER_CMD_RECORD_STORE: from the kernel to that socket: EXPORT,
 *	EXPORT_ID, PENDING_RECORD, and the EPOCH of the record that it replaces.
 *	Repeated every second until it is answered. Store all of the record.
 * @RBDMA_SERVER_CMD_RECORD_STORED: EXPORT, EXPORT_ID, EPOCH. That record is
 *	durable, and takes effect.
 * @RBDMA_SERVER_CMD_STATS_GET: dump for each host that has attached an export:
 *	EXPORT, HOST, IN_FLIGHT and a TALLY for each op. Requests are timed in
 *	the server. Also STALLED_MS and [LAST_ERROR with OP], as on a host.
 * @RBDMA_SERVER_CMD_KEY_CHECK: HOST, KEY. EKEYREJECTED unless that is the
 *	host's newest key.
 * @RBDMA_SERVER_CMD_EXPORT_RELEASE: EXPORT, [FORCE]. Admits no more I/O, and
 *	returns at once. The export then closes its device, and waits for
 *	EXPORT_SET to give it one. With FORCE, what the device has yet to
 *	complete is not reported to hosts either.
 * @RBDMA_SERVER_CMD_COMMIT_ATTACH: this socket reports ZFS's commits until it
 *	is closed. EBUSY if another one does.
 * @RBDMA_SERVER_CMD_COMMIT: from the kernel to that socket: EXPORT, POOL,
 *	TICKET, [URGENT]. Answer once all that the zvol has completed by now is
 *	durable. With URGENT, do not wait for ZFS to start that by itself.
 * @RBDMA_SERVER_CMD_COMMITTED: EXPORT, TICKET. That answer. It also stands for
 *	the export's lower tickets.
 */
enum rbdma_server_cmd {
	RBDMA_SERVER_CMD_UNSPEC,
	RBDMA_SERVER_CMD_SET,
	RBDMA_SERVER_CMD_GET,
	RBDMA_SERVER_CMD_LISTEN_ADD,
	RBDMA_SERVER_CMD_LISTEN_DEL,
	RBDMA_SERVER_CMD_LISTEN_GET,
	RBDMA_SERVER_CMD_HOST_SET,
	RBDMA_SERVER_CMD_HOST_DEL,
	RBDMA_SERVER_CMD_HOST_GET,
	RBDMA_SERVER_CMD_EXPORT_SET,
	RBDMA_SERVER_CMD_EXPORT_DEL,
	RBDMA_SERVER_CMD_EXPORT_GET,
	RBDMA_SERVER_CMD_EXPORT_GRANT,
	RBDMA_SERVER_CMD_FENCE,
	RBDMA_SERVER_CMD_DAEMON_ATTACH,
	RBDMA_SERVER_CMD_RECORD_STORE,
	RBDMA_SERVER_CMD_RECORD_STORED,
	RBDMA_SERVER_CMD_STATS_GET,
	RBDMA_SERVER_CMD_KEY_CHECK,
	RBDMA_SERVER_CMD_EXPORT_RELEASE,
	RBDMA_SERVER_CMD_COMMIT_ATTACH,
	RBDMA_SERVER_CMD_COMMIT,
	RBDMA_SERVER_CMD_COMMITTED,
};

/**
 * enum rbdma_core_cmd - messages of the family "rbdma_core"
 * @RBDMA_CORE_CMD_UNSPEC: unused
 * @RBDMA_CORE_CMD_EVENT: to the group "events", which anyone may join: EVENT,
 *	REASON, [TROUBLE], [SERVER], [HOST], [EXPORT].
 */
enum rbdma_core_cmd {
	RBDMA_CORE_CMD_UNSPEC,
	RBDMA_CORE_CMD_EVENT,
};

/* Nests carry NLA_F_NESTED, and hold attributes of this same space. */
enum rbdma_attr {
	RBDMA_A_UNSPEC,
	RBDMA_A_PAD,
	RBDMA_A_VERSION, /* string: of the loaded module */
	RBDMA_A_FORCE, /* flag */
	RBDMA_A_TIMEOUT_MS, /* u32 */
	RBDMA_A_REASON, /* string: why it is not well, for people */

	RBDMA_A_SERVER, /* name */
	RBDMA_A_SERVER_ID, /* RBDMA_ID_SIZE bytes */
	RBDMA_A_HOST, /* name */
	RBDMA_A_KEY, /* RBDMA_KEY_SIZE bytes */
	RBDMA_A_DAEMON, /* flag: writer records can be stored */
	RBDMA_A_SILENT_MS, /* u32: since the host was last heard */

	/* nest: INDEX, ADDR, PRIORITY, QUEUES, WAS_UP, and any of those below */
	RBDMA_A_PATH,
	RBDMA_A_ADDR, /* sockaddr_in or sockaddr_in6, with the port */
	RBDMA_A_PRIORITY, /* u32: the lowest is the best; at a tie RDMA is */
	RBDMA_A_QUEUES, /* u32: queue pairs or sockets in use */
	RBDMA_A_SRC_ADDR, /* as ADDR, with port 0 */
	RBDMA_A_RDMA_DEVICE, /* string */
	RBDMA_A_UP, /* flag; without it there is a REASON, and with it may be */
	RBDMA_A_ACTIVE, /* flag: up, and of the best priority */

	RBDMA_A_EXPORT, /* name */
	RBDMA_A_EXPORT_ID, /* RBDMA_ID_SIZE bytes: new for each export added */
	RBDMA_A_EXPORT_STATE, /* u32: enum rbdma_export_state */
	RBDMA_A_DEVICE_PATH, /* string: for people only */
	RBDMA_A_DEVICE, /* u32: the device number, as in st_rdev */
	RBDMA_A_SIZE, /* u64: bytes */
	RBDMA_A_BLOCK_SIZE, /* u32: logical; no less than the device's own */
	RBDMA_A_READ_ONLY, /* flag */
	RBDMA_A_SHARED, /* flag */
	RBDMA_A_STOPPED, /* flag */
	RBDMA_A_VOLATILE, /* flag: the backing device has a write cache */
	RBDMA_A_CACHE, /* u32: enum rbdma_cache */
	/* nest: HOST, [READ_ONLY]; dumped with [ATTACHED, MAPPED, RECORD_LOST] */
	RBDMA_A_ALLOW,
	RBDMA_A_ATTACHED, /* flag */
	RBDMA_A_RECORD_LOST, /* flag: this host waits for EXPORT_GRANT */
	RBDMA_A_CURSOR, /* u32 */

	RBDMA_A_RECORD, /* nest: EPOCH, and a WRITER for each */
	RBDMA_A_PENDING_RECORD, /* nest: as RECORD */
	RBDMA_A_EPOCH, /* u64 */
	RBDMA_A_WRITER, /* nest: HOST, INSTANCE, MAP_ID, ROLE */
	RBDMA_A_INSTANCE, /* u64 */
	RBDMA_A_MAP_ID, /* u64 */
	RBDMA_A_ROLE, /* u32: enum rbdma_role */

	RBDMA_A_INDEX, /* u32: N of /dev/rbdmaN, or a path's number in sysfs */
	RBDMA_A_DISK_STATE, /* u32: enum rbdma_disk_state */
	RBDMA_A_HANDOVER, /* flag */
	RBDMA_A_HOST_USE, /* flag */
	RBDMA_A_IF_ABSENT, /* flag: EEXIST if it has a disk, even a failed one */
	RBDMA_A_FAIL_AFTER, /* u32: seconds; 0 waits for ever */
	RBDMA_A_OPENERS, /* u32 */
	RBDMA_A_UNFLUSHED, /* u64: bytes acknowledged and not yet durable */
	RBDMA_A_LOG_BYTES, /* u64: memory that the replay log holds */

	RBDMA_A_IOPS, /* u32: requests a second; 0 or absent for no limit */
	RBDMA_A_BANDWIDTH, /* u64: bytes a second; likewise */

	RBDMA_A_FIXED_BLOCK_SIZE, /* u32: the BLOCK_SIZE that was set */
	RBDMA_A_PERSISTENT, /* u32: 0 or 1; only the programs act on it */
	RBDMA_A_TOS, /* u32: type of service, up to 255; 0 leaves the default */
	RBDMA_A_WAS_UP, /* flag: the path has worked since it was added */
	RBDMA_A_PEER_VERSION, /* string: of the other end, when last connected */
	RBDMA_A_OLD_KEY, /* as KEY */
	RBDMA_A_REKEYING, /* flag: the old key still works */

	RBDMA_A_IN_FLIGHT, /* u32: requests */
	RBDMA_A_TALLY, /* nest: OP, SIZE, THROTTLED_NS, and the four below OP */
	RBDMA_A_OP, /* u32: enum rbdma_op */
	RBDMA_A_ERRORS, /* u64: failed requests; the rest counts successes */
	RBDMA_A_TOTAL_NS, /* u64: the sum of their latencies */
	RBDMA_A_BACKING_NS, /* u64: of that, in or before the backing device */
	RBDMA_A_BUCKETS, /* RBDMA_BUCKETS of u64: requests by their latency */

	RBDMA_A_EVENT, /* string: its kind */
	RBDMA_A_TROUBLE, /* flag */

	/* flag: a writer has attached with nothing that the device has lost */
	RBDMA_A_REPLAYED,
	/* flag: the host has a disk, attached or waiting, and still its lease */
	RBDMA_A_MAPPED,

	RBDMA_A_STALLED_MS, /* u32: how long requests have gone unanswered */
	RBDMA_A_LAST_ERROR, /* u32: errno of a request that failed lately */

	RBDMA_A_FAILOVER, /* flag: replace a writer only if its lease is out */

	RBDMA_A_CONTENTS, /* u32: a contents tag, up to RBDMA_MAX_CONTENTS */
	RBDMA_A_LAST_WRITES, /* array of u64: offsets that were written lately */
	RBDMA_A_FLUSHED, /* flag: the device was closed, and had lost nothing */
	RBDMA_A_FLUSH_FAILED, /* flag: it was closed, and may have lost writes */

	/*
	 * u64, in a RECORD: the record is lost. Its WRITERs are only those last
	 * known, and every map that had this epoch or a lower one is either
	 * among them or fenced. Each HOST in it was fenced since the loss.
	 */
	RBDMA_A_KNOWN_EPOCH,

	RBDMA_A_COMMITS, /* flag: the module knows POOL and COMMIT_ATTACH */
	RBDMA_A_POOL, /* string: the name of a zvol's ZFS pool */
	RBDMA_A_IGNORES_FLUSHES, /* flag: only a commit makes writes durable */
	RBDMA_A_TICKET, /* u64: names a request for a commit */
	RBDMA_A_URGENT, /* flag */
	/*
	 * u32: enum rbdma_transport_id. It may stand beside any ADDR, and is part of
	 * that path's or listener's identity. Without it the transport is RDMA.
	 */
	RBDMA_A_TRANSPORT,
	RBDMA_A_EXACT_SIZES, /* flag: the module knows EXACT_SIZE */
	/*
	 * u64: the export's size in bytes. It counts only while it lies within the
	 * last physical block of the device.
	 */
	RBDMA_A_EXACT_SIZE,
	/*
	 * u64: of BACKING_NS, the wait for the export's IOPS and BANDWIDTH. On a
	 * host it is 0 if the server is too old to report it.
	 */
	RBDMA_A_THROTTLED_NS,
	/*
	 * u64: rises whenever a server's state passes to another machine. Hosts leave
	 * a machine that has a lower one than they have seen, unless that is 0.
	 */
	RBDMA_A_TERM,
	/*
	 * flag: an I/O error from DEVICE means that this machine has lost its way to
	 * the data. The export then closes it and waits, and hosts see no error.
	 */
	RBDMA_A_NETWORKED,

	__RBDMA_A_MAX,
	RBDMA_A_MAX = __RBDMA_A_MAX - 1
};

enum rbdma_transport_id {
	RBDMA_TRANSPORT_RDMA,
	RBDMA_TRANSPORT_TCP, /* encrypted */
	RBDMA_TRANSPORT_TCP_PLAIN,
};

enum rbdma_op {
	RBDMA_OP_READ,
	RBDMA_OP_WRITE,
	RBDMA_OP_FLUSH,
	RBDMA_OP_OTHER, /* discard and write-zeroes */
};

enum rbdma_cache {
	RBDMA_CACHE_REPLAY,
	RBDMA_CACHE_WRITE_THROUGH,
	RBDMA_CACHE_DETECT,
	/* Of a disk only: the backing device has no volatile cache. */
	RBDMA_CACHE_NONE,
};

enum rbdma_role {
	RBDMA_ROLE_READER,
	RBDMA_ROLE_HOLDER,
	RBDMA_ROLE_SUCCESSOR,
};

enum rbdma_export_state {
	RBDMA_EXPORT_READY,
	RBDMA_EXPORT_WAITING, /* for its backing device */
	RBDMA_EXPORT_STOPPED,
	RBDMA_EXPORT_CLOSING, /* its I/O has yet to leave the backing device */
};

enum rbdma_disk_state {
	RBDMA_DISK_ATTACHING, /* I/O waits */
	RBDMA_DISK_REPLAYING,
	RBDMA_DISK_LIVE,
	RBDMA_DISK_FAILED, /* for good: fenced, removed, or writes were lost */
	RBDMA_DISK_DETACHING, /* unmapped; not in dumps */
};

#endif /* _UAPI_RBDMA_H */
