/* Writing LEB128 integers, and the zigzag mapping that keeps small negative numbers short. cursor.h reads them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { VARINT_MAX_BYTES = 10 };

/* `out` has room for VARINT_MAX_BYTES. Returns the number of bytes written. */
static inline size_t varint_encode(uint8_t *out, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        out[size++] = (uint8_t)(value | 0x80);
    out[size++] = (uint8_t)value;
    return size;
}

/* The same, and faster where values of one and two bytes alternate at random. */
static inline size_t varint_encode_short(uint8_t *out, uint64_t value)
{
    if (value >> 14)
        return varint_encode(out, value);
    size_t has_second = value >= 0x80;
    out[0] = (uint8_t)(value | has_second << 7);
    out[1] = (uint8_t)(value >> 7);
    return 1 + has_second;
}

/* Both take and give two's complement, so differences of unsigned numbers wrap correctly. */
static inline uint64_t zigzag_encode(uint64_t value)
{
    return value << 1 ^ (0 - (value >> 63));
}

static inline uint64_t zigzag_decode(uint64_t value)
{
    return value >> 1 ^ (0 - (value & 1));
}
