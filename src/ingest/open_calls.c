#include "ingest/open_calls.h"

enum { SPARE_INDEX_ENTRIES = 1024 };

void open_calls_init(struct open_calls *calls)
{
    *calls = (struct open_calls){0};
    vec_push(&calls->stack, (struct open_call){.slot = UINT64_MAX});
}

void open_calls_deinit(struct open_calls *calls)
{
    vec_deinit(&calls->stack);
    id_map_deinit(&calls->by_slot);
}

static void update_index(struct open_calls *calls)
{
    struct open_call *stack = calls->stack.items;
    size_t first = calls->stack.count;
    while (first > 1 && !stack[first - 1].is_indexed)
        first--;
    if (calls->by_slot.count > 2 * calls->stack.count + SPARE_INDEX_ENTRIES) {
        id_map_deinit(&calls->by_slot);
        first = 1;
    }
    for (size_t i = first; i < calls->stack.count; i++) {
        id_map_set(&calls->by_slot, stack[i].slot, (uint32_t)i);
        stack[i].is_indexed = true;
    }
}

size_t open_calls_find(struct open_calls *calls, uint64_t slot)
{
    update_index(calls);
    uint32_t index = id_map_get(&calls->by_slot, slot);
    return index < calls->stack.count && calls->stack.items[index].slot == slot ? index : 0;
}
