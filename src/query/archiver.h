/* Gathers what an experiment's frames came from (binaries, their debug files, source files) into its archive. */
#pragma once

#include "experiment/experiment.h"

struct archive_result {
    size_t added[FILE_ROLE_COUNT];
    uint64_t added_bytes; /* before compression */
};

/* Adds only what is missing. What cannot be archived becomes a warning of the experiment. */
MUST_USE struct error *archiver_run(struct experiment *experiment, bool with_sources, struct archive_result *result);
