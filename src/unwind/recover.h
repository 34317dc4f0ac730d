/* Steps from frames whose size no rule gives, by searching the stack for a caller that all the frames above it agree
 * with. Neither function returns STEP_NEEDS_FRAME_POINTER. */
#pragma once

#include "unwind/step.h"

/* For a frame that is addressed by a frame pointer whose value is unknown, as it is in a blocked thread. The
 * function's code gives the value, or else where the search starts. */
enum step_result step_recovering_frame_pointer(const struct stepper *stepper, struct frame *frame);
/* For a frame whose rule has led nowhere. It tries what the code does, and then any nearby return address whose call
 * names the frame's function. */
enum step_result step_as_last_resort(const struct stepper *stepper, struct frame *frame);
