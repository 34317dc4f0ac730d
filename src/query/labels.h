/* Makes labels from filters. */
#pragma once

#include "experiment/experiment.h"
#include "query/filters.h"

/* Adds to the file a label for the time range, and for the threads that the filters select now. A term that matches
 * nothing is an error. */
MUST_USE struct error *label_from_filters(const struct experiment *experiment, const char *name,
                                          const struct filters *filters);
