#include "ingest/call_sums.h"

#include "base/clock.h"

#define WINDOW (20 * MILLISECOND)

enum {
    FIRST_TABLE_SIZE = 16,
    MAX_TABLE_SIZE = 1 << 19,
    SPARSE_TABLE_SIZE =
        1 << 15, /* up to here a table is kept nearly empty, so that most paths have their first place */
    /* Recursion can make a new stack with nearly every call. Once the file has this many, a thread that has been along
     * MANY_PATHS makes no more. */
    MAX_STACKS = 1 << 20,
    MANY_PATHS = 1 << 14,
    /* An event costs as much as dozens of calls, so a window with many stacks lasts longer: WINDOW for this many. */
    STACKS_PER_WINDOW = 2048,
};

void call_sums_init(struct call_sums *sums, struct ingest *ingest, uint32_t thread, struct open_calls *open)
{
    struct call_sum *table = xcalloc(FIRST_TABLE_SIZE, sizeof *table);
    *sums = (struct call_sums){ingest, thread, open, table, FIRST_TABLE_SIZE - 1, .window_end = WINDOW};
}

void call_sums_deinit(struct call_sums *sums)
{
    free(sums->table);
    vec_deinit(&sums->seen);
}

static void write_sums(struct call_sums *sums)
{
    enum { LOOK_AHEAD = 8 };
    for (size_t i = 0; i < sums->seen.count; i++) {
        if (i + LOOK_AHEAD < sums->seen.count)
            __builtin_prefetch(&sums->table[sums->seen.items[i + LOOK_AHEAD]]);
        struct call_sum *sum = &sums->table[sums->seen.items[i]];
        struct event event = {sum->first, sum->last - sum->first, sums->thread, sum->stack,
                              .values = {sum->calls, sum->self}};
        if (sum->calls || sum->self)
            writer_add_event(sums->ingest->writer, EVENT_TRACED_CALLS, &event);
        *sum = (struct call_sum){sum->path, sum->stack, .first = TIME_NEVER};
    }
    sums->seen.count = 0;
}

/* The place that holds the path, or the free one where it belongs. */
static struct call_sum *place_for(const struct call_sums *sums, uint64_t path)
{
    size_t at = path & sums->mask;
    while (sums->table[at].path && sums->table[at].path != path)
        at = (at + 1) & sums->mask;
    return &sums->table[at];
}

/* A table that may not grow starts afresh, which keeps a thread's memory bounded. */
static void make_room(struct call_sums *sums)
{
    size_t size = sums->mask + 1;
    if (size == MAX_TABLE_SIZE) {
        write_sums(sums);
        memset(sums->table, 0, size * sizeof *sums->table);
        sums->used = 0;
        return;
    }
    SCOPED_FREE struct call_sum *old = sums->table;
    sums->table = xcalloc(2 * size, sizeof *old);
    sums->mask = 2 * size - 1;
    for (size_t i = 0; i < size; i++)
        if (old[i].path)
            *place_for(sums, old[i].path) = old[i];
    vec_for(place, &sums->seen)
        *place = (uint32_t)(place_for(sums, old[*place].path) - sums->table);
}

static void count_path(struct call_sums *sums)
{
    if (++sums->path_count < MANY_PATHS || sums->ingest->stacks.count < MAX_STACKS || sums->is_flat)
        return;
    sums->is_flat = true;
    notices_warn(&sums->ingest->notices,
                 "calls were made along over a million different paths, so later ones stand on %s in place of their "
                 "callers; --view calls and replay are not affected",
                 MARKER_TRUNCATED);
}

static uint32_t stack_of(struct call_sums *sums, struct open_call *call)
{
    struct ingest *ingest = sums->ingest;
    struct open_call *next = call;
    while (next->frame && !next->stack)
        next--;
    for (next++; next <= call; next++) {
        bool is_flat = next->path == call_path(FLAT_PATH, next->frame);
        uint32_t base = is_flat ? ingest_stack(ingest, 0, ingest_marker(ingest, MARKER_TRUNCATED)) : next[-1].stack;
        next->stack = ingest_stack(ingest, base, next->frame);
    }
    return call->stack;
}

struct call_sum *call_sums_find(struct call_sums *sums, struct open_call *call)
{
    struct call_sum *sum = place_for(sums, call->path);
    if (!sum->path) {
        if (++sums->used > sums->mask / (sums->mask < SPARSE_TABLE_SIZE ? 8 : 2)) {
            make_room(sums);
            sum = place_for(sums, call->path);
        }
        *sum = (struct call_sum){call->path, stack_of(sums, call), .first = TIME_NEVER};
        count_path(sums);
    }
    if (sum->first == TIME_NEVER)
        vec_push(&sums->seen, (uint32_t)(sum - sums->table));
    sum->first = MIN(sum->first, call->since);
    return sum;
}

static void end_window(struct call_sums *sums)
{
    struct open_call *innermost = vec_last(&sums->open->stack);
    for (struct open_call *call = sums->open->stack.items + 1; call <= innermost; call++) {
        if (call->is_new || call->self)
            call_sums_add(sums, call, call == innermost ? sums->charged : call[1].since);
        call->is_new = false;
        call->self = 0;
    }
    innermost->since = sums->charged;
    write_sums(sums);
    sums->window_start = sums->charged;
    sums->window_end = sums->charged + WINDOW;
}

static void charge_innermost(struct call_sums *sums, uint64_t time)
{
    vec_last(&sums->open->stack)->self += time_between(sums->charged, time);
    sums->charged = MAX(sums->charged, time);
}

void call_sums_flush(struct call_sums *sums, uint64_t time)
{
    /* A long stretch in one call gets an event of its own, so that the calls before it are not spread over it. */
    if (time_between(sums->charged, time) >= WINDOW)
        end_window(sums);
    charge_innermost(sums, time);
    end_window(sums);
}

void call_sums_charge(struct call_sums *sums, uint64_t time)
{
    if (time >= sums->window_end) {
        uint64_t end = sums->window_start + sums->seen.count * (WINDOW / STACKS_PER_WINDOW);
        if (time >= end)
            call_sums_flush(sums, time);
        else
            sums->window_end = MIN(end, time + WINDOW);
    }
    charge_innermost(sums, time);
}
