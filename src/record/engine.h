/* An engine is a source of samples and of news about tasks. The recorder drives it from one thread. */
#pragma once

#include <poll.h>

#include "record/recording.h"

/* What the recorder is to wait for before the next drain. */
struct engine_wish {
    uint64_t deadline;
    const struct pollfd *fds;
    size_t fd_count;
};

struct engine {
    const char *name;
    /* Takes in all that has happened up to now. */
    struct engine_wish (*drain)(struct engine *engine);
    /* Brings the accounts up to now for the last time. */
    void (*finish)(struct engine *engine);
    void (*destroy)(struct engine *engine);
};

/* Samples every process that the calling thread starts from now on. */
MUST_USE struct error *perf_engine_create(struct recording *recording, uint64_t period, struct engine **engine);
