/* The view of probed functions: how often each was called, and how long its calls took. */
#include "views/builders.h"
#include "views/format.h"
#include "views/probes.h"

struct entry {
    const struct profile_function *function;
    const struct call_stats *stats;
    uint64_t rank;
};

static uint64_t calls_of(const struct call_stats *stats)
{
    return stats->timed + stats->untimed;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    if (a->rank != b->rank)
        return COMPARE(b->rank, a->rank);
    if (calls_of(a->stats) != calls_of(b->stats))
        return COMPARE(calls_of(b->stats), calls_of(a->stats));
    int by_name = strcmp(a->function->name, b->function->name);
    return by_name ? by_name : COMPARE(a->function, b->function);
}

static void add_row(struct table *table, const struct entry *entry)
{
    const struct call_stats *stats = entry->stats;
    struct cell cells[] = {
        function_cell(entry->function->name),
        optional_text_cell(entry->function->object),
        amount_cell(calls_of(stats), "count"),
        cell_if_known(call_stats_have_times(stats), time_cell(stats->total)),
        cell_if_known(call_stats_have_times(stats), time_cell(stats->self)),
        cell_if_known(stats->timed, time_cell(stats->min)),
        cell_if_known(stats->timed, time_cell(call_stats_percentile(stats, 50))),
        cell_if_known(stats->timed, time_cell(call_stats_percentile(stats, 99))),
        cell_if_known(stats->timed, time_cell(stats->max)),
        cell_if_known(stats->timed, time_cell(stats->slowest.start)),
        cell_if_known(stats->timed, number_cell(stats->slowest.pid)),
        cell_if_known(stats->timed, number_cell(stats->slowest.tid)),
        cell_if_known(call_stats_have_times(stats), number_cell(stats->left)),
        cell_if_known(call_stats_have_times(stats), number_cell(stats->unfinished)),
        text_cell(entry->function->file),
    };
    table_add_row(table, cells);
}

/* Text leaves out the columns that would say nothing. */
static struct table *add_table(const struct view_request *request, struct document *document)
{
    const struct profile *profile = request->profile;
    bool has_times = false;
    bool has_threads = false;
    vec_for(stats, &profile->calls) {
        has_times |= call_stats_have_times(stats);
        has_threads |= stats->timed && profile->threads.count > 1;
    }
    const struct table_column columns[] = {
        {"function", "Function", 10},
        {"object", "Object", 9, STYLE_FAINT},
        {"calls", "Calls", 0},
        {"total", has_times ? "Total" : NULL, 1},
        {"self", has_times ? "Self" : NULL, 2},
        {"min", has_times ? "Min" : NULL, 3, STYLE_FAINT},
        {"median", has_times ? "Median" : NULL, 4},
        {"p99", has_times ? "p99" : NULL, 5},
        {"max", has_times ? "Max" : NULL, 6},
        {"max_start", has_times ? "Max at" : NULL, 7},
        {"max_pid"},
        {"max_tid", has_threads ? "In TID" : NULL, 8, STYLE_FAINT},
        {"left"},
        {"unfinished"},
        {"source"},
        {0},
    };
    return view_add_table(request, document, columns);
}

static const char *make_footnote(const struct profile *profile, struct table *table)
{
    uint64_t traced = 0;
    uint64_t counted = 0;
    uint64_t unfinished = 0;
    vec_for(stats, &profile->calls) {
        *(stats->is_traced ? &traced : &counted) += calls_of(stats);
        unfinished += stats->unfinished;
    }
    SCOPED(buffer_deinit) struct buffer text = {0};
    probes_describe(&text, &profile->probes, traced, counted);
    if (unfinished)
        buffer_format(&text, "%s%s %s not ended when the tracing did.", text.size ? " " : "",
                      format_amount(unfinished, "").text, unfinished == 1 ? "call had" : "calls had");
    return text.size ? table_keep(table, buffer_text(&text)) : NULL;
}

struct error *build_calls(const struct view_request *request, struct document *document)
{
    const struct profile *profile = request->profile;
    SCOPED_VEC VEC(struct entry) entries = {0};
    for (size_t i = 0; i < profile->calls.count; i++) {
        const struct call_stats *stats = &profile->calls.items[i];
        if (!profile->is_filtered || calls_of(stats) || stats->total)
            vec_push(&entries, (struct entry){&profile->functions.items[i], stats,
                                              request->sorts_by_total ? stats->total : stats->self});
    }
    vec_sort(&entries, compare_entries);
    struct table *table = add_table(request, document);
    vec_for(entry, &entries)
        add_row(table, entry);
    table->footnote = make_footnote(profile, table);
    probes_add_facts(&profile->probes, document);
    return NULL;
}
