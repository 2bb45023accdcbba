// SPDX-License-Identifier: GPL-2.0
/*
 * Counts what any kernel user posts to the send queues of one RDMA driver.
 * A call of the driver's post_send is a doorbell, and each link of the chain
 * that it is given is a work request.
 */
#include <linux/kprobes.h>
#include <linux/module.h>
#include <rdma/ib_verbs.h>

static char *device = "";
module_param(device, charp, 0444);
MODULE_PARM_DESC(device, "An RDMA device of the driver to watch");

static DEFINE_PER_CPU(u64, doorbells);
static DEFINE_PER_CPU(u64, work_requests);

static int probe_count(struct kprobe *kprobe, struct pt_regs *regs)
{
	const struct ib_qp *qp = (void *)regs_get_kernel_argument(regs, 0);
	const struct ib_send_wr *wr = (void *)regs_get_kernel_argument(regs, 1);

	if (qp->qp_type != IB_QPT_RC)
		return 0;
	this_cpu_inc(doorbells);
	for (; wr; wr = wr->next)
		this_cpu_inc(work_requests);
	return 0;
}

/* Until it is armed the driver's code is unchanged, so timed runs pay nothing. */
static struct kprobe probe = {
	.pre_handler = probe_count,
	.flags = KPROBE_FLAG_DISABLED,
};

static int armed_set(const char *text, const struct kernel_param *param)
{
	bool armed;

	if (kstrtobool(text, &armed) || !probe.addr)
		return -EINVAL;
	return armed ? enable_kprobe(&probe) : disable_kprobe(&probe);
}

static const struct kernel_param_ops armed_ops = { .set = armed_set };
module_param_cb(armed, &armed_ops, NULL, 0200);
MODULE_PARM_DESC(armed, "Whether to count");

static int counts_get(char *text, const struct kernel_param *param)
{
	u64 requests = 0, calls = 0;
	int cpu;

	for_each_possible_cpu(cpu) {
		requests += per_cpu(work_requests, cpu);
		calls += per_cpu(doorbells, cpu);
	}
	return sysfs_emit(text, "%llu %llu\n", requests, calls);
}

static const struct kernel_param_ops counts_ops = { .get = counts_get };
module_param_cb(counts, &counts_ops, NULL, 0444);
MODULE_PARM_DESC(counts, "Work requests and doorbells so far");

static int probe_find(struct ib_device *candidate)
{
	if (!strcmp(dev_name(&candidate->dev), device))
		probe.addr = (void *)candidate->ops.post_send;
	return -EOPNOTSUPP;
}

static int __init probe_init(void)
{
	static struct ib_client client = { .name = KBUILD_MODNAME,
					   .add = probe_find };
	int err = ib_register_client(&client);

	if (err)
		return err;
	ib_unregister_client(&client);
	return probe.addr ? register_kprobe(&probe) : -ENODEV;
}

static void __exit probe_exit(void)
{
	unregister_kprobe(&probe);
}

module_init(probe_init);
module_exit(probe_exit);
MODULE_DESCRIPTION("Work request and doorbell counter for rbdma's benchmark");
MODULE_LICENSE("GPL");
