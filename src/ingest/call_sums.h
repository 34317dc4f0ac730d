/* Sums up one thread's calls and self time by stack, and writes them as events, a window of time after another. */
#pragma once

#include "ingest/ingest.h"

/* One stack that the thread was seen in. */
struct call_node {
    uint64_t key; /* the stack that it stands on, and its frame */
    uint32_t stack;
    uint32_t base; /* the stack that its callees stand on: its own, unless that is truncated */
    /* Programs repeat themselves, so these guesses save most look-ups. */
    uint32_t first_callee;
    uint32_t next_callee; /* of its caller */

    /* In the current window. */
    uint64_t calls;
    uint64_t self;
    uint64_t first; /* TIME_NEVER if it was not seen */
    uint64_t last;
};

/* Node 0 stands for being in no call. */
struct call_sums {
    struct ingest *ingest;
    uint32_t thread;
    VEC(struct call_node) nodes;
    struct id_map by_key;
    VEC(uint32_t) seen;
    uint64_t charged; /* time up to here is in the sums */
    uint64_t window_start;
    uint64_t window_end;
    uint32_t truncated; /* the stack [truncated], once it is needed */
};

void call_sums_init(struct call_sums *sums, struct ingest *ingest, uint32_t thread);
void call_sums_deinit(struct call_sums *sums);

/* The node of `frame` when `caller` calls it. */
uint32_t call_sums_find(struct call_sums *sums, uint32_t caller, uint32_t frame);
void call_sums_see(struct call_sums *sums, uint32_t node);
/* For a `time` at or past `window_end`: flushes, or makes the window longer. */
void call_sums_turn(struct call_sums *sums, uint32_t node, uint64_t time);
/* Charges `node` up to `time`, and writes all sums. */
void call_sums_flush(struct call_sums *sums, uint32_t node, uint64_t time);
/* Forgets all nodes but 0, right after a flush. */
void call_sums_forget(struct call_sums *sums);

/* The thread was in `node` from the last charge until `time`. A node whose `calls` rose is charged before any other. */
static inline void call_sums_charge(struct call_sums *sums, uint32_t node, uint64_t time)
{
    struct call_node *sum = &sums->nodes.items[node];
    if (unlikely(sum->first > sums->charged))
        call_sums_see(sums, node);
    time = MAX(time, sums->charged);
    sum->self += time - sums->charged;
    sum->last = sums->charged = time;
}
