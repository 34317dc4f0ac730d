/* The two ways into the agent. */
#pragma once

#include "wire/protocol.h"

/* When it is preloaded, before any other library's constructor. */
void agent_start(char **environment);
/* The entry point of its file, which the recorder calls through ptrace with all signals blocked. */
long agent_enter(enum agent_request request, long argument);
