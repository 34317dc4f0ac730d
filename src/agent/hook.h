/* What the hooks of the heap, lock and I/O collectors are built on.
 *
 * A hook is a routine that the prelude of a library function calls (PRELUDE_DIVERT), with the operand that the recorder
 * gave that function. It sees the arguments, may ask to hear of the return, and writes events. It keeps every register
 * and errno, and has no frame on the stack while the function runs, so exceptions, cancellation and detaching need no
 * care. It may run in a signal handler, also one that has interrupted another hook.
 *
 *     __attribute__((used)) static void on_entry(struct probe_registers *registers)
 *     {
 *         uint32_t operand;
 *         struct wire_seat *seat = hook_begin(registers, &operand);
 *         struct pending_call *call = seat ? hook_await_return(seat, registers, on_return) : NULL;
 *         ...
 *     }
 *     ARCH_DEFINE_ROUTINE(probe_heap, on_entry);
 */
#pragma once

#include "agent/probe.h"

/* Has the prelude go on to the function's body. Returns the thread's seat, or NULL if nothing is being recorded. */
static inline struct wire_seat *hook_begin(struct probe_registers *registers, uint32_t *operand)
{
    *operand = (uint32_t)registers->frame.operand;
    registers->frame.operand = probe_frame_body(&registers->frame);
    struct wire_seat *seat = seat_cached();
    return likely(seat) ? seat : seat_find();
}

/* `on_return` is called when the function returns, or with `was_left` when an exception, a cancellation or a longjmp
 * leaves it. The result's `values` are the caller's. NULL if the return cannot be seen. */
struct pending_call *hook_await_return(struct wire_seat *seat, struct probe_registers *registers,
                                       return_handler *on_return);

/* Whether the function was called, however indirectly, by one whose return `on_return` awaits: as when realloc calls
 * malloc, or operator new jumps to it. */
bool hook_is_within(struct wire_seat *seat, const struct probe_registers *registers, return_handler *on_return);

static inline struct call_place hook_place(const struct probe_registers *registers)
{
    return (struct call_place){(uint64_t)&registers->frame.return_address, registers->frame_pointer};
}

/* Where the call returns to, behind any stub. */
uint64_t hook_caller(struct call_place place);

/* Writes an event, stamped with the time now, and waits for room if need be. With a `place`, which is that of a call
 * that is being entered or is returning, the event has the stack of that call's caller. */
void hook_write(struct wire_seat *seat, unsigned kind, const void *payload, size_t size,
                const struct call_place *place);

/* The rest is for probe_calls.c. */

void hooks_return(struct wire_seat *seat, uint64_t slot, uint64_t result);
/* A longjmp is about to leave all calls below `stack_pointer`. */
void hooks_escape(struct wire_seat *seat, uint64_t stack_pointer);
/* An exception leaves the innermost stub. Returns its slot if a hook was awaiting that, and else 0. */
uint64_t hooks_unwind(struct wire_seat *seat);
