/* The views of leaks, and of the heap as a whole. */
#include <inttypes.h>

#include "views/builders.h"
#include "views/format.h"

static int compare_holders(const void *left, const void *right)
{
    const struct heap_holder *a = *(const struct heap_holder *const *)left;
    const struct heap_holder *b = *(const struct heap_holder *const *)right;
    if (a->amount.bytes != b->amount.bytes)
        return COMPARE(b->amount.bytes, a->amount.bytes);
    return a->amount.blocks != b->amount.blocks ? COMPARE(b->amount.blocks, a->amount.blocks) : COMPARE(a, b);
}

/* The caller frees the array. */
static const struct heap_holder **sort_holders(const struct heap_stats *stats)
{
    VEC(const struct heap_holder *) order = {0};
    vec_for(holder, &stats->holders)
        vec_push(&order, holder);
    vec_sort(&order, compare_holders);
    return order.items;
}

static void add_holders_for_programs(const struct view_request *request, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"function"}, {"object"}, {"bytes"}, {"blocks"}, {"source"}, {"line"}, {"stack"}, {0},
    };
    const struct heap_stats *stats = &request->profile->heap;
    struct table *table = view_add_table(request, document, COLUMNS);
    SCOPED_FREE const struct heap_holder **order = sort_holders(stats);
    SCOPED(buffer_deinit) struct buffer names = {0};
    for (size_t i = 0; i < stats->holders.count; i++) {
        const struct heap_holder *holder = order[i];
        names.size = 0;
        for (size_t depth = holder->frames.count; depth-- > 0;) {
            buffer_append_text(&names, stats->frames.items[holder->frames.items[depth]].function);
            buffer_append_byte(&names, '\0');
        }
        const struct heap_frame *frame = &stats->frames.items[holder->frames.items[0]];
        struct cell stack = {CELL_LIST, holder->frames.count, arena_copy(&table->arena, buffer_bytes(&names))};
        table_add_row(table, (struct cell[]){function_cell(frame->function), optional_text_cell(frame->object),
                                             amount_cell(holder->amount.bytes, "bytes"),
                                             amount_cell(holder->amount.blocks, "count"), text_cell(frame->file),
                                             cell_if_known(frame->line, number_cell(frame->line)), stack});
    }
}

static void add_frame_row(struct table *table, const struct heap_frame *frame, const struct heap_amount *amount)
{
    SCOPED_FREE char *place = frame->file ? xformat("%s:%" PRIu32, frame->file, frame->line) : NULL;
    struct cell none = {CELL_NONE};
    table_add_row(table, (struct cell[]){amount ? amount_cell(amount->bytes, "bytes") : none,
                                         amount ? amount_cell(amount->blocks, "count") : none,
                                         optional_text_cell(place ? table_keep(table, place) : frame->object),
                                         function_cell(frame->function)});
    vec_push(&table->prefixes, amount ? "" : "  from ");
}

/* Each has a line for each of its innermost frames. Those outward of main say nothing. */
static struct table *add_holders_for_people(const struct view_request *request, struct document *document,
                                            const char *title, size_t limit, size_t depth)
{
    const struct table_column columns[] = {
        {"bytes", title, 0, STYLE_SHARE_AND_AMOUNT},
        {"blocks", "Blocks", 1},
        {"place", "Place", 2, STYLE_FAINT},
        {"function", "Allocated in", 3},
        {0},
    };
    const struct heap_stats *stats = &request->profile->heap;
    struct table *table = document_add_table(document, "rows", columns, UNLIMITED);
    SCOPED_FREE const struct heap_holder **order = sort_holders(stats);
    for (size_t i = 0; i < stats->holders.count; i++) {
        table->whole += order[i]->amount.bytes;
        table->left_out += i >= limit;
        for (size_t level = 0; i < limit && level < MIN(order[i]->frames.count, depth); level++) {
            const struct heap_frame *frame = &stats->frames.items[order[i]->frames.items[level]];
            add_frame_row(table, frame, level ? NULL : &order[i]->amount);
            if (strcmp(frame->function, "main") == 0)
                break;
        }
    }
    return table;
}

static void add_fact(struct document *document, const char *key, struct cell cell)
{
    vec_push(&document->facts, (struct document_fact){key, NULL, cell});
}

static void add_sentence(struct document *document, const char *title, struct heap_amount amount, const char *rest)
{
    SCOPED_FREE char *text =
        xformat("%s in %s %s%s", format_amount(amount.bytes, "bytes").text, format_amount(amount.blocks, "count").text,
                amount.blocks == 1 ? "block" : "blocks", rest);
    vec_push(&document->facts, (struct document_fact){title, title, text_cell(document_keep(document, text))});
}

struct error *build_leaks(const struct view_request *request, struct document *document)
{
    enum { DEPTH = 5 };
    const struct heap_stats *stats = &request->profile->heap;
    if (!request->screen) {
        add_fact(document, "leak_bytes", amount_cell(stats->leaked.bytes, "bytes"));
        add_fact(document, "leaks", amount_cell(stats->leaked.blocks, "count"));
        add_fact(document, "runtime_bytes", amount_cell(stats->kept_by_runtime.bytes, "bytes"));
        add_holders_for_programs(request, document);
        return NULL;
    }
    add_sentence(document, "Not freed", stats->leaked, "");
    if (stats->kept_by_runtime.blocks)
        add_sentence(document, "Left out", stats->kept_by_runtime, " of the runtimes' own (--metric runtime-bytes)");
    size_t limit = request->has_own_limit ? request->limit : MAX(request->limit / DEPTH, 1);
    add_holders_for_people(request, document, "Leaked", limit, request->limit == UNLIMITED ? SIZE_MAX : DEPTH);
    return NULL;
}

static const char *make_bar(struct table *table, uint64_t value, uint64_t most)
{
    static const char FULL[] = "########################################";
    size_t length = MIN(share_of(sizeof FULL - 1, value, most), sizeof FULL - 1);
    return arena_copy(&table->arena, (struct bytes){(const uint8_t *)FULL, MAX(length, value != 0)});
}

static void add_timeline(const struct heap_stats *stats, size_t step, bool has_bars, struct document *document)
{
    const struct table_column columns[] = {
        {"time", "Until", 0}, {"bytes", "Most live", 1}, {has_bars ? "bar" : NULL, "", 2, STYLE_FAINT}, {0}};
    struct table *table = document_add_table(document, "timeline", columns, UNLIMITED);
    uint64_t most = 0;
    for (size_t i = 0; i < HEAP_SLICES; i++)
        most = MAX(most, stats->slices[i]);
    for (size_t first = 0; first < HEAP_SLICES; first += step) {
        uint64_t bytes = 0;
        for (size_t i = first; i < first + step; i++)
            bytes = MAX(bytes, stats->slices[i]);
        table_add_row(table, (struct cell[]){amount_cell(stats->start + (first + step) * stats->slice_length, "ns"),
                                             amount_cell(bytes, "bytes"), text_cell(make_bar(table, bytes, most))});
    }
}

static struct table *add_classes(const struct heap_stats *stats, struct document *document, const char *name,
                                 struct table_column limit)
{
    const struct table_column columns[] = {
        limit, {"allocs", "Allocations", 1, STYLE_SHARE_AND_AMOUNT}, {"bytes", "Bytes", 2}, {0}};
    struct table *table = document_add_table(document, name, columns, UNLIMITED);
    table->whole = stats->allocated.blocks;
    return table;
}

static void add_class(struct table *table, struct cell limit, struct heap_amount amount)
{
    if (amount.blocks)
        table_add_row(table,
                      (struct cell[]){limit, amount_cell(amount.blocks, "count"), amount_cell(amount.bytes, "bytes")});
}

static void add_sizes(const struct heap_stats *stats, struct document *document)
{
    struct table *table = add_classes(stats, document, "sizes", (struct table_column){"up_to", "Size up to"});
    for (size_t i = 0; i < HEAP_SIZE_CLASSES; i++)
        add_class(table, amount_cell(heap_size_class_limit(i), "bytes"), stats->by_size[i]);
}

static void add_lifetimes(const struct heap_stats *stats, bool is_for_people, struct document *document)
{
    struct table *table = add_classes(stats, document, "lifetimes", (struct table_column){"under", "Lived under"});
    for (size_t i = 0; i < HEAP_LIFETIME_CLASSES; i++) {
        uint64_t limit = heap_lifetime_class_limit(i);
        add_class(table, limit == TIME_NEVER && is_for_people ? text_cell("longer") : time_cell(limit),
                  stats->by_lifetime[i]);
    }
    if (is_for_people)
        add_class(table, text_cell("not freed"), stats->never_freed);
}

static void describe_heap(const struct view_request *request, struct document *document)
{
    enum { HOLDERS = 4, DEPTH = 3, SLICES_PER_ROW = 15 };
    const struct heap_stats *stats = &request->profile->heap;
    SCOPED_FREE char *when = stats->peak_count > 1
                                 ? xformat(", the sum of %" PRIu32 " processes' own peaks", stats->peak_count)
                                 : xformat(", at %s", format_amount(stats->peak_time, "ns").text);
    add_sentence(document, "Allocated", stats->allocated, "");
    add_sentence(document, "Peak", stats->peak, when);
    add_sentence(document, "Leaked", stats->leaked, "");
    if (!stats->allocated.blocks && !stats->peak.blocks)
        return;
    add_timeline(stats, SLICES_PER_ROW, true, document);
    add_holders_for_people(request, document, "At the peak", request->has_own_limit ? request->limit : HOLDERS,
                           request->limit == UNLIMITED ? SIZE_MAX : DEPTH);
}

struct error *build_heap(const struct view_request *request, struct document *document)
{
    const struct heap_stats *stats = &request->profile->heap;
    if (request->screen) {
        describe_heap(request, document);
    } else {
        add_fact(document, "allocs", amount_cell(stats->allocated.blocks, "count"));
        add_fact(document, "alloc_bytes", amount_cell(stats->allocated.bytes, "bytes"));
        add_fact(document, "peak_bytes", amount_cell(stats->peak.bytes, "bytes"));
        add_fact(document, "peak_time", cell_if_known(stats->peak_count == 1, time_cell(stats->peak_time)));
        add_fact(document, "unfreed_blocks", amount_cell(stats->never_freed.blocks, "count"));
        add_holders_for_programs(request, document);
        add_timeline(stats, 1, false, document);
    }
    add_sizes(stats, document);
    add_lifetimes(stats, request->screen, document);
    return NULL;
}
