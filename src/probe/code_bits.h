/* A bit for each address in a range. Those outside it are clear, and stay so. Its memory is touched only where it is
 * used, so a few marks in a large program are cheap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct code_bits {
    uint64_t *words;
    uint64_t start;
    uint64_t size;
};

void code_bits_init(struct code_bits *bits, uint64_t start, uint64_t size);
void code_bits_deinit(struct code_bits *bits);
void code_bits_set_range(struct code_bits *bits, uint64_t start, uint64_t end);
/* The first set bit from `start` on, or `end` if there is none before that. */
uint64_t code_bits_next(const struct code_bits *bits, uint64_t start, uint64_t end);
/* The last set bit up to and with `address`, which lies within the range, or else the range's start. */
uint64_t code_bits_previous(const struct code_bits *bits, uint64_t address);

static inline bool code_bits_has(const struct code_bits *bits, uint64_t address)
{
    uint64_t at = address - bits->start;
    return at < bits->size && bits->words[at / 64] >> at % 64 & 1;
}

static inline bool code_bits_any(const struct code_bits *bits, uint64_t start, uint64_t end)
{
    return code_bits_next(bits, start, end) < end;
}

static inline void code_bits_set(struct code_bits *bits, uint64_t address)
{
    uint64_t at = address - bits->start;
    if (at < bits->size)
        bits->words[at / 64] |= UINT64_C(1) << at % 64;
}
