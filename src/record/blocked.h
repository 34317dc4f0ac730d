/* Finds what a thread is blocked in, with no signal and no stop: /proc gives its system call, stack pointer and pc, and
 * its stack is read from its memory. */
#pragma once

#include "record/recording.h"

/* Returns false if the thread is not blocked, or moved while it was being read. The stack ends in a marker for the
 * system call. A thread that we may not inspect gets MARKER_UNREADABLE, and the recording a warning. */
bool blocked_capture(struct recording *recording, struct thread *thread, struct blockage *blockage);
