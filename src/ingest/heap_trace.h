/* Stores what happens on one program's heap. That is two things: the whole sequence of allocations and frees, from
 * which leaks and the peak are derived later, and events that sum up allocations by stack over short windows of time.
 */
#pragma once

#include "experiment/heap_steps.h"
#include "experiment/writer.h"
#include "util/buffer.h"
#include "util/id_map.h"

/* A thread and a stack that allocate, with their sums in the current window. */
struct heap_site {
    uint32_t thread;
    uint32_t stack;
    uint64_t first; /* TIME_NEVER if it was not seen */
    uint64_t last;
    uint64_t blocks;
    uint64_t bytes;
    uint64_t temporaries;
};

enum { RECENT_SITES = 1024 };

struct heap_trace {
    struct writer *writer;
    uint32_t number;
    uint32_t process;
    bool is_sampled;

    VEC(struct heap_site) sites;
    struct id_map site_by_key;
    uint32_t recent_sites[RECENT_SITES];
    VEC(uint32_t) seen; /* sites, in the current window */
    uint64_t window_start;
    uint64_t window_end;

    uint32_t slot_count;
    VEC(uint32_t) vacant;

    /* The row that is gathering. */
    uint64_t first_tick;
    uint64_t tick;
    uint32_t last_vacated;
    struct buffer new_sites;
    struct buffer steps;
    struct buffer delays;
    struct buffer sizes;
    struct buffer counts;
};

/* Once for a file. */
void heap_trace_declare_metrics(struct writer *writer);

/* `number` tells the heap from all others in the file. */
void heap_trace_init(struct heap_trace *trace, struct writer *writer, uint32_t number, uint32_t process);
void heap_trace_deinit(struct heap_trace *trace);

/* The slow part of heap_trace_site. */
uint32_t heap_trace_find_site(struct heap_trace *trace, uint32_t thread, uint32_t stack);

static inline size_t heap_site_hash(uint32_t thread, uint32_t stack)
{
    return (stack + thread * 101) % RECENT_SITES;
}

static inline uint32_t heap_trace_site(struct heap_trace *trace, uint32_t thread, uint32_t stack)
{
    uint32_t guess = trace->recent_sites[heap_site_hash(thread, stack)];
    bool is_right = guess < trace->sites.count && trace->sites.items[guess].stack == stack &&
                    trace->sites.items[guess].thread == thread;
    return likely(is_right) ? guess : heap_trace_find_site(trace, thread, stack);
}

struct heap_allocation {
    uint32_t site;
    uint64_t size;
    uint64_t count; /* of the blocks that it stands for: 1 unless the trace `is_sampled` */
};

/* Returns the block's slot. */
uint32_t heap_trace_allocate(struct heap_trace *trace, const struct heap_allocation *allocation, uint64_t time);
/* The slot must hold a block. */
void heap_trace_free(struct heap_trace *trace, uint32_t slot, uint64_t time);
void heap_trace_count_temporary(struct heap_trace *trace, const struct heap_allocation *allocation, uint64_t time);

/* Hands all that has gathered to the writer. Nothing may follow an end other than HEAP_GOES_ON. */
void heap_trace_flush(struct heap_trace *trace, enum heap_end end, uint64_t time);
