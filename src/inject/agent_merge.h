/* Reads the rings of all links in the order of their stamps. */
#pragma once

#include "inject/agents.h"

/* A ring with a record to give. */
struct merge_source {
    struct agent_link *link;
    struct link_slot *slot;
    struct ring_record next;
};

struct stamp_reading agent_read_stamp(const struct wire_settings *settings);
double agent_time_per_stamp(const struct agents *agents, struct stamp_reading now);
/* Hands the listener each record that was stamped before now. */
void agent_merge(struct agents *agents);
