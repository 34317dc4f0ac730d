/* The order in which one process's threads take locks, and the cycles in it that could become deadlocks.
 *
 * A cycle counts if each of its steps is by another thread, no two of them lie within a common outer lock, and each
 * asks for its lock in a way that the next one's hold keeps out. Locks are numbers. A zeroed graph is empty. */
#pragma once

#include <stdbool.h>

#include "util/id_map.h"
#include "util/vec.h"

struct order_hold {
    uint32_t lock;
    uint32_t stack;
    bool is_shared;
};

/* A thread has asked for `wanted` while it had some holds. */
struct order_step {
    uint64_t time;
    uint32_t thread; /* any number that is its own */
    uint32_t thread_row;
    struct order_hold wanted;
    uint32_t first_hold; /* in the graph's */
    uint32_t hold_count;
};

struct lock_order {
    VEC(struct order_step) steps; /* in the order of time */
    VEC(struct order_hold) holds;
    struct id_map thread_counts; /* by a hash of a step's locks */
    struct id_map known;         /* likewise, with its thread */
    struct id_map settled;       /* the stacks and the pairs of locks that have been reported */
    uint32_t lock_count;
    size_t searched_count; /* of steps */
    bool is_partial;       /* it has grown too large to be kept or searched in full */
};

struct order_listener {
    void *context;
    /* Each step asks for a lock that the next holds, and the last for one that the first holds. */
    void (*on_cycle)(void *context, const struct lock_order *order, const uint32_t *steps, size_t count);
};

void lock_order_deinit(struct lock_order *order);
/* Fills in the step's `first_hold`. Returns false if the step adds nothing. */
bool lock_order_add(struct lock_order *order, struct order_step step, const struct order_hold *holds);
/* No cycle through this pair of locks is to be reported. */
void lock_order_settle(struct lock_order *order, uint32_t held, uint32_t wanted);
/* Tells of the cycles among the steps before `time`. Of those that go through the same code, it tells of one, once. */
void lock_order_search(struct lock_order *order, uint64_t time, struct order_listener listener);
