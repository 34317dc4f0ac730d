/* Computes a caller's registers from those of its callee. Whether the result is a caller at all is not judged here.
 *
 * Each function changes `walk` in place, and returns false if it lacks a register or, as `reader` then tells, memory.
 */
#pragma once

#include "unwind/cfi_row.h"
#include "unwind/layout.h"
#include "unwind/stack_reader.h"

bool restore_by_layout(struct walk *walk, const struct frame_layout *layout, struct stack_reader *reader);
bool restore_by_row(struct walk *walk, const struct cfi_row *row, struct stack_reader *reader);
bool restore_from_signal_frame(struct walk *walk, struct stack_reader *reader);
