/* An agent's calls to the recorder. The hub stays mapped across forks. */
#pragma once

#include "wire/protocol.h"

bool hub_connect(const char *path);
/* No other thread may be using it. */
void hub_disconnect(void);
bool hub_wants_probes(void);
/* NULL without a hub. */
const wire_lifeline *hub_lifeline(void);
bool hub_is_live(void);
/* Returns once the recorder has dealt with the call, has died, or has let it wait for too long. `name` may be NULL. */
void hub_call(enum call_kind kind, int argument, const char *name);
