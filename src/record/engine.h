/* An engine is a source of samples and of news about tasks. The recorder drives it from one thread. */
#pragma once

#include <poll.h>

#include "os/process.h"
#include "record/recording.h"

enum engine_scope {
    ENGINE_CHILDREN, /* every process that the calling thread starts from now on */
    ENGINE_PROCESS,  /* some that are running, and those that they start */
    ENGINE_MACHINE,
};

struct engine_request {
    enum engine_scope scope;
    pid_list pids; /* for ENGINE_PROCESS; never empty then */
    uint64_t period;
};

/* What the recorder is to wait for before the next drain. */
struct engine_wish {
    uint64_t deadline;
    const struct pollfd *fds;
    size_t fd_count;
};

struct engine {
    /* Takes in all that has happened up to now. Once the recording's `next_flush` has come, it holds nothing back. */
    struct engine_wish (*drain)(struct engine *engine);
    /* Stops or restarts sampling and the accounts of time. Tasks and mappings are followed all the while. */
    void (*set_paused)(struct engine *engine, bool paused);
    /* Brings the accounts up to now for the last time. */
    void (*finish)(struct engine *engine);
    void (*destroy)(struct engine *engine);
    /* Optional. The environment to start `command` with; it stays the engine's. */
    char *const *(*environment)(struct engine *engine, char *const *command);
    struct agents *agents; /* if it has some, which it drains */
};

/* Those that are running when it returns are in the recording's tasks. A command is added by the recorder. */
MUST_USE struct error *perf_engine_create(struct recording *recording, const struct engine_request *request,
                                          struct engine **engine);
MUST_USE struct error *timer_engine_create(struct recording *recording, const struct engine_request *request,
                                           struct engine **engine);
/* Why the timer engine could take no samples here, or NULL. */
MUST_USE struct error *timer_engine_check(void);
