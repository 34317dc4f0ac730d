/* Ctrl-Z stops the recorder together with its command. Holding the signal back for a moment lets the recorder first see
 * where the command stopped, and write out what it has. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct suspension {
    sigset_t held;
    uint64_t due; /* 0 while no stop is pending */
};

/* Call these after the command has been started, since they change the signal mask. */
void suspension_init(struct suspension *suspension);
void suspension_deinit(struct suspension *suspension);

bool suspension_is_due(struct suspension *suspension, uint64_t now);
/* Returns once the recorder has been continued. */
void suspension_obey(struct suspension *suspension);
