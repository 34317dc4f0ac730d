/* Recognises the few hand-written sequences in C libraries and in Go's runtime where stacks begin or change, which
 * call frame information leaves out or gets wrong. They are known by their bytes, as symbols may be stripped.
 * `position` is that of the next instruction to run. */
#pragma once

#include "arch/registers.h"
#include "base/cursor.h"

/* The code that a signal handler returns to. */
bool idiom_is_signal_return(struct bytes code, uint64_t position);
/* There, how far above the stack pointer the kernel has saved a register of the interrupted code. */
unsigned idiom_signal_frame_offset(enum arch_register which);

/* The code whose address is planted at the base of a new stack: makecontext's, or a goroutine's. */
bool idiom_is_stack_base(struct bytes code, uint64_t position);
/* Go's runtime has left a goroutine's stack for the base of the thread's own. */
bool idiom_is_on_system_stack(struct bytes code, uint64_t position);
/* The comparison that a Go function starts with. No goroutine is preempted between it and its branch. */
bool idiom_is_stack_check(struct bytes code, uint64_t position);
/* The thread is about to end, as it does when its first function returns. */
bool idiom_is_thread_exit(struct bytes code, uint64_t position);
/* Just after the clone system call, where the parent and the child still run the same code. */
bool idiom_is_clone_return(struct bytes code, uint64_t position);
/* The start of the function that Go's signal handler makes an interrupted goroutine seem to have called. */
bool idiom_is_injected_function(struct bytes code, uint64_t position);
