/* Finds the slot of a live block by its address. A zeroed one is empty.
 *
 * It does an id_map's job in a third of the time: blocks that are near in the target are near here, and the entries lie
 * in the order of the slots, of which the one that was vacated last is used next. */
#pragma once

#include "util/id_map.h"
#include "util/vec.h"

struct heap_block {
    uint64_t address;
    uint32_t next; /* in its chain, plus one */
};

struct heap_blocks {
    VEC(struct heap_block) by_slot;
    uint32_t *chains; /* the first slot of each, plus one */
    size_t chain_count;
    size_t count;
};

void heap_blocks_deinit(struct heap_blocks *blocks);
/* Makes room for `slot`, and for one more block. */
void heap_blocks_grow(struct heap_blocks *blocks, uint32_t slot);

static inline uint32_t *heap_blocks_chain(const struct heap_blocks *blocks, uint64_t address)
{
    uint64_t region = (address >> 13) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return &blocks->chains[(region + (address >> 5)) & (blocks->chain_count - 1)];
}

/* The two steps of getting ready for a look at the address, with some time between them. */
static inline void heap_blocks_prefetch_chain(const struct heap_blocks *blocks, uint64_t address)
{
    if (likely(blocks->count))
        __builtin_prefetch(heap_blocks_chain(blocks, address));
}

static inline void heap_blocks_prefetch_block(const struct heap_blocks *blocks, uint64_t address)
{
    if (likely(blocks->count))
        __builtin_prefetch(blocks->by_slot.items + MAX(*heap_blocks_chain(blocks, address), 1) - 1);
}

/* Removes the block, and gives its slot, or ID_NONE. */
static inline uint32_t heap_blocks_take(struct heap_blocks *blocks, uint64_t address)
{
    if (unlikely(!blocks->count))
        return ID_NONE;
    for (uint32_t *link = heap_blocks_chain(blocks, address); *link;) {
        uint32_t slot = *link - 1;
        struct heap_block *block = &blocks->by_slot.items[slot];
        if (likely(block->address == address)) {
            *link = block->next;
            blocks->count--;
            return slot;
        }
        link = &block->next;
    }
    return ID_NONE;
}

/* The slot must not be in it. */
static inline void heap_blocks_put(struct heap_blocks *blocks, uint64_t address, uint32_t slot)
{
    if (unlikely(slot >= blocks->by_slot.count || blocks->count >= blocks->chain_count / 2))
        heap_blocks_grow(blocks, slot);
    uint32_t *chain = heap_blocks_chain(blocks, address);
    blocks->by_slot.items[slot] = (struct heap_block){address, *chain};
    *chain = slot + 1;
    blocks->count++;
}
