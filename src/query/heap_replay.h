/* Plays the allocations and frees of an experiment again, in one pass and in memory that follows the live blocks.
 *
 * It derives an EVENT_LEAKED or an EVENT_KEPT_BY_RUNTIME, at the time of its allocation, for each block that is left
 * when its heap ends in any way but an exec. And for each process it derives EVENT_HELD_AT_PEAK, by thread and stack,
 * at the first time in `range` when that process's heap was largest. */
#pragma once

#include "query/reducer.h"

struct heap_amount {
    uint64_t blocks;
    uint64_t bytes;
};

enum heap_fate {
    BLOCK_ALLOCATED,
    BLOCK_FREED,
    BLOCK_OUTLIVED_HEAP,
};

struct heap_change {
    enum heap_fate fate;
    uint32_t heap; /* counts from 0. A heap's changes come in the order of their times. */
    uint64_t time;
    /* Of the allocation. */
    uint32_t thread;
    uint32_t stack;
    uint64_t born;
    uint64_t size;
    uint64_t count; /* of the blocks that a sample stands for */
};

struct heap_listener {
    struct event_sink sink;
    void (*on_change)(void *context, const struct heap_change *change); /* optional; it gets the sink's context */
};

MUST_USE struct error *heap_replay(const struct experiment *experiment, struct time_range range,
                                   const struct heap_listener *listener);
MUST_USE struct error *heap_reduce(const struct experiment *experiment, struct time_range range,
                                   struct event_sink sink);

/* Whether the experiment was recorded with --heap. */
static inline bool heap_was_recorded(const struct experiment *experiment)
{
    return experiment_find_metric(experiment, "alloc-bytes") && experiment_find_metric(experiment, "leak-bytes");
}
