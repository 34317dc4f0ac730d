/* The collectors of a recording, and the processes whose events they get. */
#pragma once

#include "inject/agents.h"
#include "probe/probes.h"
#include "record/collector.h"

struct collectors;

/* NULL if none is wanted. It adds their hooks to the catalog. */
struct collectors *collectors_create(struct collector_context context, struct catalog *catalog,
                                     const struct agents *agents);
void collectors_destroy(struct collectors *self);
/* That of the most specific collector. */
const char *collectors_default_metric(const struct collectors *self);

/* A listener's `on_desk`. Returns how much of a ring it has read, in units. */
size_t collectors_take(struct collectors *self, struct desk *desk, enum desk_moment moment);
/* For a seat that `has_ended`, after that. */
void collectors_end_thread(struct collectors *self, struct seat *seat, uint64_t time);

void collectors_flush(struct collectors *self, uint64_t now);
void collectors_set_paused(struct collectors *self, bool paused, uint64_t now);
void collectors_finish(struct collectors *self, uint64_t now);
