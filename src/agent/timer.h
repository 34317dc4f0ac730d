/* Sampling by a timer on each thread's CPU clock.
 *
 * The kernel fires such a timer as its thread goes back to user mode, so the signal never interrupts a system call. */
#pragma once

#include "agent/agent.h"

/* Puts the handler in front of whatever handles the signal now, unless it is there already. */
void timer_install(int signal);
/* Puts it back in front, after the C library may have replaced it. */
void timer_reinstall(void);
/* Does for the program what rt_sigaction would, but behind the handler. Returns false if the handler is not in front of
 * that signal, or the kernel would refuse. */
bool timer_swap_displaced(int signal, const struct kernel_action *action, struct kernel_action *old);
/* Deletes every timer, waits for the handlers that are running, and gives the signal back. Returns false if the
 * handler may yet be called. */
bool timer_uninstall(void);

/* For the end of an errand, during which signals are blocked. The calling thread is about to go back to a sleep, which
 * a tick would cut short: this drops one that is pending, and puts off the next. */
void timer_spare_caller(void);

/* These may be called from any thread. */
void timer_start(struct agent_thread *thread);
void timer_stop(struct agent_thread *thread);
void timer_stop_all(void);
