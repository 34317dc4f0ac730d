/* Some kinds of events are not stored, but derived from a sequence that is: a leak is an allocation that no free
 * follows. A reducer makes them, so metrics over them work like any other, also in a file that breaks off. */
#pragma once

#include "experiment/experiment.h"

struct event_sink {
    void *context;
    /* The event's thread and stacks are rows of the experiment. */
    void (*take)(void *context, enum event_kind kind, const struct event *event);
};

/* Whether a reducer makes any of its terms. Reducers go by the names that the experiment's frames have. */
bool metric_is_derived(const struct metric *metric);
/* Runs the reducers that the metric needs, which may give events of other kinds too. `range` is the time of interest,
 * for what depends on it, as a peak does. */
MUST_USE struct error *metric_derive(const struct experiment *experiment, const struct metric *metric,
                                     struct time_range range, struct event_sink sink);
