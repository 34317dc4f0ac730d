#include "record/heap_blocks.h"

enum { FIRST_CHAINS = 1024, MANY_CHAINS = 1 << 16 };

void heap_blocks_deinit(struct heap_blocks *blocks)
{
    vec_deinit(&blocks->by_slot);
    free(blocks->chains);
}

void heap_blocks_grow(struct heap_blocks *blocks, uint32_t slot)
{
    if (slot >= blocks->by_slot.count)
        vec_resize(&blocks->by_slot, (size_t)slot + 1);
    if (blocks->count < blocks->chain_count / 2)
        return;
    SCOPED_FREE uint32_t *old = blocks->chains;
    size_t old_count = blocks->chain_count;
    blocks->chain_count = MAX(old_count * (old_count < MANY_CHAINS ? 8 : 2), FIRST_CHAINS);
    blocks->chains = xcalloc(blocks->chain_count, sizeof *blocks->chains);
    for (size_t i = 0; i < old_count; i++) {
        for (uint32_t next, link = old[i]; link; link = next) {
            struct heap_block *block = &blocks->by_slot.items[link - 1];
            uint32_t *chain = heap_blocks_chain(blocks, block->address);
            next = block->next;
            block->next = *chain;
            *chain = link;
        }
    }
}
