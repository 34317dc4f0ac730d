/* Holds all threads of a process still for a moment, to change code that they may be running. If the caller is killed
 * meanwhile they run on, and every step here leaves the program right. */
#pragma once

#include "inject/agent_errand.h"
#include "probe/region.h"

struct freeze {
    struct errand errand; /* its thread is the one that runs the agent */
    VEC(struct tracee) others;
    struct survey survey;
    const struct pastime *pastime; /* may be NULL */
};

/* These fail as tracee_stop does. Call freeze_end whatever they return. */
long freeze_begin(struct freeze *freeze, pid_t pid, const struct pastime *pastime);
/* Stops the rest, after `errand` has been begun in some other way. */
long freeze_widen(struct freeze *freeze);
void freeze_end(struct freeze *freeze);

/* Whether the code is as the changes expect it. */
bool freeze_can_apply(struct freeze *freeze, const change_list *changes);
/* Moves the threads that stand in the way into the region's trampolines, and patches. */
bool freeze_apply(struct freeze *freeze, const struct region *region);
/* Of these changes, undoes those that are in place, last first. */
void freeze_undo(struct freeze *freeze, const change_list *changes);

/* Whether the thread was stopped in its own code, and not in a system call. */
bool freeze_was_running(struct freeze *freeze, pid_t tid);
/* Whether a thread runs in that agent or uses its memory, or a signal handler has interrupted it there. */
bool freeze_finds_thread_in(struct freeze *freeze, const struct agent_probes *state);
/* How many return addresses on all stacks are those of stubs. If it `must_replace` them, the real ones are put back. */
size_t freeze_find_stubs(struct freeze *freeze, const struct stub_pool *pool, bool must_replace);
