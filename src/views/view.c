#include "query/facts.h"
#include "views/builders.h"
#include "views/format.h"
#include "views/io.h"

static const struct view VIEWS[] = {
    {"functions", PROFILE_FUNCTIONS, build_functions, .can_sort = true},
    {"tree", PROFILE_FUNCTIONS, build_tree},
    {"callers", PROFILE_FUNCTIONS, build_callers, .needs_function = true},
    {"objects", PROFILE_OBJECTS, build_objects, .can_sort = true},
    {"threads", PROFILE_TASKS, build_threads},
    {"processes", PROFILE_TASKS, build_processes},
    {"heap", PROFILE_HEAP, build_heap},
    {"leaks", PROFILE_LEAKS, build_leaks},
    {"io", PROFILE_IO, build_io},
    {"locks", PROFILE_LOCKS, build_locks},
    {"deadlocks", PROFILE_DEADLOCKS, build_deadlocks},
    {"resources", PROFILE_RESOURCES, build_resources},
    {"calls", PROFILE_CALLS, build_calls, .can_sort = true},
};

struct error *view_find(const char *name, const struct view **view)
{
    SCOPED(buffer_deinit) struct buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(VIEWS); i++) {
        if (strcmp(VIEWS[i].name, name) == 0) {
            *view = &VIEWS[i];
            return NULL;
        }
        buffer_format(&names, "%s%s", i ? ", " : "", VIEWS[i].name);
    }
    return error_advise(error_create("unknown view '%s'", name), "The views are: %s.", buffer_text(&names));
}

struct table *view_add_table(const struct view_request *request, struct document *document,
                             const struct table_column *columns)
{
    struct table *table = document_add_table(document, "rows", columns, request->limit);
    table->whole = request->profile->total;
    return table;
}

static const char *make_heading(const struct view *view, const struct profile *profile, struct document *document)
{
    enum { MAX_OTHER_METRICS = 4 };
    SCOPED(buffer_deinit) struct buffer text = {0};
    bool shows_metric = view->detail != PROFILE_RESOURCES;
    if (shows_metric)
        buffer_format(&text, "%s: %s", profile->metric, format_amount(profile->total, profile->unit).text);
    buffer_format(&text, "%s in %s", shows_metric ? "" : view->name, profile->sources.items[0]);
    if (profile->sources.count > 1)
        buffer_format(&text, " and %zu more", profile->sources.count - 1);
    if (profile->is_filtered)
        buffer_append_text(&text, ", after filters");
    size_t others = shows_metric ? profile->other_metrics.count : 0;
    for (size_t i = 0; i < MIN(others, MAX_OTHER_METRICS); i++)
        buffer_format(&text, "%s%s", i ? ", " : " (also --metric ", profile->other_metrics.items[i]);
    if (others)
        buffer_append_text(&text, others > MAX_OTHER_METRICS ? " and more)" : ")");
    return document_keep(document, buffer_text(&text));
}

struct error *view_build(const struct view *view, const struct view_request *request, struct document *document)
{
    const struct profile *profile = request->profile;
    const struct document_fact facts[] = {
        {"metric", NULL, text_cell(profile->metric)},
        {"unit", NULL, text_cell(profile->unit)},
        {"total", NULL, amount_cell(profile->total, profile->unit)},
        {"view", NULL, text_cell(view->name)},
        {"status", NULL, text_cell(experiment_status_name(profile->status))},
    };
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        vec_push(&document->facts, facts[i]);
    vec_for(warning, &profile->warnings)
        vec_push(&document->warnings, *warning);
    document->heading = make_heading(view, profile, document);
    return view->build(request, document);
}
