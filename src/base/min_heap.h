/* A binary heap in an array, for merging streams in the order of time. Item 0 has the least key. */
#pragma once

#include <stddef.h>

/* Defines NAME_settle, for after item `at` has been given a larger key, and NAME_build. `key` is the part of an item to
 * compare, with its dot or arrow. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_MIN_HEAP(name, type, key)                                           \
    static inline void name##_settle(type *items, size_t count, size_t at)         \
    {                                                                              \
        for (size_t child; (child = 2 * at + 1) < count; at = child) {             \
            child += child + 1 < count && items[child + 1] key < items[child] key; \
            if (items[at] key <= items[child] key)                                 \
                return;                                                            \
            type parent = items[at];                                               \
            items[at] = items[child];                                              \
            items[child] = parent;                                                 \
        }                                                                          \
    }                                                                              \
    static inline void name##_build(type *items, size_t count)                     \
    {                                                                              \
        for (size_t at = count / 2; at-- > 0;)                                     \
            name##_settle(items, count, at);                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
