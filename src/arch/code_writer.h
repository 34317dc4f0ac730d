/* Writes machine code byte by byte. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct code_writer {
    uint8_t *at;
    uint64_t address; /* where `at` will be */
};

static inline struct code_writer code_writer_at(uint8_t *code, uint64_t address)
{
    return (struct code_writer){code, address};
}

static inline void put(struct code_writer *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *out->at++ = (uint8_t)(value >> 8 * i);
    out->address += size;
}

static inline void put_bytes(struct code_writer *out, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        put(out, (uint8_t)bytes[i], 1);
}

#define PUT(out, literal) put_bytes(out, literal, sizeof(literal) - 1)

/* An instruction that ends in the distance to `target`. */
#define PUT_RELATIVE(out, literal, target) (PUT(out, literal), put(out, (target) - ((out)->address + 4), 4))
#define PUT_SHORT(out, literal, target) (PUT(out, literal), put(out, (target) - ((out)->address + 1), 1))
