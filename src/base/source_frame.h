/* What a place in machine code is in source terms. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* One level of an address's inlining. Strings are NULL and numbers 0 where unknown. */
struct source_frame {
    const char *function; /* demangled; never NULL */
    const char *declared_file;
    uint32_t declared_line;
    const char *file; /* where this level stands: at the address itself, or at the call of the next level */
    uint32_t line;
};

struct source_frames {
    const struct source_frame *items; /* the real function first, then what was inlined into it, innermost last */
    size_t count;                     /* at least 1 */
};
