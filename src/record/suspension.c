#include "record/suspension.h"

#include <stddef.h>

#include "base/clock.h"

#define DELAY (20 * MILLISECOND)

void suspension_init(struct suspension *suspension)
{
    *suspension = (struct suspension){0};
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigemptyset(&suspension->held);
    if (!sigismember(&blocked, SIGTSTP))
        sigaddset(&suspension->held, SIGTSTP);
    if (!sigismember(&blocked, SIGTTIN))
        sigaddset(&suspension->held, SIGTTIN);
    sigprocmask(SIG_BLOCK, &suspension->held, NULL);
}

void suspension_deinit(struct suspension *suspension)
{
    sigprocmask(SIG_UNBLOCK, &suspension->held, NULL);
}

/* The signal is left pending, so that a SIGCONT in the meantime still cancels it. */
bool suspension_is_due(struct suspension *suspension, uint64_t now)
{
    if (suspension->due)
        return now >= suspension->due;
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &suspension->held);
    if (!sigisemptyset(&pending))
        suspension->due = now + DELAY;
    return false;
}

void suspension_obey(struct suspension *suspension)
{
    sigprocmask(SIG_UNBLOCK, &suspension->held, NULL);
    sigprocmask(SIG_BLOCK, &suspension->held, NULL);
    suspension->due = 0;
}
