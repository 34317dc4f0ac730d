/* Records a run into an experiment file. */
#pragma once

#include "os/process.h"
#include "record/collector.h"
#include "record/prober.h"

/* It has a command, some `pids`, or the whole machine, which may go with a command. */
struct record_options {
    const char *output;        /* NULL for PROGRAM.N.sonde, with the first free N */
    char *const *command_line; /* sonde's own, to be stored */
    const char *engine;
    uint32_t frequency;
    uint64_t interval; /* between samples of resources */
    uint64_t duration; /* TIME_NEVER to go on until the target ends */
    bool starts_paused;
    bool wait_all;

    bool skips_cpu; /* and waiting */
    struct probing probing;
    struct collector_options collecting;

    char *const *command; /* ended by NULL */
    pid_list pids;
    bool with_descendants; /* those of `pids` that run already */
    bool whole_machine;

    /* Told at once of what should not wait for the end of the run. It owns the error. */
    void (*tell)(struct error *err);
};

static inline bool record_needs_probes(const struct record_options *options)
{
    const bool *is_wanted = options->collecting.is_wanted;
    return options->probing.requests.count || is_wanted[COLLECTOR_HEAP] || is_wanted[COLLECTOR_LOCKS] ||
           is_wanted[COLLECTOR_IO];
}

struct record_result {
    char *path;            /* to be freed; NULL if no file was left */
    int exit_status;       /* as a shell gives it, or 0 with no command; -1 if sonde itself failed */
    bool can_be_summed_up; /* the file is whole, and can be read back without delay */
};

/* `result` is set even if it fails. */
MUST_USE struct error *record_run(const struct record_options *options, struct record_result *result);
