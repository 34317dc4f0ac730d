/* How a preloaded agent learns of threads, execs and exits. An injected one has no hooks. */
#pragma once

#include "agent/agent.h"
#include "wire/preload.h"

/* hook_threads.c */

void hook_threads(void);
/* Follows the calling thread, in a slot that has been claimed. */
void enter_thread(struct agent_thread *thread, uint64_t routine, uint64_t stack_top);
/* The calling thread's last record, of the kind RECORD_THREAD_END or RECORD_EXIT. */
void write_farewell(struct agent_thread *thread, enum record_kind kind, uint32_t value);

/* hook_process.c */

/* `preload` must last. There is no other thread yet. */
void hook_process(const struct preload *preload);

/* hook_signals.c */

void hook_signals(void);
/* Gives the calling thread a stack for the timer's signal, unless it has one, since its own may be nearly full. */
void signal_stack_lend(struct agent_thread *thread);
void signal_stack_take_back(struct agent_thread *thread);
