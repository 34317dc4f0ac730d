/* The perf events and rings of a recording, opened with whatever this kernel and these limits allow.
 *
 * Each CPU has three inherited events. One reports forks, execs, exits and mappings into a small ring that wakes the
 * recorder at once, because arguments and files must be read before they vanish. The other two sample the task clock
 * and report context switches into a large ring that is read at leisure. Only one of those two is on at a time: the
 * period of an inherited event is fixed when its task is born, so a second event is the one way to sample faster for a
 * while and then stop. */
#pragma once

#include <poll.h>

#include "os/machine.h"
#include "record/perf_ring.h"
#include "util/error.h"

enum perf_role { PERF_STEADY, PERF_BURST, PERF_TASKS, PERF_ROLE_COUNT };

struct perf_events {
    cpu_list cpus;
    uint64_t period;
    bool sees_kernel;
    bool has_build_ids;
    size_t ring_size;
    size_t copy_size;
    bool is_cramped; /* the limit on locked memory forced smaller rings */

    VEC(int) fds[PERF_ROLE_COUNT];
    int anchor_fd;
    /* The rings of samples, then those of tasks, and their descriptors. */
    VEC(struct perf_ring) rings;
    VEC(struct pollfd) ring_fds;
};

/* Opens the events on the calling thread, switched off. They come on in a child of it when that calls exec. */
MUST_USE struct error *perf_events_open(struct perf_events *events, uint64_t period);
void perf_events_close(struct perf_events *events);

/* Switches a role on or off in every task. */
void perf_events_enable(struct perf_events *events, enum perf_role role, bool on);
/* For tasks that are born from now on. */
void perf_events_set_burst_period(struct perf_events *events, uint64_t period);
