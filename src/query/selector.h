/* Applies the terms of filters to one experiment after another, and tells afterwards of those that matched nothing. */
#pragma once

#include "experiment/experiment.h"
#include "query/filters.h"
#include "query/profile.h"
#include "query/search.h"

struct selector {
    const struct filters *filters;
    struct search *searches; /* one for each term */
};

/* Each array is indexed by the experiment's IDs. */
struct selection {
    bool *processes;
    bool *threads;
    bool *stacks; /* NULL if all are selected */
    bool *hidden_objects;
};

void selector_init(struct selector *selector, const struct filters *filters);
void selector_deinit(struct selector *selector);

/* TERM_FOCUS goes by the names that the experiment has. */
struct selection selector_apply(struct selector *selector, const struct experiment *experiment);
void selection_deinit(struct selection *selection);

/* Fails if no term of some kind ever matched. Any other term that never did becomes a warning of the profile. */
MUST_USE struct error *selector_check(const struct selector *selector, struct profile *profile);
