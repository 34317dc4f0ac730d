/* Sums up an experiment's waits by lock, and gathers its deadlocks. */
#pragma once

#include "query/selector.h"

bool locks_were_recorded(const struct experiment *experiment);
/* Fails, with advice, if they were not. */
MUST_USE struct error *locks_check_presence(const struct experiment *experiment);
/* Adds to `profile->locks`. A deadlock is selected if any of its threads and stacks is. */
MUST_USE struct error *locks_add(struct profile *profile, const struct experiment *experiment,
                                 const struct selection *selection);
