/* What the views of the heap and of leaks show, within the filters. A zeroed one is empty. */
#pragma once

#include "query/heap_replay.h"
#include "util/id_map.h"

enum { HEAP_SIZE_CLASSES = 61, HEAP_LIFETIME_CLASSES = 9, HEAP_SLICES = 120 };

/* The largest size in a class: 16, 32, 64, ... */
static inline uint64_t heap_size_class_limit(size_t index)
{
    return index + 1 < HEAP_SIZE_CLASSES ? UINT64_C(16) << index : UINT64_MAX;
}

/* What the lifetimes in a class are under: 10 µs, 100 µs, ... The last has no limit. */
uint64_t heap_lifetime_class_limit(size_t index);

struct heap_frame {
    const char *function;
    const char *object; /* NULL for a marker */
    const char *file;   /* NULL if it is not known */
    uint32_t line;
};

/* The blocks that were allocated under one stack, which is told from others by functions and lines. */
struct heap_holder {
    struct heap_amount amount;
    VEC(uint32_t) frames; /* innermost first, and at least one */
};

struct heap_stats {
    struct heap_amount allocated;
    struct heap_amount leaked;
    struct heap_amount kept_by_runtime;
    struct heap_amount peak; /* the sum of each process's own */
    uint64_t peak_time;      /* of the last of them */
    uint32_t peak_count;

    struct heap_amount by_size[HEAP_SIZE_CLASSES];
    struct heap_amount by_lifetime[HEAP_LIFETIME_CLASSES];
    struct heap_amount never_freed;

    /* The most bytes that were live in each slice of time, summed over the processes. */
    uint64_t start;
    uint64_t slice_length;
    uint64_t slices[HEAP_SLICES];

    VEC(struct heap_holder) holders; /* of leaks or of the peak, as was asked */
    VEC(struct heap_frame) frames;
    struct id_map frame_by_key;
    struct id_map holder_by_key;
};

void heap_stats_deinit(struct heap_stats *stats);
