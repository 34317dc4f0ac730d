/* Works out a frame's layout from the code alone, by following it to a return and noting what it does to the stack on
 * the way. It needs neither the function's start nor a frame pointer. What it finds is a guess, to be proven. */
#pragma once

#include "base/cursor.h"
#include "unwind/layout.h"

/* From weakest to strongest. */
enum trace_evidence {
    TRACE_NOTHING,
    TRACE_JUMP,          /* an indirect jump, which may be a tail call or a switch */
    TRACE_FRAME_POINTER, /* a frame pointer is set up or taken down */
    TRACE_RETURN,
};

/* `position` is that of the next instruction to run; `in_call` says that a call is to return there. */
enum trace_evidence trace_layout(struct bytes code, uint64_t position, bool in_call, struct frame_layout *layout);
