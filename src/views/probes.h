/* What reports say of a recording's probes: how many there were, what they cost, and which were refused. */
#pragma once

#include "experiment/experiment.h"
#include "query/call_stats.h"
#include "views/document.h"

/* Facts for JSON. */
void probes_add_facts(const struct probe_facts *facts, struct document *document);
/* Appends sentences about the probes, and about what they added to that many calls. */
void probes_describe(struct buffer *out, const struct probe_facts *facts, uint64_t traced_calls,
                     uint64_t counted_calls);
/* The facts, a summary of them for text, and a table of the refused functions. */
void probes_add_info(const struct experiment *experiment, size_t limit, struct document *document);
