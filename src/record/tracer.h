/* The collector behind probes and hooks: brings what they report into the recording. */
#pragma once

#include "record/collector.h"
#include "record/engine.h"
#include "record/prober.h"

struct tracer;

/* It becomes the recording's `tracer`, also if it fails. `agents` are the engine's, or NULL. */
MUST_USE struct error *tracer_create(struct recording *recording, struct agents *agents, const struct probing *probing,
                                     const struct collector_options *collecting, void (*tell)(struct error *err));
void tracer_destroy(struct tracer *tracer);
struct prober *tracer_prober(struct tracer *tracer);

/* Call it after the engine's drain. Returns when to do so again. */
uint64_t tracer_drain(struct tracer *tracer);
/* Probes stay in place while it is paused. */
void tracer_set_paused(struct tracer *tracer, bool paused);
/* Takes the probes out. */
void tracer_finish(struct tracer *tracer);
