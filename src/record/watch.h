/* Times functions of a command or of running processes, and hands over a reading at intervals. Nothing is stored. */
#pragma once

#include "probe/meter.h"
#include "record/prober.h"

struct watch_reading {
    uint64_t time;              /* since the start */
    const struct probe *probes; /* by ID, like `sums`; only those that were placed count */
    const struct meter_sums *sums;
    size_t count;
};

struct watch_options {
    char *const *command; /* or NULL */
    pid_list pids;
    bool with_descendants;
    struct probing probing;
    bool times_cpu;
    uint64_t interval;
    uint64_t duration; /* TIME_NEVER to go on until the target ends */
    /* Lines of the forms "+PATTERN" and "-PATTERN" are read from here. -1 for none. */
    int control_fd;

    void *context;
    /* An error ends the watch, and the target runs on. */
    struct error *(*on_reading)(void *context, const struct watch_reading *reading);
    /* It owns the error. */
    void (*tell)(struct error *err);
};

/* `exit_status` is as in struct record_result. */
MUST_USE struct error *watch_run(const struct watch_options *options, int *exit_status);
