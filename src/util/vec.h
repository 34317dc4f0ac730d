/* A typed, growing array. A zeroed one is empty. Growth moves the items, so hold indices, not pointers.
 * The macros evaluate `vec` more than once. */
#pragma once

#include <string.h>

#include "util/memory.h"

#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Room for `wanted` items in all. */
#define vec_reserve(vec, wanted)          \
    ((void)((wanted) > (vec)->capacity && \
            ((vec)->items = vec_grow((vec)->items, &(vec)->capacity, wanted, sizeof(__typeof__(*(vec)->items))))))

#define vec_push(vec, ...) \
    (vec_reserve(vec, (vec)->count + 1), (void)((vec)->items[(vec)->count] = (__VA_ARGS__)), (void)(vec)->count++)

/* Sets the count; new items are zeroed. */
#define vec_resize(vec, wanted)                                                                         \
    do {                                                                                                \
        size_t vec_wanted = (wanted);                                                                   \
        vec_reserve(vec, vec_wanted);                                                                   \
        if (vec_wanted > (vec)->count)                                                                  \
            memset((vec)->items + (vec)->count, 0, (vec_wanted - (vec)->count) * sizeof *(vec)->items); \
        (vec)->count = vec_wanted;                                                                      \
    } while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

/* Removes an item by moving the last one into its place. */
#define vec_swap_remove(vec, index) ((void)((vec)->items[index] = (vec)->items[(vec)->count - 1]), (void)(vec)->count--)

#define vec_sort(vec, compare) \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare) : (void)0)

/* Declares `item` as a pointer to each item in turn. */
#define vec_for(item, vec) \
    for (__typeof__(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

#define vec_deinit(vec) (free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

/* SCOPED_VEC VEC(int) numbers = {0}; */
#define SCOPED_VEC SCOPED(free_pointee)

__attribute__((returns_nonnull)) static inline void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t size)
{
    size_t doubled = MAX(*capacity * 2, 8);
    *capacity = MAX(wanted, doubled);
    return xreallocarray(items, *capacity, size);
}
