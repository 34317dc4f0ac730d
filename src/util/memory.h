/* Allocation and scope guards.
 *
 * These allocators abort when memory runs out, so a size that comes from outside is checked against a limit first. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include "base/macros.h"

#define ALLOCATES __attribute__((malloc, returns_nonnull, warn_unused_result))

ALLOCATES void *xmalloc(size_t size);
ALLOCATES void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) MUST_USE void *xreallocarray(void *items, size_t count, size_t size);
ALLOCATES char *xstrdup(const char *text);
/* A copy of `size` bytes with a NUL added. */
ALLOCATES void *xmemdup(const void *data, size_t size);
ALLOCATES PRINTF_LIKE(1) char *xformat(const char *format, ...);
ALLOCATES __attribute__((format(printf, 1, 0))) char *xvformat(const char *format, va_list arguments);

/* SCOPED(buffer_deinit) struct buffer text = {0};   releases the variable when it goes out of scope. */
#define SCOPED(release) __attribute__((cleanup(release), unused))
#define SCOPED_FREE SCOPED(free_pointee)

/* Defines TYPE_release, for SCOPED(TYPE_release) on a pointer that TYPE_destroy frees. */
#define DEFINE_RELEASE(type)                                 \
    static inline void type##_release(struct type **pointer) \
    {                                                        \
        if (*pointer)                                        \
            type##_destroy(*pointer);                        \
    }

/* Moves a pointer out of a guarded variable. */
#define TAKE(pointer)                        \
    ({                                       \
        __typeof__(pointer) taken = pointer; \
        (pointer) = NULL;                    \
        taken;                               \
    })

static inline void free_pointee(void *pointer)
{
    free(*(void **)pointer);
}
