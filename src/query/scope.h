/* What a time range and labels leave of one experiment: stretches of time, each for all threads or for some. */
#pragma once

#include "experiment/experiment.h"
#include "query/filters.h"

enum task_level { LEVEL_THREAD, LEVEL_PROCESS, LEVEL_COUNT };

/* A thread or a process, by its row. A process is in a window if any of its threads is. */
struct task_id {
    enum task_level level;
    uint32_t id;
};

/* [time, time + duration], which must not overflow. */
struct span {
    uint64_t time;
    uint64_t duration;
};

struct window {
    struct time_range time;
    bool *members[LEVEL_COUNT]; /* by row; NULL for all */
};

struct scope {
    VEC(struct window) windows; /* by their start; they may overlap */
    struct time_range hull;     /* holds them all */
};

/* Fails if the experiment lacks a mark or a label that the filters name. The scope is to be released in any case. */
MUST_USE struct error *scope_init(struct scope *scope, const struct filters *filters,
                                  const struct experiment *experiment);
void scope_deinit(struct scope *scope);

bool scope_has_task(const struct scope *scope, struct task_id task);
bool scope_touches(const struct scope *scope, struct task_id task, struct span span);
/* The part of a value, spread evenly over the span, that lies within the scope. Adjoining ranges add up exactly. */
uint64_t scope_part(const struct scope *scope, struct task_id task, struct span span, uint64_t value);
