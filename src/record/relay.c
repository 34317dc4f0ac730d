#include "record/relay.h"

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/process.h"

#define GRACE (250 * MILLISECOND)

static bool has_reached_command(const struct signalfd_siginfo *signal, const struct tasks *tasks)
{
    if (getpgid(tasks->command_pid) != getpgrp())
        return false;
    /* The kernel sends a hang-up to the session's leader alone, and an alarm to whoever inherited it. */
    if (signal->ssi_code == SI_KERNEL)
        return signal->ssi_signo != SIGALRM && (signal->ssi_signo != SIGHUP || getsid(0) != getpid());
    return tasks_find_process(tasks, (pid_t)signal->ssi_pid);
}

void relay_take(struct relay *relay, const struct signalfd_siginfo *signal, const struct tasks *tasks, uint64_t now)
{
    if (has_reached_command(signal, tasks))
        return;
    if (!relay->held)
        relay->due = now + (process_handles_signal(tasks->command_pid, (int)signal->ssi_signo) ? GRACE : 0);
    relay->held |= UINT64_C(1) << signal->ssi_signo;
}

uint64_t relay_send(struct relay *relay, pid_t pid, uint64_t now)
{
    if (relay->held && now < relay->due)
        return relay->due;
    for (; relay->held; relay->held &= relay->held - 1)
        kill(pid, __builtin_ctzll(relay->held));
    return TIME_NEVER;
}
