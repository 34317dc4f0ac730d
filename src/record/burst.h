/* Decides when to sample faster than asked.
 *
 * A new thread's first sample comes after a whole period, and the time after a thread's last sample is never sampled.
 * A program made of short threads or processes would thus go unseen, so while they matter the period is shortened. */
#pragma once

#include <stdint.h>

struct burst {
    uint64_t steady_period;
    uint64_t period;       /* 0 while the steady one will do */
    uint64_t fixed_period; /* the only one that a burst can have, or 0 if it may choose */

    /* The window that is being judged. */
    uint64_t start;
    uint64_t cpu_at_start;
    uint64_t exits;
    uint64_t lives;  /* the CPU time of those threads */
    uint64_t missed; /* what the steady period leaves unsampled of it */
};

/* A period that suits most short tasks. */
uint64_t burst_usual_period(uint64_t steady_period);

void burst_note_exit(struct burst *burst, uint64_t cpu_time);
/* Updates `period`. `cpu_total` is all the CPU time seen so far. */
void burst_judge(struct burst *burst, uint64_t now, uint64_t cpu_total);
