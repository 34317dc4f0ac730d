/* Adds up one metric over an experiment's events, by stack and by thread. Chunks are streamed, on several threads if
 * there are many, so memory follows the number of stacks and not that of events. */
#pragma once

#include "experiment/experiment.h"
#include "query/scope.h"

/* Which events count. A zeroed selection takes them all. */
struct event_selection {
    const bool *threads;           /* by thread; NULL for all */
    const bool *stacks;            /* likewise by stack */
    const struct scope *scope;     /* likewise */
    const struct filters *filters; /* for its CPUs; may be NULL */
};

/* Totals are kept to what a signed 64-bit number holds, so that no sum of parts overflows and JSON can carry them. */
#define TOTAL_MAX ((uint64_t)INT64_MAX)

struct tally {
    uint64_t *by_stack;
    uint64_t *by_thread;
    uint64_t total;
    uint64_t events;
    uint64_t cut_events; /* those whose outermost frame is MARKER_TRUNCATED */
    uint64_t cut_value;
    uint64_t value_without_cpu; /* left out by a filter on CPUs because the CPU is not known */
};

/* `tally` is to be released whether or not this fails. */
MUST_USE struct error *tally_metric(const struct experiment *experiment, const struct metric *metric,
                                    struct event_selection selection, struct tally *tally);
void tally_deinit(struct tally *tally);
