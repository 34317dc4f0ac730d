/* Records a run into an experiment file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/error.h"

struct record_options {
    const char *output;        /* NULL for PROGRAM.N.sonde, with the first free N */
    char *const *command;      /* ended by NULL */
    char *const *command_line; /* sonde's own, to be stored */
    uint32_t frequency;
    bool wait_all;
    /* Told at once of what should not wait for the end of the run. It owns the error. */
    void (*tell)(struct error *err);
};

struct record_result {
    char *path;      /* to be freed; NULL if no file was left */
    int exit_status; /* as a shell gives it; -1 if sonde itself failed, or has no command */
};

/* `result` is set even if it fails. */
MUST_USE struct error *record_run(const struct record_options *options, struct record_result *result);
