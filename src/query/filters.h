/* What a user may narrow a profile to. Terms of one kind are alternatives, and an event must pass every kind. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/vec.h"

enum term_kind {
    TERM_PROCESS, /* a PID, or a glob over the names of the programs that it ran */
    TERM_THREAD,  /* a TID, or a glob over names */
    TERM_FOCUS,   /* a function pattern: only stacks that pass through it count */
    TERM_HIDE,    /* an object pattern: its frames are dropped, and their cost goes to their callers */
    TERM_KIND_COUNT
};

struct filter_term {
    enum term_kind kind;
    char *pattern;
};

/* A time, or a mark, which each experiment has at a time of its own. */
struct time_bound {
    char *mark; /* or NULL */
    uint64_t time;
};

struct cpu_range {
    uint32_t first;
    uint32_t last;
};

/* Zeroed filters let everything pass. */
struct filters {
    VEC(struct filter_term) terms;
    VEC(struct cpu_range) cpus;
    bool has_ranks; /* no experiment has any, so a query that asks for some fails */
    bool has_time;
    struct time_bound from; /* is in the range */
    struct time_bound to;   /* is not */
    VEC(char *) labels;
};

void filters_deinit(struct filters *filters);
bool filters_have_term(const struct filters *filters, enum term_kind kind);

static inline bool filters_have_cpu(const struct filters *filters, uint32_t cpu)
{
    vec_for(range, &filters->cpus)
        if (cpu >= range->first && cpu <= range->last)
            return true;
    return false;
}
