/* Adds to an experiment that may be complete, cut short or still being recorded. Each call appends whole chunks, which
 * the open `experiment` does not see. */
#pragma once

#include "experiment/experiment.h"
#include "experiment/output.h"

struct addition {
    struct output output;
    struct chunk_codec codec;
    struct timespec modified; /* to be put back; zero to leave it */
};

/* Fails for a damaged file, since no reader would get as far as the addition. It is to be closed in any case. */
MUST_USE struct error *addition_open(struct addition *addition, const struct experiment *experiment);
/* The file keeps its time of modification, by which commands choose the newest recording. */
void addition_close(struct addition *addition);

/* `row` is of that kind's row struct. */
MUST_USE struct error *addition_add_row(struct addition *addition, enum chunk_kind kind, const void *row);
/* `offset` is set to where the chunk lies. */
MUST_USE struct error *addition_add_chunk(struct addition *addition, enum chunk_kind kind, struct bytes payload,
                                          uint64_t *offset);

MUST_USE struct error *experiment_add_note(const struct experiment *experiment, const char *text);
MUST_USE struct error *experiment_add_label(const struct experiment *experiment, const struct experiment_label *label);
MUST_USE struct error *experiment_remove_label(const struct experiment *experiment, const char *name);
