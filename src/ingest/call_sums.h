/* Sums up one thread's calls and self time by stack, and writes them as events, a window of time after another.
 *
 * A stack is known here by a 64-bit hash of its frames. That follows from the caller's without a look-up, so nothing
 * waits for the table, which is touched once for each call. */
#pragma once

#include "ingest/ingest.h"
#include "ingest/open_calls.h"

struct call_sum {
    uint64_t path; /* 0 in a free place */
    uint32_t stack;
    /* In the current window. */
    uint32_t calls;
    uint64_t self;
    uint64_t first; /* TIME_NEVER if it was not seen */
    uint64_t last;
};

struct call_sums {
    struct ingest *ingest;
    uint32_t thread;
    struct open_calls *open;

    struct call_sum *table;
    size_t mask; /* its size less one */
    size_t used;
    VEC(uint32_t) seen; /* places in it */
    uint64_t path_count;
    bool is_flat; /* there were too many paths, and all further calls stand on [truncated] */

    uint64_t charged; /* time up to here is in the sums or in the open calls */
    uint64_t window_start;
    uint64_t window_end; /* after `charged` */
};

void call_sums_init(struct call_sums *sums, struct ingest *ingest, uint32_t thread, struct open_calls *open);
void call_sums_deinit(struct call_sums *sums);

/* Charges the innermost open call up to `time`. */
void call_sums_charge(struct call_sums *sums, uint64_t time);
/* Does that, and writes all sums. */
void call_sums_flush(struct call_sums *sums, uint64_t time);
/* The sum of an open call's stack, marked as seen in this window. */
struct call_sum *call_sums_find(struct call_sums *sums, struct open_call *call);

/* What the paths start from once they are flat. */
#define FLAT_PATH UINT64_MAX

static inline uint64_t call_path(uint64_t caller, uint32_t frame)
{
    unsigned __int128 product = (unsigned __int128)(caller ^ 0x2d358dccaa6c78a5) * (frame ^ 0x9e3779b97f4a7c15);
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) | 1ULL << 63;
}

/* `call` has just been pushed. */
static inline void call_sums_enter(struct call_sums *sums, struct open_call *call, uint64_t time)
{
    call->path = call_path(sums->is_flat ? FLAT_PATH : call[-1].path, call->frame);
    call->since = time;
    call->is_new = true;
    __builtin_prefetch(&sums->table[call->path & sums->mask]);
}

static inline void call_sums_add(struct call_sums *sums, struct open_call *call, uint64_t last)
{
    struct call_sum *sum = &sums->table[call->path & sums->mask];
    if (unlikely(sum->path != call->path || sum->first > call->since))
        sum = call_sums_find(sums, call);
    sum->calls += call->is_new;
    sum->self += call->self;
    sum->last = MAX(sum->last, last);
}

/* `call` has been charged up to `time`, and is about to be popped. */
static inline void call_sums_leave(struct call_sums *sums, struct open_call *call, uint64_t time)
{
    call_sums_add(sums, call, time);
    if (unlikely(!call[-1].is_new && !call[-1].self))
        call[-1].since = time;
}
