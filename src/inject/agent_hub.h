/* The recorder's end of the hub, and the thread whose death tells the agents of the recorder's. */
#pragma once

#include "util/error.h"
#include "wire/protocol.h"

struct agent_hub;

struct hub_call {
    struct wire_call call; /* a copy, whose name is a string */
    uint32_t box;
    uint32_t state;
};

MUST_USE struct error *agent_hub_create(struct agent_hub **hub);
/* Every lifeline must have been cut. */
void agent_hub_destroy(struct agent_hub *hub);

void agent_hub_want_probes(struct agent_hub *hub, bool wants);
/* By which an agent opens it. */
const char *agent_hub_path(const struct agent_hub *hub);
/* It becomes readable when there are calls. */
int agent_hub_fd(const struct agent_hub *hub);

/* Copies the calls that are waiting, and returns their count. */
size_t agent_hub_collect(struct agent_hub *hub, struct hub_call calls[WIRE_BOXES]);
void agent_hub_answer(struct agent_hub *hub, const struct hub_call *call);

/* Makes the first word of the file a lifeline that holds until it is cut, or the recorder dies. NULL on failure. */
struct lifeline *agent_hub_hold(struct agent_hub *hub, int fd);
void agent_hub_cut(struct agent_hub *hub, struct lifeline *lifeline);

/* Whether an agent has ever given up waiting for an answer. */
bool agent_hub_was_unresponsive(const struct agent_hub *hub);
