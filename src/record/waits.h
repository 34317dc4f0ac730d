/* Charges the time that threads spend off the CPU.
 *
 * Durations are known, but the stack of a blocked thread only if it was looked at meanwhile. A wait that is shorter
 * than the time between two looks is seen by chance, in proportion to its length, so one that is seen stands for that
 * whole time and takes the difference from the thread's unseen waits. What none stands for is [short waits]. */
#pragma once

#include "record/tasks.h"

struct waits {
    struct ingest *ingest;
    uint32_t short_stack;
    uint32_t preempted_frame;
};

/* In each of these, `wait.amount` was spent between `wait.start` and `wait.end`. */

void waits_init(struct waits *waits, struct ingest *ingest);
void waits_charge_seen(struct waits *waits, struct thread *thread, struct blockage blockage, struct wait_pool wait);
void waits_add_unseen(struct thread *thread, struct wait_pool wait);
/* It goes under the stack of the thread's last tick. */
void waits_add_preempted(struct waits *waits, struct thread *thread, struct wait_pool wait);

/* Lets `witness` stand for up to `amount` of the thread's unseen waits, past or to come. */
void waits_credit(struct waits *waits, struct thread *thread, struct blockage witness, uint64_t amount);
/* Leaves nothing of the thread's uncharged. */
void waits_clear_thread(struct waits *waits, struct thread *thread, uint64_t time);
