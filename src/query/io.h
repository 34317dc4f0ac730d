/* Sums up an experiment's I/O calls by file. Its memory follows the number of files. */
#pragma once

#include "query/selector.h"

/* Fails, with advice, if I/O was not traced. */
MUST_USE struct error *io_check_presence(const struct experiment *experiment);
/* Adds to the profile's `io`. */
MUST_USE struct error *io_add(struct profile *profile, const struct experiment *experiment,
                              const struct selection *selection, const struct filters *filters);
