/* sonde's own threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread for work in the background: it takes none of the signals that are sent to the process, and does not
 * push others off a CPU when it wakes. Returns false if it cannot be started. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Asks the scheduler to run the calling thread soon after it wakes, in short slices, and its timers to be punctual.
 * Children would inherit this, so call it after starting them. */
void thread_ask_for_quick_wakeups(void);
