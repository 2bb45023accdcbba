# SPDX-License-Identifier: GPL-2.0
"""Ends a command at each of its steps, with strace, and checks what is left.

A step is a system call that changes something: a rename, an unlink, a request
to the kernel, or the start or the end of another program. Only the calls of the
command's first thread count.
"""

import re
from collections import Counter

from .waiting import deadline, wait_until

CALLS = "rename,unlink,fsync,sendmsg,clone,clone3,vfork,wait4"
TRACE = "/run/kills.trace"
PENDING = "/run/rbdma/pending /var/lib/rbdma/pending"


def command_line(command):
    """A command is the CLI's, unless it names the daemon."""
    return command if command.startswith("rbdmad ") else f"rbdma {command}"


def strace(command, *options):
    """A directory that is made adds a call, which would shift the numbers."""
    return (f"mkdir -p {PENDING}; exec strace -qq -y -s 0 -o {TRACE} "
            f"-e trace={CALLS} {' '.join(options)} "
            + command_line(command))


def trace(guest, command):
    """Run it to its end. Returns (call, which of that name, strace's line)."""
    guest.run(strace(command, "-s 64"), timeout=240)
    counts, calls = Counter(), []
    for line in guest.get(TRACE).decode().splitlines():
        if call := re.match(r"(\w+)\(", line):
            counts[call[1]] += 1
            calls.append((call[1], counts[call[1]], line))
    return calls


def changes_something(call, line):
    if call == "sendmsg":
        return "NLM_F_DUMP" not in line and "0x300" not in line
    return call != "fsync" and "ENOENT" not in line


def makes_durable(call, line):
    """A file is in place for good once its directory has been synced."""
    return call == "fsync" and "</run" not in line and "tmp~" not in line


def kill_before(guest, command, call, number):
    """SIGKILL the command as it enters that call, which is then not made."""
    result = guest.run(
        strace(command, f"-e inject={call}:signal=KILL:when={number}"),
        check=False, timeout=240)
    assert b"killed by SIGKILL" in guest.get(TRACE), result


def kill_at(guest, command, prepare, pattern):
    """Kill it just before the first step whose line matches the pattern."""
    prepare()
    call, number = next(step[:2] for step in trace(guest, command)
                        if re.search(pattern, step[2]))
    prepare()
    kill_before(guest, command, call, number)


def last_path(trace):
    """The last file or directory that some lines of strace name."""
    return re.findall(r'[<"](/[^>"]*)', trace)[-1]


def cut_power_after(guest, command, call, number, line):
    guest.run(f": >{TRACE}")
    job = guest.start(
        strace(command, f"-e inject={call}:signal=STOP:when={number}"))

    def stopped():
        assert job.running(), job.wait(check=False)
        return b"stopped by SIGSTOP" in guest.get(TRACE)

    wait_until(stopped, f"'{command}' to reach {call} {number}", 120)
    assert last_path(guest.get(TRACE).decode()) == last_path(line)
    guest.power_cut()
    guest.boot()


def assert_agreement(guest, where=""):
    """Wait for rbdmad to finish, and see that the kernel has what is stored."""
    wait_until(lambda: not guest.run(
        f"find {PENDING} -type f ! -name '*~'", check=False).stdout,
        f"rbdmad to finish {where}", 60)
    # A host's rbdmad makes the persistent maps after that.
    expired = deadline(60)
    while steps := guest.rbdma("apply", "--dry-run", "--json").json():
        assert not expired(), (where, steps)


def at_each_step(guest, command, prepare, observe, power_cut=False):
    """End "rbdma COMMAND" at each step, by SIGKILL or by a power cut.

    prepare() brings back the state from before the command, whether or not that
    has taken effect. observe() describes what is stored and what the kernel
    has, leaving out what is random. Once rbdmad has finished, that has to be as
    it was before the command, or as after a run that was not disturbed.
    """
    prepare()
    before = observe()
    calls = trace(guest, command)
    after = observe()
    assert before != after
    chosen = makes_durable if power_cut else changes_something
    took_effect, state = False, after
    for call, number, line in calls:
        if not chosen(call, line):
            continue
        if state != before:
            prepare()
        if power_cut:
            cut_power_after(guest, command, call, number, line)
        else:
            kill_before(guest, command, call, number)
        assert_agreement(guest, line)
        state = observe()
        assert state in (before, after), (line, state, before, after)
        took_effect |= state == after
    assert took_effect, "no step came after the change was stored"
