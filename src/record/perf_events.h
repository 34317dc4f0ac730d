/* The perf events and rings of a recording, opened with whatever this kernel and these limits allow.
 *
 * Each CPU has three inherited events. One reports forks, execs, exits and mappings into a small ring that wakes the
 * recorder at once, because arguments and files must be read before they vanish. The other two sample the task clock
 * and report context switches into a large ring that is read at leisure. Only one of those two is on at a time: the
 * period of an inherited event is fixed when its task is born, so a second event is the one way to sample faster for a
 * while and then stop.
 *
 * For a command, they are opened on the recorder, and own the rings. For running processes or the whole machine, the
 * recorder's stay off and only own the rings, into which a set for each thread, or one for all, writes. */
#pragma once

#include <poll.h>

#include "os/machine.h"
#include "record/engine.h"
#include "record/perf_ring.h"

enum perf_role { PERF_STEADY, PERF_BURST, PERF_TASKS, PERF_ROLE_COUNT };

struct perf_events {
    enum engine_scope scope;
    cpu_list cpus;
    uint64_t period;
    /* For ENGINE_PROCESS, else 0. The period of events that were opened on a task cannot be changed once the kernel has
     * handed them to one of its children, or the task has ended, though the ioctl still reports success. */
    uint64_t fixed_burst_period;
    bool sees_kernel;
    bool has_build_ids;
    size_t ring_size;
    size_t copy_size;
    bool is_cramped; /* the limit on locked memory forced smaller rings */

    VEC(int) fds[PERF_ROLE_COUNT];
    VEC(int) ring_owners; /* those that have no role */
    int anchor_fd;
    /* The rings of samples, then those of tasks, and their descriptors. */
    VEC(struct perf_ring) rings;
    VEC(struct pollfd) ring_fds;
};

/* For ENGINE_CHILDREN, the events come on in a child of the calling thread when that calls exec. Otherwise, tasks are
 * reported at once, and samples when they are switched on. */
MUST_USE struct error *perf_events_open(struct perf_events *events, enum engine_scope scope, uint64_t period);
/* For ENGINE_PROCESS. The error's code is ESRCH if the thread has gone. */
MUST_USE struct error *perf_events_add_thread(struct perf_events *events, pid_t tid, bool with_bursts);
void perf_events_close(struct perf_events *events);

/* Switches a role on or off in every task. */
void perf_events_enable(struct perf_events *events, enum perf_role role, bool on);
/* For tasks that are born from now on. */
void perf_events_set_burst_period(struct perf_events *events, uint64_t period);
