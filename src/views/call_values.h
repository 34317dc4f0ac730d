/* Captured values as people read them: 42, 0x7f00, "a \"word\"\x0a", "cut"... */
#pragma once

#include "util/buffer.h"

/* `values` is a run for call_value_read. Appends them with the separator between them, which may hold a NUL, and with _
 * for an argument that was skipped. Returns how many it wrote. The text is safe for a terminal. */
size_t call_values_append(struct buffer *out, struct bytes values, struct bytes separator);
