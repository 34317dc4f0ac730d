/* Gets an agent into a process that is running, and out again. Each of these stops one of its threads for about a
 * millisecond.
 *
 * An error's code is EAGAIN if it is worth trying again soon, ESRCH if the process has gone, and ESTALE if it now runs
 * another program than the one that its link belongs to. */
#pragma once

#include "inject/agents.h"

/* Has the process's agent follow these threads. If it has none, it is given one, and a link. */
MUST_USE struct error *agent_inject(struct agents *agents, pid_t pid, const pid_t *tids, size_t count);
/* Undoes an injection as far as that is safe, and drops the link. */
void agent_withdraw(struct agents *agents, pid_t pid);
