#include "probe/code_bits.h"

#include <sys/mman.h>

#include "base/macros.h"
#include "util/memory.h"

static size_t memory_size(const struct code_bits *bits)
{
    return (bits->size / 64 + 1) * sizeof *bits->words;
}

void code_bits_init(struct code_bits *bits, uint64_t start, uint64_t size)
{
    *bits = (struct code_bits){.start = start, .size = size};
    /* calloc would clear, and so touch, any memory that it uses again. */
    bits->words = mmap(NULL, memory_size(bits), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bits->words == MAP_FAILED)
        abort(); /* as all our allocators do */
}

void code_bits_deinit(struct code_bits *bits)
{
    if (bits->words)
        munmap(bits->words, memory_size(bits));
    *bits = (struct code_bits){0};
}

/* The position of an address, held within the range. */
static uint64_t position_of(const struct code_bits *bits, uint64_t address)
{
    return address < bits->start ? 0 : MIN(address - bits->start, bits->size);
}

void code_bits_set_range(struct code_bits *bits, uint64_t start, uint64_t end)
{
    uint64_t last = position_of(bits, end);
    for (uint64_t at = position_of(bits, start); at < last; at = (at | 63) + 1) {
        uint64_t ones = last - at < 64 ? (UINT64_C(1) << (last - at)) - 1 : UINT64_MAX;
        bits->words[at / 64] |= ones << at % 64;
    }
}

uint64_t code_bits_next(const struct code_bits *bits, uint64_t start, uint64_t end)
{
    uint64_t last = position_of(bits, end);
    for (uint64_t at = position_of(bits, start); at < last; at = (at | 63) + 1) {
        uint64_t rest = bits->words[at / 64] >> at % 64;
        if (rest)
            return MIN(bits->start + at + (unsigned)__builtin_ctzll(rest), end);
    }
    return end;
}

uint64_t code_bits_previous(const struct code_bits *bits, uint64_t address)
{
    for (uint64_t at = position_of(bits, address);; at = at - at % 64 - 1) {
        uint64_t rest = bits->words[at / 64] << (63 - at % 64);
        if (rest)
            return bits->start + at - (unsigned)__builtin_clzll(rest);
        if (at < 64)
            return bits->start;
    }
}
