/* The one way to read bytes that come from outside: bounds-checked and little-endian.
 *
 * A read past the end gives 0 and sets `failed`, and so does every later read. A parser therefore reads a whole
 * record and checks once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the cursor assumes a little-endian host");

/* A borrowed range of bytes. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

struct cursor {
    const uint8_t *data;
    size_t size;
    size_t position;
    bool failed;
};

static inline struct cursor cursor_over(struct bytes bytes)
{
    return (struct cursor){.data = bytes.data, .size = bytes.size};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->size - cursor->position;
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->position = cursor->size;
    cursor->failed = true;
}

static inline void cursor_seek(struct cursor *cursor, uint64_t position)
{
    if (cursor->failed || position > cursor->size)
        cursor_fail(cursor);
    else
        cursor->position = position;
}

/* The next `size` bytes, or an empty range. */
static inline struct bytes cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (unlikely(size > cursor_left(cursor))) {
        cursor_fail(cursor);
        return (struct bytes){0};
    }
    struct bytes bytes = {size ? cursor->data + cursor->position : NULL, size};
    cursor->position += size;
    return bytes;
}

static inline void cursor_skip(struct cursor *cursor, uint64_t size)
{
    cursor_bytes(cursor, size);
}

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    if (unlikely(size > cursor_left(cursor) || size > sizeof value)) {
        cursor_fail(cursor);
        return 0;
    }
    __builtin_memcpy(&value, cursor->data + cursor->position, size);
    cursor->position += size;
    return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_unsigned(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_unsigned(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 8);
}

/* Unsigned LEB128, of at most ten bytes. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->position < cursor->size; shift += 7) {
        uint8_t byte = cursor->data[cursor->position++];
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

/* Signed LEB128, as DWARF has it. */
static inline int64_t cursor_signed_varint(struct cursor *cursor)
{
    size_t start = cursor->position;
    uint64_t value = cursor_varint(cursor);
    size_t bits = (cursor->position - start) * 7;
    if (!cursor->failed && bits < 64 && value >> (bits - 1))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

/* A string that ends in a NUL within the range, or "". */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t start = cursor->position;
    while (cursor->position < cursor->size)
        if (cursor->data[cursor->position++] == 0)
            return (const char *)cursor->data + start;
    cursor_fail(cursor);
    return "";
}
