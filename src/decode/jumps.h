/* The instructions by which a patch sends control elsewhere. None changes a register or a flag. */
#pragma once

#include "base/cursor.h"

enum {
    TRAP_SIZE = 1,
    SHORT_JUMP_SIZE = 2,
    JUMP_SIZE = 5,
    FAR_JUMP_SIZE = 14,
    SHORT_JUMP_REACH = 128, /* backward from its end; forward it is one less */
    TRAP_BYTE = 0xcc,
    JUMP_PREFIX_BYTE = 0x2e, /* a jump ignores any number of these */
};

/* Whether a signed field of 1 or 4 bytes can tell the distance from an instruction's end to its target. */
static inline bool distance_fits(uint64_t end, uint64_t target, size_t field_size)
{
    uint64_t reach = UINT64_C(1) << (8 * field_size - 1);
    return target - end + reach < 2 * reach;
}

static inline void distance_write(uint8_t *field, size_t field_size, uint64_t end, uint64_t target)
{
    uint64_t distance = target - end;
    __builtin_memcpy(field, &distance, field_size);
}

/* `size` is SHORT_JUMP_SIZE or JUMP_SIZE. */
static inline void jump_write(uint8_t *code, size_t size, uint64_t address, uint64_t target)
{
    code[0] = size == SHORT_JUMP_SIZE ? 0xeb : 0xe9;
    distance_write(code + 1, size - 1, address + size, target);
}

static inline void far_jump_write(uint8_t *code, uint64_t target)
{
    static const uint8_t jump_through_next_word[] = {0xff, 0x25, 0, 0, 0, 0};
    __builtin_memcpy(code, jump_through_next_word, sizeof jump_through_next_word);
    __builtin_memcpy(code + sizeof jump_through_next_word, &target, sizeof target);
}

/* A jump for which there are only `room` bytes, fewer than JUMP_SIZE. The rest of its distance is the `tail`: the code
 * that follows, of which it takes at most PUN_TAIL_SIZE bytes. Each prefix moves it on by a byte, so that it has one
 * free byte less and other places to land. */
struct pun {
    uint64_t address;
    uint32_t room;
    uint32_t prefixes; /* fewer than `room` */
};

enum { PUN_TAIL_SIZE = 4 };

static inline size_t pun_tail_size(struct pun pun)
{
    return pun.prefixes + JUMP_SIZE - pun.room;
}

/* It can land on this many addresses, from its lowest target on. */
static inline uint64_t pun_target_count(struct pun pun)
{
    return UINT64_C(1) << 8 * (pun.room - pun.prefixes - 1);
}

/* Negative where it would wrap around. */
static inline int64_t pun_lowest_target(struct pun pun, const uint8_t *tail)
{
    uint32_t high_bytes = 0;
    __builtin_memcpy(&high_bytes, tail, pun_tail_size(pun));
    return (int64_t)(pun.address + pun.prefixes + JUMP_SIZE) + (int32_t)(high_bytes * pun_target_count(pun));
}

/* Writes `room` bytes. */
static inline void pun_write(uint8_t *code, struct pun pun, uint64_t target)
{
    uint8_t jump[JUMP_SIZE];
    jump_write(jump, JUMP_SIZE, pun.address + pun.prefixes, target);
    __builtin_memset(code, JUMP_PREFIX_BYTE, pun.prefixes);
    __builtin_memcpy(code + pun.prefixes, jump, pun.room - pun.prefixes);
}
