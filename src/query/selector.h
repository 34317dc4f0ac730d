/* Applies the terms of filters to one experiment after another, and tells afterwards of those that matched nothing. */
#pragma once

#include "experiment/experiment.h"
#include "query/filters.h"
#include "query/profile.h"
#include "query/search.h"
#include "query/tally.h"

struct selector {
    const struct filters *filters;
    struct search *searches; /* one for each term */
};

/* Each array is indexed by the experiment's IDs. */
struct selection {
    bool *processes;
    bool *threads;
    bool *frames; /* those of the functions in focus; NULL if all are selected */
    bool *stacks; /* likewise: those that pass through such a frame */
    bool *hidden_objects;
    struct scope scope;
};

void selector_init(struct selector *selector, const struct filters *filters);
void selector_deinit(struct selector *selector);

/* TERM_FOCUS goes by the names that the experiment has. The selection is to be released whether or not this fails. */
MUST_USE struct error *selector_apply(struct selector *selector, const struct experiment *experiment,
                                      struct selection *selection);
void selection_deinit(struct selection *selection);

static inline struct event_selection selection_of_events(const struct selection *selection,
                                                         const struct filters *filters)
{
    return (struct event_selection){selection->threads, selection->stacks, &selection->scope, filters};
}

/* Fails if no term of some kind ever matched. Any other term that never did becomes a warning of the profile, or a
 * failure too if that is NULL. */
MUST_USE struct error *selector_check(const struct selector *selector, struct profile *profile);
