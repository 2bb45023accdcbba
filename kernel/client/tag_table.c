// SPDX-License-Identifier: GPL-2.0
/* A disk's requests in flight, and their tags. See tag_table.h. */
#include <linux/bitfield.h>

#include "admin.h"
#include "connection.h"
#include "disk.h"

/*
 * What each request adds to its queue's load, beside its data. Without this,
 * requests that carry no data would all take the same path.
 */
#define RBDMA_REQUEST_LOAD 512
#define RBDMA_ORDERED_REGISTRATIONS 64
#define RBDMA_QUEUE_REGISTRATIONS 32

/*
 * A tag names a table and a slot in it. It also has a serial number, so that a
 * reply that comes twice does not match the slot's next request.
 */
#define RBDMA_TAG_SLOT GENMASK(7, 0)
#define RBDMA_TAG_TABLE_INDEX GENMASK(11, 8)
#define RBDMA_TAG_SERIAL GENMASK(30, 12)

static_assert(RBDMA_TAG_SLOT + 1 >= RBDMA_TAG_TABLE_SLOTS);
static_assert(RBDMA_TAG_TABLE_INDEX >> 8 >= RBDMA_MAX_PATH_QUEUES);
static_assert(!(RBDMA_TAG_SERIAL & RBDMA_ADMIN_TAG));

void rbdma_tag_table_init_all(struct rbdma_disk *disk)
{
	unsigned int i;

	for (i = 0; i < disk->config.nr_tables; i++)
		spin_lock_init(&disk->tables[i].lock);
}

/*
 * Divides the window of a new attach response among the disk's tables. The disk
 * is not live, and has nothing in flight.
 */
void rbdma_tag_table_set_limits(struct rbdma_disk *disk)
{
	struct rbdma_tag_table *ordered = rbdma_disk_ordered_table(disk);
	const struct rbdma_attach_rsp *attach_rsp = &disk->io.attach_rsp;
	unsigned int i, queues = disk->config.nr_tables - 1;

	ordered->max_in_flight = min_t(u32, RBDMA_TAG_TABLE_SLOTS,
				       attach_rsp->window_requests -
					       attach_rsp->window_requests / 2);
	ordered->max_inline_bytes = attach_rsp->window_inline / 2;
	ordered->max_registered = RBDMA_ORDERED_REGISTRATIONS;
	for (i = 0; i < queues; i++) {
		struct rbdma_tag_table *table = &disk->tables[i];

		table->max_in_flight = min_t(
			u32, RBDMA_TAG_TABLE_SLOTS,
			(attach_rsp->window_requests - ordered->max_in_flight) /
				queues);
		table->max_inline_bytes =
			attach_rsp->window_inline / 2 / queues;
		table->max_registered = RBDMA_QUEUE_REGISTRATIONS;
	}
}

/*
 * Whether the disk has nothing in flight.
 *
 * If the disk has stopped sending, a true answer stays true. A submitter checks
 * that the disk is live and takes its slot within one hold of the table's lock.
 * So either it came before our look at that table, and we count its request, or
 * it comes afterwards, and sees that the disk is not live.
 */
bool rbdma_tag_table_all_empty(struct rbdma_disk *disk)
{
	bool empty = true;
	unsigned int i;

	for (i = 0; empty && i < disk->config.nr_tables; i++) {
		spin_lock_bh(&disk->tables[i].lock);
		empty = !disk->tables[i].nr_in_flight;
		spin_unlock_bh(&disk->tables[i].lock);
	}
	return empty;
}

/*
 * Adds the requests that are in flight on @path to @lost. They keep their
 * slots.
 */
void rbdma_tag_table_collect(struct rbdma_disk *disk, struct rbdma_path *path,
			     struct list_head *lost)
{
	unsigned int i, slot;

	for (i = 0; i < disk->config.nr_tables; i++) {
		struct rbdma_tag_table *table = &disk->tables[i];

		spin_lock_bh(&table->lock);
		for_each_set_bit(slot, table->busy, RBDMA_TAG_TABLE_SLOTS)
			if (table->slots[slot]->queue->path == path)
				list_add_tail(&table->slots[slot]->node, lost);
		spin_unlock_bh(&table->lock);
	}
}

/*
 * Fails each queue on which the disk has a request in flight. If the server
 * does not answer, only the teardown of a path can get those requests back.
 * Other disks that use these paths lose their requests too, and send them
 * again.
 */
void rbdma_tag_table_fail_queues(struct rbdma_disk *disk)
{
	unsigned int i, slot;

	for (i = 0; i < disk->config.nr_tables; i++) {
		struct rbdma_tag_table *table = &disk->tables[i];

		spin_lock_bh(&table->lock);
		for_each_set_bit(slot, table->busy, RBDMA_TAG_TABLE_SLOTS)
			rbdma_queue_fail(&table->slots[slot]->queue->base,
					 -ECONNRESET);
		spin_unlock_bh(&table->lock);
	}
}

static u32 rbdma_tag_table_bytes(const struct rbdma_client_request *req)
{
	return rbdma_opcode_has_data(req->type) ? req->length : 0;
}

static void rbdma_tag_table_fill(struct rbdma_send *send, void *payload)
{
	rbdma_data_gather(container_of(send, struct rbdma_client_request, send),
			  payload);
}

/* Puts @req in a free slot, and builds its capsule. */
static void rbdma_tag_table_occupy(struct rbdma_tag_table *table,
				   struct rbdma_client_request *req,
				   bool remote)
{
	u32 slot = find_first_zero_bit(table->busy, RBDMA_TAG_TABLE_SLOTS);
	struct rbdma_disk *disk = req->disk;
	u32 bytes = rbdma_tag_table_bytes(req);

	req->send = (struct rbdma_send){
		.cap.type = req->type,
		.cap.flags = req->flags,
		.cap.disk = disk->config.number,
		.cap.tag = FIELD_PREP(RBDMA_TAG_SLOT, slot) |
			   FIELD_PREP(RBDMA_TAG_TABLE_INDEX,
				      table - disk->tables) |
			   FIELD_PREP(RBDMA_TAG_SERIAL, table->next_tag),
		.cap.handle = disk->io.attach_rsp.handle,
		.cap.generation = disk->io.generation,
		.cap.offset = req->offset,
		.cap.length = req->length,
		.fill = rbdma_tag_table_fill,
	};
	if (remote) {
		req->send.cap.flags |= RBDMA_F_REMOTE;
		table->nr_registered++;
		table->stats.rdma_requests++;
	} else if (bytes) {
		if (rbdma_opcode(req->type)->data_out)
			req->send.cap.payload_length = bytes;
		table->inline_bytes += bytes;
		table->stats.inline_requests++;
	}

	req->table = table;
	req->answered = false;
	if (!req->unwatched)
		req->watch_group =
			rbdma_watch_enter(&disk->watch, disk->io_stats);
	__set_bit(slot, table->busy);
	table->slots[slot] = req;
	table->next_tag++;
	table->nr_in_flight++;
	atomic_long_add(bytes + RBDMA_REQUEST_LOAD, &req->queue->load);
	rbdma_client_queue_count(req->queue, req->index);
}

/*
 * Gives @req a slot and a queue. Returns false if the table is full or no path
 * is up.
 *
 * The caller must send the request before it leaves its RCU section. A path's
 * teardown waits for a grace period before it stops the queues, so the queue
 * stays usable for that long, and the teardown is sure to find the request.
 */
bool rbdma_tag_table_enter(struct rbdma_tag_table *table,
			   struct rbdma_client_request *req)
	__must_hold(&table->lock)
{
	struct rbdma_disk *disk = req->disk;
	u32 bytes = rbdma_tag_table_bytes(req);
	bool remote = bytes && (req->by_rdma ||
				bytes > READ_ONCE(disk->settings.inline_size));

	lockdep_assert_held(&table->lock);
	if (!remote && table->inline_bytes + bytes > table->max_inline_bytes) {
		/*
		 * The inline bytes are used up. The ordered table may have some
		 * left, and to go by that is cheaper than to register memory.
		 */
		if (table != rbdma_disk_ordered_table(disk))
			return false;
		remote = true;
	}
	if (table->nr_in_flight >= table->max_in_flight ||
	    (remote && table->nr_registered >= table->max_registered))
		return false;
	req->queue = rbdma_connection_pick(disk->conn, req->index);
	if (req->queue)
		rbdma_tag_table_occupy(table, req, remote);
	return req->queue;
}

/* Frees the slot of @req. Returns whether its table is now empty. */
bool rbdma_tag_table_leave(struct rbdma_client_request *req)
{
	u32 slot = FIELD_GET(RBDMA_TAG_SLOT, req->send.cap.tag);
	struct rbdma_tag_table *table = req->table;
	u32 bytes = rbdma_tag_table_bytes(req);
	bool empty;

	atomic_long_sub(bytes + RBDMA_REQUEST_LOAD, &req->queue->load);
	if (!req->unwatched)
		rbdma_watch_leave(req->disk->io_stats, req->watch_group);
	spin_lock_bh(&table->lock);
	if (rbdma_request_remote(req))
		table->nr_registered--;
	else
		table->inline_bytes -= bytes;
	__clear_bit(slot, table->busy);
	table->slots[slot] = NULL;
	empty = !--table->nr_in_flight;
	spin_unlock_bh(&table->lock);
	return empty;
}

/* Returns the table that a tag from the server names, or NULL. */
static struct rbdma_tag_table *rbdma_tag_table_of(struct rbdma_disk *disk,
						  u32 tag)
{
	u32 index = FIELD_GET(RBDMA_TAG_TABLE_INDEX, tag);

	return index < disk->config.nr_tables ? &disk->tables[index] : NULL;
}

/*
 * The server is not trusted: the request must have been posted, on this very
 * queue, and must have had no reply yet. Otherwise the server could get at a
 * request that another CPU is still sending or settling.
 */
static struct rbdma_client_request *
rbdma_tag_table_lookup(struct rbdma_tag_table *table,
		       struct rbdma_client_queue *queue, u32 tag)
	__must_hold(&table->lock)
{
	struct rbdma_client_request *req =
		table->slots[FIELD_GET(RBDMA_TAG_SLOT, tag)];

	if (!req || req->queue != queue ||
	    !rbdma_queue_posted(&queue->base, &req->send) || req->answered ||
	    req->send.cap.tag != tag)
		return NULL;
	return req;
}

/*
 * Returns the request that waits for its reply under @tag, or NULL. The caller is
 * the completion handler of @queue, so the request stays until that settles it.
 */
struct rbdma_client_request *
rbdma_tag_table_find(struct rbdma_disk *disk, struct rbdma_client_queue *queue,
		     u32 tag)
{
	struct rbdma_tag_table *table = rbdma_tag_table_of(disk, tag);
	struct rbdma_client_request *req;

	if (!table)
		return NULL;
	spin_lock_bh(&table->lock);
	req = rbdma_tag_table_lookup(table, queue, tag);
	spin_unlock_bh(&table->lock);
	return req;
}

static bool rbdma_tag_table_answers(const struct rbdma_capsule *cap,
				    struct rbdma_client_request *req)
{
	bool carries = rbdma_opcode(req->type)->data_in &&
		       !rbdma_request_remote(req) && cap->status == RBDMA_OK;

	return req->send.cap.generation == cap->generation &&
	       cap->payload_length == (carries ? req->length : 0);
}

/* Returns the request that @cap answers, or NULL. No other reply will match it. */
struct rbdma_client_request *
rbdma_tag_table_match(struct rbdma_disk *disk, struct rbdma_client_queue *queue,
		      const struct rbdma_capsule *cap)
{
	struct rbdma_tag_table *table = rbdma_tag_table_of(disk, cap->tag);
	struct rbdma_client_request *req;

	if (!table)
		return NULL;
	spin_lock_bh(&table->lock);
	req = rbdma_tag_table_lookup(table, queue, cap->tag);
	if (req && rbdma_tag_table_answers(cap, req))
		req->answered = true;
	else
		req = NULL;
	spin_unlock_bh(&table->lock);
	return req;
}
