/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_JOB_H
#define RBDMA_JOB_H

#include <net/genetlink.h>

/* The size of what rbdma_job_text() returns. */
#define RBDMA_JOB_TEXT_SIZE 512

/* How the jobs of one netlink family are run, and woken. See job.c. */
struct rbdma_jobs {
	int (*run)(struct genl_info *info);
	wait_queue_head_t *wait; /* where they wait, to be woken by a cancel */
};

int rbdma_job_start(const struct rbdma_jobs *jobs, struct sk_buff *skb,
		    struct genl_info *info);
bool rbdma_job_cancelled(const struct genl_info *info);
char *rbdma_job_text(const struct genl_info *info);
int rbdma_job_cancel(struct sk_buff *skb, struct genl_info *info);
void rbdma_job_end_all(const struct rbdma_jobs *jobs);

int rbdma_job_init(void);
void rbdma_job_exit(void);

#endif
