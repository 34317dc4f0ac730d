/* Finds how far a function's frame pointer lies above its stack pointer, from its machine code. */
#pragma once

#include "unwind/walk.h"

/* The distance on reaching the instruction that holds `address`, in the function that starts at `start`. It is "at
 * least 0" if the code does not tell. This is the `frame_pointer_offset` hook of struct unwinder. */
struct frame_distance prologue_frame_pointer_offset(const struct unwind_module *module, struct link_address start,
                                                    struct link_address address);
