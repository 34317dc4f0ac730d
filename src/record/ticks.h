/* Follows which thread is on each CPU, and how far its sampling timer has run.
 *
 * Without privilege, a tick that lands in the kernel gives no sample and leaves no trace. Since the timer runs exactly
 * while its thread is on the CPU, a tick that is due and does not come is known to be such a one. When one thread
 * follows another directly the kernel may hand it the same timer, so timers are told apart by their stream IDs. */
#pragma once

#include "record/off_cpu.h"

struct tick_timer {
    uint64_t stream; /* 0 if not known */
    uint64_t period;
    uint64_t phase; /* how long it has run since its last tick */
};

struct tick_cpu {
    struct thread *thread; /* NULL if none of ours, or not known */
    uint64_t arrival;
    uint64_t since; /* the time that it has been brought up to */
    struct tick_timer timer;
    bool is_throttled;
};

struct ticks {
    struct ledger *ledger;
    struct off_cpu *off_cpu;
    bool are_per_cpu; /* the timers run on through idle time and other tasks, and every tick gives a sample */
    uint64_t period;  /* of timers that have yet to give a sample */
    VEC(struct tick_cpu) cpus;
    struct tick_timer *resting; /* timers that are off the CPU; a newer one may push one out */
};

void ticks_init(struct ticks *ticks, struct off_cpu *off_cpu, uint32_t cpu_limit, uint64_t period);
void ticks_deinit(struct ticks *ticks);

/* The thread is on the CPU at `time`. The second tells that it has been there for a while. `stream` may be 0. */
void ticks_arrive(struct ticks *ticks, uint32_t cpu, struct thread *thread, uint64_t stream, uint64_t time);
void ticks_observe(struct ticks *ticks, uint32_t cpu, struct thread *thread, uint64_t stream, uint64_t time);
/* These follow one of those. */
void ticks_sample(struct ticks *ticks, uint32_t cpu, uint64_t period, uint32_t stack);
void ticks_exit(struct ticks *ticks, uint32_t cpu);

/* The CPU's thread has left it, or is no longer known. */
void ticks_leave(struct ticks *ticks, uint32_t cpu, enum absence_kind why);
/* Brings every CPU up to `time`. */
void ticks_advance(struct ticks *ticks, uint64_t time);
/* Every thread has been given another timer. */
void ticks_change_period(struct ticks *ticks, uint64_t period);
