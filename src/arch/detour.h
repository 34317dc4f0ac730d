/* The registers and code by which ptrace sends a stopped thread on a detour: to make a system call, or to call a
 * function that leaves the vector registers alone.
 *
 * The detour's code ends by restoring the thread from a frame on its stack, so the tracer may die at any point. That
 * frame is no signal frame, which would need kilobytes of stack, and whose return cancels the restart of a sleep. */
#pragma once

#include <sys/user.h>

#include "arch/syscall.h"
#include "base/cursor.h"

typedef struct user_regs_struct traced_registers;

enum { DETOUR_CODE_SIZE = 66 };

struct detour_frame {
    uint64_t words[18];
};

struct detour {
    uint64_t code;  /* where DETOUR_CODE lies in the thread's process */
    uint64_t frame; /* likewise */
    traced_registers home;
};

extern const uint8_t DETOUR_CODE[DETOUR_CODE_SIZE];

uint64_t traced_pc(const traced_registers *registers);
/* Where it goes on: a system call that was interrupted starts over. */
uint64_t traced_next_pc(const traced_registers *registers);
void traced_move_pc(traced_registers *registers, int64_t distance);
uint64_t traced_stack_pointer(const traced_registers *registers);
bool traced_is_native(const traced_registers *registers);
/* At the exit from a system call. */
long traced_syscall_number(const traced_registers *registers);
long traced_syscall_result(const traced_registers *registers);
/* Some system calls fail with EINTR after a mere stop. This has them start over instead, unless a handler runs.
 * Returns whether it changed anything. */
bool traced_undo_interruption(traced_registers *registers);

/* Whether the first of these words of a stack is the pc in a signal frame, as far as its neighbours tell. */
enum { SAVED_PC_CONTEXT = 3 };
bool is_saved_pc(const uint64_t words[SAVED_PC_CONTEXT]);

/* Chooses the place of the frame, and fills it in. */
void detour_plan(struct detour *detour, uint64_t signal_mask, struct detour_frame *frame);
traced_registers detour_to_syscall(const struct detour *detour, long number, struct syscall_arguments arguments);
traced_registers detour_to_function(const struct detour *detour, uint64_t function, uint64_t stack_top, long first,
                                    long second);
/* Whether the thread, at the exit from a system call, has done its errand. */
bool detour_has_arrived(const struct detour *detour, const traced_registers *registers);
long detour_function_result(const traced_registers *registers);
