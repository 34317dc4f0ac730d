/* Troubles that do not stop the naming, queued until someone takes them. A zeroed queue is empty. */
#pragma once

#include "util/error.h"
#include "util/vec.h"

struct warnings {
    VEC(struct error *) queue;
    size_t taken;
};

/* Takes over `err`. NULL is no warning. */
static inline void warnings_add(struct warnings *warnings, struct error *err)
{
    if (err)
        vec_push(&warnings->queue, err);
}

static inline struct error *warnings_take(struct warnings *warnings)
{
    return warnings->taken < warnings->queue.count ? warnings->queue.items[warnings->taken++] : NULL;
}

static inline void warnings_deinit(struct warnings *warnings)
{
    for (struct error *err; (err = warnings_take(warnings));)
        error_destroy(err);
    vec_deinit(&warnings->queue);
    warnings->taken = 0;
}
