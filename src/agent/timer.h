/* Sampling by a timer on each thread's CPU clock.
 *
 * The kernel fires such a timer as its thread goes back to user mode, so the signal never interrupts a system call. */
#pragma once

#include "agent/agent.h"

/* Puts the handler in front of whatever handles the signal now, unless it is there already. */
void timer_install(int signal);
/* Puts it back in front, after the C library may have replaced it. */
void timer_reinstall(void);
/* Deletes every timer, waits for the handlers that are running, and gives the signal back. Returns false if the
 * handler may yet be called. */
bool timer_uninstall(void);

/* These may be called from any thread. */
void timer_start(struct agent_thread *thread);
void timer_stop(struct agent_thread *thread);
void timer_stop_all(void);
