/* Takes decoded rows into an experiment, checking every ID. Private to this folder. */
#pragma once

#include "experiment/experiment.h"

/* Gives the numbered arrays their blank item 0. */
void load_blanks(struct experiment *experiment);
/* Whether the rows of this kind of chunk are kept in memory. */
bool load_wants(uint32_t chunk_kind);
/* `rows` is an array of that kind's row struct. */
MUST_USE struct error *load_rows(struct experiment *experiment, uint32_t chunk_kind, struct bytes rows);
/* Called after the last row. */
void load_inherited_programs(struct experiment *experiment);

/* A copy that lives as long as the experiment, followed by a NUL. */
struct bytes load_bytes(struct experiment *experiment, struct bytes bytes);
/* These take one row, and return false if it refers to something that has not been defined. */
bool load_label(struct experiment *experiment, const void *data);
bool load_file(struct experiment *experiment, const void *data);
