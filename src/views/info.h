/* The description of an experiment: how it was recorded, what it measures, and its processes and threads. */
#pragma once

#include "experiment/experiment.h"
#include "views/document.h"

/* Fills an empty document, which borrows from the experiment. `limit` is of each list but notes and metrics. */
MUST_USE struct error *info_build(const struct experiment *experiment, size_t limit, struct document *document);
