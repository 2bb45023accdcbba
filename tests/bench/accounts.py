# SPDX-License-Identifier: GPL-2.0
"""Which of a guest's instructions would remain with a real RDMA card.

An instruction belongs to the account that the nearest function up its call
stack has chosen. Most functions choose none, so memcpy() or the scheduler is
the card's when rxe calls it, and the CPU's when a driver of disks does.
"""

import enum
from dataclasses import dataclass


class Account(enum.IntEnum):
    CPU = 0
    DRIVER = enum.auto()  # rxe's verbs, in place of those of a card's driver
    MAY_YIELD = enum.auto()  # as CPU, but a switch of tasks here is preemption
    CARD = enum.auto()
    LAB = enum.auto()  # interrupts and preemption, most of which rxe causes
    IDLE = enum.auto()


CPU, DRIVER, MAY_YIELD, CARD, LAB, IDLE = Account
COUNTED = (CPU, DRIVER, MAY_YIELD)
USER_SPACE = "(user space)"


@dataclass(frozen=True)
class Rule:
    """A function switches to "account" if it is reached in one of "within"."""

    account: Account
    within: tuple = tuple(Account)
    adopts: bool = False  # it stays in the account of what it has called

    def apply(self, account):
        return self.account if account in self.within else account


def _all_but(account):
    return tuple(other for other in Account if other != account)


def _rules(*groups):
    return {name: rule for rule, names in groups for name in names.split(",")}


FUNCTIONS = _rules(
    (Rule(CPU), f"{USER_SPACE},ret_from_fork,do_syscall_64"),
    # These run on top of the card's work, or of an interrupt.
    (Rule(CPU), "irq_poll_softirq,blk_done_softirq,tcp_v4_rcv"),
    (Rule(CPU), "ib_cq_completion_workqueue,ib_cq_poll_work"),
    (Rule(DRIVER, COUNTED), "rxe_post_send,rxe_post_recv,rxe_post_srq_recv"),
    (Rule(DRIVER, COUNTED), "rxe_poll_cq,rxe_req_notify_cq,rxe_map_mr_sg"),
    # This is rxe's doorbell.
    (Rule(CARD), "rxe_sched_task"),
    (Rule(CARD), "net_rx_action,net_tx_action"),
    # A worker's own steps, and its going to sleep, belong to its last work.
    (Rule(CPU, _all_but(CARD), adopts=True), "worker_thread,process_one_work"),
    # A device raises a softirq from its interrupt. rxe and null_blk have none,
    # so they wake ksoftirqd.
    (Rule(LAB), "raise_softirq,raise_softirq_irqoff,smpboot_thread_fn"),
    (Rule(LAB), "common_interrupt,handle_softirqs"),
    (Rule(LAB), "sysvec_apic_timer_interrupt,rcu_gp_kthread"),
    (Rule(MAY_YIELD, (CPU,)), "__cond_resched,syscall_exit_to_user_mode"),
    (Rule(LAB, (MAY_YIELD,)), "schedule,__schedule"),
    (Rule(IDLE), "do_idle"),
)

CARD_MODULES = ("rdma_rxe", "virtio_net")
# Both rxe and its users call these. They count for the caller, as the kernel
# proper does. So does the code that kprobes put in.
LIBRARIES = ("ib_core", "crc", "libcrc", "virtio_ring", "virtio_pci", "sch_",
             "udp_tunnel", "ip6_udp_tunnel", "bench_", "__builtin__")


def rule(function, module):
    """Return the function's Rule, or None if it counts for its caller."""
    # The compiler gives parts of a function names such as "f.cold".
    found = FUNCTIONS.get(function.partition(".")[0])
    if found and module in ("", "ib_core", *CARD_MODULES):
        return found
    if module in CARD_MODULES:
        return Rule(CARD, _all_but(DRIVER))
    if module and module != "virtio" and not module.startswith(LIBRARIES):
        return Rule(CPU)
    return None
