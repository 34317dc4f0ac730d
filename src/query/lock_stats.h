/* What the views of locks and of deadlocks show, within the filters. A zeroed one is empty. */
#pragma once

#include "experiment/rows.h"
#include "util/vec.h"

struct lock_frame {
    const char *function;
    const char *object; /* NULL for a marker */
    const char *file;   /* NULL if it is not known */
    uint32_t line;
};

/* A stack: some of `frames`, innermost first, and at least one. */
struct lock_site {
    uint32_t first;
    uint32_t count;
    uint32_t own;      /* the innermost that is not one of the wrappers which C and C++ put around a lock */
    uint32_t last_own; /* the outermost such */
};

/* All that waited for a lock, or held it, in one function. */
struct lock_party {
    struct lock_site site; /* the one with the most time */
    uint64_t site_time;
    uint64_t time;
};

typedef VEC(struct lock_party) party_list;

/* Condition variables and the like are often made for one wait each, so those without a symbol that were first used at
 * one place count as one. */
struct profile_lock {
    uint32_t count;
    enum lock_kind kind;
    const char *symbol; /* NULL if it has none */
    uint64_t address;
    uint32_t pid;
    struct lock_site first_use;
    uint64_t wait;
    uint64_t waits;
    uint64_t longest;
    party_list waiters; /* the most time first, like `holders` */
    party_list holders;
};

/* See struct deadlock_row. */
struct deadlock_part {
    enum deadlock_role role;
    uint32_t tid;
    const char *thread;
    uint32_t lock; /* in `locks` */
    struct lock_site site;
};

struct deadlock {
    uint32_t number;
    bool is_actual;
    uint32_t pid;
    uint64_t time;
    uint32_t first_part;
    uint32_t part_count;
};

struct lock_stats {
    VEC(struct profile_lock) locks;
    VEC(struct lock_frame) frames;
    VEC(struct deadlock) deadlocks;
    VEC(struct deadlock_part) parts;
};

void lock_stats_deinit(struct lock_stats *stats);
