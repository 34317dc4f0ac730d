#include "views/probes.h"

#include "os/file.h"
#include "query/calls.h"
#include "util/string_pool.h"
#include "views/format.h"

enum { PICOSECONDS_PER_NANOSECOND = 1000, LISTED_REASONS = 4 };

void probes_add_facts(const struct probe_facts *facts, struct document *document)
{
    const struct document_fact all[] = {
        {"traced_functions", NULL, number_cell(facts->traced)},
        {"counted_functions", NULL, number_cell(facts->counted)},
        {"refused_functions", NULL, number_cell(facts->refused)},
        {"traced_call_ps", NULL, cell_if_known(facts->traced_cost, number_cell(facts->traced_cost))},
        {"counted_call_ps", NULL, cell_if_known(facts->counted_cost, number_cell(facts->counted_cost))},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++)
        vec_push(&document->facts, all[i]);
}

static void describe_kind(struct buffer *out, const char *verb, uint64_t functions, uint64_t cost, uint64_t calls)
{
    if (!functions)
        return;
    buffer_format(out, "%s%s %s %s", out->size ? " " : "", format_amount(functions, "").text,
                  functions == 1 ? "function" : "functions", verb);
    if (cost)
        buffer_format(out, ", which adds %.1f ns to a call", (double)cost / PICOSECONDS_PER_NANOSECOND);
    uint64_t all = share_of(calls, cost, PICOSECONDS_PER_NANOSECOND);
    if (all)
        buffer_format(out, " and %s in all", format_amount(all, "ns").text);
    buffer_append_byte(out, '.');
}

void probes_describe(struct buffer *out, const struct probe_facts *facts, uint64_t traced_calls, uint64_t counted_calls)
{
    describe_kind(out, "traced", facts->traced, facts->traced_cost, traced_calls);
    describe_kind(out, "counted", facts->counted, facts->counted_cost, counted_calls);
    describe_kind(out, "refused: see sonde info", facts->refused, 0, 0);
}

struct reason {
    const char *text;
    size_t count;
};

static int compare_reasons(const void *left, const void *right)
{
    const struct reason *a = left;
    const struct reason *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : strcmp(a->text, b->text);
}

static const char *sum_up_refusals(const struct experiment *experiment, struct document *document)
{
    SCOPED(string_pool_deinit) struct string_pool pool = {0};
    SCOPED_VEC VEC(struct reason) reasons = {0};
    vec_for(refusal, &experiment->refusals) {
        uint32_t id = string_pool_intern(&pool, text_bytes(refusal->reason));
        if (id >= reasons.count)
            vec_push(&reasons, (struct reason){refusal->reason, 1});
        else
            reasons.items[id].count++;
    }
    vec_sort(&reasons, compare_reasons);
    SCOPED(buffer_deinit) struct buffer text = {0};
    size_t others = experiment->refusals.count;
    buffer_format(&text, "%s %s: ", format_amount(others, "").text, others == 1 ? "function" : "functions");
    for (size_t i = 0; i < MIN(reasons.count, LISTED_REASONS); i++) {
        buffer_format(&text, "%s%s (%zu)", i ? "; " : "", reasons.items[i].text, reasons.items[i].count);
        others -= reasons.items[i].count;
    }
    if (others)
        buffer_format(&text, "; other reasons (%zu)", others);
    return document_keep(document, buffer_text(&text));
}

static void add_refusals_table(const struct experiment *experiment, size_t limit, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"function", "Refused", 0}, {"object", "Object", 1, STYLE_FAINT}, {"reason", "Reason", 2}, {0}};
    struct table *table = document_add_table(document, "refusals", COLUMNS, limit);
    vec_for(refusal, &experiment->refusals)
        table_add_row(table, (struct cell[]){function_cell(refusal->function),
                                             text_cell(path_base_name(refusal->object)), text_cell(refusal->reason)});
}

void probes_add_info(const struct experiment *experiment, size_t limit, struct document *document)
{
    struct probe_facts facts = calls_probe_facts(experiment);
    probes_add_facts(&facts, document);
    SCOPED(buffer_deinit) struct buffer text = {0};
    facts.refused = 0;
    probes_describe(&text, &facts, 0, 0);
    if (text.size)
        vec_push(&document->facts,
                 (struct document_fact){NULL, "Probes", text_cell(document_keep(document, buffer_text(&text)))});
    if (experiment->refusals.count)
        vec_push(&document->facts,
                 (struct document_fact){NULL, "Refused", text_cell(sum_up_refusals(experiment, document))});
    add_refusals_table(experiment, limit, document);
}
