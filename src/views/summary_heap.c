#include "views/summary_heap.h"

#include "query/heap_replay.h"
#include "query/tally.h"
#include "views/format.h"
#include "views/view.h"

enum { TOP_FUNCTIONS = 3 };

struct totals {
    uint64_t peak;
    struct heap_amount leaked;
};

static void add_up(void *context, enum event_kind kind, const struct event *event)
{
    struct totals *totals = context;
    if (kind == EVENT_HELD_AT_PEAK) {
        totals->peak += event->values[HEAP_VALUE_BYTES];
    } else if (kind == EVENT_LEAKED) {
        totals->leaked.blocks += event->values[HEAP_VALUE_BLOCKS];
        totals->leaked.bytes += event->values[HEAP_VALUE_BYTES];
    }
}

struct error *summary_print_heap(struct printer *printer, struct experiment *experiment)
{
    static const struct metric BLOCKS = {"allocs", .terms = {{EVENT_ALLOCATIONS, HEAP_VALUE_BLOCKS}}, .term_count = 1};
    if (!heap_was_recorded(experiment) || !experiment->heap_chunks.count)
        return NULL;
    SCOPED(profile_release) struct profile *bytes = NULL;
    TRY(profile_create(experiment, &(struct query){.metric = "alloc-bytes"}, &bytes));
    SCOPED(tally_deinit) struct tally blocks = {0};
    TRY(tally_metric(experiment, &BLOCKS, (struct event_selection){0}, &blocks));
    struct totals totals = {0};
    TRY(heap_reduce(experiment, (struct time_range){0, TIME_NEVER}, (struct event_sink){&totals, add_up}));

    SCOPED(buffer_deinit) struct buffer text = {0};
    buffer_format(&text, "Heap: %s in %s %s, %s at the peak. ", format_amount(bytes->total, "bytes").text,
                  format_amount(blocks.total, "count").text, blocks.total == 1 ? "allocation" : "allocations",
                  format_amount(totals.peak, "bytes").text);
    if (totals.leaked.blocks)
        buffer_format(&text, "Not freed: %s in %s %s (--view leaks).", format_amount(totals.leaked.bytes, "bytes").text,
                      format_amount(totals.leaked.blocks, "count").text,
                      totals.leaked.blocks == 1 ? "block" : "blocks");
    else
        buffer_append_text(&text, "No leaks.");
    printer_end_line(printer);
    printer_paragraph(printer, INK_PLAIN, 0, buffer_text(&text));
    view_print_top_functions(printer->out, bytes, TOP_FUNCTIONS);
    return NULL;
}
