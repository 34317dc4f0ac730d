/* Steps from a frame that is addressed by a frame pointer whose value is unknown, as it is in a blocked thread. */
#pragma once

#include "unwind/step.h"

/* Takes the value from the function's code if it can, and else searches the stack for one that all the frames above
 * agree with. It never returns STEP_NEEDS_FRAME_POINTER. */
enum step_result step_recovering_frame_pointer(const struct stepper *stepper, struct frame *frame);
