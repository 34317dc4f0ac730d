/* Evaluates the DWARF expressions of call frame information, in a bounded number of steps. */
#pragma once

#include "unwind/stack_reader.h"

/* `cfa` is what the expression finds on its stack, or NULL for none. False if the expression is damaged, or needs a
 * register that is unknown or memory that `reader` lacks. */
bool expression_evaluate(struct bytes expression, const struct registers *registers, struct stack_reader *reader,
                         const uint64_t *cfa, uint64_t *result);
