// SPDX-License-Identifier: GPL-2.0
/* The requests that a disk has out, and their tags. See window.h. */
#include <linux/bitfield.h>

#include "call.h"
#include "connection.h"
#include "disk.h"

/* Lets paths share requests that carry no data, too. */
#define RBDMA_REQUEST_LOAD 512
#define RBDMA_COMMON_REGISTRATIONS 64
#define RBDMA_QUEUE_REGISTRATIONS 32

/* The serial keeps a repeated reply from the slot's next user. */
#define RBDMA_TAG_SLOT GENMASK(7, 0)
#define RBDMA_TAG_WINDOW GENMASK(11, 8)
#define RBDMA_TAG_SERIAL GENMASK(30, 12)

static_assert(RBDMA_TAG_SLOT + 1 >= RBDMA_WINDOW_SLOTS);
static_assert(RBDMA_TAG_WINDOW >> 8 >= RBDMA_MAX_CHANNELS);
static_assert(!(RBDMA_TAG_SERIAL & RBDMA_CALL_TAG));

void rbdma_window_init_all(struct rbdma_disk *disk)
{
	unsigned int i;

	for (i = 0; i < disk->nr_windows; i++)
		spin_lock_init(&disk->windows[i].lock);
}

/* Shares out the terms of a new attach. The disk has nothing out. */
void rbdma_window_divide(struct rbdma_disk *disk)
{
	struct rbdma_window *common = rbdma_disk_common(disk);
	const struct rbdma_terms *terms = &disk->terms;
	unsigned int i, queues = disk->nr_windows - 1;

	common->max_out =
		min_t(u32, RBDMA_WINDOW_SLOTS,
		      terms->window_requests - terms->window_requests / 2);
	common->max_inline_bytes = terms->window_inline / 2;
	common->max_registered = RBDMA_COMMON_REGISTRATIONS;
	for (i = 0; i < queues; i++) {
		struct rbdma_window *window = &disk->windows[i];

		window->max_out = min_t(
			u32, RBDMA_WINDOW_SLOTS,
			(terms->window_requests - common->max_out) / queues);
		window->max_inline_bytes = terms->window_inline / 2 / queues;
		window->max_registered = RBDMA_QUEUE_REGISTRATIONS;
	}
}

/*
 * For a disk that is not live the answer holds: whoever saw it live did so
 * under one of these locks.
 */
bool rbdma_window_all_empty(struct rbdma_disk *disk)
{
	bool empty = true;
	unsigned int i;

	for (i = 0; empty && i < disk->nr_windows; i++) {
		spin_lock_bh(&disk->windows[i].lock);
		empty = !disk->windows[i].nr_out;
		spin_unlock_bh(&disk->windows[i].lock);
	}
	return empty;
}

/* Lists what is out on @path. It stays in its windows. */
void rbdma_window_collect(struct rbdma_disk *disk, struct rbdma_path *path,
			  struct list_head *lost)
{
	unsigned int i, slot;

	for (i = 0; i < disk->nr_windows; i++) {
		struct rbdma_window *window = &disk->windows[i];

		spin_lock_bh(&window->lock);
		for_each_set_bit(slot, window->busy, RBDMA_WINDOW_SLOTS)
			if (window->slots[slot]->channel->path == path)
				list_add_tail(&window->slots[slot]->node, lost);
		spin_unlock_bh(&window->lock);
	}
}

/* Ends the queues that the disk has requests on, as nothing else frees those. */
void rbdma_window_cut_off(struct rbdma_disk *disk)
{
	unsigned int i, slot;

	for (i = 0; i < disk->nr_windows; i++) {
		struct rbdma_window *window = &disk->windows[i];

		spin_lock_bh(&window->lock);
		for_each_set_bit(slot, window->busy, RBDMA_WINDOW_SLOTS)
			rbdma_queue_fail(&window->slots[slot]->channel->queue,
					 -ECONNRESET);
		spin_unlock_bh(&window->lock);
	}
}

static u32 rbdma_window_bytes(const struct rbdma_request *req)
{
	return rbdma_type_has_data(req->type) ? req->length : 0;
}

static void rbdma_window_fill(struct rbdma_send *send, void *payload)
{
	rbdma_data_gather(container_of(send, struct rbdma_request, send),
			  payload);
}

static void rbdma_window_occupy(struct rbdma_window *window,
				struct rbdma_request *req, bool remote)
{
	u32 slot = find_first_zero_bit(window->busy, RBDMA_WINDOW_SLOTS);
	struct rbdma_disk *disk = req->disk;
	u32 bytes = rbdma_window_bytes(req);

	req->send = (struct rbdma_send){
		.rec.type = req->type,
		.rec.flags = req->flags,
		.rec.disk = disk->number,
		.rec.tag =
			FIELD_PREP(RBDMA_TAG_SLOT, slot) |
			FIELD_PREP(RBDMA_TAG_WINDOW, window - disk->windows) |
			FIELD_PREP(RBDMA_TAG_SERIAL, window->next_tag),
		.rec.handle = disk->terms.handle,
		.rec.generation = disk->generation,
		.rec.offset = req->offset,
		.rec.length = req->length,
		.fill = rbdma_window_fill,
	};
	if (remote) {
		req->send.rec.flags |= RBDMA_F_REMOTE;
		window->nr_registered++;
		window->stats.rdma_requests++;
	} else if (bytes) {
		if (req->type == RBDMA_WRITE)
			req->send.rec.payload_length = bytes;
		window->inline_bytes += bytes;
		window->stats.inline_requests++;
	}

	req->window = window;
	req->answered = false;
	req->watch_group = rbdma_watch_enter(&disk->watch, disk->meter);
	__set_bit(slot, window->busy);
	window->slots[slot] = req;
	window->next_tag++;
	window->nr_out++;
	atomic_long_add(bytes + RBDMA_REQUEST_LOAD, &req->channel->load);
}

/*
 * Gives @req a slot and a channel, unless either is lacking. The caller sends
 * it in the same RCU section, which that path's teardown waits for.
 */
bool rbdma_window_enter(struct rbdma_window *window, struct rbdma_request *req)
	__must_hold(&window->lock)
{
	struct rbdma_disk *disk = req->disk;
	u32 bytes = rbdma_window_bytes(req);
	bool remote = bytes &&
		      (req->by_rdma || bytes > READ_ONCE(disk->inline_size));

	lockdep_assert_held(&window->lock);
	if (!remote &&
	    window->inline_bytes + bytes > window->max_inline_bytes) {
		/* The common window may have room, and that beats a key. */
		if (window != rbdma_disk_common(disk))
			return false;
		remote = true;
	}
	if (window->nr_out >= window->max_out ||
	    (remote && window->nr_registered >= window->max_registered))
		return false;
	req->channel = rbdma_connection_pick(disk->conn, req->index);
	if (req->channel)
		rbdma_window_occupy(window, req, remote);
	return req->channel;
}

/* Returns whether that has emptied its window. */
bool rbdma_window_leave(struct rbdma_request *req)
{
	u32 slot = FIELD_GET(RBDMA_TAG_SLOT, req->send.rec.tag);
	struct rbdma_window *window = req->window;
	u32 bytes = rbdma_window_bytes(req);
	bool empty;

	atomic_long_sub(bytes + RBDMA_REQUEST_LOAD, &req->channel->load);
	rbdma_watch_leave(req->disk->meter, req->watch_group);
	spin_lock_bh(&window->lock);
	if (rbdma_request_remote(req))
		window->nr_registered--;
	else
		window->inline_bytes -= bytes;
	__clear_bit(slot, window->busy);
	window->slots[slot] = NULL;
	empty = !--window->nr_out;
	spin_unlock_bh(&window->lock);
	return empty;
}

static bool rbdma_window_answers(const struct rbdma_record *rec,
				 struct rbdma_request *req)
{
	bool carries = req->type == RBDMA_READ && !rbdma_request_remote(req) &&
		       rec->status == RBDMA_OK;

	return !req->answered && req->send.rec.tag == rec->tag &&
	       req->send.rec.generation == rec->generation &&
	       rec->payload_length == (carries ? req->length : 0);
}

/* Finds the request that @rec answers, if a server could truly have sent it. */
struct rbdma_request *rbdma_window_match(struct rbdma_disk *disk,
					 struct rbdma_channel *channel,
					 const struct rbdma_record *rec)
{
	u32 index = FIELD_GET(RBDMA_TAG_WINDOW, rec->tag);
	struct rbdma_window *window;
	struct rbdma_request *req;

	if (index >= disk->nr_windows)
		return NULL;
	window = &disk->windows[index];
	spin_lock_bh(&window->lock);
	req = window->slots[FIELD_GET(RBDMA_TAG_SLOT, rec->tag)];
	if (req && req->channel == channel &&
	    rbdma_queue_posted(&channel->queue, &req->send) &&
	    rbdma_window_answers(rec, req))
		req->answered = true;
	else
		req = NULL;
	spin_unlock_bh(&window->lock);
	return req;
}
