#include "views/summary_calls.h"

#include "query/calls.h"
#include "views/format.h"
#include "views/probes.h"

enum { TOP_FUNCTIONS = 8 };

/* Both come from the summed events. */
struct sums {
    struct profile *counts;
    struct profile *times; /* NULL if nothing was traced */
};

struct entry {
    const struct profile_function *function;
    uint64_t rank;
};

static void sums_deinit(struct sums *sums)
{
    profile_release(&sums->counts);
    profile_release(&sums->times);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    return a->rank != b->rank ? COMPARE(b->rank, a->rank) : strcmp(a->function->name, b->function->name);
}

static const struct profile_function *find_in(const struct profile *profile, const struct profile_function *wanted)
{
    for (size_t i = 0; profile && i < profile->functions.count; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        if (strcmp(function->name, wanted->name) == 0 && strcmp(function->object_path, wanted->object_path) == 0 &&
            bytes_equal(text_bytes(function->file), text_bytes(wanted->file)))
            return function;
    }
    return NULL;
}

/* The longest of the traced functions, or the most called of those that have no times. */
static void add_top_rows(struct table *table, const struct sums *sums, const struct profile *profile, size_t count)
{
    bool is_by_time = profile == sums->times;
    SCOPED_VEC VEC(struct entry) entries = {0};
    vec_for(function, &profile->functions)
        if (function->object)
            vec_push(&entries, (struct entry){function, is_by_time ? function->cost.total : function->cost.self});
    vec_sort(&entries, compare_entries);
    for (size_t i = 0; i < entries.count && count; i++) {
        const struct profile_function *function = entries.items[i].function;
        const struct profile_function *other = find_in(is_by_time ? sums->counts : sums->times, function);
        if (!is_by_time && other)
            continue;
        uint64_t calls = !is_by_time ? function->cost.self : other ? other->cost.self : 0;
        table_add_row(table, (struct cell[]){amount_cell(calls, "count"),
                                             cell_if_known(is_by_time, time_cell(function->cost.total)),
                                             text_cell(function->object), function_cell(function->name)});
        count--;
    }
}

static void print_top_functions(struct printer *printer, const struct sums *sums, bool has_counted)
{
    const struct table_column columns[] = {{"calls", "Calls", 0},
                                           {"total", sums->times ? "Total" : NULL, 1},
                                           {"object", "Object", 2, STYLE_FAINT},
                                           {"function", "Function", 3},
                                           {0}};
    SCOPED(table_deinit) struct table table;
    table_init(&table, "calls", columns, UNLIMITED);
    if (sums->times)
        add_top_rows(&table, sums, sums->times, has_counted ? TOP_FUNCTIONS / 2 : TOP_FUNCTIONS);
    add_top_rows(&table, sums, sums->counts, TOP_FUNCTIONS - table_row_count(&table));
    if (table_row_count(&table))
        printer_table(printer, &table);
}

struct error *summary_print_calls(struct printer *printer, struct experiment *experiment)
{
    static const struct metric COUNTED = {.name = "calls", .terms = {{EVENT_COUNTED_CALLS}}, .term_count = 1};
    if (!experiment_find_metric(experiment, "calls"))
        return NULL;
    SCOPED(sums_deinit) struct sums sums = {0};
    TRY(profile_create(experiment, &(struct query){.metric = "calls"}, &sums.counts));
    if (experiment_find_metric(experiment, "call-time"))
        TRY(profile_create(experiment, &(struct query){.metric = "call-time"}, &sums.times));
    SCOPED(tally_deinit) struct tally counted = {0};
    TRY(tally_metric(experiment, &COUNTED, (struct event_selection){0}, &counted));

    uint64_t calls = sums.counts->total;
    SCOPED(buffer_deinit) struct buffer text = {0};
    buffer_format(&text, "%s %s.", format_amount(calls, "").text, calls == 1 ? "call" : "calls");
    struct probe_facts facts = calls_probe_facts(experiment);
    probes_describe(&text, &facts, calls - counted.total, counted.total);
    printer_end_line(printer);
    printer_paragraph(printer, INK_PLAIN, 0, buffer_text(&text));
    print_top_functions(printer, &sums, counted.total != 0);
    return NULL;
}
