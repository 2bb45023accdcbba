// SPDX-License-Identifier: GPL-2.0
/*
 * Moves bytes over RDMA in a guest, as told by the commands that relay.py sends
 * to a terminal. It knows nothing of rbdma's protocol, and uses a single card.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#define PORT 7471
#define FRAME_SIZE 65536
#define RESOLVE_MS 10000
/*
 * Queues that we connect are numbered in the lower half of this range, and
 * those that we accept in the upper half.
 */
#define QUEUES 8192

enum command {
	RESOLVE,
	CONNECT,
	LISTEN,
	ACCEPT,
	CLOSE,
	SEND,
	WRITE,
	READ,
	EXPOSE,
	PEEK
};

enum event {
	READY,
	RESOLVED,
	REQUESTED,
	OPENED,
	CLOSED,
	RECEIVED,
	DATA,
	EXPOSED
};

/*
 * The header of a command or an event. The data is @zeroes zero bytes, which
 * are not sent, followed by @length bytes that are.
 */
struct header {
	uint32_t kind, queue;
	uint32_t zeroes, length;
	uint32_t source, target; /* IPv4 addresses */
	uint32_t buffers; /* how many receive buffers to post */
	uint32_t reads; /* how many RDMA READs the peer may have in flight */
	uint32_t rkey, size;
	uint64_t addr;
};

struct queue {
	struct rdma_cm_id *id;
	uint32_t buffers;
};

struct work {
	uint32_t queue;
	struct ibv_mr *mr;
};

static struct queue queues[QUEUES];
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct rdma_event_channel *cm;
static int terminal;

#define must(ok) ((ok) ? (void)0 : err(1, "line %d", __LINE__))

static void transfer(void *data, size_t length, bool out)
{
	for (ssize_t n; length; data += n, length -= n) {
		n = out ? write(terminal, data, length) :
			  read(terminal, data, length);
		must(n > 0);
	}
}

/*
 * Leading zeroes are only counted, because the terminal is slow and a ping is
 * nearly all zeroes.
 */
static void report(struct header event, const char *data, uint32_t length)
{
	while (event.zeroes < length && !data[event.zeroes])
		event.zeroes++;
	event.length = length - event.zeroes;
	transfer(&event, sizeof(event), true);
	transfer((char *)data + event.zeroes, event.length, true);
}

static void report_on(uint32_t queue, enum event kind, const void *data,
		      uint32_t length)
{
	report((struct header){ .kind = kind, .queue = queue }, data, length);
}

static void report_closed(uint32_t queue, const char *why)
{
	report_on(queue, CLOSED, why, strlen(why));
}

static struct work *new_work(uint32_t queue, void *data, size_t length)
{
	struct work *work = malloc(sizeof(*work));

	must(work && data);
	work->queue = queue;
	work->mr = ibv_reg_mr(pd, data, length ?: 1, IBV_ACCESS_LOCAL_WRITE);
	must(work->mr);
	return work;
}

static void free_work(struct work *work)
{
	void *data = work->mr->addr;

	must(!ibv_dereg_mr(work->mr));
	free(data);
	free(work);
}

/*
 * Here and below, a failed post is not reported: the queue pair has failed, and
 * a completion or an event will say so.
 */
static void post_recv(struct work *work)
{
	struct ibv_sge sge = { (uintptr_t)work->mr->addr, FRAME_SIZE,
			       work->mr->lkey };
	struct ibv_recv_wr *bad, wr = { .wr_id = (uintptr_t)work,
					.sg_list = &sge,
					.num_sge = 1 };

	if (ibv_post_recv(queues[work->queue].id->qp, &wr, &bad))
		free_work(work);
}

static void post_send(const struct header *command, enum ibv_wr_opcode opcode,
		      void *data, uint32_t length)
{
	struct work *work = new_work(command->queue, data, length);
	struct ibv_sge sge = { (uintptr_t)data, length, work->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.wr_id = (uintptr_t)work,
		.sg_list = &sge,
		.num_sge = !!length,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.invalidate_rkey = command->rkey,
		.wr.rdma = { command->addr, command->rkey },
	};

	if (ibv_post_send(queues[command->queue].id->qp, &wr, &bad))
		free_work(work);
}

/*
 * Registers @data for remote access. The server will invalidate the rkey. rxe
 * allows that only for a memory window, and siw has no memory windows, so this
 * uses one where it can. The memory stays registered until we exit.
 */
static void expose(const struct header *command, void *data, uint32_t length)
{
	const int access = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
	struct ibv_mw *mw = ibv_alloc_mw(pd, IBV_MW_TYPE_2);
	struct ibv_mr *mr = ibv_reg_mr(pd, data, length,
				       IBV_ACCESS_LOCAL_WRITE | access |
					       (mw ? IBV_ACCESS_MW_BIND : 0));
	struct ibv_send_wr *bad, wr = { .opcode = IBV_WR_BIND_MW };
	struct header event = { .kind = EXPOSED,
				.queue = command->queue,
				.addr = (uintptr_t)data };

	must(mr);
	event.rkey = mw ? ibv_inc_rkey(mw->rkey) : mr->rkey;
	if (mw) {
		wr.bind_mw.mw = mw;
		wr.bind_mw.rkey = event.rkey;
		wr.bind_mw.bind_info =
			(struct ibv_mw_bind_info){ mr, event.addr, length,
						   access };
		must(!ibv_post_send(queues[command->queue].id->qp, &wr, &bad));
	}
	report(event, "", 0);
}

static void open_card(struct ibv_context *card)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(card);

	pd = ibv_alloc_pd(card);
	must(channel && pd);
	/*
	 * libsiw refuses a queue that the kernel maps at the offset 0x90000, which
	 * it takes for "none". This one is large enough to cover that place.
	 */
	cq = ibv_create_cq(card, 20000, NULL, channel, 0);
	must(cq && !ibv_req_notify_cq(cq, 0));
}

static void create_qp(struct queue *queue)
{
	struct ibv_qp_init_attr attr = {
		.cap = { 16 * queue->buffers + 1, queue->buffers + 1, 1, 1 },
		.qp_type = IBV_QPT_RC,
	};

	if (!cq)
		open_card(queue->id->verbs);
	attr.send_cq = cq;
	attr.recv_cq = cq;
	must(!rdma_create_qp(queue->id, pd, &attr));
	for (uint32_t i = 0; i < queue->buffers; i++)
		post_recv(new_work(queue - queues, malloc(FRAME_SIZE),
				   FRAME_SIZE));
}

static void open_queue(const struct header *command, void *data,
		       uint32_t length)
{
	struct rdma_cm_id *id = queues[command->queue].id;
	struct rdma_conn_param param = {
		.private_data = data,
		.private_data_len = length,
		.responder_resources = command->reads,
		.initiator_depth = 4,
		.retry_count = 7,
	};

	if (command->kind == CONNECT ? rdma_connect(id, &param) :
				       rdma_accept(id, &param))
		report_closed(command->queue, "cannot connect");
}

static void close_queue(struct queue *queue)
{
	if (queue->id->qp) {
		rdma_disconnect(queue->id);
		rdma_destroy_qp(queue->id);
	}
	must(!rdma_destroy_id(queue->id));
	queue->id = NULL;
}

static void create_id(struct queue *queue, const struct header *command)
{
	struct sockaddr_in source = { AF_INET, 0, { command->source }, {} };
	struct sockaddr_in target = {
		AF_INET, htobe16(PORT), { command->target }, {}
	};

	must(!rdma_create_id(cm, &queue->id, queue, RDMA_PS_TCP));
	if (command->kind == RESOLVE)
		must(!rdma_resolve_addr(queue->id, (void *)&source,
					(void *)&target, RESOLVE_MS));
	else
		must(!rdma_bind_addr(queue->id, (void *)&target) &&
		     !rdma_listen(queue->id, 16));
}

static void take_command(void)
{
	struct header command;
	struct queue *queue;
	uint32_t length;
	char *data;

	transfer(&command, sizeof(command), false);
	length = command.zeroes + command.length;
	data = calloc(1, length + 1);
	must(data && command.queue < QUEUES);
	transfer(data + command.zeroes, command.length, false);
	queue = &queues[command.queue];

	switch (command.kind) {
	case SEND:
		post_send(&command,
			  command.rkey ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND,
			  data, length);
		return;
	case WRITE:
		post_send(&command, IBV_WR_RDMA_WRITE, data, length);
		return;
	case READ:
		post_send(&command, IBV_WR_RDMA_READ, data, length);
		return;
	case EXPOSE:
		expose(&command, data, length);
		return;
	case RESOLVE:
		queue->buffers = command.buffers;
		create_id(queue, &command);
		break;
	case ACCEPT:
		queue->buffers = command.buffers;
		create_qp(queue);
		open_queue(&command, data, length);
		break;
	case CONNECT:
		open_queue(&command, data, length);
		break;
	case LISTEN:
		create_id(queue, &command);
		report_on(command.queue, OPENED, "", 0);
		break;
	case CLOSE:
		close_queue(queue);
		break;
	case PEEK:
		report_on(command.queue, DATA, (void *)command.addr,
			  command.size);
		break;
	}
	free(data);
}

static void take_cm_event(void)
{
	static uint32_t next = QUEUES / 2;
	const struct rdma_conn_param *conn;
	struct rdma_cm_event *event;
	struct queue *queue;

	must(!rdma_get_cm_event(cm, &event));
	queue = event->id->context;
	conn = &event->param.conn;
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		must(!rdma_resolve_route(event->id, RESOLVE_MS));
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		create_qp(queue);
		report_on(queue - queues, RESOLVED, "", 0);
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		must(next < QUEUES);
		queues[next].id = event->id;
		event->id->context = &queues[next];
		report_on(next++, REQUESTED, conn->private_data,
			  conn->private_data_len);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		report_on(queue - queues, OPENED, conn->private_data,
			  conn->private_data_len);
		break;
	default:
		report_closed(queue - queues, rdma_event_str(event->event));
	}
	rdma_ack_cm_event(event);
}

static void complete(const struct ibv_wc *wc)
{
	struct work *work = (void *)wc->wr_id;

	if (!work)
		return;
	if (wc->status) {
		report_closed(work->queue, ibv_wc_status_str(wc->status));
	} else if (wc->opcode == IBV_WC_RDMA_READ) {
		report_on(work->queue, DATA, work->mr->addr, work->mr->length);
	} else if (wc->opcode == IBV_WC_RECV && queues[work->queue].id) {
		report_on(work->queue, RECEIVED, work->mr->addr, wc->byte_len);
		post_recv(work);
		return;
	}
	free_work(work);
}

static void take_completions(void)
{
	struct ibv_wc wc;
	void *context;

	must(!ibv_get_cq_event(cq->channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	must(!ibv_req_notify_cq(cq, 0));
	while (ibv_poll_cq(cq, 1, &wc) > 0)
		complete(&wc);
}

int main(int argc, char **argv)
{
	struct termios mode;

	if (argc != 2)
		errx(2, "usage: relay TERMINAL");
	terminal = open(argv[1], O_RDWR | O_NOCTTY);
	must(terminal >= 0 && !tcgetattr(terminal, &mode));
	cfmakeraw(&mode);
	must(!tcsetattr(terminal, TCSAFLUSH, &mode));
	cm = rdma_create_event_channel();
	must(cm);
	report_on(0, READY, "", 0);

	for (;;) {
		struct pollfd fds[] = { { cq ? cq->channel->fd : -1, POLLIN,
					  0 },
					{ cm->fd, POLLIN, 0 },
					{ terminal, POLLIN, 0 } };

		must(poll(fds, 3, -1) > 0);
		/*
		 * Completions come first, so that a queue's last messages are
		 * reported before its disconnect is.
		 */
		if (fds[0].revents)
			take_completions();
		else if (fds[1].revents)
			take_cm_event();
		else
			take_command();
	}
}
