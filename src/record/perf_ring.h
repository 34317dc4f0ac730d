/* The kernel's perf_event rings, read as one stream in time order. */
#pragma once

#include "util/buffer.h"

struct perf_event_mmap_page;

struct perf_ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size; /* a power of two */
    uint32_t cpu;

    uint64_t head;
    uint64_t tail;
    uint64_t next_time; /* of the record at the tail */
    /* It was too full for another sample when the pass began, so records may be missing after its last one. */
    bool was_full;
};

/* Returns false with errno set. */
bool perf_ring_map(struct perf_ring *ring, int fd, uint32_t cpu, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

/* Goes through what a set of rings holds, up to a time. A zeroed one is ready. */
struct perf_merge {
    VEC(struct perf_ring *) heap;
    uint64_t until;
    size_t lent; /* the size of the record that was last handed out */
    struct buffer unwrapped;
};

void perf_merge_deinit(struct perf_merge *merge);
/* `until` must have been read from the clock before this call. Whatever caused a record that is no later than that is
 * then in the rings too, so a sample never overtakes the mapping or the fork that explains it. */
void perf_merge_begin(struct perf_merge *merge, struct perf_ring *rings, size_t count, uint64_t until);
/* The next record, which is valid until the next call, and its ring. NULL ends the pass. */
const struct perf_ring *perf_merge_next(struct perf_merge *merge, struct bytes *record);
