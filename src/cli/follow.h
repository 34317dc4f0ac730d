/* Shows a report again and again, for as long as its files are being recorded. */
#pragma once

#include "cli/analysis.h"

struct follower {
    const struct inputs *inputs;
    const struct presentation *presentation;
    uint64_t interval;
    /* Prints one report, or fails before it has printed anything. */
    struct error *(*show)(const struct presentation *presentation, void *context);
    void *context;
};

/* A terminal is redrawn in place; anything else gets one report after another, each JSON object on one line. Only the
 * last report's failure counts, since an earlier one may merely lack what has yet to happen. */
MUST_USE struct error *follow(const struct follower *follower);
