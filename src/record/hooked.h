/* What the tracer keeps of a hooked process, and how its events are put in order and given their stacks. */
#pragma once

#include "inject/agents.h"
#include "probe/events.h"
#include "record/collector.h"

struct known_call {
    uint64_t return_address;
    uint32_t parent;
    uint32_t stack;
};

struct event_source {
    struct seat *seat;
    struct seat_event next;
};

struct process_hooks {
    struct hooked_process process;
    struct recording *recording;
    struct desk *desk;
    double time_per_stamp;
    uint64_t last_time;
    bool may_rescan;          /* its mappings, in this pass */
    struct known_call *calls; /* a cache */
    uint32_t calls_generation;
    VEC(struct event_source) sources;
};

struct thread_hooks {
    struct hooked_thread thread;
    size_t seat;          /* in its desk's */
    VEC(uint32_t) stacks; /* by depth: the root, then each frame of its last stack */
};

struct process_hooks *process_hooks_create(struct recording *recording, struct desk *desk);
void process_hooks_destroy(struct process_hooks *self);
void process_hooks_scan_mappings(struct process_hooks *self);
/* Hands over all that was written before now, and returns how many units that was. `by_kind` has a collector, or NULL,
 * for each range of kinds. */
size_t process_hooks_merge(struct process_hooks *self, const struct agents *agents,
                           struct collector *const by_kind[COLLECTOR_KINDS]);
void thread_hooks_destroy(struct thread_hooks *self);
