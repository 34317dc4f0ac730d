/* One step from a frame to its caller, by whatever means: the general case behind the fast loop of walk.c. */
#pragma once

#include "unwind/rule.h"

/* A walk together with what is known of the code of its last frame. */
struct frame {
    struct walk walk;
    struct code_region region;
    struct rule rule; /* a copy; all zero in code that has no module */
};

struct stepper {
    const struct unwinder *unwinder;
    const struct stack_window *window;
};

enum step_result {
    STEP_TAKEN,
    STEP_OUTERMOST,
    STEP_NEEDS_MEMORY, /* `wanted` is set in the frame's walk */
    STEP_NEEDS_FRAME_POINTER,
    STEP_FAILED,
};

/* Fills in the region and the rule. False if the pc is not in code. */
bool frame_locate(const struct unwinder *unwinder, struct frame *frame);
/* The address under which the frame is reported. */
struct run_address frame_address(const struct frame *frame);

/* These replace `frame` with its caller if they return STEP_TAKEN. */
enum step_result step_to_caller(const struct stepper *stepper, struct frame *frame);
/* Steps on the supposition that the frame pointer has the given value, which the result must bear out. */
enum step_result step_supposing_frame_pointer(const struct stepper *stepper, struct frame *frame, uint64_t value);
/* The same for the frame's size, its return address included. The caller's other registers are then unknown. */
enum step_result step_supposing_size(const struct stepper *stepper, struct frame *frame, int32_t size);
/* Steps by what the code does. Assembly often has an FDE that says nothing of its pushes. */
enum step_result step_despite_cfi(const struct stepper *stepper, struct frame *frame);
