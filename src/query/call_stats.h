/* What is known of the calls of a probed function, and of a recording's probes as a whole. */
#pragma once

#include <stdbool.h>

#include "query/histogram.h"

/* A call counts, with its whole duration, if it starts within the filters. `total` and `self` are the time within them.
 */
struct call_stats {
    uint64_t self;
    uint64_t total;   /* a recursion counts once */
    uint64_t running; /* while they are gathered: how many of its calls the current thread is in */
    uint64_t timed;
    uint64_t min; /* of the timed calls, as are the others */
    uint64_t max;
    struct histogram durations;
    uint64_t untimed;
    uint64_t left;       /* by an exception, a longjmp or a switch of stacks */
    uint64_t unfinished; /* their durations are up to the end of the tracing */
    struct {
        uint64_t start;
        uint32_t pid;
        uint32_t tid;
    } slowest;
    bool is_traced;
};

/* Whether `self` and `total` mean anything. */
static inline bool call_stats_have_times(const struct call_stats *stats)
{
    return stats->timed || stats->total || (stats->is_traced && !stats->untimed);
}

static inline uint64_t call_stats_percentile(const struct call_stats *stats, unsigned percent)
{
    uint64_t duration = histogram_percentile(&stats->durations, percent);
    return CLAMP(duration, stats->min, stats->max);
}

struct probe_facts {
    /* Numbers of functions. */
    uint64_t traced;
    uint64_t counted;
    uint64_t refused;
    /* In picoseconds for each call; 0 if it was not measured. */
    uint64_t traced_cost;
    uint64_t counted_cost;
};
