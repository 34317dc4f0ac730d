#include "ingest/call_sums.h"

#include "base/clock.h"

#define WINDOW (20 * MILLISECOND)

enum {
    /* Recursion can make a new stack with nearly every call. Past this many in the file, new ones are truncated. */
    MAX_STACKS = 1 << 20,
    /* An event costs as much as dozens of calls, so a window with many stacks lasts longer: WINDOW for this many. */
    STACKS_PER_WINDOW = 2048,
};

void call_sums_init(struct call_sums *sums, struct ingest *ingest, uint32_t thread)
{
    *sums = (struct call_sums){ingest, thread};
    vec_push(&sums->nodes, (struct call_node){.first = TIME_NEVER});
}

void call_sums_deinit(struct call_sums *sums)
{
    vec_deinit(&sums->nodes);
    id_map_deinit(&sums->by_key);
    vec_deinit(&sums->seen);
}

void call_sums_forget(struct call_sums *sums)
{
    sums->nodes.count = 1;
    sums->nodes.items[0].first_callee = 0;
    id_map_deinit(&sums->by_key);
}

static uint32_t add_node(struct call_sums *sums, uint64_t key, uint32_t stack, uint32_t base)
{
    uint32_t node = id_map_intern(&sums->by_key, key, (uint32_t)sums->nodes.count);
    if (node == sums->nodes.count)
        vec_push(&sums->nodes, (struct call_node){key, stack, base, .first = TIME_NEVER});
    return node;
}

static uint32_t add_truncated_node(struct call_sums *sums, uint32_t frame)
{
    struct ingest *ingest = sums->ingest;
    if (!sums->truncated) {
        sums->truncated = ingest_stack(ingest, 0, ingest_marker(ingest, MARKER_TRUNCATED));
        notices_warn(&ingest->notices,
                     "calls were made along over a million different paths, and further paths are under %s; "
                     "--view calls and replay are not affected",
                     MARKER_TRUNCATED);
    }
    uint32_t stack = ingest_stack(ingest, sums->truncated, frame);
    return add_node(sums, id_pair(sums->truncated, frame), stack, sums->truncated);
}

uint32_t call_sums_find(struct call_sums *sums, uint32_t caller, uint32_t frame)
{
    uint32_t base = sums->nodes.items[caller].base;
    uint64_t key = id_pair(base, frame);
    uint32_t node = id_map_get(&sums->by_key, key);
    if (node != ID_NONE)
        return node;
    struct ingest *ingest = sums->ingest;
    bool is_full = base && ingest->stacks.count >= MAX_STACKS;
    if (is_full && (base == sums->truncated || id_map_get(&ingest->stacks, key) == ID_NONE))
        return add_truncated_node(sums, frame);
    uint32_t stack = ingest_stack(ingest, base, frame);
    return add_node(sums, key, stack, stack);
}

void call_sums_see(struct call_sums *sums, uint32_t node)
{
    sums->nodes.items[node].first = sums->charged;
    vec_push(&sums->seen, node);
}

static void write_window(struct call_sums *sums)
{
    vec_for(index, &sums->seen) {
        struct call_node *node = &sums->nodes.items[*index];
        struct event event = {node->first, node->last - node->first, sums->thread, node->stack,
                              .values = {node->calls, node->self}};
        if (node->stack && (node->calls || node->self))
            writer_add_event(sums->ingest->writer, EVENT_TRACED_CALLS, &event);
        node->calls = node->self = 0;
        node->first = TIME_NEVER;
    }
    sums->seen.count = 0;
    sums->window_start = sums->charged;
    sums->window_end = sums->charged + WINDOW;
}

/* A long stretch in one call gets an event of its own, so that the calls before it are not spread over it. */
void call_sums_flush(struct call_sums *sums, uint32_t node, uint64_t time)
{
    if (time_between(sums->charged, time) >= WINDOW) {
        call_sums_charge(sums, node, sums->charged);
        write_window(sums);
    }
    call_sums_charge(sums, node, time);
    write_window(sums);
}

void call_sums_turn(struct call_sums *sums, uint32_t node, uint64_t time)
{
    uint64_t end = sums->window_start + sums->seen.count * (WINDOW / STACKS_PER_WINDOW);
    if (time < end)
        sums->window_end = MIN(end, time + WINDOW);
    else
        call_sums_flush(sums, node, time);
}
