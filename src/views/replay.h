/* Prints a replay while it runs, a line for each thing that it tells. */
#pragma once

#include "query/replay.h"
#include "views/document.h"

struct replay_output {
    FILE *out;
    enum output_format format;
    const struct screen *screen;
    size_t limit; /* of lines, or UNLIMITED */
};

/* It stops early if the stream fails, which the caller checks. With CSV, warnings are left to the caller. */
MUST_USE struct error *replay_print(struct replay *replay, const struct experiment *experiment,
                                    struct replay_output output);
