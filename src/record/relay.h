/* Passes on to the command the signals that were sent to sonde in its stead, and only those.
 *
 * A signal from the terminal or from the command's own processes has reached the command already. One from outside may
 * have too, if it went to the whole process group, and nothing tells which. So when the command would notice a second
 * copy, it is first given a moment to end by itself. */
#pragma once

#include <sys/signalfd.h>

#include "record/tasks.h"

struct relay {
    uint64_t held; /* a bit for each signal */
    uint64_t due;
};

void relay_take(struct relay *relay, const struct signalfd_siginfo *signal, const struct tasks *tasks, uint64_t now);
/* Sends what is due. Returns when to call again, or TIME_NEVER. */
uint64_t relay_send(struct relay *relay, pid_t pid, uint64_t now);
