/* Fills in a profile's `heap`. */
#pragma once

#include "query/selector.h"

/* The error says how to record the heap. */
MUST_USE struct error *heap_check_presence(const struct experiment *experiment);
/* `holding` is EVENT_LEAKED or EVENT_HELD_AT_PEAK. The first experiment settles the length of the slices. */
MUST_USE struct error *heap_add(struct profile *profile, const struct experiment *experiment,
                                const struct selection *selection, enum event_kind holding);
