/* The few string functions that code without libc needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

static inline size_t text_length(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

/* What follows `prefix`, or NULL if the text does not start with it. */
static inline const char *text_after(const char *text, const char *prefix)
{
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

static inline bool text_equals(const char *a, const char *b)
{
    const char *rest = text_after(a, b);
    return rest && !*rest;
}

/* What follows the last `separator`, or all of the text. */
static inline const char *text_last_part(const char *text, char separator)
{
    for (const char *at = text; *at; at++)
        if (*at == separator)
            text = at + 1;
    return text;
}

/* Copies as much as fits, always with a NUL. Returns whether all of it did. */
static inline bool text_copy(char *to, size_t size, const char *text)
{
    for (; *text && size > 1; size--)
        *to++ = *text++;
    *to = 0;
    return !*text;
}
