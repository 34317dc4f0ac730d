/* Lists the selected processes and threads of an experiment in a profile, with what they used. */
#pragma once

#include "query/selector.h"
#include "query/tally.h"

/* The experiment's path must be the last of the profile's sources. `by_thread` holds the profile's metric. */
MUST_USE struct error *profile_add_tasks(struct profile *profile, const struct query *query,
                                         const struct experiment *experiment, const struct selection *selection,
                                         const uint64_t *by_thread);
