/* Follows each thread's absences from the CPU by its context switches, and looks at the stacks of those that are
 * blocked. Looking has a budget: with many threads that block often, each is looked at less often. */
#pragma once

#include "record/recording.h"

struct off_cpu {
    struct recording *recording;
    int64_t allowance;  /* time that may go into looking */
    uint64_t last_look; /* when that was topped up */
    size_t next_thread; /* of the round that is under way */
    uint64_t round_start;
    uint64_t round_time; /* how long the last one took */
    uint64_t missed;     /* waiting that has ended unseen since the last look */
    bool has_news;       /* since this round began, a thread has blocked or escaped a look */
    bool is_behind;      /* the allowance has run out of late */
};

void off_cpu_init(struct off_cpu *self, struct recording *recording);

static inline void off_cpu_begin(struct off_cpu *self, struct thread *thread, enum absence_kind kind, uint64_t time)
{
    self->has_news |= kind >= ABSENCE_BLOCKED;
    thread->absence = (struct absence){kind, time, time};
}

/* The thread is back on a CPU, or has ended. */
void off_cpu_end(struct off_cpu *self, struct thread *thread, uint64_t time);

/* For these, all context switches up to `now` must have been handled. */

/* Looks at blocked threads, and returns when it would like to do so again. */
uint64_t off_cpu_look(struct off_cpu *self, uint64_t now);
/* Charges what is known of the absences that still last. */
void off_cpu_catch_up(struct off_cpu *self, uint64_t now);
/* Ends every absence. */
void off_cpu_close(struct off_cpu *self, uint64_t now);
