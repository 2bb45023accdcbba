// SPDX-License-Identifier: GPL-2.0
/*
 * A job is a netlink command that runs in a work item, and sends its own ack.
 *
 * A command must not wait in its ->doit(). Generic netlink holds a read lock
 * there, and the registration of any family takes that lock for writing. Once a
 * registration waits for it, every other generic netlink message on the machine
 * waits too, even the forced unmap that would end the first wait.
 */
#include <linux/slab.h>
#include <net/sock.h>

#include "common/job.h"
#include "common/netlink.h"

struct rbdma_job {
	struct work_struct work;
	const struct rbdma_jobs *jobs;
	struct sk_buff *skb;
	struct genl_info info;
	struct nlattr *attrs[RBDMA_A_MAX + 1];
	struct netlink_ext_ack extack;
	char text[RBDMA_JOB_TEXT_SIZE];

	/* Under rbdma_job_lock. */
	struct list_head node;
	bool cancelled;
};

static DEFINE_SPINLOCK(rbdma_job_lock);
static LIST_HEAD(rbdma_job_list);
static DECLARE_WAIT_QUEUE_HEAD(rbdma_job_ended);
static struct workqueue_struct *rbdma_job_wq;

/*
 * Whether the job's socket has closed. Another socket may have its port by now,
 * and must not get the job's ack.
 */
static bool rbdma_job_orphaned(const struct rbdma_job *job)
{
	return sock_flag(NETLINK_CB(job->skb).sk, SOCK_DEAD);
}

static void rbdma_job_ack(struct rbdma_job *job, int err)
{
	struct nlmsghdr *request = (struct nlmsghdr *)job->info.nlhdr;

	if (rbdma_job_orphaned(job) ||
	    !(err || (request->nlmsg_flags & NLM_F_ACK)))
		return;
	/*
	 * Netlink has pulled the request off the skb by now, and older kernels
	 * warn of an attribute that is outside what is left.
	 */
	job->extack.bad_attr = NULL;
	netlink_ack(job->skb, request, err, &job->extack);
}

static void rbdma_job_work(struct work_struct *work)
{
	struct rbdma_job *job = container_of(work, typeof(*job), work);

	/*
	 * The ack is sent while the job is still listed. Its text is in the
	 * family's module, whose unload waits for the list.
	 */
	rbdma_job_ack(job, job->jobs->run(&job->info));

	spin_lock(&rbdma_job_lock);
	list_del(&job->node);
	spin_unlock(&rbdma_job_lock);
	wake_up_all(&rbdma_job_ended);
	sock_put(NETLINK_CB(job->skb).sk);
	consume_skb(job->skb);
	kfree(job);
}

/*
 * Checks the caller's privilege, and starts the command as a job. A ->doit()
 * returns the result of this as its own.
 */
int rbdma_job_start(const struct rbdma_jobs *jobs, struct sk_buff *skb,
		    struct genl_info *info)
{
	struct rbdma_job *job;

	if (rbdma_nl_need_admin(skb, info))
		return -EPERM;
	job = kzalloc(sizeof(*job), GFP_KERNEL);
	if (!job)
		return -ENOMEM;
	INIT_WORK(&job->work, rbdma_job_work);
	job->jobs = jobs;
	job->skb = skb_get(skb);
	sock_hold(NETLINK_CB(skb).sk);
	memcpy(job->attrs, info->attrs, sizeof(job->attrs));
	job->info = *info;
	job->info.attrs = job->attrs;
	job->info.extack = &job->extack;

	spin_lock(&rbdma_job_lock);
	list_add_tail(&job->node, &rbdma_job_list);
	spin_unlock(&rbdma_job_lock);
	queue_work(rbdma_job_wq, &job->work);
	/* As for a dump, this tells netlink to send no ack itself. */
	return -EINTR;
}
EXPORT_SYMBOL_GPL(rbdma_job_start);

bool rbdma_job_cancelled(const struct genl_info *info)
{
	return READ_ONCE(container_of(info, struct rbdma_job, info)->cancelled);
}
EXPORT_SYMBOL_GPL(rbdma_job_cancelled);

/* Returns room for an error's text, which lasts until the job's ack is sent. */
char *rbdma_job_text(const struct genl_info *info)
{
	return container_of(info, struct rbdma_job, info)->text;
}
EXPORT_SYMBOL_GPL(rbdma_job_text);

/*
 * Cancels the jobs of the family @jobs or, if that is NULL, those of the socket
 * at @portid. With @closed, it cancels only jobs whose socket has closed.
 */
static void rbdma_job_cancel_some(const struct rbdma_jobs *jobs, u32 portid,
				  bool closed)
{
	struct rbdma_job *job;

	spin_lock(&rbdma_job_lock);
	list_for_each_entry(job, &rbdma_job_list, node) {
		if (jobs ? job->jobs != jobs : job->info.snd_portid != portid)
			continue;
		/* A new socket can have the port before we hear that the old one closed. */
		if (closed && !rbdma_job_orphaned(job))
			continue;
		WRITE_ONCE(job->cancelled, true);
		wake_up_all(job->jobs->wait);
	}
	spin_unlock(&rbdma_job_lock);
}

/* The ->doit() of RBDMA_CMD_CANCEL. */
int rbdma_job_cancel(struct sk_buff *skb, struct genl_info *info)
{
	rbdma_job_cancel_some(NULL, info->snd_portid, false);
	return 0;
}
EXPORT_SYMBOL_GPL(rbdma_job_cancel);

static bool rbdma_job_any(const struct rbdma_jobs *jobs)
{
	struct rbdma_job *job;
	bool any = false;

	spin_lock(&rbdma_job_lock);
	list_for_each_entry(job, &rbdma_job_list, node)
		any |= job->jobs == jobs;
	spin_unlock(&rbdma_job_lock);
	return any;
}

/*
 * Cancels the jobs of a family, and waits until they have ended. The family
 * must be unregistered first, so that no new job can start.
 */
void rbdma_job_end_all(const struct rbdma_jobs *jobs)
{
	rbdma_job_cancel_some(jobs, 0, false);
	/* Flushing the workqueue would wait for the other family's jobs too. */
	wait_event_idle(rbdma_job_ended, !rbdma_job_any(jobs));
}
EXPORT_SYMBOL_GPL(rbdma_job_end_all);

static int rbdma_job_socket_closed(struct notifier_block *block,
				   unsigned long event, void *data)
{
	u32 portid = rbdma_nl_closed_port(event, data);

	if (portid)
		rbdma_job_cancel_some(NULL, portid, true);
	return NOTIFY_DONE;
}

static struct notifier_block rbdma_job_notifier = {
	.notifier_call = rbdma_job_socket_closed,
};

int rbdma_job_init(void)
{
	int err;

	rbdma_job_wq = alloc_workqueue("rbdma_job", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!rbdma_job_wq)
		return -ENOMEM;
	err = netlink_register_notifier(&rbdma_job_notifier);
	if (err)
		destroy_workqueue(rbdma_job_wq);
	return err;
}

void rbdma_job_exit(void)
{
	netlink_unregister_notifier(&rbdma_job_notifier);
	destroy_workqueue(rbdma_job_wq);
}
