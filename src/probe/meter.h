/* Adds up the timers of all threads, running or ended, into readings that never go backwards. */
#pragma once

#include "inject/agents.h"
#include "probe/catalog.h"
#include "probe/desk.h"

/* Of one function, since its probe was put in. Times are in nanoseconds, and include the calls that are running. */
struct meter_sums {
    uint64_t calls;
    uint64_t wall;
    uint64_t cpu;
    uint64_t longest;
    uint64_t running;  /* threads that are in it now */
    uint64_t finished; /* outermost calls */
    uint64_t finished_wall;
};

/* A zeroed one is ready. All are by probe ID. */
struct meter {
    VEC(struct meter_sums) reading;
    VEC(struct meter_sums) ended;
    VEC(struct meter_sums) live;
    bool is_reading;
    uint64_t next_cpu_look;
};

void meter_deinit(struct meter *meter);
/* For each seat in each drain. */
void meter_take(struct meter *meter, struct seat *seat, const struct catalog *catalog, const struct agents *agents);
/* One drain between these two makes a new `reading`. */
void meter_begin_reading(struct meter *meter);
void meter_end_reading(struct meter *meter, const struct catalog *catalog);
