/* The layout of an ordinary frame: the return address just below the CFA, and saved registers not far below that. */
#pragma once

#include "arch/registers.h"

struct frame_layout {
    int32_t cfa_offset;
    uint8_t cfa_register;
    uint8_t depth;                       /* how many words below the CFA the lowest of these slots lies */
    uint8_t slots[ARCH_PRESERVED_COUNT]; /* the same for each preserved register, or 0 if it is not saved */
    uint16_t saved;                      /* a bit, by register number, for each that has a slot */
    uint16_t lost;                       /* and for each whose value in the caller is not to be had */
};

static inline struct frame_layout layout_at(enum arch_register cfa_register, int32_t cfa_offset)
{
    return (struct frame_layout){.cfa_offset = cfa_offset, .cfa_register = (uint8_t)cfa_register, .depth = 1};
}

/* Notes that the preserved register `index` is saved at CFA + `offset`. False if a layout cannot say that. */
static inline bool layout_save(struct frame_layout *layout, unsigned index, int64_t offset)
{
    int64_t words = -(offset / ARCH_WORD_SIZE);
    if (words <= 1 || words > UINT8_MAX || offset % ARCH_WORD_SIZE != 0)
        return false;
    uint8_t slot = (uint8_t)words;
    layout->slots[index] = slot;
    layout->saved |= (uint16_t)(1U << arch_preserved(index));
    if (slot > layout->depth)
        layout->depth = slot;
    return true;
}

/* A frame in a chain of frame pointers, of which nothing else is known. */
static inline struct frame_layout layout_of_frame_pointer(void)
{
    struct frame_layout layout = layout_at(ARCH_FP, 2 * ARCH_WORD_SIZE);
    layout_save(&layout, ARCH_FP_INDEX, -2L * ARCH_WORD_SIZE);
    layout.lost = ARCH_PRESERVED_MASK & ~layout.saved;
    return layout;
}
