/* Finds how far a function's frame pointer lies above its stack pointer, from its machine code. */
#pragma once

#include "unwind/module.h"

/* The distance on reaching the instruction that holds `address`, in the function that starts at `start`. False if the
 * frame pointer is not set up there, or if the distance is not fixed, as after alloca or a realignment.
 * This is the `frame_pointer_offset` hook of struct unwinder. */
bool prologue_frame_pointer_offset(const struct unwind_module *module, struct link_address start,
                                   struct link_address address, uint64_t *offset);
