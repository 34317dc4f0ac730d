/* Goes through an experiment's entries and exits, and sums them up by function. Its memory follows the number of
 * functions and the depth of the calls. */
#pragma once

#include "query/selector.h"
#include "query/stacks.h"

/* "call-time" or else "calls"; NULL if the experiment has neither. */
const char *calls_metric_name(const struct experiment *experiment);
/* Fails, with advice, if no probes were asked for. */
MUST_USE struct error *calls_check_presence(const struct experiment *experiment);
struct probe_facts calls_probe_facts(const struct experiment *experiment);
MAKES_ERROR struct error *calls_malformed(const struct experiment *experiment, const struct chunk *chunk);

/* Adds to the `calls` and the `probes` of the merger's profile. */
MUST_USE struct error *calls_add(struct stack_merger *merger, const struct experiment *experiment,
                                 const struct selection *selection, const struct filters *filters);
